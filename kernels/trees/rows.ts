// Per-row updates between trees. Arrays of f32 are padded with zeros to a multiple of 4.
import { drawBits, drawInteger } from './random';
import { moments, rowBuffer, rowCount, rowOrder } from './table';

/** The limit on a quantized sum. It leaves a margin in an i32 for each row's rounding error. */
const MAX_QUANTIZED_SUM: f64 = 1.9e9;

/** e^x for x ≤ 0, to within a rounding error: 2^n times a series in the remainder. */
function computeExp(x: v128): v128 {
  const clamped = f32x4.pmax(x, f32x4.splat(-30));
  const power = f32x4.nearest(f32x4.mul(clamped, f32x4.splat(f32(Math.LOG2E))));
  const remainder = f32x4.sub(clamped, f32x4.mul(power, f32x4.splat(f32(Math.LN2))));
  let series = f32x4.add(f32x4.mul(remainder, f32x4.splat(1 / 720)), f32x4.splat(1 / 120));
  series = f32x4.add(f32x4.mul(remainder, series), f32x4.splat(1 / 24));
  series = f32x4.add(f32x4.mul(remainder, series), f32x4.splat(1 / 6));
  series = f32x4.add(f32x4.mul(remainder, series), f32x4.splat(1 / 2));
  series = f32x4.add(f32x4.mul(remainder, series), f32x4.splat(1));
  series = f32x4.add(f32x4.mul(remainder, series), f32x4.splat(1));
  return i32x4.add(series, i32x4.shl(i32x4.trunc_sat_f32x4_s(power), 23));
}

export function computeLogisticResiduals(
  margins: usize,
  targets: usize,
  sampleWeights: usize,
  residuals: usize,
  weights: usize,
): void {
  for (let offset: usize = 0; offset < rowCount * 4; offset += 16) {
    const margin = v128.load(margins + offset);
    const expTerm = computeExp(f32x4.neg(f32x4.abs(margin)));
    const maxProbability = f32x4.div(f32x4.splat(1), f32x4.add(f32x4.splat(1), expTerm));
    const minProbability = f32x4.mul(expTerm, maxProbability);
    const risk = v128.bitselect(minProbability, maxProbability, i32x4.shr_s(margin, 31));
    const weight = v128.load(sampleWeights + offset);
    v128.store(residuals + offset, f32x4.mul(weight, f32x4.sub(v128.load(targets + offset), risk)));
    v128.store(weights + offset, f32x4.mul(weight, f32x4.mul(minProbability, maxProbability)));
  }
}

function addInPlace(address: usize, amount: f32): void {
  store<f32>(address, load<f32>(address) + amount);
}

export function addPairResiduals(
  margins: usize,
  higher: usize,
  lower: usize,
  pairCount: usize,
  weight: f32,
  residuals: usize,
  weights: usize,
): void {
  for (let pair: usize = 0; pair < pairCount * 4; pair += 4) {
    const high = load<usize>(higher + pair) * 4;
    const low = load<usize>(lower + pair) * 4;
    const misorderProbability: f32 =
      1 / (1 + Mathf.exp(load<f32>(margins + high) - load<f32>(margins + low)));
    addInPlace(residuals + high, weight * misorderProbability);
    addInPlace(residuals + low, -weight * misorderProbability);
    // Doubled, because the two rows may move apart in the same step.
    addInPlace(weights + high, 2 * weight * misorderProbability * (1 - misorderProbability));
    addInPlace(weights + low, 2 * weight * misorderProbability * (1 - misorderProbability));
  }
}

/** Computes the largest power of two that keeps the sum of |values| within the limit. Scaling by it is exact. */
export function computeQuantizationScale(values: usize): f64 {
  let sums = f64x2.splat(0);
  for (let address = values; address < values + rowCount * 4; address += 16) {
    const magnitudes = f32x4.abs(v128.load(address));
    const pairs = f32x4.add(magnitudes, v128.shuffle<f32>(magnitudes, magnitudes, 2, 3, 0, 1));
    sums = f64x2.add(sums, f64x2.promote_low_f32x4(pairs));
  }
  const maxScale = MAX_QUANTIZED_SUM / max(f64x2.extract_lane(sums, 0) + f64x2.extract_lane(sums, 1), 1e-20);
  return reinterpret<f64>((reinterpret<u64>(maxScale) >> 52) << 52);
}

function quantize(values: usize, scale: v128): v128 {
  return i32x4.trunc_sat_f32x4_s(f32x4.nearest(f32x4.mul(v128.load(values), scale)));
}

export function quantizeMoments(
  residuals: usize,
  weights: usize,
  residualScale: f32,
  weightScale: f32,
): void {
  for (let offset: usize = 0; offset < rowCount * 4; offset += 16) {
    const residual = quantize(residuals + offset, f32x4.splat(residualScale));
    const weight = quantize(weights + offset, f32x4.splat(weightScale));
    v128.store(moments + offset * 2, v128.shuffle<i32>(weight, residual, 0, 4, 1, 5));
    v128.store(moments + offset * 2, v128.shuffle<i32>(weight, residual, 2, 6, 3, 7), 16);
  }
}

/**
 * Samples a `fraction` of the rows with a non-zero moment, and writes them to `rowOrder` before the other rows.
 * Returns the number sampled, and writes the sum of their moments to `totalMoment`.
 */
export function sampleRows(fraction: f64, totalMoment: usize): usize {
  const limit = u64(fraction * 4294967296);
  let sum: i64 = 0;
  let sampledEnd = rowOrder;
  let unsampledEnd = rowBuffer;
  for (let rowIndex: usize = 0; rowIndex < rowCount; rowIndex++) {
    const moment = load<i64>(moments + rowIndex * 8);
    const isSampled = i32(fraction === 1 || u64(drawBits()) < limit) & i32(moment !== 0);
    store<usize>(sampledEnd, rowIndex);
    store<usize>(unsampledEnd, rowIndex);
    sampledEnd += isSampled * 4;
    unsampledEnd += 4 - isSampled * 4;
    sum += moment & -i64(isSampled);
  }
  memory.copy(sampledEnd, rowBuffer, unsampledEnd - rowBuffer);
  store<i64>(totalMoment, sum);
  return (sampledEnd - rowOrder) >> 2;
}

/** Draws `rowCount` rows with replacement. `signedWeights` is negative for rows without the event. */
export function drawBootstrapSample(signedWeights: usize, residuals: usize, weights: usize): void {
  memory.fill(residuals, 0, rowCount * 4);
  for (let draw: usize = 0; draw < rowCount; draw++) {
    const offset = drawInteger(rowCount) * 4;
    addInPlace(residuals + offset, load<f32>(signedWeights + offset));
  }
  for (let offset: usize = 0; offset < rowCount * 4; offset += 16)
    v128.store(weights + offset, f32x4.abs(v128.load(residuals + offset)));
}

/** Adds a leaf's value to its rows. */
export function addToRows(start: usize, end: usize, margins: usize, value: f32): void {
  for (let address = rowOrder + start * 4; address < rowOrder + end * 4; address += 4)
    addInPlace(margins + load<usize>(address) * 4, value);
}
