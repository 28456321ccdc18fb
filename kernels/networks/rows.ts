// Element-wise operations on rows: copy, sum, dropout and ReLU.
import { VectorPair } from '../simd/vector-pair';
import { getRowStride, SimdMath } from './simd-math';

// biome-ignore lint/complexity/noStaticOnlyClass: inlining compiles a loop for each value of `isPair`
class RowOperations {
  @inline static sumColumns(isPair: bool, target: usize, source: usize, end: usize, stride: usize): void {
    let low = v128.load(target);
    let high = v128.load(target, 16);
    for (let address = source; address < end; address += stride) {
      low = f32x4.add(low, v128.load(address));
      high = f32x4.add(high, v128.load(address, 16));
    }
    VectorPair.storePartial(isPair, target, low, high);
  }

  @inline static applyMask(isPair: bool, shouldAdd: bool, target: usize, source: usize, mask: usize): void {
    const low = f32x4.mul(v128.load(source), v128.load(mask));
    const high = f32x4.mul(v128.load(source, 16), v128.load(mask, 16));
    if (shouldAdd) VectorPair.accumulate(isPair, target, low, high);
    else VectorPair.storePartial(isPair, target, low, high);
  }

  @inline static applyMasks(
    shouldAdd: bool,
    target: usize,
    source: usize,
    mask: usize,
    byteLength: usize,
    timeStepCount: i32,
  ): void {
    for (let timeStep = 0; timeStep < timeStepCount; timeStep++, target += byteLength, source += byteLength) {
      let offset: usize = 0;
      for (; offset + 32 <= byteLength; offset += 32)
        RowOperations.applyMask(true, shouldAdd, target + offset, source + offset, mask + offset);
      if (offset < byteLength)
        RowOperations.applyMask(false, shouldAdd, target + offset, source + offset, mask + offset);
    }
  }
}

/** Copies exactly `columnCount` values of each row, without padding. */
export function copyRows(
  target: usize,
  targetStride: usize,
  source: usize,
  sourceStride: usize,
  rowCount: i32,
  columnCount: i32,
): void {
  const byteLength = <usize>columnCount * 4;
  for (let row: usize = 0; row < <usize>rowCount; row++) {
    const targetRow = target + row * targetStride;
    const sourceRow = source + row * sourceStride;
    let offset: usize = 0;
    for (; offset + 32 <= byteLength; offset += 32)
      VectorPair.store(targetRow + offset, v128.load(sourceRow + offset), v128.load(sourceRow + offset, 16));
    for (; offset + 16 <= byteLength; offset += 16)
      v128.store(targetRow + offset, v128.load(sourceRow + offset));
    for (; offset < byteLength; offset += 4) store<f32>(targetRow + offset, load<f32>(sourceRow + offset));
  }
}

/** Counts the leading rows whose `columnCount` values have the same bits in `first` and `second`. */
export function countEqualRows(
  first: usize,
  firstStride: usize,
  second: usize,
  secondStride: usize,
  rowCount: i32,
  columnCount: i32,
): i32 {
  const byteLength = <usize>columnCount * 4;
  for (let row = 0; row < rowCount; row++, first += firstStride, second += secondStride) {
    let differences = i32x4.splat(0);
    let offset: usize = 0;
    for (; offset + 16 <= byteLength; offset += 16)
      differences = v128.or(differences, v128.xor(v128.load(first + offset), v128.load(second + offset)));
    if (v128.any_true(differences)) return row;
    for (; offset < byteLength; offset += 4)
      if (load<u32>(first + offset) !== load<u32>(second + offset)) return row;
  }
  return rowCount;
}

/** Adds every padded row of `source` to `target`. Sums stay in registers, which avoids store-to-load dependencies. */
export function sumRows(target: usize, source: usize, stride: usize, rowCount: i32, columnCount: i32): void {
  const end = source + <usize>rowCount * stride;
  const byteLength = getRowStride(columnCount);
  let offset: usize = 0;
  for (; offset + 32 <= byteLength; offset += 32)
    RowOperations.sumColumns(true, target + offset, source + offset, end, stride);
  if (offset < byteLength) RowOperations.sumColumns(false, target + offset, source + offset, end, stride);
}

/** target += scale × source. A `sourceStride` of 0 repeats one row. */
export function addRows(
  target: usize,
  targetStride: usize,
  source: usize,
  sourceStride: usize,
  rowCount: i32,
  columnCount: i32,
  scale: f32,
): void {
  const byteLength = <usize>columnCount * 4;
  const scales = f32x4.splat(scale);
  for (let row: usize = 0; row < <usize>rowCount; row++) {
    const targetRow = target + row * targetStride;
    const sourceRow = source + row * sourceStride;
    let offset: usize = 0;
    for (; offset + 32 <= byteLength; offset += 32) {
      const low = f32x4.mul(scales, v128.load(sourceRow + offset));
      VectorPair.accumulate(
        true,
        targetRow + offset,
        low,
        f32x4.mul(scales, v128.load(sourceRow + offset, 16)),
      );
    }
    for (; offset + 16 <= byteLength; offset += 16)
      SimdMath.accumulate(targetRow + offset, f32x4.mul(scales, v128.load(sourceRow + offset)));
    for (; offset < byteLength; offset += 4)
      store<f32>(targetRow + offset, load<f32>(targetRow + offset) + scale * load<f32>(sourceRow + offset));
  }
}

/** target = source × mask. The same `byteLength` bytes of `mask` apply at every time step. */
export function copyMasked(
  target: usize,
  source: usize,
  mask: usize,
  byteLength: usize,
  timeStepCount: i32,
): void {
  RowOperations.applyMasks(false, target, source, mask, byteLength, timeStepCount);
}

export function addMasked(
  target: usize,
  source: usize,
  mask: usize,
  byteLength: usize,
  timeStepCount: i32,
): void {
  RowOperations.applyMasks(true, target, source, mask, byteLength, timeStepCount);
}

const LANE_INDICES = memory.data<i32>([0, 1, 2, 3, 4, 5, 6, 7], 32);
const HASH_MULTIPLIERS = memory.data<u32>([0x9e3779b9, 0x85ebca6b, 0xc2b2ae35]);

/** The MurmurHash3 finalizer's top 24 bits, which its last shift does not change. */
function hashCounters(seed: v128, counters: v128): v128 {
  let bits = i32x4.add(seed, i32x4.mul(counters, v128.load32_splat(HASH_MULTIPLIERS, 0)));
  bits = i32x4.mul(v128.xor(bits, i32x4.shr_u(bits, 16)), v128.load32_splat(HASH_MULTIPLIERS, 4));
  bits = i32x4.mul(v128.xor(bits, i32x4.shr_u(bits, 13)), v128.load32_splat(HASH_MULTIPLIERS, 8));
  return i32x4.shr_u(bits, 8);
}

/** Writes one dropout mask row per seed. Each factor is a hash of the seed and `counterOffset` plus its column. */
export function sampleDropoutMasks(
  masks: usize,
  stride: usize,
  seeds: usize,
  batchSize: i32,
  counterOffset: i32,
  rate: f32,
): void {
  const keepScale = f32x4.splat(1 / (1 - rate));
  const dropThreshold = i32x4.splat(<i32>(rate * 16777216));
  for (let row: usize = 0; row < <usize>batchSize; row++) {
    const seed = v128.load32_splat(seeds + row * 4);
    // A pair can end in the next row, which is written afterwards.
    for (let offset: usize = 0; offset < stride; offset += 32) {
      const counter = i32x4.splat(counterOffset + <i32>(offset >> 2));
      const low = hashCounters(seed, i32x4.add(counter, v128.load(LANE_INDICES)));
      const high = hashCounters(seed, i32x4.add(counter, v128.load(LANE_INDICES, 16)));
      VectorPair.store(
        masks + row * stride + offset,
        v128.and(keepScale, i32x4.ge_s(low, dropThreshold)),
        v128.and(keepScale, i32x4.ge_s(high, dropThreshold)),
      );
    }
  }
}

/** Like `reluBackward`, it can process one vector past `byteLength`, which is outside the batch. */
export function reluForward(values: usize, byteLength: usize): void {
  const zero = f32x4.splat(0);
  for (let address = values; address < values + byteLength; address += 32)
    VectorPair.store(address, f32x4.pmax(v128.load(address), zero), f32x4.pmax(v128.load(address, 16), zero));
}

export function reluBackward(gradients: usize, values: usize, byteLength: usize): void {
  const zero = f32x4.splat(0);
  for (const end = values + byteLength; values < end; values += 32, gradients += 32) {
    const low = v128.and(v128.load(gradients), f32x4.gt(v128.load(values), zero));
    VectorPair.store(
      gradients,
      low,
      v128.and(v128.load(gradients, 16), f32x4.gt(v128.load(values, 16), zero)),
    );
  }
}

export function clearMemory(values: usize, byteLength: usize): void {
  memory.fill(values, 0, byteLength);
}
