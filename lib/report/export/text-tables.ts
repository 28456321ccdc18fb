// Writes a table of text as Markdown and as LaTeX. A cell's text never becomes markup.

export interface TextTable {
  readonly id: string;
  readonly title: string;
  readonly caption: string;
  readonly columns: readonly { readonly label: string; readonly isNumeric: boolean }[];
  readonly rows: readonly (readonly string[])[];
}

const escapeMarkdown = (text: string): string => text.replace(/[\\`*_[\]<>|~&$#!@]/g, '\\$&');

export function formatMarkdownTable({ title, caption, columns, rows }: TextTable): string {
  const formatRow = (cells: readonly string[]): string => `| ${cells.map(escapeMarkdown).join(' | ')} |`;
  const lines = [
    `**${escapeMarkdown(title)}**`,
    '',
    formatRow(columns.map(({ label }) => label)),
    `|${columns.map(({ isNumeric }) => (isNumeric ? '--:' : '---')).join('|')}|`,
    ...rows.map(formatRow),
    ...(caption ? ['', escapeMarkdown(caption)] : []),
  ];
  return `${lines.join('\n')}\n`;
}

/** LaTeX's special characters, and the report's symbols that pdfLaTeX rejects. */
const LATEX_REPLACEMENTS: Readonly<Record<string, string>> = {
  ...Object.fromEntries([...'&%$#_{}'].map((character) => [character, `\\${character}`])),
  '\\': '\\textbackslash{}',
  '~': '\\textasciitilde{}',
  '^': '\\textasciicircum{}',
  '|': '\\textbar{}',
  // After `\\`, LaTeX reads these as the start of an argument.
  '[': '{[}',
  '*': '{*}',
  '<': '$<$',
  '>': '$>$',
  '−': '$-$',
  '≤': '$\\leq$',
  '≥': '$\\geq$',
  '÷': '$\\div$',
  '×': '$\\times$',
  Δ: '$\\Delta$',
  μ: '$\\mu$',
  '₂': '$_2$',
  '⁹': '$^9$',
};

const escapeLatex = (text: string): string =>
  Array.from(text, (character) => LATEX_REPLACEMENTS[character] ?? character).join('');

/** The output needs the `booktabs` package. */
export function formatLatexTable({ id, title, caption, columns, rows }: TextTable): string {
  const formatRow = (cells: readonly string[]): string => `${cells.map(escapeLatex).join(' & ')} \\\\`;
  const lines = [
    '\\begin{table}',
    '\\centering',
    `\\caption{${escapeLatex(`${title}. ${caption}`.trim())}}`,
    `\\label{tab:${id}}`,
    `\\begin{tabular}{${columns.map(({ isNumeric }) => (isNumeric ? 'r' : 'l')).join('')}}`,
    '\\toprule',
    formatRow(columns.map(({ label }) => label)),
    '\\midrule',
    ...rows.map(formatRow),
    '\\bottomrule',
    '\\end{tabular}',
    '\\end{table}',
  ];
  return `${lines.join('\n')}\n`;
}
