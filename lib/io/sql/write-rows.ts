// Writes a query's rows to a Parquet file whose bytes do not depend on the order in which the server sent them.
import { createWriteStream } from 'node:fs';
import { mkdtempDisposable } from 'node:fs/promises';
import { join } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { getErrorMessage, InputError } from '../../errors.ts';
import {
  type Database,
  queryRows,
  quoteFilePath,
  quoteIdentifier,
  withDatabase,
  writeParquet,
} from '../../storage/database.ts';
import type { SortKey } from './query-text.ts';
import type { ColumnType, RowBatch } from './session.ts';

type Columns = RowBatch['columns'];

const MAX_DECIMAL_DIGIT_COUNT = 38;

/** A float32 becomes the double that has its shortest decimal form, as in a CSV export: 37.1, not 37.099998. */
const castSqlByType: Record<Exclude<ColumnType, 'decimal'>, string> = {
  text: '',
  boolean: '::BOOLEAN',
  integer: '::BIGINT',
  float32: '::FLOAT::VARCHAR::DOUBLE',
  float64: '::DOUBLE',
  date: '::DATE',
  time: '::TIME',
  timestamp: '::TIMESTAMP',
  instant: '::TIMESTAMPTZ',
};

/** An empty field is NULL, and a quoted one is text. The first field keeps a row of one NULL from being a blank line. */
function formatCsvLines(rows: RowBatch['rows']): string {
  let text = '';
  for (const row of rows) {
    text += '0';
    for (const cell of row)
      text += cell === null ? ',' : `,"${cell.includes('"') ? cell.replaceAll('"', '""') : cell}"`;
    text += '\n';
  }
  return text;
}

function assertDistinctNames(columns: Columns): void {
  const names = columns.map(({ name }) => name.toLowerCase());
  const invalidIndex = names.findIndex((name, index) => name === '' || names.indexOf(name) < index);
  if (columns.length === 0) throw new InputError('it selects no column.');
  if (invalidIndex >= 0)
    throw new InputError(
      `column ${invalidIndex + 1} ("${columns[invalidIndex].name}") has no unique name. Give it one with AS.`,
    );
}

/** Returns the terms of the query's ORDER BY clause, followed by every column to break ties. */
function getOrderSql(columns: Columns, sortKeys: readonly SortKey[]): string {
  const terms = sortKeys.map(({ column, isDescending, hasNullsFirst }, termIndex) => {
    const columnIndex = columns.findIndex(({ name }, index) =>
      typeof column === 'string' ? name.toLowerCase() === column.toLowerCase() : index + 1 === column,
    );
    if (columnIndex < 0)
      throw new InputError(
        `term ${termIndex + 1} of its ORDER BY is not the name of a selected column, so the order of its rows cannot be reproduced. Select that term and order by its name, or remove it.`,
      );
    return `${columnIndex + 1} ${isDescending ? 'DESC' : 'ASC'} NULLS ${hasNullsFirst ? 'FIRST' : 'LAST'}`;
  });
  return [...terms, ...columns.map((_, index) => index + 1)].join(', ');
}

/** Returns the cast of each column. A decimal column that no DECIMAL type can hold, such as one with NaN, stays text. */
async function inferCasts(database: Database, rowsSql: string, columns: Columns): Promise<string[]> {
  const aggregates = columns.flatMap(({ type }, index) =>
    type === 'decimal'
      ? `coalesce(max(length(split_part(c${index}, '.', 2))), 0) AS scale${index},
         coalesce(max(CASE WHEN regexp_matches(c${index}, '[a-z]') THEN ${MAX_DECIMAL_DIGIT_COUNT + 1}
           ELSE length(ltrim(split_part(c${index}, '.', 1), '-')) END), 0) AS digits${index}`
      : [],
  );
  const [sizes] =
    aggregates.length > 0
      ? await queryRows<Record<string, number>>(database, `SELECT ${aggregates} FROM ${rowsSql}`)
      : [];
  return columns.map(({ type }, index) => {
    if (type !== 'decimal') return castSqlByType[type];
    const scale = sizes[`scale${index}`];
    const precision = Math.max(1, sizes[`digits${index}`] + scale);
    return precision > MAX_DECIMAL_DIGIT_COUNT ? '' : `::DECIMAL(${precision}, ${scale})`;
  });
}

/** Replaces an error of DuckDB that can quote a cell. */
async function translateError(
  error: unknown,
  database: Database,
  rowsSql: string,
  columns: Columns,
): Promise<unknown> {
  const message = getErrorMessage(error);
  if (/^(IO Error|Out of Memory|INTERRUPT)/i.test(message)) return error;
  for (const [index, { name, type }] of /^Conversion/.test(message) ? columns.entries() : []) {
    if (type === 'decimal') continue;
    const invalidRowsSql = `SELECT 1 FROM ${rowsSql} WHERE c${index} IS NOT NULL AND TRY(c${index}${castSqlByType[type]}) IS NULL LIMIT 1`;
    if ((await queryRows(database, invalidRowsSql).catch(() => [])).length > 0)
      return new InputError(
        `column "${name}" has a ${type} out of range. Exclude it, or replace it by NULL.`,
      );
  }
  return new InputError(
    `its rows could not be stored (${message.split(':')[0]}). Select no column of documents or images: a row is limited to 2 MB.`,
  );
}

/** Streams `batches` to a temporary file in `tempDirectory`, and then sorts them into the Parquet file `path`. */
export async function writeSortedRows(
  batches: AsyncIterable<RowBatch>,
  sortKeys: readonly SortKey[],
  path: string,
  { tempDirectory, signal }: { tempDirectory: string; signal?: AbortSignal },
): Promise<void> {
  await using directory = await mkdtempDisposable(join(tempDirectory, 'rows-'));
  const csvPath = join(directory.path, 'rows.csv');
  let columns: Columns = [];
  let orderSql = '';
  async function* generateLines(): AsyncGenerator<string> {
    for await (const batch of batches) {
      if (!orderSql) {
        columns = batch.columns;
        assertDistinctNames(columns);
        orderSql = getOrderSql(columns, sortKeys);
      }
      yield formatCsvLines(batch.rows);
    }
  }
  await pipeline(generateLines, createWriteStream(csvPath, { mode: 0o600 }));

  const rowsSql = `read_csv(${quoteFilePath(csvPath)}, auto_detect = false, header = false, delim = ',', quote = '"',
    escape = '"', new_line = '\\n', allow_quoted_nulls = false, parallel = false, hive_partitioning = false,
    columns = {marker: 'VARCHAR', ${columns.map((_, index) => `c${index}: 'VARCHAR'`)}})`;
  await withDatabase({ tempDirectory: join(directory.path, 'spill'), signal }, async (database) => {
    try {
      const casts = await inferCasts(database, rowsSql, columns);
      const selectList = columns.map(
        ({ name }, index) => `staged.c${index}${casts[index]} AS ${quoteIdentifier(name)}`,
      );
      await writeParquet(
        database,
        `SELECT ${selectList} FROM ${rowsSql} AS staged ORDER BY ${orderSql}`,
        path,
      );
    } catch (error) {
      throw await translateError(error, database, rowsSql, columns);
    }
  });
}
