// The binned training rows. A row has one byte, its bin, in each slot; see lib/learners/trees/bins.ts.
//
// Each row also has a moment: an i64 whose low half is its weight (for boosting, the Hessian) and whose high
// half is its residual (the negative gradient), both quantized to integers. One addition sums both, sums are
// exact in any order, and a sibling's histogram can be computed by subtraction.

/** A histogram has 256 bins of four moments for each group of four slots. An extra cache line avoids set conflicts. */
export const GROUP_BYTES: usize = 8192 + 64;
export const BIN_BYTES: usize = 32;
/** A column is four i32: its index, its slot, its bin if it is an indicator (else 0), and its monotone direction. */
export const COLUMN_BYTES: usize = 16;

export let rowCount: usize = 0;
/** A multiple of 4. */
export let slotCount: usize = 0;
/** Dense histograms read the row-major copy of the bins; everything else reads the slot-major copy. */
export let rowMajorBins: usize = 0;
export let slotMajorBins: usize = 0;
/** An i32 for each slot: the highest bin that it uses. */
export let lastBins: usize = 0;
export let moments: usize = 0;
/** Row indices, ordered so that each node's rows are a contiguous range. */
export let rowOrder: usize = 0;
/** Temporary storage of 8 bytes per row. */
export let rowBuffer: usize = 0;

export function setTable(
  tableRowCount: usize,
  tableSlotCount: usize,
  bins: usize,
  transposed: usize,
  slotLastBins: usize,
): void {
  rowCount = tableRowCount;
  slotCount = tableSlotCount;
  slotMajorBins = transposed;
  lastBins = slotLastBins;
  for (let blockStart: usize = 0; blockStart < tableRowCount; blockStart += 256) {
    const end = min(tableRowCount, blockStart + 256);
    for (let slot: usize = 0; slot < tableSlotCount; slot++) {
      for (let rowIndex = blockStart; rowIndex < end; rowIndex++) {
        store<u8>(
          transposed + slot * tableRowCount + rowIndex,
          load<u8>(bins + rowIndex * tableSlotCount + slot),
        );
      }
    }
  }
}

export function setRowMajorBins(bins: usize): void {
  rowMajorBins = bins;
}

export function setRows(rowMoments: usize, rowIndices: usize, buffer: usize): void {
  moments = rowMoments;
  rowOrder = rowIndices;
  rowBuffer = buffer;
}

export function getCellAddress(histogram: usize, slot: usize, bin: usize): usize {
  return histogram + (slot >> 2) * GROUP_BYTES + bin * BIN_BYTES + (slot & 3) * 8;
}

/** The highest bin in a group of slots. */
export function getLastBin(group: usize): usize {
  const address = lastBins + group * 16;
  return max(
    max(load<usize>(address), load<usize>(address, 4)),
    max(load<usize>(address, 8), load<usize>(address, 12)),
  );
}

/**
 * Moves the rows whose bin is from `firstBin` to `lastBin`, modulo 256, to the front of the range, and returns the
 * index of the first other row. Both parts stay in ascending order, which preserves memory locality.
 */
export function partitionRows(start: usize, end: usize, slot: usize, firstBin: u32, lastBin: u32): usize {
  const bins = slotMajorBins + slot * rowCount;
  const span = (lastBin - firstBin) & 255;
  const endAddress = rowOrder + end * 4;
  let left = rowOrder + start * 4;
  let right = rowBuffer;
  for (let address = left; address < endAddress; address += 4) {
    const row = load<usize>(address);
    const step = usize(((u32(load<u8>(bins + row)) - firstBin) & 255) <= span) << 2;
    store<usize>(left, row);
    store<usize>(right, row);
    left += step;
    right += 4 - step;
  }
  memory.copy(left, rowBuffer, right - rowBuffer);
  return (left - rowOrder) >> 2;
}

/** Copies the moments of `rows` contiguously into `rowBuffer`. */
export function gatherMoments(rows: usize, count: usize): void {
  for (let rowIndex: usize = 0; rowIndex < count; rowIndex++) {
    store<i64>(rowBuffer + rowIndex * 8, load<i64>(moments + load<usize>(rows + rowIndex * 4) * 8));
  }
}
