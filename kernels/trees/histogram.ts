import {
  BIN_BYTES,
  GROUP_BYTES,
  gatherMoments,
  getLastBin,
  rowBuffer,
  rowMajorBins,
  rowOrder,
  slotCount,
} from './table';

/** Rows are processed in chunks, and slots 16 at a time, so that both the rows and the cells stay in cache. */
const CHUNK_ROWS: usize = 4096;
/** A strip holds 16 slots of each row in a chunk. */
const STRIP_BYTES: usize = CHUNK_ROWS * 16 + 64;
const STRIPS = memory.data(i32(STRIP_BYTES * 4), 16);

function addToGroup(cells: usize, bins: usize, moment: i64): void {
  const a = cells + usize(load<u8>(bins)) * BIN_BYTES;
  store<i64>(a, load<i64>(a) + moment);
  const b = cells + usize(load<u8>(bins, 1)) * BIN_BYTES;
  store<i64>(b, load<i64>(b, 8) + moment, 8);
  const c = cells + usize(load<u8>(bins, 2)) * BIN_BYTES;
  store<i64>(c, load<i64>(c, 16) + moment, 16);
  const d = cells + usize(load<u8>(bins, 3)) * BIN_BYTES;
  store<i64>(d, load<i64>(d, 24) + moment, 24);
}

function addToFourGroups(cells: usize, bins: usize, rowCount: usize): void {
  for (let address = rowBuffer, end = address + rowCount * 8; address < end; address += 8, bins += 16) {
    const moment = load<i64>(address);
    addToGroup(cells, bins, moment);
    addToGroup(cells + GROUP_BYTES, bins + 4, moment);
    addToGroup(cells + GROUP_BYTES * 2, bins + 8, moment);
    addToGroup(cells + GROUP_BYTES * 3, bins + 12, moment);
  }
}

function addToOneGroup(cells: usize, bins: usize, rowCount: usize): void {
  for (let address = rowBuffer, end = address + rowCount * 8; address < end; address += 8, bins += 16)
    addToGroup(cells, bins, load<i64>(address));
}

/** Copies 64 slots of each row into the strips. The short loop lets the processor overlap many scattered loads. */
function gatherStrips(bins: usize, rows: usize, rowCount: usize): void {
  const stride = slotCount;
  for (let offset: usize = 0; offset < rowCount * 16; offset += 16, rows += 4) {
    const row = bins + load<usize>(rows) * stride;
    v128.store(offset, v128.load(row), STRIPS);
    v128.store(offset, v128.load(row, 16), STRIPS + STRIP_BYTES);
    v128.store(offset, v128.load(row, 32), STRIPS + STRIP_BYTES * 2);
    v128.store(offset, v128.load(row, 48), STRIPS + STRIP_BYTES * 3);
  }
}

/** Sums the moments of a range of rows for each slot and bin. */
export function fillHistogram(histogram: usize, start: usize, end: usize): void {
  const groupCount = slotCount >> 2;
  for (let chunkStart = start; chunkStart < end; chunkStart += CHUNK_ROWS) {
    const rows = rowOrder + chunkStart * 4;
    const rowCount = min(CHUNK_ROWS, end - chunkStart);
    gatherMoments(rows, rowCount);
    for (let group: usize = 0; group < groupCount;) {
      if (group % 16 === 0) gatherStrips(rowMajorBins + group * 4, rows, rowCount);
      const step: usize = group + 4 <= groupCount ? 4 : 1;
      for (let nextGroup = group; chunkStart === start && nextGroup < group + step; nextGroup++) {
        memory.fill(histogram + nextGroup * GROUP_BYTES, 0, (getLastBin(nextGroup) + 1) * BIN_BYTES);
      }
      const bins = STRIPS + ((group >> 2) & 3) * STRIP_BYTES + (group & 3) * 4;
      if (step === 4) addToFourGroups(histogram + group * GROUP_BYTES, bins, rowCount);
      else addToOneGroup(histogram + group * GROUP_BYTES, bins, rowCount);
      group += step;
    }
  }
}

/** Subtracts `child` from `parent` in place, which gives the histogram of the child's sibling. */
export function subtractHistogram(parent: usize, child: usize): void {
  for (let group: usize = 0; group < slotCount >> 2; group++) {
    let childAddress = child + group * GROUP_BYTES;
    let address = parent + group * GROUP_BYTES;
    for (
      const lastAddress = address + getLastBin(group) * BIN_BYTES;
      address <= lastAddress;
      address += BIN_BYTES, childAddress += BIN_BYTES
    ) {
      v128.store(address, i64x2.sub(v128.load(address), v128.load(childAddress)));
      v128.store(address, i64x2.sub(v128.load(address, 16), v128.load(childAddress, 16)), 16);
    }
  }
}
