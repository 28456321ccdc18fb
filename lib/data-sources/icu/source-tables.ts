// Reads the tables of a data source, and counts the dropped rows by reason.

import type { CohortBuilder } from '../../cohort/builder.ts';
import type { ReadOptions } from '../../io/options.ts';
import { type OpenFile, openFile } from '../../io/scan.ts';
import { queryRows } from '../../storage/database.ts';

export const openTable = (
  { database, tempDirectory }: CohortBuilder,
  path: string,
  required: readonly string[],
  { unreadable }: Pick<ReadOptions, 'unreadable'>,
): Promise<OpenFile> => openFile(database, path, { required, unreadable, tempDirectory });

/**
 * Returns a SQL predicate that is false if any of `conditions` (reason → SQL) holds. A dropped row is counted under
 * the first reason that applies.
 */
export type RowFilterBuilder = (conditions: Readonly<Record<string, string>>) => string;

/**
 * Runs the SQL from `buildStatement` on the rows of `file`. `source` is the table's name in the report. DuckDB
 * sequences count the rows that `buildRowFilter` drops, so that a large file is scanned once and only the selected
 * rows are stored.
 */
export async function scanTable(
  builder: CohortBuilder,
  source: string,
  file: Pick<OpenFile, 'scan'>,
  buildStatement: (rows: string, buildRowFilter: RowFilterBuilder) => string,
): Promise<void> {
  builder.executionContext.reportProgress?.(0.3);
  let reasons: string[] = [];
  const buildRowFilter: RowFilterBuilder = (conditions) => {
    const cases = Object.entries(conditions).map(
      ([reason, condition]) => `WHEN ${condition} THEN nextval('dropped_${reasons.push(reason) - 1}') < 0`,
    );
    return `CASE ${cases.join(' ')} ELSE true END`;
  };
  // DuckDB cannot tell how long a CSV file is, and might build a join's hash table from a hundred million rows.
  // With these off it builds from the right-hand side, so statements keep the file on the left.
  await builder.database.run("SET disabled_optimizers = 'join_order,build_side_probe_side'");
  const { skippedRows } = await file.scan((rows) => {
    reasons = [];
    const sql = buildStatement(rows, buildRowFilter);
    return reasons.map((_, index) => `CREATE OR REPLACE SEQUENCE dropped_${index};`).join('') + sql;
  });
  await builder.database.run('RESET disabled_optimizers');
  builder.recordDropped(source, 'Wrong number of fields', skippedRows);
  for (const [index, reason] of reasons.entries()) {
    const countSql = `SELECT nextval('dropped_${index}') - 1 AS rows`;
    const [{ rows }] = await queryRows<{ rows: number }>(builder.database, countSql);
    builder.recordDropped(source, reason, rows);
  }
}

/**
 * Copies the columns in `types` (name → SQL type) from small files into the table `name`. An unparsable value
 * becomes NULL; the caller excludes and counts the stays that require it.
 */
export async function loadTable(
  builder: CohortBuilder,
  name: string,
  paths: readonly string[],
  types: Readonly<Record<string, string>>,
  options: Pick<ReadOptions, 'unreadable'>,
): Promise<void> {
  const columns = Object.entries(types);
  await builder.database.run(
    `CREATE TABLE ${name} (${columns.map(([column, type]) => `"${column}" ${type}`)})`,
  );
  for (const path of paths) {
    const file = await openTable(builder, path, Object.keys(types), options);
    const casts = columns.map(
      ([column, type]) => `TRY_CAST(nullif(trim(${file.getColumnSql(column)}::VARCHAR), '') AS ${type})`,
    );
    await scanTable(builder, name, file, (rows) => `INSERT INTO ${name} SELECT ${casts} FROM ${rows}`);
  }
}
