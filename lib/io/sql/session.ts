// The interface between a database driver and the code that writes snapshots.
import type { ParsedQuery, QueryParameters, SqlDialect } from './query-text.ts';

/** `decimal` is an exact number of any precision, and `instant` is a timestamp with a UTC offset. */
export type ColumnType =
  | 'text'
  | 'boolean'
  | 'integer'
  | 'decimal'
  | 'float32'
  | 'float64'
  | 'date'
  | 'time'
  | 'timestamp'
  | 'instant';

export interface RowBatch {
  readonly columns: readonly { readonly name: string; readonly type: ColumnType }[];
  /** Each cell is text that DuckDB casts to its column's type without loss, or null. */
  readonly rows: readonly (readonly (string | null)[])[];
}

/**
 * A connection with one open transaction, which is never committed. Drivers' errors quote cells, hosts and user names,
 * so a session throws only errors of its own, without a `cause`.
 */
export interface SqlSession {
  readonly dialect: SqlDialect;
  /** Selects `table_name` and `column_name` for every column of the tables and views in `schema`, in table order. */
  createCatalogQuery(schema: string): string;
  /** Yields at least one batch, even if there is no row. */
  streamRows(query: ParsedQuery, parameters: QueryParameters): AsyncGenerator<RowBatch>;
  /** Rolls back and disconnects, which interrupts a running query. It never throws. */
  close(): Promise<void>;
}

export const BATCH_ROW_COUNT = 10_000;
export const CONNECT_TIMEOUT_MS = 30_000;

const connectionFailureByCode: Record<string, string> = {
  ECONNREFUSED: 'the server refused the connection',
  ENOTFOUND: 'the host name is unknown',
  EAI_AGAIN: 'the host name could not be resolved',
  ETIMEDOUT: 'the connection timed out',
  ETIMEOUT: 'the connection timed out',
};

/** Creates the error for a network failure, which a retry can fix. Of `error`, only its `code` is shown. */
export function createConnectionError(error: unknown): Error {
  const code = String((error as { code?: unknown }).code ?? '');
  const cause = /CERT|TLS|SSL|SIGNATURE/.test(code)
    ? "the server's TLS certificate was not accepted"
    : (connectionFailureByCode[code] ?? 'the connection failed or was lost');
  return new Error(
    `${cause}${/^\w{1,40}$/.test(code) ? ` (${code})` : ''}. Nothing was stored. Check the server and the connection string's host, port and TLS settings, and run again.`,
  );
}
