import type { Graph, LayerCompiler, LayerOutput, Parameter } from './graph.ts';
import type { Matrix } from './matrix.ts';

const sparseBlockAddresses = new WeakMap<LayerOutput, number>();

/** Returns the address of a training batch's sparse block, or 0 if `input` is dense. Each `input` is gathered only once. */
function getSparseBlockAddress(graph: Graph, input: LayerOutput): number {
  if (!input.sparse || sparseBlockAddresses.has(input)) return sparseBlockAddresses.get(input) ?? 0;
  const { recordAddressList, mask } = input.sparse;
  const { rowCount, columnCount } = input.matrix;
  const { address } = graph.allocateFloats(rowCount * (1 + 2 * columnCount));
  const ones = graph.allocateFloats(columnCount);
  ones.view.fill(1);
  graph.operations.push({
    forward() {
      if (!graph.isTraining) return;
      graph.kernels.gatherSparseBatch(
        address,
        recordAddressList,
        graph.batchSize,
        input.timeStepCount,
        mask?.address ?? ones.address,
        mask?.rowStride ?? 0,
      );
    },
  });
  sparseBlockAddresses.set(input, address);
  return address;
}

export interface Projection {
  forward(output: Matrix): void;
  backward(outputGradients: Matrix): void;
}

/** Computes input × kernel + bias, the first stage of both a dense layer and an LSTM. */
export function createProjection(
  graph: Graph,
  input: LayerOutput,
  kernel: Parameter,
  bias: Parameter,
): Projection {
  const sparseAddress = getSparseBlockAddress(graph, input);
  const weights = kernel.matrix;
  return {
    forward(output) {
      const { sparse, timeStepCount } = input;
      const { address, rowStride } = weights;
      // biome-ignore format: a kernel's arguments
      if (!sparse) graph.multiplyMatrices(output, graph.getBatchMatrix(input), weights, bias.matrix);
      else if (graph.isTraining)
        graph.kernels.sparseMultiply(output.address, rowStride, bias.matrix.address, address, rowStride,
          sparseAddress, 0, output.rowCount);
      else
        graph.kernels.sparseMultiplyRecords(output.address, bias.matrix.address, address, rowStride,
          sparse.recordAddressList, sparse.sharedStepCounts, graph.batchSize, timeStepCount);
    },
    backward(outputGradients) {
      if (graph.requiresGradients(input))
        graph.addProduct(graph.getBatchMatrix(input).gradients, outputGradients, weights.transposed);
      if (!graph.isTraining) return;
      graph.sumRows(bias.matrix.gradients, outputGradients);
      if (!sparseAddress)
        return graph.addProduct(weights.gradients, graph.getBatchMatrix(input).transposed, outputGradients);
      graph.kernels.sparseMultiplyBackward(
        outputGradients.address,
        weights.gradientAddress,
        weights.rowStride,
        sparseAddress,
        outputGradients.rowCount,
      );
    },
  };
}

export const compileDense: LayerCompiler = (graph, layer, [input]) => {
  const [kernel, bias] = layer.weights.map((variable) => graph.addParameter(variable));
  const projection = createProjection(graph, input, kernel, bias);
  const output = graph.allocateOutput(input.timeStepCount, kernel.matrix.columnCount);
  const hasRelu = layer.getConfig().activation === 'relu';
  graph.operations.push({
    forward() {
      const batch = graph.getBatchMatrix(output);
      projection.forward(batch);
      if (hasRelu) graph.kernels.reluForward(batch.address, batch.byteLength);
    },
    backward() {
      const batch = graph.getBatchMatrix(output);
      if (hasRelu) graph.kernels.reluBackward(batch.gradientAddress, batch.address, batch.byteLength);
      projection.backward(batch.gradients);
    },
  });
  return output;
};
