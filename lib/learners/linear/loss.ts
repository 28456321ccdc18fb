import { difference } from 'd3-array';
import { type Features, getRowWidth, stackRows } from '../../features/features.ts';
import { loadKernel } from '../../storage/kernels.ts';
import { selectSimdWidth } from '../../storage/simd-width.ts';
import { type ColumnMoments, computeColumnMoments, getPaddedWidth } from '../column-moments.ts';
import { getSampleWeights } from '../fitting.ts';
import type { FitTask, RankedPairs } from '../learner.ts';
import { createRowBlockReader } from '../row-blocks.ts';

export interface LinearKernel {
  computeLogits(
    values: number,
    rowBytes: number,
    rowCount: number,
    width: number,
    coefficients: number,
    logits: number,
  ): void;
  packRow(...addressesAndSizes: number[]): number;
  computeLoss(...addressesAndSizes: number[]): number;
  computeHessian(...addressesAndSizes: number[]): void;
}

/** A column with a lower fraction of non-zero values, such as a one-hot column, is stored in sparse form. */
const MAX_SPARSE_DENSITY = 0.15;
const TYPICAL_EVALUATION_COUNT = 200;
/** The time of a row's exponential and division, in multiply-adds. */
const ROW_OVERHEAD = 100;

export interface LogisticLoss extends ColumnMoments {
  /** Returns the loss and writes its gradient. The intercept comes last in both arrays. */
  evaluate(coefficients: Float64Array, gradient: Float64Array): number;
  /** Returns the symmetric, row-major Hessian, in the same order. */
  computeHessian(coefficients: Float64Array): Float64Array;
  /** The estimated time to compute and factorize the Hessian, as a multiple of the time of `evaluate`. */
  readonly hessianCost: number;
}

/** Represents each ranked pair as the difference of its rows, with target 1 and no intercept. */
function createPairDifferences(features: Features, { higher, lower }: RankedPairs): Features {
  const differences = new Float32Array(getRowWidth(features));
  const readRow = (pairIndex: number): Float32Array => {
    differences.set(features.row(higher[pairIndex]));
    const values = features.row(lower[pairIndex]);
    for (let column = 0; column < values.length; column++) differences[column] -= values[column];
    return differences;
  };
  return {
    rowCount: higher.length,
    timeStepCount: features.timeStepCount,
    columns: features.columns,
    row: readRow,
  };
}

/** Copies the task's rows into the kernel's memory once, for repeated evaluation of the loss. */
export function createLogisticLoss({ train, pairs }: FitTask): LogisticLoss {
  const features = pairs
    ? stackRows(train.features, createPairDifferences(train.features, pairs))
    : train.features;
  const { rowCount } = features;
  const simdWidth = selectSimdWidth(2 * TYPICAL_EVALUATION_COUNT * rowCount * getRowWidth(features));
  const { exports, allocate, withAllocationScope } = loadKernel<LinearKernel>('linear', simdWidth);
  const targets = allocate(Float64Array, rowCount);
  targets.view.fill(1).set(train.targets);
  const weights = allocate(Float64Array, rowCount);
  weights.view.fill(pairs?.weight ?? 0).set(getSampleWeights(train));

  const [moments] = computeColumnMoments(features, [weights.view]);
  const { nonZeroCounts } = moments;
  const columns = Int32Array.from(nonZeroCounts.keys());
  const lowDensityColumns = columns.filter((column) => nonZeroCounts[column] < rowCount * MAX_SPARSE_DENSITY);
  // If few columns are sparse, the sparse form saves less time than copying whole dense rows does.
  const sparseColumns = lowDensityColumns.length * 4 > columns.length ? lowDensityColumns : new Int32Array();
  const denseColumns = Int32Array.from(difference(columns, sparseColumns));
  const width = getPaddedWidth(denseColumns.length + 1);
  /** Each coefficient's index in the kernel's order: dense columns, the intercept, padding, sparse columns. */
  const slots = new Int32Array(columns.length + 1).fill(denseColumns.length);
  for (const [slot, column] of denseColumns.entries()) slots[column] = slot;
  for (const [slot, column] of sparseColumns.entries()) slots[column] = width + slot;

  const coefficients = allocate(Float64Array, width + sparseColumns.length);
  const kernelGradient = allocate(Float64Array, width + sparseColumns.length);
  const entryOffsets = allocate(Int32Array, rowCount + 1);
  const totalEntryCount = sparseColumns.reduce((sum, column) => sum + nonZeroCounts[column], 0);
  const entries = allocate(Int32Array, 2 * (totalEntryCount + 1));
  const partialGradient = allocate(Float32Array, width);
  const reader = createRowBlockReader(allocate, columns.length);
  const nonZeroIndices = allocate(Int32Array, columns.length + 68);
  const columnSlots = allocate(Int32Array, slots.length);
  const denseValues = allocate(Float32Array, rowCount * width);

  columnSlots.view.set(slots);
  const [weightView, offsetView, denseView] = [weights.view, entryOffsets.view, denseValues.view];
  if (sparseColumns.length === 0) {
    for (let rowIndex = 0; rowIndex < rowCount; rowIndex++)
      if (weightView[rowIndex] > 0) denseView.set(features.row(rowIndex), rowIndex * width);
  } else {
    reader.forEachBlock(features, (firstRow, blockRowCount) => {
      for (let rowIndex = firstRow; rowIndex < firstRow + blockRowCount; rowIndex++) {
        offsetView[rowIndex + 1] =
          weightView[rowIndex] === 0
            ? offsetView[rowIndex]
            : exports.packRow(
                reader.address + (rowIndex - firstRow) * columns.length * 4,
                columns.length,
                columnSlots.address,
                nonZeroIndices.address,
                width,
                denseValues.address + rowIndex * width * 4,
                entries.address,
                offsetView[rowIndex],
              );
      }
    });
  }
  for (let rowIndex = 0; rowIndex < train.features.rowCount; rowIndex++)
    denseView[rowIndex * width + denseColumns.length] = 1;

  /** Writes `point` in the kernel's order, and returns the arguments that the loss and its Hessian share. */
  function prepareArguments(point: Float64Array): number[] {
    for (let column = 0, { view } = coefficients; column < slots.length; column++)
      view[slots[column]] = point[column];
    const matrixArguments = [denseValues.address, entryOffsets.address, entries.address, rowCount, width];
    return [...matrixArguments, targets.address, weights.address, coefficients.address];
  }

  function evaluate(point: Float64Array, gradient: Float64Array): number {
    const gradientView = kernelGradient.view.fill(0);
    const loss = exports.computeLoss(
      ...prepareArguments(point),
      kernelGradient.address,
      partialGradient.address,
    );
    for (let column = 0; column < slots.length; column++) gradient[column] = gradientView[slots[column]];
    return loss;
  }

  function computeHessian(point: Float64Array): Float64Array {
    const stride = getPaddedWidth(width + sparseColumns.length);
    const rowBuffer = allocate(Float64Array, 4 * width);
    const { address, view: triangle } = allocate(Float64Array, stride * stride);
    exports.computeHessian(...prepareArguments(point), address, stride * 8, rowBuffer.address);
    const hessian = new Float64Array(slots.length ** 2);
    for (let row = 0, index = 0; row < slots.length; row++) {
      for (const slot of slots)
        hessian[index++] = triangle[Math.max(slots[row], slot) * stride + Math.min(slots[row], slot)];
    }
    return hessian;
  }

  const entriesPerRow = totalEntryCount / rowCount;
  const hessianOperationCount =
    (width + 2 * entriesPerRow) ** 2 / 2 + ROW_OVERHEAD + slots.length ** 3 / rowCount;
  return {
    ...moments,
    evaluate,
    computeHessian: (point) => withAllocationScope(() => computeHessian(point)),
    hessianCost: hessianOperationCount / (2 * width + 8 * entriesPerRow + ROW_OVERHEAD),
  };
}
