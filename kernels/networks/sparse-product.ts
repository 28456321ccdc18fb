// Products of the sparse blocks of sparse.ts with dense weights. Stores are in descending order, so that V8 can fuse
// them (simd/vector-pair.ts).
import { copyRows } from './rows';
import { SimdMath } from './simd-math';

// biome-ignore lint/complexity/noStaticOnlyClass: inlining compiles a loop for each direction and width
class SparseProduct {
  /** Multiplies one row's entries by a strip of `matrix` that is `vectorCount` vectors wide. */
  @inline static multiplyStrip(
    isBackward: bool,
    vectorCount: i32,
    dense: usize,
    source: usize,
    matrix: usize,
    stride: usize,
    firstEntry: usize,
    end: usize,
  ): void {
    let vector0 = v128.load(source, 0);
    let vector1 = v128.load(source, 16);
    let vector2 = v128.load(source, 32);
    let vector3 = v128.load(source, 48);
    let vector4 = v128.load(source, 64);
    let vector5 = v128.load(source, 80);
    let vector6 = v128.load(source, 96);
    let vector7 = v128.load(source, 112);
    for (let entry = firstEntry; entry < end; entry += 8) {
      const x = v128.load32_splat(entry, 4);
      const row = matrix + load<usize>(entry) * stride;
      if (isBackward) {
        const sum0 = SimdMath.addProduct(v128.load(row, 0), x, vector0);
        const sum1 = vectorCount > 1 ? SimdMath.addProduct(v128.load(row, 16), x, vector1) : x;
        const sum2 = vectorCount > 2 ? SimdMath.addProduct(v128.load(row, 32), x, vector2) : x;
        const sum3 = vectorCount > 3 ? SimdMath.addProduct(v128.load(row, 48), x, vector3) : x;
        const sum4 = vectorCount > 4 ? SimdMath.addProduct(v128.load(row, 64), x, vector4) : x;
        const sum5 = vectorCount > 5 ? SimdMath.addProduct(v128.load(row, 80), x, vector5) : x;
        const sum6 = vectorCount > 6 ? SimdMath.addProduct(v128.load(row, 96), x, vector6) : x;
        const sum7 = vectorCount > 7 ? SimdMath.addProduct(v128.load(row, 112), x, vector7) : x;
        if (vectorCount > 7) v128.store(row, sum7, 112);
        if (vectorCount > 6) v128.store(row, sum6, 96);
        if (vectorCount > 5) v128.store(row, sum5, 80);
        if (vectorCount > 4) v128.store(row, sum4, 64);
        if (vectorCount > 3) v128.store(row, sum3, 48);
        if (vectorCount > 2) v128.store(row, sum2, 32);
        if (vectorCount > 1) v128.store(row, sum1, 16);
        v128.store(row, sum0, 0);
      } else {
        vector0 = SimdMath.addProduct(vector0, x, v128.load(row, 0));
        if (vectorCount > 1) vector1 = SimdMath.addProduct(vector1, x, v128.load(row, 16));
        if (vectorCount > 2) vector2 = SimdMath.addProduct(vector2, x, v128.load(row, 32));
        if (vectorCount > 3) vector3 = SimdMath.addProduct(vector3, x, v128.load(row, 48));
        if (vectorCount > 4) vector4 = SimdMath.addProduct(vector4, x, v128.load(row, 64));
        if (vectorCount > 5) vector5 = SimdMath.addProduct(vector5, x, v128.load(row, 80));
        if (vectorCount > 6) vector6 = SimdMath.addProduct(vector6, x, v128.load(row, 96));
        if (vectorCount > 7) vector7 = SimdMath.addProduct(vector7, x, v128.load(row, 112));
      }
    }
    if (!isBackward) {
      if (vectorCount > 7) v128.store(dense, vector7, 112);
      if (vectorCount > 6) v128.store(dense, vector6, 96);
      if (vectorCount > 5) v128.store(dense, vector5, 80);
      if (vectorCount > 4) v128.store(dense, vector4, 64);
      if (vectorCount > 3) v128.store(dense, vector3, 48);
      if (vectorCount > 2) v128.store(dense, vector2, 32);
      if (vectorCount > 1) v128.store(dense, vector1, 16);
      v128.store(dense, vector0, 0);
    }
  }

  /** Multiplies the rows of `block` from `firstRow` by one strip, and returns the strip's width in bytes. */
  // biome-ignore format: a kernel's parameters
  @inline static multiplyRows(
    isBackward: bool, vectorCount: i32, dense: usize, denseStride: usize, bias: usize, matrix: usize, stride: usize,
    block: usize, firstRow: usize, rowCount: usize,
  ): usize {
    let firstEntry = firstRow ? load<usize>(block + firstRow * 4 - 4) : block + rowCount * 4;
    for (let row = firstRow; row < rowCount; row++) {
      const endEntry = load<usize>(block + row * 4);
      const denseRow = dense + row * denseStride;
      const source = isBackward ? denseRow : bias;
      SparseProduct.multiplyStrip(isBackward, vectorCount, denseRow, source, matrix, stride, firstEntry, endEntry);
      firstEntry = endEntry;
    }
    return <usize>vectorCount * 16;
  }

  // biome-ignore format: one line for each width
  @inline static multiplyBlock(
    isBackward: bool, dense: usize, denseStride: usize, bias: usize, matrix: usize, stride: usize,
    block: usize, firstRow: usize, rowCount: usize,
  ): void {
    for (let offset: usize = 0; offset < stride; ) {
      const remainingBytes = stride - offset;
      const rows = dense + offset, addend = bias + offset, strip = matrix + offset;
      // In the forward pass, 8 sums and their 8 loads would not fit in 128-bit registers.
      if ((isBackward || SIMD_WIDTH > 128) && remainingBytes >= 128)
        offset += SparseProduct.multiplyRows(isBackward, 8, rows, denseStride, addend, strip, stride, block, firstRow, rowCount);
      else if (remainingBytes === 80)
        offset += SparseProduct.multiplyRows(isBackward, 5, rows, denseStride, addend, strip, stride, block, firstRow, rowCount);
      else if (remainingBytes >= 64)
        offset += SparseProduct.multiplyRows(isBackward, 4, rows, denseStride, addend, strip, stride, block, firstRow, rowCount);
      else
        offset += SparseProduct.multiplyRows(isBackward, 1, rows, denseStride, addend, strip, stride, block, firstRow, rowCount);
    }
  }
}

/** c = bias + block × weights, for the rows from `firstRow`. */
export function sparseMultiply(
  c: usize,
  cStride: usize,
  bias: usize,
  weights: usize,
  stride: usize,
  block: usize,
  firstRow: usize,
  rowCount: usize,
): void {
  SparseProduct.multiplyBlock(false, c, cStride, bias, weights, stride, block, firstRow, rowCount);
}

/**
 * Applies `sparseMultiply` to each record's block, and writes `c` in time-major order. For the leading time steps that
 * a record shares with the previous one, it copies that record's results.
 */
export function sparseMultiplyRecords(
  c: usize,
  bias: usize,
  weights: usize,
  stride: usize,
  recordAddressList: usize,
  sharedStepCounts: usize,
  batchSize: usize,
  timeStepCount: usize,
): void {
  const stepStride = batchSize * stride;
  for (let recordIndex: usize = 0; recordIndex < batchSize; recordIndex++, c += stride) {
    const block = load<usize>(recordAddressList + recordIndex * 4);
    const sharedStepCount = load<usize>(sharedStepCounts + recordIndex * 4);
    if (sharedStepCount)
      copyRows(c, stepStride, c - stride, stepStride, <i32>sharedStepCount, <i32>(stride >> 2));
    sparseMultiply(c, stepStride, bias, weights, stride, block, sharedStepCount, timeStepCount);
  }
}

/** weightGradients += blockᵀ × outputGradients. */
export function sparseMultiplyBackward(
  outputGradients: usize,
  weightGradients: usize,
  stride: usize,
  block: usize,
  rowCount: usize,
): void {
  SparseProduct.multiplyBlock(true, outputGradients, stride, 0, weightGradients, stride, block, 0, rowCount);
}
