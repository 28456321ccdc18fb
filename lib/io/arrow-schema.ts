// Reads the unit of a duration column. Parquet has no such type, so pandas, Polars and Arrow write 64-bit integers and
// put the unit in the `ARROW:schema` metadata: a FlatBuffers `Message`, defined in Arrow's Message.fbs and Schema.fbs.
import { queryRows, quoteFilePath } from '../storage/database.ts';
import type { FileColumn } from './column.ts';

const fieldIndices = { messageHeader: 2, schemaFields: 1, fieldTypeTag: 2, fieldType: 3, durationUnit: 0 };
const DURATION_TYPE_TAG = 18;
const MILLISECOND_UNIT = 1;

/** Returns the byte offset of a field of the FlatBuffers table at `tableOffset`, or 0 if the field has its default value. */
function getFieldOffset(bytes: Buffer, tableOffset: number, fieldIndex: number): number {
  const vtableOffset = tableOffset - bytes.readInt32LE(tableOffset);
  const entryOffset = 4 + 2 * fieldIndex;
  const offset =
    entryOffset < bytes.readUInt16LE(vtableOffset) ? bytes.readUInt16LE(vtableOffset + entryOffset) : 0;
  return offset && tableOffset + offset;
}

/** Returns the number of ticks in a second if `column` is an Arrow duration, and otherwise undefined. */
export async function readTicksPerSecond({
  source: { database, file },
  name,
  type,
}: FileColumn): Promise<number | undefined> {
  if (file.kind !== 'parquet' || type !== 'BIGINT') return undefined;
  const [metadata] = await queryRows<{ schema: string }>(
    database,
    `SELECT decode(value) AS schema FROM parquet_kv_metadata(${quoteFilePath(file.path)}) WHERE key = 'ARROW:schema'::BLOB`,
  );
  if (!metadata) return undefined;
  const bytes = Buffer.from(metadata.schema, 'base64');
  const dereference = (offset: number): number => offset + bytes.readUInt32LE(offset);
  const getChild = (tableOffset: number, fieldIndex: number): number =>
    dereference(getFieldOffset(bytes, tableOffset, fieldIndex));
  // The message follows its length, and in current files a continuation marker.
  const message = dereference(bytes.readInt32LE(0) === -1 ? 8 : 4);
  const fields = getChild(getChild(message, fieldIndices.messageHeader), fieldIndices.schemaFields);
  const field = dereference(fields + 4 + 4 * file.header.getColumnIndex(name));
  if (bytes[getFieldOffset(bytes, field, fieldIndices.fieldTypeTag)] !== DURATION_TYPE_TAG) return undefined;
  const unitOffset = getFieldOffset(
    bytes,
    getChild(field, fieldIndices.fieldType),
    fieldIndices.durationUnit,
  );
  return 1000 ** (unitOffset ? bytes.readInt16LE(unitOffset) : MILLISECOND_UNIT);
}
