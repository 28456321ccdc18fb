// Stores features as Parquet. A variable's one-hot columns become one column of labels, which is easier to
// query and, at a registry's width, a fourteenth of the size.
import { join } from 'node:path';
import { z } from 'zod';
import { appendColumns, scanColumns } from '../storage/columns.ts';
import {
  getListItemSql,
  getParquetScanSql,
  quoteIdentifier,
  quoteLiteral,
  quoteLiteralList,
  withDatabase,
  withSharedDatabase,
} from '../storage/database.ts';
import { defineJsonFile, renameKeys } from '../storage/json-file.ts';
import { type Column, createDenseFeatures, type Features } from './features.ts';
import { storedColumnSchema } from './stored-column.ts';

type FeatureShape = Pick<Features, 'rowCount' | 'timeStepCount' | 'columns'>;

export const featureShapeFile = defineJsonFile(
  'features.json',
  1,
  z.strictObject({ rows: z.int().min(0), steps: z.int().min(0), columns: z.array(storedColumnSchema) }),
  {
    encode: (shape: FeatureShape) => renameKeys(shape, { rowCount: 'rows', timeStepCount: 'steps' }),
    decode: (storedColumns) =>
      renameKeys(storedColumns, { rows: 'rowCount', steps: 'timeStepCount' }) as FeatureShape,
  },
);

/** The Parquet file in a feature table's directory: `record`, `hour` for a sequence, then the features. */
export const getFeatureTablePath = (directory: string): string => join(directory, 'features.parquet');

/** About how many values move between JavaScript and DuckDB at a time, and make up a Parquet row group. */
const BATCH_VALUE_COUNT = 1 << 21;

/** A Parquet column. With `labels`, it represents one one-hot feature per label, starting at column index `firstColumn`. */
interface StoredColumn {
  readonly name: string;
  readonly firstColumn: number;
  readonly labels?: string[];
}

function listStoredColumns(columns: readonly Column[]): StoredColumn[] {
  const storedColumns: StoredColumn[] = [];
  columns.forEach(({ name, variable, category }, firstColumn) => {
    const last = storedColumns.at(-1);
    if (category === undefined) storedColumns.push({ name, firstColumn });
    else if (last?.labels && last.name === variable) last.labels.push(category);
    else storedColumns.push({ name: variable, firstColumn, labels: [category] });
  });
  return storedColumns;
}

/** Returns the index of the 1 among the `count` values from `firstColumn`, or NaN if all are 0. */
function findHotIndex(row: Float32Array, firstColumn: number, count: number): number {
  for (let index = 0; index < count; index++) {
    const value = row[firstColumn + index];
    if (value === 1) return index;
    if (value !== 0) throw new Error('A one-hot column of a feature table must contain only 0 or 1.');
  }
  return Number.NaN;
}

/** Returns the stored values of records `start` to `end` (exclusive), as one array per stored column. */
function transposeRows(
  features: Features,
  storedColumns: StoredColumn[],
  start: number,
  end: number,
): Float32Array[] {
  const { timeStepCount, columns } = features;
  const length = (end - start) * timeStepCount;
  const values = new Float32Array(length * storedColumns.length);
  const offsets = Int32Array.from(storedColumns, ({ firstColumn }) => firstColumn);
  const labelCounts = Int32Array.from(storedColumns, ({ labels }) => labels?.length ?? 0);
  for (let record = start; record < end; record++) {
    const row = features.row(record);
    for (let column = 0; column < offsets.length; column++) {
      const count = labelCounts[column];
      let targetIndex = column * length + (record - start) * timeStepCount;
      for (let sourceIndex = offsets[column]; sourceIndex < row.length; sourceIndex += columns.length) {
        values[targetIndex++] = count === 0 ? row[sourceIndex] : findHotIndex(row, sourceIndex, count);
      }
    }
  }
  return storedColumns.map((_, column) => values.subarray(column * length, (column + 1) * length));
}

/** Writes features, with the record id of each row, into an existing `directory`. */
export async function writeFeatureTable(
  directory: string,
  features: Features,
  ids: readonly string[],
): Promise<void> {
  const { rowCount, timeStepCount, columns } = features;
  if (ids.length !== rowCount)
    throw new Error(`ids.length (${ids.length}) must equal features.rowCount (${rowCount}).`);
  const storedColumns = listStoredColumns(columns);
  const batchRowCount = Math.ceil(BATCH_VALUE_COUNT / (storedColumns.length * timeStepCount));
  const selectList = [
    `${getListItemSql(quoteLiteralList(ids), `rowid // ${timeStepCount}`)} AS record`,
    ...(timeStepCount > 1 ? [`(rowid % ${timeStepCount})::INTEGER AS hour`] : []),
    ...storedColumns.map(
      ({ name, labels }, index) =>
        `${labels ? `${quoteLiteralList(labels)}[c${index}::INTEGER + 1]` : `c${index}`} AS ${quoteIdentifier(name)}`,
    ),
  ];
  await withDatabase({}, async (database) => {
    for (let start = 0; start === 0 || start < rowCount; start += batchRowCount) {
      const batch = transposeRows(features, storedColumns, start, Math.min(rowCount, start + batchRowCount));
      await appendColumns(
        database,
        'staged',
        batch.map((values, index) => [`c${index}`, values]),
      );
    }
    await database.run(
      `COPY (SELECT ${selectList.join(', ')} FROM staged) TO ${quoteLiteral(getFeatureTablePath(directory))}
       (FORMAT parquet, ROW_GROUP_SIZE ${Math.max(8192, batchRowCount * timeStepCount)})`,
    );
  });
  await featureShapeFile.write(directory, { rowCount, timeStepCount, columns });
}

/** Returns features that expand each label index in `values` to its variable's one-hot columns. */
function expandLabels(values: Float32Array, storedColumns: StoredColumn[], shape: FeatureShape): Features {
  const { timeStepCount, columns } = shape;
  const expanded = new Float32Array(timeStepCount * columns.length);
  const offsets = Int32Array.from(storedColumns, ({ firstColumn }) => firstColumn);
  const hasLabels = Uint8Array.from(storedColumns, ({ labels }) => (labels ? 1 : 0));
  const getRow = (index: number): Float32Array => {
    expanded.fill(0);
    let sourceIndex = index * timeStepCount * offsets.length;
    for (let stepOffset = 0; stepOffset < expanded.length; stepOffset += columns.length) {
      for (let column = 0; column < offsets.length; column++) {
        const value = values[sourceIndex++];
        if (!hasLabels[column]) expanded[stepOffset + offsets[column]] = value;
        else if (value >= 0) expanded[stepOffset + offsets[column] + (value | 0)] = 1;
      }
    }
    return expanded;
  };
  return { ...shape, row: getRow };
}

export async function readFeatureTable(directory: string): Promise<Features> {
  const shape = await featureShapeFile.read(directory);
  const storedColumns = listStoredColumns(shape.columns);
  const width = storedColumns.length;
  const values = new Float32Array(shape.rowCount * shape.timeStepCount * width);
  // Select by column number, because DuckDB renames columns that differ only in case.
  const keyColumnCount = shape.timeStepCount > 1 ? 2 : 1;
  const selectList = storedColumns.map(({ labels }, index) => {
    const column = `#${keyColumnCount + index + 1}`;
    return labels ? `enum_code(${column}::ENUM(${labels.map(quoteLiteral).join(', ')}))::FLOAT` : column;
  });
  await withSharedDatabase((database) =>
    scanColumns(
      database,
      `SELECT ${selectList.join(', ')} FROM ${getParquetScanSql(getFeatureTablePath(directory))}`,
      (chunk, firstRow) => {
        // A few rows at a time, so that the rows being written stay in the processor's cache.
        for (let start = 0; start < chunk[0].length; start += 64) {
          const end = Math.min(start + 64, chunk[0].length);
          for (let column = 0; column < width; column++) {
            const source = chunk[column];
            for (let row = start; row < end; row++) values[(firstRow + row) * width + column] = source[row];
          }
        }
      },
    ),
  );
  return storedColumns.some(({ labels }) => labels)
    ? expandLabels(values, storedColumns, shape)
    : createDenseFeatures(values, shape.columns, shape.timeStepCount);
}
