import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { parseHTML } from 'linkedom';
import { manifestFile } from '#lib/dag/manifest.ts';
import { writeReport } from '#lib/report/report.ts';
import { withDatabase } from '#lib/storage/database.ts';
import { insertRows } from '#lib/storage/tables.ts';
import { listResultTables } from '#lib/study/result-tables.ts';
import { createTempDirectory } from '../support/helpers.ts';

const DEFAULT_LABELS = { cohort: 'ward', variant: 'default', model: 'vendor', instance: 0, split: 'test' };

/** Parses report.html in `resultsDirectory`, and decodes its CSV exports. */
export function readReport(resultsDirectory) {
  const source = readFileSync(join(resultsDirectory, 'report.html'), 'utf8');
  const { document } = parseHTML(source);
  const getText = (selector) => document.querySelector(selector)?.textContent.replace(/\s+/g, ' ').trim();
  const exports = [...document.querySelectorAll('a[download]')].map((link) =>
    decodeURIComponent(link.getAttribute('href').replace(/^[^,]*,/, '')),
  );
  const getTableRows = (id) =>
    [...document.querySelectorAll(`#${id} tbody tr`)].map((row) =>
      [...row.children].map((cell) => cell.textContent.trim()),
    );
  return { resultsDirectory, source, document, exports, getText, getTableRows };
}

/** Returns a row for each entry of `metrics`, with `commonColumns` added. */
export const createMetricRows = (metrics, commonColumns = {}) =>
  Object.entries(metrics).map(([metric, value]) => ({ ...commonColumns, metric, value }));

/** Writes a results directory from `tables` (rows by table name) and its report. Omitted columns get `DEFAULT_LABELS` or null. */
export async function createReport(tables, study = {}, variants = undefined) {
  const resultsDirectory = createTempDirectory();
  const models = [{ name: 'vendor', kind: 'onnx' }];
  await manifestFile.write(resultsDirectory, {
    name: 'planted',
    complete: true,
    study: { models, ...study },
    variants,
    inputs: [],
    versions: {},
    plan: [],
  });
  await withDatabase({ file: join(resultsDirectory, 'results.duckdb') }, async (database) => {
    await database.run('BEGIN');
    for (const table of listResultTables()) {
      const columns = { cohort: 'VARCHAR', variant: 'VARCHAR', ...table.labels, ...table.columns };
      const defaultRow = Object.fromEntries(
        Object.keys(columns).map((name) => [name, DEFAULT_LABELS[name] ?? null]),
      );
      await insertRows(
        database,
        { ...table, columns },
        (tables[table.name] ?? []).map((row) => ({ ...defaultRow, ...row })),
      );
    }
    await database.run('COMMIT');
  });
  await writeReport(resultsDirectory);
  return readReport(resultsDirectory);
}
