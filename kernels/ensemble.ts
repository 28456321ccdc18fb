// Scores a block of rows with trees. In a tree's top levels, each split is evaluated for all rows, 16 at a time. Below
// them, where a split has few rows, eight rows descend together without branches, so that their loads overlap.
//
// Values become keys: i32 in the same order, with the minimum for NaN. A row goes right if key + shift > limit, so a
// shift of −1 sends NaN right.
//
// - A split of the top levels is four i32: the offset of its column's keys, its shift, its limit, and two bytes, which
//   are the first exit under each of its children. Exits are the nodes at which rows leave the top levels, numbered
//   from the left. Splits are in preorder.
// - A node is four u32: the offset of its column's keys, a shift and a limit for an unsigned comparison, and the address
//   of its left child, which the right one follows. A leaf is its own left child, has the highest limit, and stores its
//   value in the shift field.
// - A tree is four i32: the address of its splits, their count, the address of its exits, and the number of levels below
//   them. An exit takes 8 bytes: its leaf value as f64 if there is no level below, and otherwise the address of its node.

/** Writes the keys of 16 rows, at a stride of `keyStride` bytes between columns. Returns true if a value is NaN. */
export function makeKeys(
  values: usize,
  rowBytes: usize,
  usedColumns: usize,
  usedColumnCount: usize,
  keys: usize,
  keyStride: usize,
): bool {
  let isNumberMask = i32x4.splat(-1);
  for (
    const end = usedColumns + usedColumnCount * 4;
    usedColumns < end;
    usedColumns += 4, keys += keyStride
  ) {
    let address = values + load<usize>(usedColumns) * 4;
    for (let key = keys; key < keys + 64; key += 16, address += rowBytes * 4) {
      let rowValues = v128.load32_lane(address + rowBytes, v128.load32_zero(address), 1);
      rowValues = v128.load32_lane(address + rowBytes * 2, rowValues, 2);
      rowValues = v128.load32_lane(address + rowBytes * 3, rowValues, 3);
      // Negating the magnitude gives −0 and 0 the same key.
      const signs = i32x4.shr_s(rowValues, 31);
      const ordered = i32x4.sub(v128.xor(rowValues, i32x4.shr_u(signs, 1)), signs);
      const isNumber = f32x4.eq(rowValues, rowValues);
      v128.store(key, v128.or(v128.and(ordered, isNumber), i32x4.shl(v128.not(isNumber), 31)));
      isNumberMask = v128.and(isNumberMask, isNumber);
    }
  }
  return !i32x4.all_true(isNumberMask);
}

// biome-ignore lint/complexity/noStaticOnlyClass: only methods accept the `@inline` decorator
class Split {
  @inline static compareKeys(hasShift: bool, keys: v128, shifts: v128, limits: v128): v128 {
    return i32x4.gt_s(hasShift ? i32x4.add(keys, shifts) : keys, limits);
  }

  /** Advances the exit index of each row that reaches `split` and goes right. `hasShift` must be a constant. */
  @inline static apply(hasShift: bool, split: usize, keys: usize, exitIndices: usize, end: usize): void {
    const shifts = v128.load32_splat(split, 4);
    const limits = hasShift ? v128.load32_splat(split, 8) : i32x4.sub(v128.load32_splat(split, 8), shifts);
    const leftExit = v128.load8_splat(split, 12);
    const rightExit = v128.load8_splat(split, 13);
    keys += load<usize>(split);
    do {
      const goesRight = i8x16.narrow_i16x8_s(
        i16x8.narrow_i32x4_s(
          Split.compareKeys(hasShift, v128.load(keys), shifts, limits),
          Split.compareKeys(hasShift, v128.load(keys, 16), shifts, limits),
        ),
        i16x8.narrow_i32x4_s(
          Split.compareKeys(hasShift, v128.load(keys, 32), shifts, limits),
          Split.compareKeys(hasShift, v128.load(keys, 48), shifts, limits),
        ),
      );
      const indices = v128.load(exitIndices);
      const targets = v128.and(v128.and(i8x16.eq(indices, leftExit), rightExit), goesRight);
      v128.store(exitIndices, i8x16.max_u(indices, targets));
      keys += 64;
      exitIndices += 16;
    } while (exitIndices < end);
  }
}

function addExitValues(exits: usize, exitIndices: usize, sums: usize): void {
  const first = v128.load64_zero(exits + usize(load<u8>(exitIndices)) * 8);
  const values = v128.load64_lane(exits + usize(load<u8>(exitIndices, 1)) * 8, first, 1);
  v128.store(sums, f64x2.add(v128.load(sums), values));
}

/** The current node of each of eight rows. */
const CURRENT_NODES = memory.data(32, 16);

/** Moves one row from `node` to its child, and returns the limit of `node`. */
function descendFrom(node: usize, lane: usize, keys: usize): u32 {
  const limit = load<u32>(node, 8);
  const goesRight = load<u32>(keys + lane + load<usize>(node)) + load<u32>(node, 4) > limit;
  store<usize>(CURRENT_NODES + lane, load<usize>(node, 12) + (usize(goesRight) << 4));
  return limit;
}

function descendFromExit(exits: usize, exitIndices: usize, lane: usize, keys: usize): void {
  descendFrom(load<usize>(exits + usize(load<u8>(exitIndices + lane / 4)) * 8), lane, keys);
}

function descendLevel(lane: usize, keys: usize): u32 {
  return descendFrom(load<usize>(CURRENT_NODES + lane), lane, keys);
}

function addLeaves(lane: usize, sums: usize): void {
  const first = v128.load32_zero(load<usize>(CURRENT_NODES + lane), 4);
  const values = v128.load32_lane(load<usize>(CURRENT_NODES + lane, 4), first, 1, 4);
  v128.store(sums + lane * 2, f64x2.add(v128.load(sums + lane * 2), f64x2.promote_low_f32x4(values)));
}

/** Moves eight rows from their exits to their leaves, and adds the leaf values to `sums`. */
function addSubtrees(exits: usize, exitIndices: usize, levelCount: i32, keys: usize, sums: usize): void {
  descendFromExit(exits, exitIndices, 0, keys);
  descendFromExit(exits, exitIndices, 4, keys);
  descendFromExit(exits, exitIndices, 8, keys);
  descendFromExit(exits, exitIndices, 12, keys);
  descendFromExit(exits, exitIndices, 16, keys);
  descendFromExit(exits, exitIndices, 20, keys);
  descendFromExit(exits, exitIndices, 24, keys);
  descendFromExit(exits, exitIndices, 28, keys);
  // The limits are all ones only when every row is at a leaf.
  for (let level = 1, limits: u32 = 0; level < levelCount && limits !== u32.MAX_VALUE; level++) {
    limits = descendLevel(0, keys) & descendLevel(4, keys) & descendLevel(8, keys) & descendLevel(12, keys);
    limits &=
      descendLevel(16, keys) & descendLevel(20, keys) & descendLevel(24, keys) & descendLevel(28, keys);
  }
  addLeaves(0, sums);
  addLeaves(8, sums);
  addLeaves(16, sums);
  addLeaves(24, sums);
}

/** Sums each row's leaves as f64, in tree order. `exitIndices` and `sums` are padded to a multiple of 16 rows. */
export function sumLeaves(
  trees: usize,
  treeCount: usize,
  keys: usize,
  hasMissingValues: bool,
  rowCount: usize,
  exitIndices: usize,
  sums: usize,
): void {
  const end = exitIndices + rowCount;
  memory.fill(sums, 0, rowCount * 8);
  for (let tree = trees; tree < trees + treeCount * 16; tree += 16) {
    for (let address = exitIndices; address < end; address += 16) v128.store(address, i8x16.splat(0));
    const splitsEnd = load<usize>(tree) + load<usize>(tree, 4) * 16;
    for (let split = load<usize>(tree); split < splitsEnd; split += 16) {
      if (hasMissingValues && load<i32>(split, 4) !== 0) Split.apply(true, split, keys, exitIndices, end);
      else Split.apply(false, split, keys, exitIndices, end);
    }
    const exits = load<usize>(tree, 8);
    const levelCount = load<i32>(tree, 12);
    if (levelCount > 0) {
      for (let rowIndex: usize = 0; rowIndex < rowCount; rowIndex += 8)
        addSubtrees(exits, exitIndices + rowIndex, levelCount, keys + rowIndex * 4, sums + rowIndex * 8);
      continue;
    }
    for (let address = exitIndices, sum = sums; address < end; address += 8, sum += 64) {
      addExitValues(exits, address, sum);
      addExitValues(exits, address + 2, sum + 16);
      addExitValues(exits, address + 4, sum + 32);
      addExitValues(exits, address + 6, sum + 48);
    }
  }
}
