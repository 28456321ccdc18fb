// Streams rows from PostgreSQL through a cursor. Cells stay in the server's text format, so the driver rounds nothing.
import pg from 'pg';
import { InputError } from '../../errors.ts';
import {
  BATCH_ROW_COUNT,
  CONNECT_TIMEOUT_MS,
  type ColumnType,
  createConnectionError,
  type SqlSession,
} from './session.ts';

const { builtins } = pg.types;
/** Every other type is text. The server reports a domain as its base type. */
const columnTypeByOid: Record<number, ColumnType> = {
  [builtins.BOOL]: 'boolean',
  [builtins.INT2]: 'integer',
  [builtins.INT4]: 'integer',
  [builtins.INT8]: 'integer',
  [builtins.NUMERIC]: 'decimal',
  [builtins.FLOAT4]: 'float32',
  [builtins.FLOAT8]: 'float64',
  [builtins.DATE]: 'date',
  [builtins.TIME]: 'time',
  [builtins.TIMESTAMP]: 'timestamp',
  [builtins.TIMESTAMPTZ]: 'instant',
};

/** All queries see one state of the database. The settings fix the output format, and plan for fetching every row. */
const BEGIN_SQL = `BEGIN ISOLATION LEVEL REPEATABLE READ, READ ONLY;
  SET LOCAL DateStyle = ISO; SET LOCAL IntervalStyle = iso_8601; SET LOCAL extra_float_digits = 3;
  SET LOCAL cursor_tuple_fraction = 1; SET LOCAL idle_in_transaction_session_timeout = 0`;
const DECLARE_PREFIX = 'DECLARE crashcart_rows NO SCROLL CURSOR FOR ';

const intervalPattern =
  /^P(?:(-?\d+)Y)?(?:(-?\d+)M)?(?:(-?\d+)D)?(?:T(?:(-?\d+)H)?(?:(-?\d+)M)?(?:(-?[\d.]+)S)?)?$/;
/** The seconds in each field of `intervalPattern`, as in `extract(epoch FROM interval)`. */
const intervalFieldSeconds = [365.25 * 86_400, 30 * 86_400, 86_400, 3600, 60, 1];

/**
 * Converts an interval to an ISO 8601 duration in seconds, such as `-PT90.5S`. Parquet's own interval type has no sign,
 * and overflows at 1,194 hours.
 */
function formatInterval(text: string): string {
  const fields = intervalPattern.exec(text)?.slice(1);
  if (!fields) return text;
  const microseconds = fields.reduce(
    (total, field = '0', index) =>
      total + BigInt(Math.round(Number(field) * 1e6)) * BigInt(intervalFieldSeconds[index]),
    0n,
  );
  const digits = String(microseconds).replace('-', '').padStart(7, '0');
  const seconds = `${digits.slice(0, -6)}.${digits.slice(-6)}`.replace(/\.?0{1,6}$/, '');
  return `${microseconds < 0n ? '-' : ''}PT${seconds}S`;
}

/** DuckDB expects the era after the date, and ignores a trailing one. */
const formatEra = (text: string): string =>
  text.endsWith(' BC') ? text.replace(/^(\S+)(.*) BC$/, '$1 (BC)$2') : text;

const formatterByOid: Record<number, (text: string) => string> = {
  [builtins.INTERVAL]: formatInterval,
  [builtins.DATE]: formatEra,
  [builtins.TIMESTAMP]: formatEra,
  [builtins.TIMESTAMPTZ]: formatEra,
};

/** By SQLSTATE, or by its two-character class. */
const problemByState: Record<string, string> = {
  '0A': 'the query uses an unsupported feature, or modifies data',
  '21': 'a subquery returned more than one row',
  '22': 'a value could not be cast or computed',
  '25006': 'the query writes to the database, and the transaction is read-only',
  '28': 'the server rejected the user name or password',
  '3D': 'the database does not exist',
  '42': 'the query is not valid',
  '42501': 'the user lacks a privilege, such as SELECT on a table',
  '42601': 'the query has a syntax error, or is not a single SELECT statement',
  '42702': 'a column name is ambiguous',
  '42703': 'a column does not exist',
  '42883': 'no function or operator matches these argument types',
  '42P01': 'a table does not exist',
  '57014': "the query was cancelled, or exceeded the server's statement_timeout",
};

/** Replaces the server's message, which can quote a cell, by its SQLSTATE and its position in `queryText`. */
function translateError(error: unknown, queryText = ''): Error {
  if (!(error instanceof pg.DatabaseError) || /^(08|57P)/.test(error.code ?? ''))
    return createConnectionError(error);
  const { code = '', position } = error;
  const problem = problemByState[code] ?? problemByState[code.slice(0, 2)];
  let location = '';
  if (position && queryText) {
    const characters = [...queryText];
    const index = Number(position) - 1 - DECLARE_PREFIX.length;
    const identifier = /^[\p{L}_"][\p{L}\p{N}_."]*/u.exec(characters.slice(index).join(''))?.[0];
    const line = characters.slice(0, index).join('').split('\n').length;
    location = `, line ${line}${identifier && code.startsWith('42') ? `, at ${identifier}` : ''}`;
  }
  const remedy = /^(28|3D)/.test(code)
    ? 'Correct the connection string.'
    : "Run the query in a SQL client to see the server's message, which may quote patient data.";
  const ErrorClass = problem && code !== '57014' ? InputError : Error;
  return new ErrorClass(
    `${problem ?? 'the server reported an error'} (SQLSTATE ${code}${location}). ${remedy}`,
  );
}

function createClient(connectionString: string): pg.Client {
  try {
    return new pg.Client({
      connectionString,
      connectionTimeoutMillis: CONNECT_TIMEOUT_MS,
      keepAlive: true,
      keepAliveInitialDelayMillis: CONNECT_TIMEOUT_MS,
      fallback_application_name: 'crashcart',
      types: { getTypeParser: (oid: number) => formatterByOid[oid] ?? String },
    });
  } catch {
    throw new InputError(
      'the connection string is not a valid URL, or names an unreadable certificate file. Percent-encode special characters in the password.',
    );
  }
}

export async function openPostgresSession(connectionString: string): Promise<SqlSession> {
  const client = createClient(connectionString);
  // A lost connection also rejects the running or the next query.
  client.on('error', () => {});
  // The server rolls back a transaction whose connection closes.
  const close = (): Promise<void> => client.end().catch(() => {});
  try {
    await client.connect();
    await client.query(BEGIN_SQL);
  } catch (error) {
    await close();
    throw translateError(error);
  }
  return {
    dialect: 'postgres',
    close,
    // Unlike information_schema, pg_catalog lists tables that the user may not read, so none is silently skipped.
    createCatalogQuery: (schema) => `SELECT relname AS table_name, attname AS column_name, attnum
      FROM pg_catalog.pg_class JOIN pg_catalog.pg_namespace ON pg_namespace.oid = relnamespace
        JOIN pg_catalog.pg_attribute ON attrelid = pg_class.oid
      WHERE nspname = ${pg.escapeLiteral(schema)} AND relkind IN ('r', 'p', 'v', 'm', 'f') AND attnum > 0
        AND NOT attisdropped ORDER BY attnum`,
    async *streamRows({ text, parameters }, values) {
      try {
        // The extended protocol accepts only one statement, so the query cannot end the transaction.
        const declaration = {
          text: DECLARE_PREFIX + text,
          values: parameters.map((name) => values[name]?.toISOString()),
          queryMode: 'extended',
        };
        await client.query(declaration);
        for (let rowCount = BATCH_ROW_COUNT; rowCount === BATCH_ROW_COUNT;) {
          const { fields, rows } = await client.query({
            text: `FETCH ${BATCH_ROW_COUNT} FROM crashcart_rows`,
            rowMode: 'array',
          });
          rowCount = rows.length;
          const columns = fields.map(({ name, dataTypeID }) => ({
            name,
            type: columnTypeByOid[dataTypeID] ?? 'text',
          }));
          yield { columns, rows };
        }
        await client.query('CLOSE crashcart_rows');
      } catch (error) {
        throw translateError(error, text);
      }
    },
  };
}
