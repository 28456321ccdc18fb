// Bins numeric columns into bytes for the tree builder.

/** Sorts `count` f32 values, none of them NaN, one byte per pass. `digitCounts` holds 256 u32. */
export function radixSort(values: usize, count: usize, buffer: usize, digitCounts: usize): void {
  const byteCount = count * 4;
  convertSortKeys(values, byteCount, 0);
  for (let digit: usize = 0; digit < 4; digit++) {
    const source = digit & 1 ? buffer : values;
    const target = digit & 1 ? values : buffer;
    memory.fill(digitCounts, 0, 1024);
    for (let address = source; address < source + byteCount; address += 4) {
      const counter = digitCounts + usize(load<u8>(address + digit)) * 4;
      store<usize>(counter, load<usize>(counter) + 4);
    }
    for (let counter = digitCounts, next = target; counter < digitCounts + 1024; counter += 4) {
      const size = load<usize>(counter);
      store<usize>(counter, next);
      next += size;
    }
    for (let address = source; address < source + byteCount; address += 4) {
      const counter = digitCounts + usize(load<u8>(address + digit)) * 4;
      const destination = load<usize>(counter);
      store<u32>(destination, load<u32>(address));
      store<usize>(counter, destination + 4);
    }
  }
  convertSortKeys(values, byteCount, -1);
}

/** Maps floats to unsigned integers in the same order, or applies the inverse map if `inverse` is −1. */
function convertSortKeys(values: usize, byteCount: usize, inverse: i32): void {
  for (let address = values; address < values + byteCount; address += 4) {
    const bits = load<i32>(address);
    store<i32>(address, bits ^ (((bits >> 31) ^ inverse) | i32.MIN_VALUE));
  }
}

/** One step of a binary search without branches. */
function advanceSearch(cut: usize, value: f32, step: usize): usize {
  return cut + (step & -usize(value >= load<f32>(cut + step - 4)));
}

/**
 * Bins one column of `rowCount` rows, a multiple of 4. A value's bin is the number of the 255 `cuts` that are at or
 * below it. The first cut is −∞ and unused ones are NaN, so only a missing value is in bin 0.
 */
export function binColumn(
  values: usize,
  rowBytes: usize,
  rowCount: usize,
  cuts: usize,
  bins: usize,
  slotCount: usize,
): void {
  for (
    let rowIndex: usize = 0;
    rowIndex < rowCount;
    rowIndex += 4, values += rowBytes * 4, bins += slotCount * 4
  ) {
    const first = load<f32>(values);
    const second = load<f32>(values + rowBytes);
    const third = load<f32>(values + rowBytes * 2);
    const fourth = load<f32>(values + rowBytes * 3);
    let a = cuts;
    let b = cuts;
    let c = cuts;
    let d = cuts;
    for (let step: usize = 512; step >= 4; step >>= 1) {
      a = advanceSearch(a, first, step);
      b = advanceSearch(b, second, step);
      c = advanceSearch(c, third, step);
      d = advanceSearch(d, fourth, step);
    }
    store<u8>(bins, (a - cuts) >> 2);
    store<u8>(bins + slotCount, (b - cuts) >> 2);
    store<u8>(bins + slotCount * 2, (c - cuts) >> 2);
    store<u8>(bins + slotCount * 3, (d - cuts) >> 2);
  }
}
