import type { Variable } from '../cohort/records.ts';

export const columnRoles = [
  ...(['value', 'category', 'mask'] as const),
  ...(['min', 'max', 'mean', 'sd', 'skew', 'count'] as const),
  ...(['first', 'last', 'median', 'change', 'elapsed'] as const),
] as const;

/** Describes one encoded column. */
export interface Column {
  /** Unique, such as `heart-rate|last-25%|mean`. */
  readonly name: string;
  /** The variable that it comes from. */
  readonly variable: string;
  readonly role: (typeof columnRoles)[number];
  /** The label of the category that a one-hot column stands for. */
  readonly category?: string;
  /** Encoded value = (clinical value − centre) ÷ scale. */
  readonly centre: number;
  readonly scale: number;
}

/** The roles of the columns that shift by a constant when all of a variable's measurements shift by it. */
export const levelRoles: readonly Column['role'][] = [
  'value',
  'min',
  'max',
  'mean',
  'first',
  'last',
  'median',
];

/** A one-hot column for each of a variable's categories. */
export function createCategoryColumns({ name: variable, categories = [] }: Variable): Column[] {
  return categories.map(({ label }) => ({
    name: `${variable}=${label}`,
    variable,
    role: 'category',
    category: label,
    centre: 0,
    scale: 1,
  }));
}

/**
 * Returns the index of each variable's first column, counting from `start`, and the index after the last column. A
 * numeric variable has one column, and a categorical variable has one per category.
 */
export function computeColumnOffsets(
  variables: readonly Variable[],
  start: number,
): { offsets: number[]; end: number } {
  const offsets = [];
  let end = start;
  for (const { categories } of variables) {
    offsets.push(end);
    end += categories?.length ?? 1;
  }
  return { offsets, end };
}

/**
 * Encoded records, read one row at a time. The storage can be dense, sparse (a one-hot encoded registry would not
 * otherwise fit in memory) or a view of other features.
 */
export interface Features {
  readonly rowCount: number;
  /** Hours in a sequence; 1 for a table. */
  readonly timeStepCount: number;
  readonly columns: readonly Column[];
  /** `timeStepCount × columns.length` values, in time-major order. Read-only, and valid only until the next call. */
  row(index: number): Float32Array;
  /** Set by `selectRows`, so that results computed for `source` can be reused. */
  readonly selection?: { readonly source: Features; readonly rowIndices: ArrayLike<number> };
}

export const getRowWidth = ({
  timeStepCount,
  columns,
}: Pick<Features, 'timeStepCount' | 'columns'>): number => timeStepCount * columns.length;

/** Keyed by the `row` function, so that a copy of the features that replaces `row` does not inherit the storage. */
const denseStorage = new WeakMap<Features['row'], Float32Array>();

/** Features over row-major values. */
export function createDenseFeatures(
  values: Float32Array,
  columns: readonly Column[],
  timeStepCount = 1,
): Features {
  const width = getRowWidth({ timeStepCount, columns });
  const getRow = (index: number): Float32Array => values.subarray(index * width, (index + 1) * width);
  denseStorage.set(getRow, values);
  return { rowCount: values.length / width, timeStepCount, columns, row: getRow };
}

/** Copies `rowCount` rows from index `firstRow` to the start of `target`, in row-major order. */
export function copyRows(features: Features, firstRow: number, rowCount: number, target: Float32Array): void {
  const width = getRowWidth(features);
  const values = denseStorage.get(features.row);
  if (values) target.set(values.subarray(firstRow * width, (firstRow + rowCount) * width));
  else
    for (let index = 0; index < rowCount; index++) target.set(features.row(firstRow + index), index * width);
}

/** Copies all rows into one row-major array. */
export function toDenseValues(features: Features): Float32Array {
  const values = new Float32Array(features.rowCount * getRowWidth(features));
  copyRows(features, 0, features.rowCount, values);
  return values;
}

/** Returns a view of the rows at `rowIndices`, in that order. */
export function selectRows(features: Features, rowIndices: ArrayLike<number>): Features {
  const { timeStepCount, columns } = features;
  const getRow = (index: number): Float32Array => features.row(rowIndices[index]);
  return {
    rowCount: rowIndices.length,
    timeStepCount,
    columns,
    row: getRow,
    selection: { source: features, rowIndices },
  };
}

/** A view of one set of rows followed by another with the same columns. */
export function stackRows(first: Features, second: Features): Features {
  const getRow = (index: number): Float32Array =>
    index < first.rowCount ? first.row(index) : second.row(index - first.rowCount);
  return {
    rowCount: first.rowCount + second.rowCount,
    timeStepCount: first.timeStepCount,
    columns: first.columns,
    row: getRow,
  };
}
