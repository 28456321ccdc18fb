// A batch as a model's input columns, and its conversions to matrices and rows.
import { InputError } from '../errors.ts';
import type { ColumnValues } from './columns.ts';

export type FrameColumn = ColumnValues & { readonly name: string };

/** Each column holds `rowCount × timeStepCount` values, ordered by record and then by time step. */
export interface Frame {
  readonly rowCount: number;
  readonly timeStepCount: number;
  readonly columns: readonly FrameColumn[];
}

const isBoolean = ({ labels }: FrameColumn): boolean =>
  labels?.every((label) => /^(true|false)$/i.test(label)) ?? false;

/** Converts categories to numbers with `codes` or, without it, by parsing numeric and Boolean labels. */
export function convertToNumbers(column: FrameColumn, codes?: Record<string, number>): Float64Array {
  const { name, values, labels, spellings } = column;
  if (!labels) return values;
  const codeByLabel =
    codes &&
    new Map([
      ...Object.entries(codes).map(([text, code]) => [text.trim(), code] as const),
      ...Object.entries(codes),
    ]);
  const parseLabel = isBoolean(column) ? (label: string): number => Number(/true/i.test(label)) : Number;
  const categoryNumbers = labels.map((label, categoryIndex) =>
    codeByLabel
      ? (codeByLabel.get(spellings?.[categoryIndex] ?? label) ?? codeByLabel.get(label) ?? Number.NaN)
      : parseLabel(label),
  );
  return values.map((categoryIndex) => {
    if (Number.isNaN(categoryIndex) || !Number.isNaN(categoryNumbers[categoryIndex]))
      return categoryNumbers[categoryIndex];
    throw new InputError(
      `The model takes a number for \`${name}\`, but one of its categories has no numeric code. ` +
        `Map each category to a number in \`codes: { ${name}: … }\`.`,
    );
  });
}

/** Returns the frame as a row-major matrix of shape [rowCount, timeStepCount, columns.length]. */
export function fillMatrix<Matrix extends Float32Array | Float64Array>(
  MatrixType: new (length: number) => Matrix,
  { rowCount, timeStepCount, columns }: Frame,
): Matrix {
  const columnCount = columns.length;
  const matrix = new MatrixType(rowCount * timeStepCount * columnCount);
  columns.forEach((column, columnIndex) => {
    const values = convertToNumbers(column);
    for (let valueIndex = 0; valueIndex < values.length; valueIndex++)
      matrix[valueIndex * columnCount + columnIndex] = values[valueIndex];
  });
  return matrix;
}

export type Cell = number | string | boolean | null;

/** Returns one value as it appears in the source file, or null if it is missing. */
export function getCell({ values, labels, spellings }: FrameColumn, index: number): Cell {
  const value = values[index];
  if (Number.isNaN(value)) return null;
  return labels ? (spellings?.[value] ?? labels[value]) : value;
}

export type CellType = 'number' | 'string' | 'boolean';

/** Infers types as pandas does: a column is numeric or Boolean only if all its categories are. */
export function inferCellType(column: FrameColumn, parseBooleans: boolean): CellType {
  if (parseBooleans && isBoolean(column)) return 'boolean';
  return column.labels?.some((label) => String(Number(label)) !== label) ? 'string' : 'number';
}

function createCellReader(column: FrameColumn, parseBooleans: boolean): (index: number) => Cell {
  const type = inferCellType(column, parseBooleans);
  if (type === 'string' || !column.labels) return (index) => getCell(column, index);
  const numericColumn = { name: column.name, values: convertToNumbers(column) };
  return (index) => {
    const cell = getCell(numericColumn, index);
    return type === 'boolean' && cell !== null ? cell === 1 : cell;
  };
}

/** Returns one row per record or, for a grid, one list of rows. Booleans stay text unless `parseBooleans` is set. */
export function convertToCellRows(
  { rowCount, timeStepCount, columns }: Frame,
  parseBooleans = false,
): Cell[][] | Cell[][][] {
  const readers = columns.map((column) => createCellReader(column, parseBooleans));
  const readRow = (index: number): Cell[] => readers.map((readCell) => readCell(index));
  if (timeStepCount === 1) return Array.from({ length: rowCount }, (_, rowIndex) => readRow(rowIndex));
  return Array.from({ length: rowCount }, (_, rowIndex) =>
    Array.from({ length: timeStepCount }, (_, timeStep) => readRow(rowIndex * timeStepCount + timeStep)),
  );
}
