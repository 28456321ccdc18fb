// Trees are trained on one-byte slots. An ordered column has its own slot, which holds 0 for a missing value and
// otherwise a bin number from 1. Mutually exclusive indicator columns are bundled into one slot, which holds the
// number of the active indicator, so a one-hot variable takes one byte per row for up to 255 categories.
import { type Features, getRowWidth, selectRows } from '../../features/features.ts';
import { loadKernel } from '../../storage/kernels.ts';
import { createNonZeroScanner, type NonZeroScanner } from '../non-zero-scanner.ts';
import { type BinsKernel, findCutPoints } from './cut-points.ts';

export interface BinnedColumn {
  /** The column's index in the features. */
  readonly column: number;
  readonly slot: number;
  /** For an indicator, the bin in which it is 1; otherwise 0. */
  readonly activeBin: number;
  /** Bin `b` holds the values from `cuts[b - 2]` up to but not including `cuts[b - 1]`. */
  readonly cuts: readonly number[];
}

export interface Bins {
  /** The ordered columns by ascending slot, then the indicators. */
  readonly columns: readonly BinnedColumn[];
  /** A multiple of 4. */
  readonly slotCount: number;
  /** Copies one row's slots into `target`, starting at word `offset`. */
  copyRow(rowIndex: number, target: Uint32Array, offset: number): void;
}

type ProgressCallback = (() => void) | undefined;

const BLOCK_ROWS = 64;
const PROGRESS_INTERVAL_ROWS = 4096;

/** Finds runs of category columns that contain only 0 and 1, with at most one 1 in any row. */
function findBundles(
  features: Features,
  scanner: NonZeroScanner,
  reportProgress: ProgressCallback,
): number[][] {
  const candidates = Int32Array.from(features.columns.keys()).filter(
    (column) => features.columns[column].role === 'category',
  );
  const isNonBinary = new Uint8Array(candidates.length);
  /** For each candidate, the index of the last preceding candidate that is 1 in the same row. */
  const lastConflicts = new Int32Array(candidates.length).fill(-1);
  const candidateIndices = new Int32Array(getRowWidth(features)).fill(-1);
  for (const [index, column] of candidates.entries()) candidateIndices[column] = index;
  const { columns: nonZeroColumns } = scanner;
  for (let rowIndex = 0; candidates.length > 0 && rowIndex < features.rowCount; rowIndex++) {
    if (rowIndex % PROGRESS_INTERVAL_ROWS === 0) reportProgress?.();
    const values = features.row(rowIndex);
    const nonZeroCount = scanner.scanRow(values);
    for (let entry = 0, previousIndex = -1; entry < nonZeroCount; entry++) {
      const index = candidateIndices[nonZeroColumns[entry]];
      if (index < 0) continue;
      if (values[nonZeroColumns[entry]] !== 1) isNonBinary[index] = 1;
      if (previousIndex > lastConflicts[index]) lastConflicts[index] = previousIndex;
      previousIndex = index;
    }
  }
  const bundles: number[][] = [];
  for (let index = 0, bundleStart = -1; index < candidates.length; index++) {
    if (isNonBinary[index]) continue;
    if (lastConflicts[index] >= bundleStart || index - bundleStart >= 255) {
      bundles.push([]);
      bundleStart = index;
    }
    bundles[bundles.length - 1].push(candidates[index]);
  }
  return bundles;
}

/** Bins every row of `features`, with cut points computed from `trainingFeatures` only. */
function binRows(features: Features, trainingFeatures: Features, reportProgress?: ProgressCallback): Bins {
  const width = getRowWidth(features);
  const kernel = loadKernel<BinsKernel>('bins');
  const scanner = createNonZeroScanner(width);
  const bundles = findBundles(features, scanner, reportProgress);
  const bundledColumns = new Set(bundles.flat());
  const unbundledColumns = Int32Array.from({ length: width }, (_, column) => column).filter(
    (column) => !bundledColumns.has(column),
  );
  // The kernel scans four slots at a time, up to their highest bin, so columns are sorted by bin count.
  const orderedColumns = findCutPoints(trainingFeatures, unbundledColumns, kernel)
    .map((cuts, index) => ({ column: unbundledColumns[index], activeBin: 0, cuts }))
    .sort((first, second) => second.cuts.length - first.cuts.length)
    .map((column, slot) => ({ ...column, slot }));
  const indicators = bundles.flatMap((bundle, bundleIndex) =>
    bundle.map((column, index) => ({
      column,
      slot: orderedColumns.length + bundleIndex,
      activeBin: index + 1,
      cuts: [0.5],
    })),
  );
  const slotCount = Math.ceil((orderedColumns.length + bundles.length) / 4) * 4;

  const orderedCount = orderedColumns.length;
  // If most columns are ordered, copying whole rows is faster than gathering the ordered columns by slot.
  const copiesRows = orderedCount * 8 > width;
  const blockWidth = copiesRows ? width : orderedCount;
  const cuts = kernel.allocate(Float32Array, orderedCount * 256);
  const block = kernel.allocate(Float32Array, BLOCK_ROWS * blockWidth);
  const blockBins = kernel.allocate(Uint8Array, BLOCK_ROWS * slotCount);
  cuts.view.fill(Number.NaN);
  for (const column of orderedColumns)
    cuts.view.set([Number.NEGATIVE_INFINITY, ...column.cuts], column.slot * 256);
  const columns = [...orderedColumns, ...indicators];
  const [slots, activeBins] = [new Int32Array(width), new Uint8Array(width)];
  for (const { column, slot, activeBin } of columns) [slots[column], activeBins[column]] = [slot, activeBin];
  const { columns: nonZeroColumns } = scanner;
  const bins = new Uint8Array(features.rowCount * slotCount);
  for (let blockStart = 0; blockStart < features.rowCount; blockStart += BLOCK_ROWS) {
    if (blockStart % PROGRESS_INTERVAL_ROWS === 0) reportProgress?.();
    const blockRowCount = Math.min(BLOCK_ROWS, features.rowCount - blockStart);
    const [blockValues, bytes] = [block.view, blockBins.view.fill(0)];
    for (let rowIndex = 0; rowIndex < blockRowCount; rowIndex++) {
      const values = features.row(blockStart + rowIndex);
      if (copiesRows) blockValues.set(values, rowIndex * width);
      else
        for (const { column, slot } of orderedColumns)
          blockValues[rowIndex * blockWidth + slot] = values[column];
      const nonZeroCount = indicators.length > 0 ? scanner.scanRow(values) : 0;
      for (let entry = 0; entry < nonZeroCount; entry++) {
        const column = nonZeroColumns[entry];
        if (activeBins[column] > 0) bytes[rowIndex * slotCount + slots[column]] = activeBins[column];
      }
    }
    for (const { column, slot } of orderedColumns) {
      kernel.exports.binColumn(
        block.address + (copiesRows ? column : slot) * 4,
        blockWidth * 4,
        BLOCK_ROWS,
        cuts.address + slot * 1024,
        blockBins.address + slot,
        slotCount,
      );
    }
    bins.set(bytes.subarray(0, blockRowCount * slotCount), blockStart * slotCount);
  }

  const words = new Uint32Array(bins.buffer);
  const wordsPerRow = slotCount / 4;
  function copyRow(rowIndex: number, target: Uint32Array, offset: number): void {
    for (let word = 0; word < wordsPerRow; word++)
      target[offset + word] = words[rowIndex * wordsPerRow + word];
  }
  return { columns, slotCount, copyRow };
}

const precomputedBins = new WeakMap<Features, Bins>();

/** Implements `Learner.precomputeFeatures` for the tree learners. */
export function precomputeBins(features: Features, trainingRows: ArrayLike<number>): Features {
  const { rowCount, timeStepCount, columns } = features;
  const view: Features = {
    rowCount,
    timeStepCount,
    columns,
    row: (index) => features.row(index),
  };
  precomputedBins.set(view, binRows(features, selectRows(features, trainingRows)));
  return view;
}

function findPrecomputedBins(features: Features): Bins | undefined {
  const { selection } = features;
  if (!selection) return precomputedBins.get(features);
  const sourceBins = findPrecomputedBins(selection.source);
  return (
    sourceBins && {
      ...sourceBins,
      copyRow: (rowIndex, target, offset) =>
        sourceBins.copyRow(selection.rowIndices[rowIndex], target, offset),
    }
  );
}

export const getBins = (features: Features, reportProgress: ProgressCallback): Bins =>
  findPrecomputedBins(features) ?? binRows(features, features, reportProgress);
