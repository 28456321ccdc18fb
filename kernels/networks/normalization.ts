// Row-wise softmax and layer normalization.
import { VectorPair } from '../simd/vector-pair';
import { getRowStride, SimdMath } from './simd-math';

/** Each method processes two vectors of a row if `isPair`, and otherwise one. */
// biome-ignore lint/complexity/noStaticOnlyClass: inlining compiles a loop for each value of `isPair`
class RowNormalization {
  @inline static exponentiate(isPair: bool, address: usize, scale: v128): void {
    const low = SimdMath.exp(f32x4.mul(scale, v128.load(address)));
    const high = SimdMath.exp(f32x4.mul(scale, v128.load(address, 16)));
    VectorPair.storePartial(isPair, address, low, high);
  }

  @inline static multiply(isPair: bool, address: usize, factor: v128): void {
    VectorPair.storePartial(
      isPair,
      address,
      f32x4.mul(v128.load(address), factor),
      f32x4.mul(v128.load(address, 16), factor),
    );
  }

  @inline static backpropagateSoftmax(
    isPair: bool,
    gradients: usize,
    values: usize,
    weightedSum: v128,
    scale: v128,
  ): void {
    const low = f32x4.mul(f32x4.mul(scale, v128.load(values)), f32x4.sub(v128.load(gradients), weightedSum));
    const high = f32x4.mul(
      f32x4.mul(scale, v128.load(values, 16)),
      f32x4.sub(v128.load(gradients, 16), weightedSum),
    );
    VectorPair.storePartial(isPair, gradients, low, high);
  }

  @inline static subtract(isPair: bool, target: usize, source: usize, term: v128): void {
    VectorPair.storePartial(
      isPair,
      target,
      f32x4.sub(v128.load(source), term),
      f32x4.sub(v128.load(source, 16), term),
    );
  }

  /** Multiplies `normalized` by `factor` in place, and stores bias + normalized × gain to `output`. */
  @inline static rescale(
    isPair: bool,
    output: usize,
    normalized: usize,
    gain: usize,
    bias: usize,
    factor: v128,
  ): void {
    const low = f32x4.mul(v128.load(normalized), factor);
    const high = f32x4.mul(v128.load(normalized, 16), factor);
    VectorPair.storePartial(isPair, normalized, low, high);
    VectorPair.storePartial(
      isPair,
      output,
      SimdMath.addProduct(v128.load(bias), low, v128.load(gain)),
      SimdMath.addProduct(v128.load(bias, 16), high, v128.load(gain, 16)),
    );
  }
}

function fillPadding(rowAddress: usize, columnCount: i32, value: f32): void {
  for (let column = columnCount; column & 3; column++) store<f32>(rowAddress + <usize>column * 4, value);
}

function computeDotProduct(a: usize, b: usize, byteLength: usize): f32 {
  let sum = f32x4.splat(0);
  for (let offset: usize = 0; offset < byteLength; offset += 16)
    sum = SimdMath.addProduct(sum, v128.load(a + offset), v128.load(b + offset));
  return SimdMath.sumLanes(sum);
}

function sumRow(rowAddress: usize, byteLength: usize): f32 {
  let sum = f32x4.splat(0);
  for (let address = rowAddress; address < rowAddress + byteLength; address += 16)
    sum = f32x4.add(sum, v128.load(address));
  return SimdMath.sumLanes(sum);
}

function findRowMaximum(rowAddress: usize, byteLength: usize): f32 {
  let maximum = v128.load(rowAddress);
  for (let address = rowAddress + 16; address < rowAddress + byteLength; address += 16)
    maximum = f32x4.pmax(maximum, v128.load(address));
  maximum = f32x4.pmax(maximum, f32x4.shuffle(maximum, maximum, 2, 3, 0, 1));
  return f32x4.extract_lane(f32x4.pmax(maximum, f32x4.shuffle(maximum, maximum, 1, 0, 3, 2)), 0);
}

/** The softmax of scale × values, in place. Each pass covers all rows, so that consecutive rows' latencies overlap. */
export function softmaxForward(values: usize, rowCount: i32, columnCount: i32, scale: f32): void {
  const stride = getRowStride(columnCount);
  const end = values + <usize>rowCount * stride;
  for (let row = values; row < end; row += stride) {
    fillPadding(row, columnCount, f32.NEGATIVE_INFINITY);
    const maximum = f32x4.splat(findRowMaximum(row, stride));
    let offset: usize = 0;
    for (; offset + 32 <= stride; offset += 32)
      RowNormalization.subtract(true, row + offset, row + offset, maximum);
    if (offset < stride) RowNormalization.subtract(false, row + offset, row + offset, maximum);
  }
  const scales = f32x4.splat(scale);
  let address = values;
  for (; address + 32 <= end; address += 32) RowNormalization.exponentiate(true, address, scales);
  if (address < end) RowNormalization.exponentiate(false, address, scales);
  for (let row = values; row < end; row += stride) {
    const inverseSum = f32x4.splat(1 / sumRow(row, stride));
    let offset: usize = 0;
    for (; offset + 32 <= stride; offset += 32) RowNormalization.multiply(true, row + offset, inverseSum);
    if (offset < stride) RowNormalization.multiply(false, row + offset, inverseSum);
  }
}

/** Converts `gradients` of the softmax outputs `values` to gradients of its inputs, in place. */
export function softmaxBackward(
  gradients: usize,
  values: usize,
  rowCount: i32,
  columnCount: i32,
  scale: f32,
): void {
  const stride = getRowStride(columnCount);
  const scales = f32x4.splat(scale);
  for (let rowOffset: usize = 0; rowOffset < <usize>rowCount * stride; rowOffset += stride) {
    const weightedSum = f32x4.splat(computeDotProduct(gradients + rowOffset, values + rowOffset, stride));
    let offset: usize = 0;
    for (; offset + 32 <= stride; offset += 32)
      RowNormalization.backpropagateSoftmax(
        true,
        gradients + rowOffset + offset,
        values + rowOffset + offset,
        weightedSum,
        scales,
      );
    if (offset < stride)
      RowNormalization.backpropagateSoftmax(
        false,
        gradients + rowOffset + offset,
        values + rowOffset + offset,
        weightedSum,
        scales,
      );
  }
}

/** Also stores each row's `normalized` values and its inverse standard deviation, for the backward pass. */
export function layerNormForward(
  output: usize,
  normalized: usize,
  inverseDeviations: usize,
  input: usize,
  gain: usize,
  bias: usize,
  rowCount: i32,
  columnCount: i32,
  epsilon: f32,
): void {
  const stride = getRowStride(columnCount);
  for (let rowOffset: usize = 0; rowOffset < <usize>rowCount * stride; rowOffset += stride) {
    const mean = f32x4.splat(sumRow(input + rowOffset, stride) / <f32>columnCount);
    let offset: usize = 0;
    for (; offset + 32 <= stride; offset += 32)
      RowNormalization.subtract(true, normalized + rowOffset + offset, input + rowOffset + offset, mean);
    if (offset < stride)
      RowNormalization.subtract(false, normalized + rowOffset + offset, input + rowOffset + offset, mean);
    fillPadding(normalized + rowOffset, columnCount, 0);
  }
  for (let rowIndex: usize = 0; rowIndex < <usize>rowCount; rowIndex++) {
    const row = normalized + rowIndex * stride;
    const variance = computeDotProduct(row, row, stride) / <f32>columnCount;
    store<f32>(inverseDeviations + rowIndex * 4, <f32>1 / sqrt<f32>(variance + epsilon));
  }
  for (
    let rowIndex: usize = 0;
    rowIndex < <usize>rowCount;
    rowIndex++, output += stride, normalized += stride
  ) {
    const inverseDeviation = v128.load32_splat(inverseDeviations + rowIndex * 4);
    let offset: usize = 0;
    for (; offset + 32 <= stride; offset += 32)
      RowNormalization.rescale(
        true,
        output + offset,
        normalized + offset,
        gain + offset,
        bias + offset,
        inverseDeviation,
      );
    if (offset < stride)
      RowNormalization.rescale(
        false,
        output + offset,
        normalized + offset,
        gain + offset,
        bias + offset,
        inverseDeviation,
      );
  }
}

/** Accumulates `inputGradients`, `gainGradients` and `biasGradients`. */
export function layerNormBackward(
  outputGradients: usize,
  normalized: usize,
  inverseDeviations: usize,
  inputGradients: usize,
  gain: usize,
  gainGradients: usize,
  biasGradients: usize,
  rowCount: i32,
  columnCount: i32,
): void {
  const stride = getRowStride(columnCount);
  for (let rowIndex: usize = 0; rowIndex < <usize>rowCount; rowIndex++) {
    const rowOffset = rowIndex * stride;
    let gradientSum = f32x4.splat(0);
    let weightedGradientSum = f32x4.splat(0);
    for (let offset: usize = 0; offset < stride; offset += 16) {
      const gradient = v128.load(outputGradients + rowOffset + offset);
      const product = f32x4.mul(gradient, v128.load(normalized + rowOffset + offset));
      SimdMath.accumulate(biasGradients + offset, gradient);
      SimdMath.accumulate(gainGradients + offset, product);
      gradientSum = SimdMath.addProduct(gradientSum, gradient, v128.load(gain + offset));
      weightedGradientSum = SimdMath.addProduct(weightedGradientSum, product, v128.load(gain + offset));
    }
    const meanGradient = f32x4.splat(SimdMath.sumLanes(gradientSum) / <f32>columnCount);
    const meanWeightedGradient = f32x4.splat(SimdMath.sumLanes(weightedGradientSum) / <f32>columnCount);
    const inverseDeviation = v128.load32_splat(inverseDeviations + rowIndex * 4);
    for (let offset: usize = 0; offset < stride; offset += 16) {
      const directTerm = f32x4.mul(v128.load(outputGradients + rowOffset + offset), v128.load(gain + offset));
      const statisticsTerm = SimdMath.addProduct(
        meanGradient,
        meanWeightedGradient,
        v128.load(normalized + rowOffset + offset),
      );
      SimdMath.accumulate(
        inputGradients + rowOffset + offset,
        f32x4.mul(inverseDeviation, f32x4.sub(directTerm, statisticsTerm)),
      );
    }
    fillPadding(inputGradients + rowOffset, columnCount, 0);
  }
}
