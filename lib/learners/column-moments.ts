import { type Features, getRowWidth } from '../features/features.ts';
import { loadKernel } from '../storage/kernels.ts';
import { createNonFiniteFeatureError } from './fitting.ts';
import { createRowBlockReader } from './row-blocks.ts';

export interface ColumnsKernel {
  accumulateMoments(
    rows: number,
    rowCount: number,
    columnCount: number,
    weights: number,
    origin: number,
    sums: number,
    squareSums: number,
    nonZeroCounts: number,
  ): void;
  computeGaussianLogRatio(row: number, width: number, parameters: number): number;
  findNonZeros(row: number, width: number, indices: number): number;
}

/** Kernels read dense rows up to eight values at a time. */
export const getPaddedWidth = (width: number): number => Math.ceil(width / 8) * 8;

export interface ColumnMoments {
  readonly means: number[];
  readonly variances: number[];
  /** For each column, the number of rows with a non-zero weight and a non-zero value. */
  readonly nonZeroCounts: Int32Array;
}

/**
 * Computes each column's mean and variance under each of `weightSets`, in one pass over the rows. Throws an InputError
 * for a missing or infinite value in a row whose weight is not 0.
 */
export function computeColumnMoments(
  features: Features,
  weightSets: readonly Float64Array[],
): ColumnMoments[] {
  const columnCount = getRowWidth(features);
  const width = getPaddedWidth(columnCount);
  const { exports, allocate } = loadKernel<ColumnsKernel>('columns');
  const reader = createRowBlockReader(allocate, columnCount);
  const blockWeights = allocate(Float64Array, reader.maxRowCount);
  const accumulators = weightSets.map((weights) => {
    // Values are summed relative to the first row, which avoids catastrophic cancellation when the mean is large.
    const origin = allocate(Float32Array, width);
    const originRow = weights.findIndex((weight) => weight !== 0);
    if (originRow >= 0) origin.view.set(features.row(originRow));
    const [sums, squareSums] = [allocate(Float64Array, width), allocate(Float64Array, width)];
    return { weights, origin, sums, squareSums, nonZeroCounts: allocate(Int32Array, width) };
  });
  reader.forEachBlock(features, (firstRow, rowCount) => {
    for (const { weights, origin, sums, squareSums, nonZeroCounts } of accumulators) {
      for (let index = 0, { view } = blockWeights; index < rowCount; index++)
        view[index] = weights[firstRow + index];
      exports.accumulateMoments(
        reader.address,
        rowCount,
        columnCount,
        blockWeights.address,
        origin.address,
        sums.address,
        squareSums.address,
        nonZeroCounts.address,
      );
    }
  });
  return accumulators.map(({ weights, origin, sums, squareSums, nonZeroCounts }) => {
    if (!squareSums.view.subarray(0, columnCount).every(Number.isFinite)) throw createNonFiniteFeatureError();
    const totalWeight = sumWeights(weights);
    const meanOffsets = Array.from(sums.view.subarray(0, columnCount), (sum) => sum / totalWeight);
    return {
      means: meanOffsets.map((meanOffset, column) => origin.view[column] + meanOffset),
      variances: meanOffsets.map((meanOffset, column) =>
        Math.max(squareSums.view[column] / totalWeight - meanOffset * meanOffset, 0),
      ),
      nonZeroCounts: nonZeroCounts.view.slice(0, columnCount),
    };
  });
}

/** Several times as fast as `reduce`, which V8 does not inline for typed arrays. */
export function sumWeights(weights: Float64Array): number {
  let sum = 0;
  for (let index = 0; index < weights.length; index++) sum += weights[index];
  return sum;
}
