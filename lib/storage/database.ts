import { copyFile, mkdtempDisposable } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { DuckDBConnection, DuckDBInstance, DuckDBValue } from '@duckdb/node-api';

export type Database = DuckDBConnection;

export interface DatabaseOptions {
  /** A database file, which must be new unless `readOnly`. Default: in memory. */
  file?: string;
  readOnly?: boolean;
  /** Where queries that exceed memory spill. Default: spilling is disabled, because spills contain patient data. */
  tempDirectory?: string;
  /** Default 1, with which floating-point aggregates and Parquet bytes repeat exactly. */
  threads?: number;
  /** Interrupts the running query. Ending the thread instead would abort the whole process. */
  signal?: AbortSignal;
}

/** Opens a DuckDB instance with automatic extension downloads disabled. */
async function openInstance({
  file = ':memory:',
  readOnly = false,
  tempDirectory = '',
  threads = 1,
}: DatabaseOptions): Promise<DuckDBInstance> {
  const { DuckDBInstance } = await import('@duckdb/node-api');
  return DuckDBInstance.create(file, {
    access_mode: readOnly ? 'READ_ONLY' : 'AUTOMATIC',
    autoinstall_known_extensions: 'false',
    enable_external_file_cache: 'false',
    temp_directory: tempDirectory,
    // DuckDB 1.x, which Python and R users have, cannot open a file in the default storage version.
    storage_compatibility_version: 'v1.0.0',
    threads: String(threads),
    ...(tempDirectory && { memory_limit: '2GB' }),
  });
}

type DatabaseCallback<Result> = (database: Database) => Promise<Result>;

async function withConnection<Result>(
  instance: DuckDBInstance,
  callback: DatabaseCallback<Result>,
  signal?: AbortSignal,
): Promise<Result> {
  const database = await instance.connect();
  const interruptQuery = (): void => database.interrupt();
  signal?.addEventListener('abort', interruptQuery);
  try {
    await database.run("SET TimeZone = 'UTC'");
    return await callback(database);
  } finally {
    signal?.removeEventListener('abort', interruptQuery);
    database.closeSync();
  }
}

/** Opens a DuckDB database, calls `callback` with a connection, and closes both. */
export async function withDatabase<Result>(
  options: DatabaseOptions,
  callback: DatabaseCallback<Result>,
): Promise<Result> {
  if (options.file?.includes('?') && !options.readOnly) {
    // DuckDB cannot create its write-ahead log under a path with a `?`, which it takes for a query string.
    await using stagingDirectory = await mkdtempDisposable(join(tmpdir(), 'crashcart-database-'));
    const file = join(stagingDirectory.path, 'staged.duckdb');
    const result = await withDatabase({ ...options, file }, callback);
    await copyFile(file, options.file);
    return result;
  }
  const instance = await openInstance(options);
  return withConnection(instance, callback, options.signal).finally(() => instance.closeSync());
}

let sharedInstance: Promise<DuckDBInstance> | undefined;

/**
 * Calls `callback` with a connection to this thread's shared in-memory database. Use it for short queries that
 * create only TEMP tables: opening a database takes three times as long as such a query.
 */
export async function withSharedDatabase<Result>(callback: DatabaseCallback<Result>): Promise<Result> {
  sharedInstance ??= openInstance({});
  return withConnection(await sharedInstance, callback);
}

/** A query's rows as plain objects, with counts as numbers instead of BigInts. */
export async function queryRows<Row = Record<string, unknown>>(
  database: Database,
  sql: string,
  values?: DuckDBValue[] | Record<string, DuckDBValue>,
): Promise<Row[]> {
  const rows = (await database.runAndReadAll(sql, values)).getRowObjectsJS();
  for (const row of rows) {
    for (const [name, value] of Object.entries(row)) if (typeof value === 'bigint') row[name] = Number(value);
  }
  return rows as Row[];
}

export const quoteLiteral = (text: string): string => `'${text.replaceAll("'", "''")}'`;

/** Returns SQL for a list of strings. DuckDB parses JSON far faster than a list literal of the same length. */
export const quoteLiteralList = (texts: readonly string[]): string =>
  `from_json(${quoteLiteral(JSON.stringify(texts))}, '["VARCHAR"]')`;

/**
 * Returns SQL for the item of `list` at the zero-based `index`. Without the subquery, DuckDB traverses the whole
 * list for each vector of rows.
 */
export const getListItemSql = (list: string, index: string): string => `(SELECT ${list})[${index} + 1]`;

export const quoteIdentifier = (name: string): string => `"${name.replaceAll('"', '""')}"`;

/** Quotes `path` for DuckDB's `read_*` functions, which would treat `g[1].csv` as a glob that matches `g1.csv`. */
export const quoteFilePath = (path: string): string => quoteLiteral(path.replace(/[*?[]/g, '[$&]'));

/**
 * Returns a table expression for a Parquet file. With Hive partitioning, a directory named `a=9` would overwrite
 * column `a`.
 */
export const getParquetScanSql = (path: string): string =>
  `read_parquet(${quoteFilePath(path)}, hive_partitioning = false)`;

export async function writeParquet(database: Database, query: string, path: string): Promise<void> {
  await database.run(`COPY (${query}) TO ${quoteLiteral(path)} (FORMAT parquet)`);
}
