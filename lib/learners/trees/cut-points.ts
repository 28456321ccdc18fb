import type { Features } from '../../features/features.ts';
import { createRandomStream } from '../../statistics/random.ts';
import type { Kernel } from '../../storage/kernels.ts';

export interface BinsKernel {
  radixSort(values: number, count: number, buffer: number, digitCounts: number): void;
  binColumn(
    values: number,
    rowBytes: number,
    rowCount: number,
    cuts: number,
    bins: number,
    slotCount: number,
  ): void;
}

/** Bin 0 is for missing values, so 255 value bins fit in a byte. */
const MAX_VALUE_BINS = 255;
export const MAX_FLOAT32 = Math.fround(3.4028234e38);

/** Limits on the sample from which cut points are computed: its rows, and its total number of values. */
const MAX_SAMPLE_ROWS = 100_000;
const MAX_SAMPLE_VALUES = 30_000_000;

function computeMidpoint(low: number, high: number): number {
  const midpoint = Math.fround((low + high) / 2);
  return Math.min(midpoint > low ? midpoint : high, MAX_FLOAT32);
}

/** Computes cut points for bins of equal frequency. A frequent value gets its own bin. */
function computeQuantileCuts(sortedValues: Float32Array): number[] {
  let distinctCount = 0;
  for (let index = 0; index < sortedValues.length; index++)
    if (index === 0 || sortedValues[index] !== sortedValues[index - 1]) distinctCount++;
  const cuts: number[] = [];
  let targetBinSize = sortedValues.length / MAX_VALUE_BINS;
  for (let start = 0, binStart = 0, end = 0; start < sortedValues.length; start = end, distinctCount--) {
    while (end < sortedValues.length && sortedValues[end] === sortedValues[start]) end++;
    const remainingBins = MAX_VALUE_BINS - 1 - cuts.length;
    if (
      start > 0 &&
      remainingBins > 0 &&
      (distinctCount <= remainingBins || (start + end) / 2 - binStart > targetBinSize)
    ) {
      cuts.push(computeMidpoint(sortedValues[start - 1], sortedValues[start]));
      binStart = start;
      targetBinSize = (sortedValues.length - start) / remainingBins;
    }
  }
  return cuts;
}

/** Returns the ascending cut points of each of `columns`. */
export function findCutPoints(
  features: Features,
  columns: Int32Array,
  kernel: Kernel<BinsKernel>,
): number[][] {
  const sampleRowCount = Math.min(
    features.rowCount,
    MAX_SAMPLE_ROWS,
    Math.ceil(MAX_SAMPLE_VALUES / columns.length),
  );
  const random = createRandomStream('cuts');
  return kernel.withAllocationScope(() => {
    const digitCounts = kernel.allocate(Int32Array, 256);
    const buffer = kernel.allocate(Float32Array, sampleRowCount);
    const sample = kernel.allocate(Float32Array, sampleRowCount * columns.length);
    const sampleValues = sample.view;
    const nonMissingCounts = new Int32Array(columns.length);
    const stride = features.rowCount / sampleRowCount;
    for (let rowIndex = 0; rowIndex < sampleRowCount; rowIndex++) {
      const values = features.row(stride > 1 ? Math.floor((rowIndex + random.uniform()) * stride) : rowIndex);
      for (let index = 0; index < columns.length; index++) {
        const value = values[columns[index]];
        if (!Number.isNaN(value)) sampleValues[index * sampleRowCount + nonMissingCounts[index]++] = value;
      }
    }
    return Array.from(nonMissingCounts, (count, index) => {
      kernel.exports.radixSort(
        sample.address + index * sampleRowCount * 4,
        count,
        buffer.address,
        digitCounts.address,
      );
      return computeQuantileCuts(
        sampleValues.subarray(index * sampleRowCount, index * sampleRowCount + count),
      );
    });
  });
}
