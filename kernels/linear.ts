// The logistic loss of a linear model and its derivatives. Values are stored as f32 and logits are summed as
// f64, because a line search near the optimum compares losses that differ in the tenth digit.
import { findNonZeros } from './columns/non-zeros';
import { addPair, loadPair, sumPair } from './columns/pairs';
import { VectorPair } from './simd/vector-pair';

export { simdWidth } from './simd/vector-pair';

/** The loss of a target outside 0 to 1 is unbounded below, so a quadratic penalty applies beyond this absolute logit. */
const LOGIT_LIMIT: f64 = 12;

/** `width` is a multiple of 8. */
function computeDotProduct(values: usize, coefficients: usize, width: usize): f64 {
  let a = f64x2.splat(0);
  let b = a;
  let c = a;
  let d = a;
  for (const end = values + width * 4; values < end; values += 32, coefficients += 64) {
    a = f64x2.add(a, f64x2.mul(loadPair(values), v128.load(coefficients)));
    b = f64x2.add(b, f64x2.mul(loadPair(values + 8), v128.load(coefficients, 16)));
    c = f64x2.add(c, f64x2.mul(loadPair(values + 16), v128.load(coefficients, 32)));
    d = f64x2.add(d, f64x2.mul(loadPair(values + 24), v128.load(coefficients, 48)));
  }
  return sumPair(f64x2.add(f64x2.add(a, b), f64x2.add(c, d)));
}

function computeLogit(values: usize, width: usize, firstEntry: usize, end: usize, coefficients: usize): f64 {
  let logit = computeDotProduct(values, coefficients, width);
  for (let entry = firstEntry; entry < end; entry += 8)
    logit += load<f64>(coefficients + load<usize>(entry) * 8) * load<f32>(entry, 4);
  return logit;
}

function addScaled(partialGradient: usize, values: usize, factor: f32, width: usize): void {
  const factors = f32x4.splat(factor);
  for (const end = values + width * 4; values < end; values += 32, partialGradient += 32) {
    const low = f32x4.mul(v128.load(values), factors);
    VectorPair.accumulate(true, partialGradient, low, f32x4.mul(v128.load(values, 16), factors));
  }
}

/** The gradient is summed as f32, which is twice as fast, and moved to f64 before the errors grow. */
function flushGradient(partialGradient: usize, gradient: usize, width: usize): void {
  for (let offset: usize = 0; offset < width * 4; offset += 8)
    addPair(gradient + offset * 2, loadPair(partialGradient + offset));
  memory.fill(partialGradient, 0, width * 4);
}

/**
 * Stores a row for `computeLoss`, and returns the new `entryCount`. `slots` has each column's index in the kernel's
 * order. `row` is readable up to a multiple of 64 values, `indices` is a buffer for `findNonZeros`, and `entries` has
 * one spare element.
 */
export function packRow(
  row: usize,
  columnCount: usize,
  slots: usize,
  indices: usize,
  width: usize,
  denseValues: usize,
  entries: usize,
  entryCount: usize,
): usize {
  const end = indices + 4 * findNonZeros(row, (columnCount + 63) & ~63, indices);
  for (; indices < end && load<usize>(indices) < columnCount; indices += 4) {
    const offset = load<usize>(indices) * 4;
    const slot = load<usize>(slots + offset);
    const entry = entries + entryCount * 8;
    // A branch on `isSparse` would be unpredictable. The next entry overwrites an unused one.
    const isSparse = usize(slot >= width);
    const denseValue = denseValues + slot * 4;
    store<usize>(entry, slot);
    store<u32>(denseValue + ((entry + 4 - denseValue) & -isSparse), load<u32>(row + offset));
    entryCount += isSparse;
  }
  return entryCount;
}

/** `coefficients` is padded with zeros to `width`, so a row's last vector may overlap the next row. */
export function computeLogits(
  values: usize,
  rowBytes: usize,
  rowCount: usize,
  width: usize,
  coefficients: usize,
  logits: usize,
): void {
  for (let rowIndex: usize = 0; rowIndex < rowCount; rowIndex++) {
    store<f64>(logits + rowIndex * 8, computeDotProduct(values + rowIndex * rowBytes, coefficients, width));
  }
}

/**
 * Returns the weighted loss and adds its gradient into `gradient`. A row is `width` dense values, then the
 * (i32 index, f32 value) entries from `entryOffsets[rowIndex]` to `entryOffsets[rowIndex + 1]`.
 */
export function computeLoss(
  denseValues: usize,
  entryOffsets: usize,
  entries: usize,
  rowCount: usize,
  width: usize,
  targets: usize,
  weights: usize,
  coefficients: usize,
  gradient: usize,
  partialGradient: usize,
): f64 {
  let totalLoss: f64 = 0;
  // Consecutive rows with equal weights multiply their terms, so that one logarithm covers them all.
  let product: f64 = 1;
  for (let rowIndex: usize = 0; rowIndex < rowCount; rowIndex++) {
    const values = denseValues + rowIndex * width * 4;
    const firstEntry = entries + load<usize>(entryOffsets + rowIndex * 4) * 8;
    const end = entries + load<usize>(entryOffsets + rowIndex * 4, 4) * 8;
    const logit = computeLogit(values, width, firstEntry, end, coefficients);
    const target = load<f64>(targets + rowIndex * 8);
    const weight = load<f64>(weights + rowIndex * 8);
    const expTerm = Math.exp(-Math.abs(logit));
    const excess = target < 0 || target > 1 ? Math.max(Math.abs(logit) - LOGIT_LIMIT, 0) : 0;
    totalLoss += weight * (Math.max(logit, 0) - target * logit + (excess * excess) / 2);
    const derivative =
      weight * (select<f64>(1, expTerm, logit > 0) / (1 + expTerm) - target + copysign(excess, logit));
    addScaled(partialGradient, values, f32(derivative), width);
    product *= 1 + expTerm;
    const shouldFlush = rowIndex % 64 === 63 || rowIndex === rowCount - 1;
    if (shouldFlush) flushGradient(partialGradient, gradient, width);
    if (shouldFlush || load<f64>(weights + rowIndex * 8, 8) !== weight) {
      totalLoss += weight * Math.log(product);
      product = 1;
    }
    for (let entry = firstEntry; entry < end; entry += 8) {
      const sum = gradient + load<usize>(entry) * 8;
      store<f64>(sum, load<f64>(sum) + derivative * load<f32>(entry, 4));
    }
  }
  return totalLoss;
}

/** Adds the outer products of four f64 `rows`, times their `curvatures`, to the lower triangle of `hessian`. */
function addOuterProducts(hessian: usize, stride: usize, rows: usize, width: usize, curvatures: usize): void {
  const rowBytes = width * 8;
  for (let offset: usize = 0; offset < rowBytes; offset += 8, hessian += stride) {
    const a = f64x2.splat(load<f64>(curvatures) * load<f64>(rows + offset));
    const b = f64x2.splat(load<f64>(curvatures, 8) * load<f64>(rows + rowBytes + offset));
    const c = f64x2.splat(load<f64>(curvatures, 16) * load<f64>(rows + rowBytes * 2 + offset));
    const d = f64x2.splat(load<f64>(curvatures, 24) * load<f64>(rows + rowBytes * 3 + offset));
    for (let value = rows, sum = hessian; value <= rows + offset; value += 16, sum += 16) {
      const low = f64x2.add(f64x2.mul(a, v128.load(value)), f64x2.mul(b, v128.load(value + rowBytes)));
      const high = f64x2.add(
        f64x2.mul(c, v128.load(value + rowBytes * 2)),
        f64x2.mul(d, v128.load(value + rowBytes * 3)),
      );
      addPair(sum, f64x2.add(low, high));
    }
  }
}

const CURVATURES = memory.data(32, 16);

/**
 * Adds the Hessian of `computeLoss` to the lower triangle of the f64 matrix `hessian`, whose rows are `stride` bytes
 * apart. `rowBuffer` holds `4 × width` finite f64.
 */
export function computeHessian(
  denseValues: usize,
  entryOffsets: usize,
  entries: usize,
  rowCount: usize,
  width: usize,
  targets: usize,
  weights: usize,
  coefficients: usize,
  hessian: usize,
  stride: usize,
  rowBuffer: usize,
): void {
  for (let rowIndex: usize = 0; rowIndex < rowCount; rowIndex++) {
    const values = denseValues + rowIndex * width * 4;
    const firstEntry = entries + load<usize>(entryOffsets + rowIndex * 4) * 8;
    const end = entries + load<usize>(entryOffsets + rowIndex * 4, 4) * 8;
    const magnitude = Math.abs(computeLogit(values, width, firstEntry, end, coefficients));
    const target = load<f64>(targets + rowIndex * 8);
    const expTerm = Math.exp(-magnitude);
    const isPenalized = (target < 0 || target > 1) && magnitude > LOGIT_LIMIT;
    const curvature =
      load<f64>(weights + rowIndex * 8) * (expTerm / ((1 + expTerm) * (1 + expTerm)) + f64(isPenalized));

    const lane = rowIndex & 3;
    const row = rowBuffer + lane * width * 8;
    for (let offset: usize = 0; offset < width * 4; offset += 8)
      v128.store(row + offset * 2, loadPair(values + offset));
    if (lane === 0) memory.fill(CURVATURES, 0, 32);
    store<f64>(CURVATURES + lane * 8, curvature);
    if (lane === 3 || rowIndex === rowCount - 1)
      addOuterProducts(hessian, stride, rowBuffer, width, CURVATURES);

    for (let entry = firstEntry; entry < end; entry += 8) {
      const sums = hessian + load<usize>(entry) * stride;
      const factor = curvature * load<f32>(entry, 4);
      const factors = f64x2.splat(factor);
      for (let offset: usize = 0; offset < width * 8; offset += 32) {
        addPair(sums + offset, f64x2.mul(factors, v128.load(row + offset)));
        addPair(sums + offset + 16, f64x2.mul(factors, v128.load(row + offset, 16)));
      }
      for (let other = firstEntry; other <= entry; other += 8) {
        const sum = sums + load<usize>(other) * 8;
        store<f64>(sum, load<f64>(sum) + factor * load<f32>(other, 4));
      }
    }
  }
}
