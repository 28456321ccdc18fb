// Runs queries on PostgreSQL or SQL Server, and writes their rows to Parquet files.
import { addAbortListener } from 'node:events';
import { mkdir } from 'node:fs/promises';
import { join } from 'node:path';
import { getErrorMessage, InputError } from '../../errors.ts';
import { quoteIdentifier } from '../../storage/database.ts';
import type { SchemaSource, SqlSource } from '../../storage/input-path.ts';
import { parseQuery, type QueryParameters } from './query-text.ts';
import type { SqlSession } from './session.ts';
import { writeSortedRows } from './write-rows.ts';

export interface Extraction {
  readonly source: SqlSource;
  /** The study's setting that holds `source`, for messages. */
  readonly setting: string;
  /** The Parquet file of a query, or the directory that receives a file for each table of a schema. */
  readonly outputPath: string;
  /** If the order of rows changes a result: the remedy for a query without ORDER BY. */
  readonly unorderedRemedy?: string;
}

export interface ExtractionContext {
  readonly parameters: QueryParameters;
  /** A private directory. */
  readonly tempDirectory: string;
  readonly signal?: AbortSignal;
}

/** Loads the driver that the connection string's syntax implies. */
async function openSession(variableName: string): Promise<SqlSession> {
  const connectionString = process.env[variableName]?.trim();
  if (!connectionString)
    throw new InputError('that environment variable is not set. Set it to the connection string.');
  if (/^postgres(ql)?:\/\//.test(connectionString))
    return (await import('./postgres.ts')).openPostgresSession(connectionString);
  if (/(^|;)\s*(server|data source|addr|address|network address)\s*=/i.test(connectionString))
    return (await import('./sql-server.ts')).openSqlServerSession(connectionString);
  throw new InputError(
    'the connection string has an unknown syntax. Use postgresql://user:password@host/database, ' +
      'or for SQL Server, Server=host;Database=name;User Id=user;Password=password.',
  );
}

async function withErrorPrefix<Result>(prefix: string, callback: () => Promise<Result>): Promise<Result> {
  try {
    return await callback();
  } catch (error) {
    throw new (error instanceof InputError ? InputError : Error)(`${prefix}: ${getErrorMessage(error)}`);
  }
}

async function extractQuery(
  session: SqlSession,
  text: string,
  { outputPath, unorderedRemedy }: Pick<Extraction, 'outputPath' | 'unorderedRemedy'>,
  context: ExtractionContext,
): Promise<void> {
  const query = parseQuery(text, session.dialect);
  const unboundName = query.parameters.find((name) => !context.parameters[name]);
  if (unboundName)
    throw new InputError(
      `:${unboundName} is not defined for this cohort's format. Subtract from :as_of instead.`,
    );
  if (unorderedRemedy && query.sortKeys.length === 0)
    throw new InputError(`it has no ORDER BY. ${unorderedRemedy}`);
  await writeSortedRows(session.streamRows(query, context.parameters), query.sortKeys, outputPath, context);
}

/** Writes those of `tables` and their columns that the schema has. Names are matched ignoring case, and the reader reports missing ones. */
async function extractSchema(
  session: SqlSession,
  { schema, tables }: SchemaSource,
  outputDirectory: string,
  context: ExtractionContext,
): Promise<void> {
  const catalogQuery = parseQuery(session.createCatalogQuery(schema), session.dialect);
  const catalogBatches = await Array.fromAsync(session.streamRows(catalogQuery, {}));
  const catalog = catalogBatches.flatMap(({ rows }) => rows) as string[][];
  if (catalog.length === 0)
    throw new InputError('it does not exist, or has no table. Check its spelling and letter case.');
  await mkdir(outputDirectory, { recursive: true });
  for (const [table, columns] of Object.entries(tables)) {
    const columnRows = catalog.filter(([tableName]) => tableName.toLowerCase() === table);
    if (columnRows.length === 0) continue;
    if (columnRows.some(([tableName]) => tableName !== columnRows[0][0]))
      throw new InputError(
        `several tables are named ${table}, ignoring case. Give a query under \`tables\`.`,
      );
    const selectList = columnRows.flatMap(([, columnName]) =>
      columns.includes(columnName.toLowerCase()) ? quoteIdentifier(columnName) : [],
    );
    const text = `SELECT ${selectList} FROM ${quoteIdentifier(schema)}.${quoteIdentifier(columnRows[0][0])}`;
    await withErrorPrefix(`table ${table}`, () =>
      extractQuery(session, text, { outputPath: join(outputDirectory, `${table}.parquet`) }, context),
    );
  }
}

/** Runs `extractions`, in one transaction for each connection. After an error, the caller must delete all output. */
export async function runExtractions(
  extractions: readonly Extraction[],
  context: ExtractionContext,
): Promise<void> {
  const { signal = new AbortController().signal } = context;
  for (const [variableName, group] of Map.groupBy(extractions, ({ source }) => source.connection.env)) {
    const session = await withErrorPrefix(`Cannot connect to the database in ${variableName}`, () =>
      openSession(variableName),
    );
    try {
      using _abortListener = addAbortListener(signal, session.close);
      for (const extraction of group) {
        const { source, setting, outputPath } = extraction;
        await ('query' in source
          ? withErrorPrefix(`The query in \`${setting}\` failed`, () =>
              extractQuery(session, source.query, extraction, context),
            )
          : withErrorPrefix(`Cannot read the schema in \`${setting}\``, () =>
              extractSchema(session, source, outputPath, context),
            ));
      }
    } finally {
      await session.close();
    }
  }
}
