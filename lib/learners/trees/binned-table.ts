import { type Kernel, type KernelArray, loadKernel } from '../../storage/kernels.ts';
import type { FitTask } from '../learner.ts';
import { type BinnedColumn, getBins } from './bins.ts';

/** The exports of kernels/trees.ts, where each is described. Arrays are passed by address. */
export interface TreesKernel {
  setTable(rowCount: number, slotCount: number, bins: number, transposed: number, lastBins: number): void;
  setRowMajorBins(bins: number): void;
  countSparseEntries(defaultBins: number): number;
  buildSparseRows(rowStarts: number, entries: number): void;
  setRows(moments: number, order: number, buffer: number): void;
  setSeed(bits: number): void;
  computeLogisticResiduals(
    margins: number,
    targets: number,
    sampleWeights: number,
    residuals: number,
    weights: number,
  ): void;
  addPairResiduals(
    margins: number,
    higher: number,
    lower: number,
    pairCount: number,
    weight: number,
    residuals: number,
    weights: number,
  ): void;
  drawBootstrapSample(signedWeights: number, residuals: number, weights: number): void;
  computeQuantizationScale(values: number): number;
  quantizeMoments(residuals: number, weights: number, residualScale: number, weightScale: number): void;
  sampleRows(fraction: number, totalMoment: number): number;
  addToRows(start: number, end: number, margins: number, value: number): void;
  setPenalties(l1: number, l2: number, minChildWeight: number, result: number): void;
  computeLeafValue(residual: number, weight: number, lowerBound: number, upperBound: number): number;
  beginNode(
    residual: number,
    weight: number,
    lowerBound: number,
    upperBound: number,
    minGain: number,
  ): number;
  fillHistogram(histogram: number, start: number, end: number): void;
  fillSparseHistogram(histogram: number, start: number, end: number): void;
  subtractHistogram(parent: number, child: number): void;
  searchHistogram(
    histogram: number,
    columns: number,
    orderedCount: number,
    columnCount: number,
    bounds: number,
  ): void;
  setBinCache(buffer: number): void;
  searchSampledColumns(
    start: number,
    end: number,
    columns: number,
    columnCount: number,
    sampledColumnCount: number,
    minLeafRows: number,
  ): void;
  partitionRows(start: number, end: number, slot: number, firstBin: number, lastBin: number): number;
}

/** A task's binned rows, in the memory of a `trees` kernel. */
export interface BinnedTable extends Kernel<TreesKernel> {
  readonly rowCount: number;
  readonly slotCount: number;
  /** Sums the moments of a range of the row order for each slot and bin. */
  readonly fillHistogram: TreesKernel['fillHistogram'];
  readonly columns: readonly BinnedColumn[];
  /** For each of `columns`: 1, −1 or 0, as in `FitTask.monotone`. */
  readonly directions: Int8Array;
  /** The targets of the next tree: a leaf's value is the sum of its `residuals` divided by the sum of its `weights`. */
  readonly residuals: KernelArray<Float32Array>;
  readonly weights: KernelArray<Float32Array>;
  /** Allocates an array with one element per row, initialized from `values` or to 0. */
  allocateRowArray(values?: ArrayLike<number>): KernelArray<Float32Array>;
}

/** Rows are stored in sparse form if at most this fraction of the bins differ from their slot's most frequent bin. */
const MAX_SPARSE_DENSITY = 0.7;

export function createBinnedTable({ train: { features }, monotone, reportProgress }: FitTask): BinnedTable {
  const { columns, slotCount, copyRow } = getBins(features, () => reportProgress?.(0));
  const { rowCount } = features;
  const kernel = loadKernel<TreesKernel>('trees');
  const { allocate, exports } = kernel;
  const paddedRowCount = Math.ceil(rowCount / 4) * 4;
  const allocateWords = (wordCount: number): number => allocate(Int32Array, wordCount).address;
  exports.setRows(
    allocateWords(paddedRowCount * 2),
    allocateWords(rowCount + 1),
    allocateWords(paddedRowCount * 2),
  );

  const lastBins = allocate(Int32Array, slotCount);
  for (const { slot, activeBin, cuts } of columns) lastBins.view[slot] = activeBin || cuts.length + 1;
  function writeRowMajorBins(): number {
    // The kernel reads 64 bytes at a time, even from the last row.
    const { address, view } = allocate(Uint32Array, (rowCount * slotCount) / 4 + 16);
    for (let rowIndex = 0; rowIndex < rowCount; rowIndex++)
      copyRow(rowIndex, view, (rowIndex * slotCount) / 4);
    return address;
  }
  const slotMajorBins = allocateWords((rowCount * slotCount) / 4 + 2);
  kernel.withAllocationScope(() =>
    exports.setTable(rowCount, slotCount, writeRowMajorBins(), slotMajorBins, lastBins.address),
  );
  const entryCount = exports.countSparseEntries(allocate(Uint8Array, slotCount).address);
  const isSparse = entryCount <= MAX_SPARSE_DENSITY * rowCount * slotCount;
  if (isSparse)
    exports.buildSparseRows(allocateWords(rowCount + 1), allocate(Uint16Array, entryCount + 1).address);
  else exports.setRowMajorBins(writeRowMajorBins());

  function allocateRowArray(values: ArrayLike<number> = []): KernelArray<Float32Array> {
    const block = allocate(Float32Array, paddedRowCount);
    block.view.set(values);
    return block;
  }
  const directions = Int8Array.from(columns, ({ column }) => monotone?.[column] ?? 0);
  return {
    ...kernel,
    rowCount,
    slotCount,
    fillHistogram: isSparse ? exports.fillSparseHistogram : exports.fillHistogram,
    columns,
    directions,
    residuals: allocateRowArray(),
    weights: allocateRowArray(),
    allocateRowArray,
  };
}
