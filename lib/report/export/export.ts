// Exports the report's figures and tables as files. They are read from the rendered sections, so that they show
// exactly what the report shows.
import { mkdir, readdir, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { csvFormatRows } from 'd3-dsv';
import { parseHTML } from 'linkedom/worker';
import type { Manifest } from '../../dag/manifest.ts';
import { InputError } from '../../errors.ts';
import { html } from '../../rendering/html.ts';
import { withRenderOptions } from '../../rendering/render-options.ts';
import { type Results, withResults } from '../../rendering/results.ts';
import {
  quoteIdentifier,
  quoteLiteralList,
  withSharedDatabase,
  writeParquet,
} from '../../storage/database.ts';
import { escapeCsvFormula } from '../../storage/spreadsheet.ts';
import { createComparisonChapter, getScopeName } from '../comparison-chapter.ts';
import { createCrossValidationChapters } from '../cross-validation-chapter.ts';
import { renderDagDiagram } from '../dag-diagram.ts';
import { loadSections } from '../sections.ts';
import { createFigureSvg, getText } from './figure-svg.ts';
import { formatLatexTable, formatMarkdownTable, type TextTable } from './text-tables.ts';

export interface ExportOptions {
  /** Shows counts of 1 to 10 patients, which makes the files patient data. */
  readonly unsuppressed?: boolean;
}

function parseFigures(markup: string, scopeName = ''): Element[] {
  const figures: Element[] = [...parseHTML(`<html>${markup}</html>`).document.querySelectorAll('figure')];
  if (scopeName) for (const figure of figures) figure.querySelector('h3')?.append(`: ${scopeName}`);
  return figures;
}

async function* renderFigures(scopes: readonly Results[], manifest: Manifest): AsyncGenerator<Element> {
  for (const { body } of await createCrossValidationChapters(scopes))
    yield* parseFigures(html`${body}`.markup);
  if (scopes.length > 1)
    yield* parseFigures(html`${(await createComparisonChapter(scopes, scopes.length)).body}`.markup);
  for (const results of scopes)
    for (const section of await loadSections(results))
      yield* parseFigures(html`${section.render()}`.markup, getScopeName(results, scopes));
  yield* parseFigures(html`${renderDagDiagram(manifest)}`.markup);
}

/** The report sets an interval or a remark below its value, in small print. It goes in parentheses. */
function getCellText(cell: Element): string {
  for (const remark of cell.querySelectorAll('small')) remark.replaceWith(` (${getText(remark)})`);
  return getText(cell);
}

const readTextTable = (figure: Element): TextTable => ({
  id: figure.id,
  title: getText(figure.querySelector('h3')),
  caption: getText(figure.querySelector('figcaption')),
  columns: [...figure.querySelectorAll('thead th')].map((cell) => ({
    label: getText(cell),
    isNumeric: cell.classList.contains('n'),
  })),
  rows: [...figure.querySelectorAll('tbody tr')].map((row) => [...row.children].map(getCellText)),
});

async function writeTableFiles(pathStem: string, table: TextTable): Promise<void> {
  const labels = table.columns.map(({ label }, index) => label || `column ${index + 1}`);
  const csvRows = [labels, ...table.rows].map((row) => row.map(escapeCsvFormula));
  // The byte-order mark makes Excel read the file as UTF-8.
  await writeFile(`${pathStem}.csv`, `\uFEFF${csvFormatRows(csvRows)}\n`);
  await writeFile(`${pathStem}.md`, formatMarkdownTable(table));
  await writeFile(`${pathStem}.tex`, formatLatexTable(table));
  const columnsSql = labels.map(
    (label, index) =>
      `unnest(${quoteLiteralList(table.rows.map((row) => row[index]))}) AS ${quoteIdentifier(label)}`,
  );
  await withSharedDatabase((database) =>
    writeParquet(database, `SELECT ${columnsSql.join(', ')}`, `${pathStem}.parquet`),
  );
}

async function writeFigureFiles(pathStem: string, figure: Element): Promise<void> {
  await writeFile(`${pathStem}.svg`, createFigureSvg(figure));
  const dataUrl = figure.querySelector('a[download]')?.getAttribute('href') ?? '';
  await writeFile(`${pathStem}.csv`, decodeURIComponent(dataUrl.slice(dataUrl.indexOf(',') + 1)));
}

/**
 * Writes every figure and table of a run, as `crashcart export` does.
 *
 * @param resultsDirectory A results directory.
 * @param outputDirectory A new or empty directory, which receives `figures/` and `tables/`.
 * @returns The names of the figures and of the tables, without extensions.
 * @example
 * const { figures, tables } = await exportResults('results/demo', 'manuscript');
 */
export function exportResults(
  resultsDirectory: string,
  outputDirectory: string,
  { unsuppressed }: ExportOptions = {},
): Promise<{ figures: string[]; tables: string[] }> {
  return withRenderOptions({ isUnsuppressed: unsuppressed, isUntruncated: true }, () =>
    withResults(resultsDirectory, async (scopes, manifest) => {
      const mode = unsuppressed ? 0o700 : undefined;
      await mkdir(outputDirectory, { recursive: true });
      // Files of an earlier export could be stale, or unsuppressed.
      if ((await readdir(outputDirectory)).length > 0)
        throw new InputError(`${outputDirectory} is not empty. Remove it, or name another directory.`);
      const names = { figures: [] as string[], tables: [] as string[] };
      for (const kind of Object.keys(names)) await mkdir(join(outputDirectory, kind), { mode });
      for await (const figure of renderFigures(scopes, manifest)) {
        const kind = figure.classList.contains('table') ? 'tables' : 'figures';
        const pathStem = join(outputDirectory, kind, figure.id);
        if (kind === 'tables') await writeTableFiles(pathStem, readTextTable(figure));
        else await writeFigureFiles(pathStem, figure);
        names[kind].push(figure.id);
      }
      return names;
    }),
  );
}
