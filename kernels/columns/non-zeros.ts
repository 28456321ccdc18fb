function packNonZeroFlags(values: usize): v128 {
  const zeros = f32x4.splat(0);
  return i16x8.narrow_i32x4_s(f32x4.ne(v128.load(values), zeros), f32x4.ne(v128.load(values, 16), zeros));
}

/** Returns a bit for each of 16 values, which is set unless the value is 0. */
function getNonZeroMask(values: usize): u64 {
  return u64(i8x16.bitmask(i8x16.narrow_i16x8_s(packNonZeroFlags(values), packNonZeroFlags(values + 32))));
}

/**
 * Writes the ascending i32 indices of the values that are not 0, and returns their count. `width` is a multiple of 64,
 * and `indices` has `width + 4` elements.
 */
export function findNonZeros(row: usize, width: usize, indices: usize): usize {
  let end = indices;
  for (let start: usize = 0; start < width; start += 64, row += 256) {
    let mask =
      getNonZeroMask(row) |
      (getNonZeroMask(row + 64) << 16) |
      (getNonZeroMask(row + 128) << 32) |
      (getNonZeroMask(row + 192) << 48);
    let address = end;
    end += usize(popcnt(mask)) * 4;
    // Four indices are written per iteration, even past `end`, so that the branch is predictable in a sparse row.
    do {
      store<usize>(address, start + usize(ctz(mask)));
      mask &= mask - 1;
      store<usize>(address, start + usize(ctz(mask)), 4);
      mask &= mask - 1;
      store<usize>(address, start + usize(ctz(mask)), 8);
      mask &= mask - 1;
      store<usize>(address, start + usize(ctz(mask)), 12);
      mask &= mask - 1;
      address += 16;
    } while (mask !== 0);
  }
  return (end - indices) >> 2;
}
