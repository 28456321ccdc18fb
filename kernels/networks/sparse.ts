// Sparse matrices. One-hot categories, masks and dropout make most of a network's input zero.
// A sparse block starts with the end address of each row's entries. The entries follow, 8 bytes each: a column
// index and a value.

/** Returns a bit mask of the values among the 16 at `address` that have any bit set. Narrowing saturates, so it keeps them nonzero. */
function getNonZeroBits(address: usize): u64 {
  const low = i16x8.narrow_i32x4_s(v128.load(address), v128.load(address, 16));
  const high = i16x8.narrow_i32x4_s(v128.load(address, 32), v128.load(address, 48));
  return <u64>(i8x16.bitmask(i8x16.eq(i8x16.narrow_i16x8_s(low, high), i8x16.splat(0))) ^ 0xffff);
}

/** Writes the entry of the lowest of `bits`, and returns the other bits. If there is none, the entry is undefined. */
function writeEntry(entry: usize, row: usize, firstColumn: usize, bits: u64): u64 {
  const column = firstColumn + <usize>ctz(bits);
  store<usize>(entry, column);
  store<u32>(entry, load<u32>(row + column * 4), 4);
  return bits & (bits - 1);
}

/**
 * Converts one record's unpadded `denseRows` to a sparse `block`, and returns the block's end address. The first
 * `sharedStepCount` rows are copied from `previousBlock`. It can read 64 values past `denseRows`, and write 4 entries
 * past the block's end.
 */
export function compressRows(
  block: usize,
  denseRows: usize,
  timeStepCount: usize,
  columnCount: usize,
  previousBlock: usize,
  sharedStepCount: usize,
): usize {
  let entry = block + timeStepCount * 4;
  if (sharedStepCount) {
    for (let offset: usize = 0; offset < sharedStepCount * 4; offset += 4)
      store<usize>(block + offset, load<usize>(previousBlock + offset) - previousBlock + block);
    const sharedEnd = load<usize>(block + sharedStepCount * 4 - 4);
    memory.copy(entry, previousBlock + timeStepCount * 4, sharedEnd - entry);
    entry = sharedEnd;
  }
  for (let timeStep = sharedStepCount; timeStep < timeStepCount; timeStep++) {
    const row = denseRows + timeStep * columnCount * 4;
    for (let firstColumn: usize = 0; firstColumn < columnCount; firstColumn += 64) {
      const span = row + firstColumn * 4;
      const spanLength = min<usize>(64, columnCount - firstColumn);
      let bits = getNonZeroBits(span);
      if (spanLength > 16)
        bits |=
          (getNonZeroBits(span + 64) << 16) |
          (getNonZeroBits(span + 128) << 32) |
          (getNonZeroBits(span + 192) << 48);
      bits &= u64.MAX_VALUE >> <u64>(64 - spanLength);
      // Writing four entries at a time, whether or not they exist, avoids most branch mispredictions.
      const spanEnd = entry + <usize>popcnt(bits) * 8;
      do {
        bits = writeEntry(entry + 8, row, firstColumn, writeEntry(entry, row, firstColumn, bits));
        bits = writeEntry(entry + 24, row, firstColumn, writeEntry(entry + 16, row, firstColumn, bits));
        entry += 32;
      } while (bits);
      entry = spanEnd;
    }
    store<usize>(block + timeStep * 4, entry);
  }
  return entry;
}

/** The inverse of `compressRows`. `denseRows` must be zeroed, and its rows are `stride` bytes apart. */
export function decompressRows(denseRows: usize, stride: usize, block: usize, timeStepCount: usize): void {
  let entry = block + timeStepCount * 4;
  for (let timeStep: usize = 0; timeStep < timeStepCount; timeStep++) {
    for (const end = load<usize>(block + timeStep * 4); entry < end; entry += 8) {
      store<u32>(denseRows + timeStep * stride + load<usize>(entry) * 4, load<u32>(entry, 4));
    }
  }
}

/** Merges the records' blocks into one time-major `block`, and multiplies each by its row of `masks`. */
export function gatherSparseBatch(
  block: usize,
  recordAddressList: usize,
  batchSize: usize,
  timeStepCount: usize,
  masks: usize,
  maskStride: usize,
): void {
  let target = block + timeStepCount * batchSize * 4;
  for (let timeStep: usize = 0; timeStep < timeStepCount; timeStep++) {
    for (let recordIndex: usize = 0; recordIndex < batchSize; recordIndex++) {
      const recordBlock = load<usize>(recordAddressList + recordIndex * 4);
      const mask = masks + recordIndex * maskStride;
      const end = load<usize>(recordBlock + timeStep * 4);
      for (
        let source = timeStep ? load<usize>(recordBlock + timeStep * 4 - 4) : recordBlock + timeStepCount * 4;
        source < end;
        source += 8
      ) {
        const column = load<usize>(source);
        const factor = load<u32>(mask + column * 4);
        store<usize>(target, column);
        store<f32>(target, load<f32>(source, 4) * reinterpret<f32>(factor), 4);
        target += (<usize>(factor !== 0)) << 3;
      }
      store<usize>(block + (timeStep * batchSize + recordIndex) * 4, target);
    }
  }
}
