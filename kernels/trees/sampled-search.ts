// Finds a node's best split among sampled columns, in time proportional to its row count instead of the bin count.
import { canImproveBest, evaluateIndicatorSplit, evaluateSplit } from './gain';
import { drawInteger } from './random';
import { COLUMN_BYTES, gatherMoments, lastBins, rowBuffer, rowCount, rowOrder, slotMajorBins } from './table';

/** For each bin, a moment and a row count; and a byte that is 255 if the bin is in use. Both are zeroed after use. */
const BIN_TOTALS = memory.data(256 * 16, 16);
const USED_BINS = memory.data(256, 16);

function consumeUsedMask(bin: usize): u64 {
  const used = i8x16.bitmask(v128.load(bin, USED_BINS));
  v128.store(bin, i8x16.splat(0), USED_BINS);
  return u64(used);
}

/** Like `searchIndicatorColumn`, returns whether the column varies among `rows`. */
function searchOrderedColumn(rows: usize, nodeRowCount: usize, column: usize, minLeafRows: usize): bool {
  const bins = slotMajorBins + load<usize>(column, 4) * rowCount;
  const oneRow = i32x4(0, 0, 1, 0);
  for (let address = rowBuffer, end = rows + nodeRowCount * 4; rows < end; rows += 4, address += 8) {
    const bin = usize(load<u8>(bins + load<usize>(rows)));
    v128.store(
      bin * 16,
      i32x4.add(v128.load(bin * 16, BIN_TOTALS), v128.or(v128.load64_zero(address), oneRow)),
      BIN_TOTALS,
    );
    store<u8>(bin, 255, USED_BINS);
  }
  let leftMoment: i64 = 0;
  let leftRowCount: usize = 0;
  let previousBin: usize = 0;
  let usedBinCount = 0;
  const lastBin = load<usize>(lastBins + load<usize>(column, 4) * 4);
  for (let base: usize = 0; base <= lastBin; base += 64) {
    let used = consumeUsedMask(base) | (consumeUsedMask(base + 16) << 16);
    used |= (consumeUsedMask(base + 32) << 32) | (consumeUsedMask(base + 48) << 48);
    for (; used !== 0; used &= used - 1, usedBinCount++) {
      const bin = base + usize(ctz(used));
      if (canImproveBest(leftMoment) && min(leftRowCount, nodeRowCount - leftRowCount) >= minLeafRows) {
        // The cut point is at the middle of the empty bins.
        evaluateSplit(leftMoment, load<i32>(column), (previousBin + bin - 1) >> 1, true, 0);
      }
      leftMoment += load<i64>(bin * 16, BIN_TOTALS);
      leftRowCount += load<usize>(bin * 16, BIN_TOTALS + 8);
      v128.store(bin * 16, i32x4.splat(0), BIN_TOTALS);
      previousBin = bin;
    }
  }
  return usedBinCount > 1;
}

/** For each slot, the `searchCount` at which it was last copied, then one byte per row; and 16 bytes of padding. */
let binCache: usize = 0;
let searchCount: u32 = 0;

export function setBinCache(buffer: usize): void {
  binCache = buffer;
}

/** Returns the node's bins in `slot` as a contiguous array, which is copied once for all indicators in the slot. */
function getNodeBins(rows: usize, nodeRowCount: usize, slot: usize): usize {
  const copy = binCache + slot * (4 + rowCount);
  if (load<u32>(copy) !== searchCount) {
    store<u32>(copy, searchCount);
    const bins = slotMajorBins + slot * rowCount;
    for (let rowIndex: usize = 0; rowIndex < nodeRowCount; rowIndex++)
      store<u8>(copy + rowIndex, load<u8>(bins + load<usize>(rows + rowIndex * 4)), 4);
  }
  return copy + 4;
}

function searchIndicatorColumn(rows: usize, nodeRowCount: usize, column: usize, minLeafRows: usize): bool {
  const bins = getNodeBins(rows, nodeRowCount, load<usize>(column, 4));
  const activeBin = v128.load8_splat(column, 8);
  let activeMoment: i64 = 0;
  let activeRowCount: usize = 0;
  // Most categories are rare, so only the rows in which the indicator is 1 are visited.
  for (let blockStart: usize = 0; blockStart < nodeRowCount; blockStart += 16) {
    let activeMask = i8x16.bitmask(i8x16.eq(v128.load(bins + blockStart), activeBin));
    activeMask &= (1 << i32(min(16, nodeRowCount - blockStart))) - 1;
    activeRowCount += popcnt(activeMask);
    for (; activeMask !== 0; activeMask &= activeMask - 1)
      activeMoment += load<i64>(rowBuffer + (blockStart + ctz(activeMask)) * 8);
  }
  if (min(activeRowCount, nodeRowCount - activeRowCount) >= minLeafRows)
    evaluateIndicatorSplit(activeMoment, column);
  return activeRowCount > 0 && activeRowCount < nodeRowCount;
}

/** Searches `sampledColumnCount` columns and, as in scikit-learn, continues until one varies. Shuffles `columns`. */
export function searchSampledColumns(
  start: usize,
  end: usize,
  columns: usize,
  columnCount: usize,
  sampledColumnCount: usize,
  minLeafRows: usize,
): void {
  const rows = rowOrder + start * 4;
  gatherMoments(rows, end - start);
  searchCount++;
  for (
    let drawnCount: usize = 0, hasVaryingColumn = false;
    drawnCount < columnCount && (drawnCount < sampledColumnCount || !hasVaryingColumn);
    drawnCount++
  ) {
    const column = columns + drawnCount * COLUMN_BYTES;
    const swapColumn = column + drawInteger(columnCount - drawnCount) * COLUMN_BYTES;
    const descriptor = v128.load(swapColumn);
    v128.store(swapColumn, v128.load(column));
    v128.store(column, descriptor);
    const isVarying =
      load<usize>(column, 8) === 0
        ? searchOrderedColumn(rows, end - start, column, minLeafRows)
        : searchIndicatorColumn(rows, end - start, column, minLeafRows);
    hasVaryingColumn = hasVaryingColumn || isVarying;
  }
}
