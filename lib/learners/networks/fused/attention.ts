// Self-attention whose heads are as wide as the input x. A head's scores are (x·Wq + bq)(x·Wk + bk)ᵀ, where bk adds
// a constant to each row and therefore cancels in softmax. Computing Wq·Wkᵀ and Wv·Wo once per batch lets x be
// used directly as both the keys and the values, which halves the number of projections.
import type { LayersModel } from '@tensorflow/tfjs-layers';
import { range } from 'd3-array';
import type { Graph, LayerCompiler, Operation } from './graph.ts';
import { Matrix, padToVectorWidth } from './matrix.ts';

interface AffineWeights {
  readonly kernel: Matrix;
  readonly bias: Matrix;
}

/** Returns the folded weights. Heads are concatenated by column in `query`, and by row in `output`. */
function foldWeights(
  graph: Graph,
  block: LayersModel,
  headCount: number,
  columnCount: number,
): { query: AffineWeights; output: AffineWeights; operation: Operation } {
  const addDenseParameters = (name: string): AffineWeights => {
    const { weights } = block.getLayer(`${block.name}_${name}`);
    const [kernel, bias] = weights.map((variable) => graph.addParameter(variable).matrix);
    return { kernel, bias };
  };
  const allocateAffineWeights = (rowCount: number, matrixWidth: number): AffineWeights => ({
    kernel: graph.allocateMatrix(rowCount, matrixWidth).matrix,
    bias: graph.allocateMatrix(1, matrixWidth).matrix,
  });
  const paddedColumnCount = padToVectorWidth(columnCount);
  const [query, output, outputProjection] = [
    allocateAffineWeights(columnCount, headCount * paddedColumnCount),
    allocateAffineWeights(headCount * paddedColumnCount, columnCount),
    addDenseParameters('output'),
  ];
  const headWeights = range(headCount).map((headIndex) => ({
    queries: addDenseParameters(`query_${headIndex}`),
    keys: addDenseParameters(`key_${headIndex}`).kernel,
    values: addDenseParameters(`value_${headIndex}`),
    headProjection: outputProjection.kernel.sliceRows(headIndex * columnCount, columnCount),
    queryKernel: query.kernel.sliceColumns(headIndex * paddedColumnCount, columnCount),
    queryBias: query.bias.sliceColumns(headIndex * paddedColumnCount, columnCount),
    outputKernel: output.kernel.sliceRows(headIndex * paddedColumnCount, columnCount),
  }));

  function prepare(): void {
    graph.copyMatrix(output.bias, outputProjection.bias);
    for (const {
      queries,
      keys,
      values,
      headProjection,
      queryKernel,
      queryBias,
      outputKernel,
    } of headWeights) {
      graph.multiplyMatrices(queryKernel, queries.kernel, keys.transposed);
      graph.multiplyMatrices(queryBias, queries.bias, keys.transposed);
      graph.multiplyMatrices(outputKernel, values.kernel, headProjection);
      graph.addProduct(output.bias, values.bias, headProjection);
    }
  }

  function backward(): void {
    if (!graph.isTraining) return;
    graph.addMatrix(outputProjection.bias.gradients, output.bias.gradients);
    for (const {
      queries,
      keys,
      values,
      headProjection,
      queryKernel,
      queryBias,
      outputKernel,
    } of headWeights) {
      graph.multiplyTransposedBackward(queryKernel.gradients, queries.kernel, keys);
      graph.multiplyTransposedBackward(queryBias.gradients, queries.bias, keys);
      graph.multiplyBackward(outputKernel.gradients, values.kernel, headProjection);
      graph.multiplyBackward(output.bias.gradients, values.bias, headProjection);
    }
    for (const folded of [query.kernel, query.bias, output.kernel, output.bias])
      graph.clearMatrix(folded.gradients);
  }

  return { query, output, operation: { prepare, backward } };
}

/** Compiles the nested model that `addSelfAttention` in transformer.ts builds. */
export const compileAttention: LayerCompiler = (graph, layer, [input]) => {
  const block = layer as LayersModel;
  const headCount = block.layers.filter((innerLayer) => innerLayer.getClassName() === 'Softmax').length;
  const { timeStepCount } = input;
  const { columnCount } = input.matrix;
  const { query, output: foldedOutput, operation } = foldWeights(graph, block, headCount, columnCount);
  graph.operations.push(operation);
  const [packedQueryKernel, packedOutputKernel, packedQueryTranspose, packedOutputTranspose] = [
    query.kernel,
    foldedOutput.kernel,
    query.kernel.transposed,
    foldedOutput.kernel.transposed,
  ].map((weights) => graph.packMatrix(weights));
  const output = graph.allocateOutput(timeStepCount, columnCount);
  const scale = 1 / Math.sqrt(columnCount);

  // One row per time step and head. The backward pass handles one record at a time, so all use one gradient buffer.
  const rowCount = timeStepCount * headCount;
  const allocateRecordMatrices = (matrixWidth: number): Matrix[] => {
    const { values, gradients } = graph.allocateMatrix(rowCount, matrixWidth);
    const addresses = range(graph.maxBatchSize).map(
      (recordIndex) =>
        (recordIndex ? graph.allocateFloats(rowCount * padToVectorWidth(matrixWidth)) : values).address,
    );
    return addresses.map((address) => new Matrix(address, gradients.address, rowCount, matrixWidth));
  };
  const [queries, weightMatrices, contextMatrices] = [
    allocateRecordMatrices(columnCount),
    allocateRecordMatrices(timeStepCount),
    allocateRecordMatrices(columnCount),
  ];
  const groupByTimeStep = (matrix: Matrix): Matrix =>
    matrix.createView(0, timeStepCount, headCount * padToVectorWidth(columnCount));

  function forwardRecord(recordIndex: number): void {
    const x = graph.getRecordMatrix(input, recordIndex);
    // Inference has no backward pass, so all records reuse the first buffers, which stay in the CPU cache.
    const bufferIndex = graph.mode === 'inference' ? 0 : recordIndex;
    const [recordQueries, attentionWeights, context] = [
      queries[bufferIndex],
      weightMatrices[bufferIndex],
      contextMatrices[bufferIndex],
    ];
    graph.multiplyMatrices(groupByTimeStep(recordQueries), x, packedQueryKernel, query.bias);
    graph.multiplyMatrices(attentionWeights, recordQueries, x.transposed);
    graph.kernels.softmaxForward(attentionWeights.address, rowCount, timeStepCount, scale);
    graph.multiplyMatrices(context, attentionWeights, x);
    graph.multiplyMatrices(
      graph.getRecordMatrix(output, recordIndex),
      groupByTimeStep(context),
      packedOutputKernel,
      foldedOutput.bias,
    );
  }

  function backwardRecord(recordIndex: number): void {
    const x = graph.getRecordMatrix(input, recordIndex);
    const { gradients: outputGradients } = graph.getRecordMatrix(output, recordIndex);
    const [recordQueries, attentionWeights, context] = [
      queries[recordIndex],
      weightMatrices[recordIndex],
      contextMatrices[recordIndex],
    ];
    graph.multiplyMatrices(groupByTimeStep(context).gradients, outputGradients, packedOutputTranspose);
    graph.multiplyMatrices(attentionWeights.gradients, context.gradients, x.transposed);
    graph.addProduct(x.gradients, attentionWeights.transposed, context.gradients);
    graph.kernels.softmaxBackward(
      attentionWeights.gradientAddress,
      attentionWeights.address,
      rowCount,
      timeStepCount,
      scale,
    );
    graph.multiplyMatrices(recordQueries.gradients, attentionWeights.gradients, x);
    graph.addProduct(x.gradients, attentionWeights.gradients.transposed, recordQueries);
    graph.addProduct(x.gradients, groupByTimeStep(recordQueries).gradients, packedQueryTranspose);
    if (!graph.isTraining) return;
    graph.addProduct(foldedOutput.kernel.gradients, groupByTimeStep(context).transposed, outputGradients);
    graph.sumRows(foldedOutput.bias.gradients, outputGradients);
    graph.addProduct(query.kernel.gradients, x.transposed, groupByTimeStep(recordQueries).gradients);
    graph.sumRows(query.bias.gradients, groupByTimeStep(recordQueries).gradients);
  }

  graph.operations.push({
    forward: () => range(graph.batchSize).forEach(forwardRecord),
    backward: () => range(graph.batchSize).forEach(backwardRecord),
  });
  return output;
};
