// The tree builder's two split search strategies: exhaustive histograms, and randomly sampled columns.
import type { KernelArray } from '../../storage/kernels.ts';
import type { BinnedTable } from './binned-table.ts';

/** A node's training rows: a range of the kernel's row order, and their quantized residual and weight sums. */
export interface NodeRows {
  readonly start: number;
  readonly end: number;
  readonly residual: number;
  readonly weight: number;
  /** The index of the histogram that holds their sums by bin. */
  readonly histogramIndex: number;
}

export interface SplitSearch {
  /** Called for each tree, with the ascending indices into `table.columns` that it may split on. */
  beginTree(root: NodeRows, columnIndices: readonly number[]): void;
  /** Writes the node's best split to the kernel's result array. */
  findSplit(node: NodeRows): void;
  /** Called after a split, if at least one child can be split further. */
  prepareChildren?(smaller: NodeRows, larger: NodeRows): void;
}

/** Writes four i32 for each column, in the format of kernels/trees/table.ts. */
function writeColumnDescriptors(
  table: BinnedTable,
  columnIndices: readonly number[],
  { view }: KernelArray<Int32Array>,
): void {
  columnIndices.forEach((columnIndex, index) => {
    view[index * 4] = columnIndex;
    view[index * 4 + 1] = table.columns[columnIndex].slot;
    view[index * 4 + 2] = table.columns[columnIndex].activeBin;
    view[index * 4 + 3] = table.directions[columnIndex];
  });
}

/** As in kernels/trees/table.ts. */
const GROUP_BYTES = 8192 + 64;

/** Searches every column. Only the smaller child's histogram is summed; the larger child's is found by subtraction. */
export function createHistogramSearch(table: BinnedTable): SplitSearch {
  const { exports, allocate, slotCount } = table;
  const descriptors = allocate(Int32Array, table.columns.length * 4);
  const bounds = allocate(Float32Array, slotCount).address;
  const histograms: number[] = [];
  let [orderedCount, columnCount] = [0, 0];
  function fillHistogram({ histogramIndex, start, end }: NodeRows): number {
    histograms[histogramIndex] ??= allocate(Uint8Array, (slotCount / 4) * GROUP_BYTES).address;
    table.fillHistogram(histograms[histogramIndex], start, end);
    return histograms[histogramIndex];
  }
  return {
    beginTree(root, columnIndices) {
      writeColumnDescriptors(table, columnIndices, descriptors);
      columnCount = columnIndices.length;
      orderedCount = columnIndices.filter((columnIndex) => table.columns[columnIndex].activeBin === 0).length;
      fillHistogram(root);
    },
    findSplit: ({ histogramIndex }) =>
      exports.searchHistogram(
        histograms[histogramIndex],
        descriptors.address,
        orderedCount,
        columnCount,
        bounds,
      ),
    prepareChildren: (smaller, larger) =>
      exports.subtractHistogram(histograms[larger.histogramIndex], fillHistogram(smaller)),
  };
}

/** Searches `sampledColumnCount` random columns per node, with scikit-learn's minimum row counts for a split and a leaf. */
export function createSampledSearch(
  table: BinnedTable,
  sampledColumnCount: number,
  minSplitRows: number,
  minLeafRows: number,
): SplitSearch {
  const descriptors = table.allocate(Int32Array, table.columns.length * 4);
  table.exports.setBinCache(table.allocate(Uint8Array, table.slotCount * (4 + table.rowCount) + 16).address);
  let columnCount = 0;
  return {
    beginTree(_, columnIndices) {
      writeColumnDescriptors(table, columnIndices, descriptors);
      columnCount = columnIndices.length;
    },
    findSplit({ start, end, residual, weight }) {
      const isPure = Math.abs(residual) === weight;
      if (isPure || end - start < Math.max(minSplitRows, 2 * minLeafRows)) return;
      table.exports.searchSampledColumns(
        start,
        end,
        descriptors.address,
        columnCount,
        sampledColumnCount,
        minLeafRows,
      );
    },
  };
}
