import { join } from 'node:path';
import { runExtractions } from '#lib/io/sql/extract.ts';
import { getParquetScanSql, queryRows, withDatabase } from '#lib/storage/database.ts';
import { createTempDirectory } from '../../support/helpers.ts';

/** Runs `query`, and returns the Parquet file's `path`, its column `types`, and its `rows` as arrays of text. */
export async function extractRows(connection, query, context = {}) {
  const tempDirectory = createTempDirectory();
  const path = join(tempDirectory, 'rows.parquet');
  await runExtractions([{ source: { connection, query }, setting: 'cohort.path', outputPath: path }], {
    parameters: {},
    tempDirectory,
    ...context,
  });
  return withDatabase({}, async (database) => {
    const scanSql = getParquetScanSql(path);
    const columns = await queryRows(database, `DESCRIBE FROM ${scanSql}`);
    const rows = (await database.runAndReadAll(`SELECT COLUMNS(*)::VARCHAR FROM ${scanSql}`)).getRows();
    return { path, types: columns.map(({ column_type }) => column_type), rows };
  });
}
