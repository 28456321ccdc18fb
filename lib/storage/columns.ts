// Moves numeric columns between DuckDB and typed arrays a vector at a time, without a call for each value.
import { type Database, quoteIdentifier } from './database.ts';

const arrayTypes = { DOUBLE: Float64Array, FLOAT: Float32Array, INTEGER: Int32Array, UTINYINT: Uint8Array };
type NumericType = keyof typeof arrayTypes;
export type NumericColumn = Float64Array | Float32Array | Int32Array | Uint8Array;

/** The number of rows in a DuckDB vector. */
const VECTOR_ROW_COUNT = 2048;

/** Writes NaN to the rows whose bit in `validityMask` is 0, and returns whether there are any. */
function replaceNulls(column: NumericColumn, validityMask: Uint8Array): boolean {
  let hasNulls = false;
  for (let firstRow = 0; firstRow < column.length; firstRow += 8) {
    for (let nullBits = validityMask[firstRow >> 3] ^ 0xff; nullBits !== 0; nullBits &= nullBits - 1) {
      const row = firstRow + 31 - Math.clz32(nullBits & -nullBits);
      if (row >= column.length) break;
      column[row] = Number.NaN;
      hasNulls = true;
    }
  }
  return hasNulls;
}

/**
 * Streams a query whose columns are all DOUBLE, FLOAT, INTEGER or UTINYINT. NULL reads as NaN, and is an
 * error in an integer column. The arrays are valid only during the call to `onChunk`.
 */
export async function scanColumns(
  database: Database,
  sql: string,
  onChunk: (columns: NumericColumn[], firstRow: number) => void,
): Promise<void> {
  const { default: bindings } = await import('@duckdb/node-bindings');
  const result = await database.stream(sql);
  const types = result.columnTypes().map((type) => arrayTypes[String(type) as NumericType]);
  let firstRow = 0;
  for await (const { chunk, rowCount } of result) {
    const columns = types.map((ArrayType, index) => {
      const vector = bindings.data_chunk_get_vector(chunk, index);
      const bytes = bindings.vector_get_data(vector, rowCount * ArrayType.BYTES_PER_ELEMENT);
      const column = new ArrayType(bytes.buffer as ArrayBuffer, bytes.byteOffset, rowCount);
      const validityMask = bindings.vector_get_validity(vector, Math.ceil(rowCount / 64) * 8);
      if (
        validityMask &&
        replaceNulls(column, validityMask) &&
        (ArrayType === Int32Array || ArrayType === Uint8Array)
      )
        throw new Error(`Integer column ${result.columnName(index)} must not contain NULL.`);
      return column;
    });
    onChunk(columns, firstRow);
    // The buffers are copies. Freeing them now prevents the major garbage collections that their total size would cause.
    for (const { buffer } of columns) (buffer as ArrayBuffer).transfer(0);
    firstRow += rowCount;
  }
}

/** Appends equally long typed arrays to a table, creating it if it does not exist. NaN is stored as NULL. */
export async function appendColumns(
  database: Database,
  table: string,
  columns: readonly (readonly [name: string, values: NumericColumn])[],
): Promise<void> {
  const { default: bindings } = await import('@duckdb/node-bindings');
  const { DuckDBDataChunk } = await import('@duckdb/node-api');
  const getSqlType = (values: NumericColumn): string | undefined =>
    Object.entries(arrayTypes).find(([, ArrayType]) => values instanceof ArrayType)?.[0];
  const declarations = columns.map(([name, values]) => `${quoteIdentifier(name)} ${getSqlType(values)}`);
  await database.run(`CREATE TABLE IF NOT EXISTS ${quoteIdentifier(table)} (${declarations.join(', ')})`);

  const appender = await database.createAppender(table);
  const chunk = DuckDBDataChunk.create(columns.map((_, index) => appender.columnType(index)));
  const validityMask = new Uint8Array(VECTOR_ROW_COUNT / 8);
  const totalRowCount = columns[0][1].length;
  for (let start = 0; start < totalRowCount; start += VECTOR_ROW_COUNT) {
    chunk.reset();
    const rowCount = Math.min(VECTOR_ROW_COUNT, totalRowCount - start);
    chunk.rowCount = rowCount;
    columns.forEach(([, values], index) => {
      const vector = bindings.data_chunk_get_vector(chunk.chunk, index);
      const chunkValues = values.subarray(start, start + rowCount);
      bindings.copy_data_to_vector(
        vector,
        0,
        chunkValues.buffer as ArrayBuffer,
        chunkValues.byteOffset,
        chunkValues.byteLength,
      );
      if (!chunkValues.includes(Number.NaN)) return;
      validityMask.fill(0);
      for (let row = 0; row < rowCount; row++)
        if (!Number.isNaN(chunkValues[row])) validityMask[row >> 3] |= 1 << (row & 7);
      bindings.vector_ensure_validity_writable(vector);
      bindings.copy_data_to_vector_validity(vector, 0, validityMask.buffer, 0, validityMask.byteLength);
    });
    appender.appendDataChunk(chunk);
  }
  appender.closeSync();
}
