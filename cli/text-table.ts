/** Escapes control characters, which a terminal would otherwise interpret. Apply it to all user-supplied text. */
export const escapeControlCharacters = (text: string): string =>
  text.replace(/\p{Cc}/gu, (character) =>
    JSON.stringify(character)
      .slice(1, -1)
      .replace(/\p{Cc}/u, '?'),
  );

function formatCell(value: unknown): string {
  if (value === null || value === undefined) return '';
  if (typeof value === 'number')
    return Number.isInteger(value) ? String(value) : String(Number(value.toPrecision(6)));
  return escapeControlCharacters(typeof value === 'object' ? JSON.stringify(value) : String(value));
}

/**
 * Formats `rows` as aligned `columns` under a header. Numeric columns are right-aligned.
 * Not cli-table3, whose layout is quadratic in the row count: `crashcart query` can print every prediction.
 */
export function formatTable(columns: readonly string[], rows: readonly Record<string, unknown>[]): string {
  const cellRows = [columns, ...rows.map((row) => columns.map((column) => row[column]))].map((values) =>
    values.map(formatCell),
  );
  const aligners = columns.map((column, columnIndex) => {
    const width = cellRows.reduce((maxWidth, cells) => Math.max(maxWidth, cells[columnIndex].length), 0);
    const isNumeric = rows.some((row) => typeof row[column] === 'number');
    return (text: string): string => (isNumeric ? text.padStart(width) : text.padEnd(width));
  });
  return cellRows
    .map((cells) =>
      cells
        .map((text, columnIndex) => aligners[columnIndex](text))
        .join('  ')
        .trimEnd(),
    )
    .join('\n');
}

/** Formats `title` above one labeled line per field. Empty fields are omitted. */
export function formatDetails(title: string, fields: Readonly<Record<string, string | undefined>>): string {
  const lines = Object.entries(fields).flatMap(([label, text]) =>
    text ? [`  ${label.padEnd(10)} ${text.replaceAll('\n', ' ')}`] : [],
  );
  return [title, ...lines].map(escapeControlCharacters).join('\n');
}
