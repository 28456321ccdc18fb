// Refuses a file of measurements that exceeds the cohort's limit, before any of its rows is stored.
import { stat } from 'node:fs/promises';
import { listValue } from '@duckdb/node-api';
import { sum } from 'd3-array';
import { checkLimit, cohortLimits } from '../../cohort/limits.ts';
import { createUniqueName } from '../../io/column.ts';
import { normalizeColumnName } from '../../io/header.ts';
import type { OpenFile } from '../../io/scan.ts';
import { type Database, getParquetScanSql, queryRows } from '../../storage/database.ts';

/** A value and its delimiter. */
const MIN_BYTES_PER_VALUE = 2;

async function estimateMaxValueCount(database: Database, file: OpenFile): Promise<number> {
  if (file.kind !== 'parquet') return (await stat(file.path)).size / MIN_BYTES_PER_VALUE;
  const [{ rowCount }] = await queryRows<{ rowCount: number }>(
    database,
    `SELECT count(*) AS rowCount FROM ${getParquetScanSql(file.path)}`,
  );
  return rowCount * file.sqlNames.length;
}

/** Counts the values of the variables `names` for the records `ids` in one streaming scan, if the file is large enough to exceed the limit. */
export async function checkMeasurementCount(
  database: Database,
  file: OpenFile,
  { id, variable, value }: { readonly id: string; readonly variable?: string; readonly value?: string },
  names: readonly string[],
  ids: readonly string[],
): Promise<void> {
  if ((await estimateMaxValueCount(database, file)) <= cohortLimits.observations) return;
  const valueColumns = value ? [value] : names.filter((name) => file.header.hasColumn(name));
  const countSql = valueColumns.map((name) => `count(TRY_CAST(${file.getColumnSql(name)} AS DOUBLE))`);
  const counts = createUniqueName('counts');
  await file.scan(
    (rows) => `
      CREATE TABLE ${counts} AS
      SELECT trim(${file.getColumnSql(id)}::VARCHAR) AS id, ${variable ? file.getColumnSql(variable) : "''"}::VARCHAR AS name,
        ${['0', ...countSql].join(' + ')} AS value_count
      FROM ${rows} GROUP BY ALL`,
  );
  await database.run(`DELETE FROM ${counts} WHERE id IS NULL OR id NOT IN (SELECT unnest($1))`, [
    listValue([...ids]),
  ]);
  const totals = await queryRows<{ name: string; valueCount: number }>(
    database,
    `SELECT coalesce(name, '') AS name, sum(value_count)::DOUBLE AS valueCount FROM ${counts} GROUP BY ALL`,
  );
  const listedNames = new Set(names.map(normalizeColumnName));
  checkLimit(
    'observations',
    sum(totals, ({ name, valueCount }) =>
      !variable || listedNames.has(normalizeColumnName(name)) ? valueCount : 0,
    ),
    file.header.fileName,
  );
}
