// The fused engine's kernels. Addresses and strides are in bytes, and values are 32-bit floats.
// Each row is zero-padded to a multiple of 4 values, and every kernel keeps that padding zero.
// Each sum has a fixed order, so a row's result does not depend on the other rows in its batch.
export { applyAdamUpdate } from './networks/adam';
export { lstmBackward, lstmForward } from './networks/lstm';
export { multiplyMatrices, multiplyPacked, packPanels } from './networks/matmul';
export {
  layerNormBackward,
  layerNormForward,
  softmaxBackward,
  softmaxForward,
} from './networks/normalization';
export {
  addMasked,
  addRows,
  clearMemory,
  copyMasked,
  copyRows,
  countEqualRows,
  reluBackward,
  reluForward,
  sampleDropoutMasks,
  sumRows,
} from './networks/rows';
export {
  compressRows,
  decompressRows,
  gatherSparseBatch,
} from './networks/sparse';
export { sparseMultiply, sparseMultiplyBackward, sparseMultiplyRecords } from './networks/sparse-product';
