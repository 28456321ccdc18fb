import { existsSync } from 'node:fs';
import { dirname, join } from 'node:path';
import type { DuckDBValueConverter, Json } from '@duckdb/node-api';
import { getResultsDatabasePath, manifestFile } from '../dag/manifest.ts';
import { getErrorMessage, InputError } from '../errors.ts';
import { type Database, getParquetScanSql, quoteIdentifier, withDatabase } from '../storage/database.ts';
import { listFiles } from '../storage/files.ts';

export interface QueryResult {
  readonly columns: string[];
  readonly rows: Record<string, Json>[];
}

/** `features/table-mean/features.parquet` becomes the view `features_table_mean`. */
async function attachFeatureTables(database: Database, directory: string): Promise<void> {
  for (const file of await listFiles(directory)) {
    if (!/^features\/.*\.parquet$/.test(file)) continue;
    const view = quoteIdentifier(dirname(file).replace(/\W/g, '_'));
    await database.run(
      `CREATE OR REPLACE TEMP VIEW ${view} AS FROM ${getParquetScanSql(join(directory, file))}`,
    );
  }
}

/**
 * Runs read-only SQL over a results directory, as `crashcart query` does.
 *
 * @param directory A results directory.
 * @param sql A DuckDB query. `SHOW TABLES` lists the tables.
 * @returns The column names, and one object for each row.
 * @example
 * const { rows } = await queryResults('results/demo', "FROM performance WHERE split = 'test'");
 */
export async function queryResults(directory: string, sql: string): Promise<QueryResult> {
  if (!existsSync(getResultsDatabasePath(directory))) {
    throw new InputError(
      `${directory} holds no results.duckdb. Name a directory that \`crashcart run\` wrote, such as results/<name>.`,
    );
  }
  await manifestFile.read(directory);
  const { DuckDBDecimalValue, JsonDuckDBValueConverter } = await import('@duckdb/node-api');
  // DuckDB's own conversion gives counts and decimals as text.
  const toJson: DuckDBValueConverter<Json> = (value, type, converter) => {
    if (typeof value === 'bigint' && Number.isSafeInteger(Number(value))) return Number(value);
    return value instanceof DuckDBDecimalValue
      ? value.toDouble()
      : JsonDuckDBValueConverter(value, type, converter);
  };
  return withDatabase({ file: getResultsDatabasePath(directory), readOnly: true }, async (database) => {
    // Opening a wide feature table takes a moment, which most queries need not spend.
    if (/features_|tables|describe|show/i.test(sql)) await attachFeatureTables(database, directory);
    const result = await database.runAndReadAll(sql).catch((error) => {
      throw new InputError(
        `${getErrorMessage(error)}\nSHOW TABLES lists the tables, and DESCRIBE <table> its columns.`,
      );
    });
    return { columns: result.deduplicatedColumnNames(), rows: result.convertRowObjects(toJson) };
  });
}
