// Histograms from rows that omit each slot's most frequent bin, its default. The default bin's sum is the total minus the
// other bins' sums, which is exact. A row is a list of u16 byte offsets into `CELLS`, padded to a multiple of 4.
import {
  getCellAddress,
  getLastBin,
  lastBins,
  moments,
  rowBuffer,
  rowCount,
  rowOrder,
  slotCount,
  slotMajorBins,
} from './table';

/** All slots' bins must fit in the L1 cache. */
const MAX_CELL_COUNT: usize = 4096;
/** Cell 0 absorbs the padding. The constant address saves an addition for each entry. */
const CELLS = memory.data(i32(MAX_CELL_COUNT * 8), 64);
const MAX_SAMPLE_ROWS: usize = 1024;

/** A u8 for each slot. */
let defaultBins: usize = 0;
/** The address of each row's first entry, and of the end of the last row. */
let rowStarts: usize = 0;
let cellCount: usize = 0;

function getBinCount(slot: usize): usize {
  return load<usize>(lastBins + slot * 4) + 1;
}

/** Returns the most frequent bin of a slot in evenly spaced rows. */
function findDefaultBin(bins: usize): usize {
  memory.fill(CELLS, 0, 1024);
  let defaultBin: usize = 0;
  for (let rowIndex: usize = 0; rowIndex < rowCount; rowIndex += 1 + rowCount / MAX_SAMPLE_ROWS) {
    const bin = usize(load<u8>(bins + rowIndex));
    const count = load<u32>(CELLS + bin * 4) + 1;
    store<u32>(CELLS + bin * 4, count);
    if (count > load<u32>(CELLS + defaultBin * 4)) defaultBin = bin;
  }
  return defaultBin;
}

/**
 * Writes each slot's default bin to `slotDefaults`, and returns the number of entries with their padding, or infinity if
 * the slots have too many bins. It overwrites `rowBuffer`.
 */
export function countSparseEntries(slotDefaults: usize): f64 {
  defaultBins = slotDefaults;
  cellCount = 1;
  for (let slot: usize = 0; slot < slotCount; slot++) cellCount += getBinCount(slot);
  if (cellCount > MAX_CELL_COUNT) return f64.POSITIVE_INFINITY;
  const counts = rowBuffer;
  memory.fill(counts, 0, rowCount * 2);
  for (let slot: usize = 0; slot < slotCount; slot++) {
    const bins = slotMajorBins + slot * rowCount;
    const defaultBin = findDefaultBin(bins);
    store<u8>(slotDefaults + slot, defaultBin);
    const defaults = i16x8.splat(i16(defaultBin));
    for (let rowIndex: usize = 0; rowIndex < rowCount; rowIndex += 8) {
      const isEntry = i16x8.ne(v128.load_ext<u8>(bins + rowIndex), defaults);
      v128.store(counts + rowIndex * 2, i16x8.sub(v128.load(counts + rowIndex * 2), isEntry));
    }
  }
  let entryCount: u64 = 0;
  for (let rowIndex: usize = 0; rowIndex < rowCount; rowIndex++)
    entryCount += (u32(load<u16>(counts + rowIndex * 2)) + 3) & ~3;
  return f64(entryCount);
}

/** Writes the rows to `entries`, which has one spare element. `starts` has `rowCount + 1` elements. */
export function buildSparseRows(starts: usize, entries: usize): void {
  rowStarts = starts;
  for (let rowIndex: usize = 0; rowIndex < rowCount; rowIndex++) {
    store<usize>(starts + rowIndex * 4, entries);
    for (let slot: usize = 0, firstCell: usize = 1; slot < slotCount; firstCell += getBinCount(slot++)) {
      const bin = load<u8>(slotMajorBins + slot * rowCount + rowIndex);
      store<u16>(entries, (firstCell + bin) * 8);
      entries += usize(bin !== load<u8>(defaultBins + slot)) * 2;
    }
    for (; entries & 7; entries += 2) store<u16>(entries, 0);
  }
  store<usize>(starts + rowCount * 4, entries);
}

function addToCell(offset: usize, moment: i64): void {
  store<i64>(offset, load<i64>(offset, CELLS) + moment, CELLS);
}

const CHUNK_ROWS: usize = 128;
/** A row of a chunk is its moment, the addresses of its first entry and of its end, and 8 unused bytes. */
const CHUNK_ROW_BYTES: usize = 24;
const CHUNK = memory.data(i32(CHUNK_ROWS * CHUNK_ROW_BYTES), 64);

/** The short loop lets the processor overlap many scattered loads. */
function gatherChunk(rows: usize, chunkEnd: usize): void {
  for (let row = CHUNK; row < chunkEnd; row += CHUNK_ROW_BYTES, rows += 4) {
    const rowIndex = load<usize>(rows);
    const rowStart = rowStarts + rowIndex * 4;
    store<i64>(row, load<i64>(moments + rowIndex * 8));
    store<u64>(row, load<u64>(rowStart), 8);
    // WebAssembly has no prefetch instruction, so this loads from the row's first and last cache lines.
    store<u16>(row, load<u16>(load<usize>(rowStart)) + load<u16>(load<usize>(rowStart, 4)), 16);
  }
}

/** Gives the same result as `fillHistogram`, after `buildSparseRows`. */
export function fillSparseHistogram(histogram: usize, start: usize, end: usize): void {
  memory.fill(CELLS, 0, cellCount * 8);
  let total: i64 = 0;
  for (let chunkStart = start; chunkStart < end; chunkStart += CHUNK_ROWS) {
    const chunkEnd = CHUNK + min(CHUNK_ROWS, end - chunkStart) * CHUNK_ROW_BYTES;
    gatherChunk(rowOrder + chunkStart * 4, chunkEnd);
    for (let row = CHUNK; row < chunkEnd; row += CHUNK_ROW_BYTES) {
      const moment = load<i64>(row);
      total += moment;
      for (let entry = load<usize>(row, 8), rowEnd = load<usize>(row, 12); entry < rowEnd; entry += 8) {
        addToCell(load<u16>(entry), moment);
        addToCell(load<u16>(entry, 2), moment);
        addToCell(load<u16>(entry, 4), moment);
        addToCell(load<u16>(entry, 6), moment);
      }
    }
  }
  for (let slot: usize = 0, cell = CELLS + 8; slot < slotCount; slot++) {
    let remainder = total;
    let bin: usize = 0;
    for (const binCount = getBinCount(slot); bin < binCount; bin++, cell += 8) {
      store<i64>(getCellAddress(histogram, slot, bin), load<i64>(cell));
      remainder -= load<i64>(cell);
    }
    for (const lastBin = getLastBin(slot >> 2); bin <= lastBin; bin++)
      store<i64>(getCellAddress(histogram, slot, bin), 0);
    store<i64>(getCellAddress(histogram, slot, load<u8>(defaultBins + slot)), remainder);
  }
}
