// The inner loops of the tree builder, lib/learners/trees/builder.ts.
export { beginNode, computeLeafValue, setPenalties } from './trees/gain';
export { fillHistogram, subtractHistogram } from './trees/histogram';
export { setSeed } from './trees/random';
export {
  addPairResiduals,
  addToRows,
  computeLogisticResiduals,
  computeQuantizationScale,
  drawBootstrapSample,
  quantizeMoments,
  sampleRows,
} from './trees/rows';
export { searchSampledColumns, setBinCache } from './trees/sampled-search';
export { searchHistogram } from './trees/search';
export { buildSparseRows, countSparseEntries, fillSparseHistogram } from './trees/sparse-histogram';
export { partitionRows, setRowMajorBins, setRows, setTable } from './trees/table';
