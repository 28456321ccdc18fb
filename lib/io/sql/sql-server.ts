// Streams rows from SQL Server. It has no read-only transactions, so the session's transaction is always rolled back.
import mssql from 'mssql';
import { InputError } from '../../errors.ts';
import { quoteLiteral } from '../../storage/database.ts';
import {
  BATCH_ROW_COUNT,
  CONNECT_TIMEOUT_MS,
  type ColumnType,
  createConnectionError,
  type RowBatch,
  type SqlSession,
} from './session.ts';

/** Every other type is text. */
const columnTypeByDeclaration: Record<string, ColumnType> = {
  bit: 'boolean',
  tinyint: 'integer',
  smallint: 'integer',
  int: 'integer',
  bigint: 'integer',
  decimal: 'decimal',
  numeric: 'decimal',
  money: 'decimal',
  smallmoney: 'decimal',
  real: 'float32',
  float: 'float64',
  date: 'date',
  time: 'time',
  smalldatetime: 'timestamp',
  datetime: 'timestamp',
  datetime2: 'timestamp',
  datetimeoffset: 'instant',
};

interface ColumnMetadata {
  readonly name: string;
  readonly type?: { readonly declaration: string };
  readonly scale?: number;
}
type Column = RowBatch['columns'][number] & { readonly scale: number };

const MONEY_SCALE = 4;
/** The driver returns decimals as doubles, which hold this many significant digits. */
const DOUBLE_DIGIT_COUNT = 15;

function formatDecimal(value: number, { name, scale }: Column): string {
  const integerDigitCount = Number(value.toExponential().split('e')[1]) + 1;
  if (integerDigitCount > DOUBLE_DIGIT_COUNT)
    throw new InputError(
      `the decimal column "${name}" has more than ${DOUBLE_DIGIT_COUNT} digits, which the driver would round. Cast it to bigint or varchar.`,
    );
  return value.toFixed(Math.min(scale, DOUBLE_DIGIT_COUNT - integerDigitCount));
}

/** The driver returns a time without a zone as that time in UTC. Its `nanosecondsDelta` is in seconds. */
function formatDate(value: Date & { nanosecondsDelta?: number }, { type }: Column): string {
  const [date, milliseconds] = value.toISOString().slice(0, -1).split('T');
  const time = milliseconds + String(Math.round((value.nanosecondsDelta ?? 0) * 1e7)).padStart(4, '0');
  if (type === 'date' || type === 'time') return type === 'date' ? date : time;
  return `${date} ${time}${type === 'instant' ? '+00' : ''}`;
}

function formatCell(value: unknown, column: Column): string | null {
  if (value === null) return null;
  if (value instanceof Date) return formatDate(value, column);
  if (Buffer.isBuffer(value)) return `0x${value.toString('hex')}`;
  return column.type === 'decimal' ? formatDecimal(value as number, column) : String(value);
}

/** The errors whose messages quote only identifiers: unknown, ambiguous and unbound names. */
const IDENTIFIER_ERROR_NUMBERS = [207, 208, 209, 4104];

/** Replaces the server's message, which can quote a cell, by its error number and line. */
function translateError(error: unknown): Error {
  if (error instanceof InputError) return error;
  const { code, number, lineNumber, message } = error as mssql.RequestError;
  if (code === 'ELOGIN')
    return new InputError('the server rejected the login or the database. Correct the connection string.');
  if (code !== 'EREQUEST' || typeof number !== 'number') return createConnectionError(error);
  const detail = IDENTIFIER_ERROR_NUMBERS.includes(number)
    ? message
    : "Run the query in a SQL client to see the server's message, which may quote patient data.";
  return new InputError(`the server reported error ${number} at line ${lineNumber}. ${detail}`);
}

function createPool(connectionString: string): mssql.ConnectionPool {
  try {
    const config = mssql.ConnectionPool.parseConnectionString(connectionString);
    return new mssql.ConnectionPool({
      ...config,
      connectionTimeout: config.connectionTimeout ?? CONNECT_TIMEOUT_MS,
      requestTimeout: config.requestTimeout ?? 0,
      options: { appName: 'crashcart', ...config.options, useUTC: true },
    });
  } catch {
    throw new InputError('the connection string is not valid. Quote a password that has special characters.');
  }
}

export async function openSqlServerSession(connectionString: string): Promise<SqlSession> {
  const pool = createPool(connectionString);
  // A lost connection also fails the running or the next request.
  pool.on('error', () => {});
  const transaction = pool.transaction();
  let activeRequest: { request: mssql.Request; completion: Promise<unknown> } | undefined;
  async function close(): Promise<void> {
    activeRequest?.request.cancel();
    activeRequest?.request.resume();
    await activeRequest?.completion;
    await transaction.rollback().catch(() => {});
    await pool.close().catch(() => {});
  }
  try {
    await pool.connect();
    await transaction.begin();
  } catch (error) {
    await close();
    throw translateError(error);
  }
  return {
    dialect: 'sql-server',
    close,
    createCatalogQuery: (
      schema,
    ) => `SELECT TABLE_NAME AS table_name, COLUMN_NAME AS column_name, ORDINAL_POSITION
      FROM INFORMATION_SCHEMA.COLUMNS WHERE TABLE_SCHEMA = N${quoteLiteral(schema)} ORDER BY ORDINAL_POSITION`,
    async *streamRows({ text, parameters }, values) {
      const request = transaction.request();
      request.arrayRowMode = true;
      for (const name of parameters) request.input(name, mssql.DateTimeOffset, values[name]);
      const resultSets: Column[][] = [];
      request.on('recordset', (metadata: ColumnMetadata[]) =>
        resultSets.push(
          metadata.map(({ name, type, scale }) => ({
            name,
            type: columnTypeByDeclaration[type?.declaration ?? ''] ?? 'text',
            scale: scale ?? MONEY_SCALE,
          })),
        ),
      );
      const getColumns = (): Column[] => {
        if (resultSets.length === 1) return resultSets[0];
        throw new InputError(`it returns ${resultSets.length} result sets. Give it exactly one.`);
      };
      const rowStream = request.toReadableStream({ highWaterMark: BATCH_ROW_COUNT });
      activeRequest = { request, completion: request.query(text).catch((error) => rowStream.destroy(error)) };
      try {
        let rows: (string | null)[][] = [];
        for await (const row of rowStream) {
          rows.push(getColumns().map((column, index) => formatCell(row[index], column)));
          if (rows.length < BATCH_ROW_COUNT) continue;
          yield { columns: getColumns(), rows };
          rows = [];
        }
        await activeRequest.completion;
        activeRequest = undefined;
        yield { columns: getColumns(), rows };
      } catch (error) {
        throw translateError(error);
      }
    },
  };
}
