// Stores a cohort's `Censoring`. A cohort without censored records has no such file.
import { existsSync } from 'node:fs';
import { appendColumns, type NumericColumn, scanColumns } from '../storage/columns.ts';
import { type Database, getParquetScanSql, queryRows, writeParquet } from '../storage/database.ts';
import type { Censoring } from './cohort.ts';
import { getCohortTablePath } from './cohort-files.ts';

const listFixedColumns = ({ weights, patients, followUp }: Censoring): [string, NumericColumn][] =>
  Object.entries({
    weight: weights,
    patient: patients,
    time: followUp.times,
    censored: followUp.isCensored,
    stratum: followUp.strata,
  });

export async function writeCensoring(
  database: Database,
  directory: string,
  censoring: Censoring,
): Promise<void> {
  await appendColumns(database, 'censoring', [
    ...listFixedColumns(censoring),
    ...censoring.followUp.covariates.map((values, index) => [`covariate_${index}`, values] as const),
  ]);
  await writeParquet(database, 'FROM censoring', getCohortTablePath(directory, 'censoring'));
}

export async function readCensoring(database: Database, directory: string): Promise<Censoring | undefined> {
  const path = getCohortTablePath(directory, 'censoring');
  if (!existsSync(path)) return undefined;
  const query = `FROM ${getParquetScanSql(path)}`;
  const [{ size }] = await queryRows<{ size: number }>(database, `SELECT count(*) AS size ${query}`);
  const covariateColumns = await queryRows(
    database,
    `FROM (DESCRIBE ${query}) WHERE column_name LIKE 'covariate%'`,
  );
  const followUp = {
    times: new Float64Array(size),
    isCensored: new Uint8Array(size),
    strata: new Int32Array(size),
    covariates: covariateColumns.map(() => new Float64Array(size)),
  };
  const censoring = { weights: new Float64Array(size), patients: new Int32Array(size), followUp };
  const columns = [...listFixedColumns(censoring).map(([, values]) => values), ...followUp.covariates];
  await scanColumns(database, query, (chunks, firstRow) => {
    for (const [index, column] of columns.entries()) column.set(chunks[index], firstRow);
  });
  return censoring;
}
