import { getFloatStride, type LayerCompiler } from './graph.ts';

export const compileLayerNormalization: LayerCompiler = (graph, layer, [input]) => {
  const [gain, offset] = layer.weights.map((variable) => graph.addParameter(variable).matrix);
  const { rowCount, columnCount, address, gradientAddress } = input.matrix;
  const output = graph.allocateOutput(input.timeStepCount, columnCount);
  const [normalized, inverseDeviations] = [rowCount * getFloatStride(input), rowCount].map(
    (size) => graph.allocateFloats(size).address,
  );
  const epsilon = layer.getConfig().epsilon as number;
  graph.operations.push({
    forward: () =>
      graph.kernels.layerNormForward(
        output.matrix.address,
        // Only the backward pass reads `normalized`.
        graph.mode === 'inference' ? output.matrix.address : normalized,
        inverseDeviations,
        address,
        gain.address,
        offset.address,
        input.timeStepCount * graph.batchSize,
        columnCount,
        epsilon,
      ),
    backward: () =>
      graph.kernels.layerNormBackward(
        output.matrix.gradientAddress,
        normalized,
        inverseDeviations,
        gradientAddress,
        gain.address,
        gain.gradientAddress,
        offset.gradientAddress,
        input.timeStepCount * graph.batchSize,
        columnCount,
      ),
  });
  return output;
};

/** Batch normalization of an input with one row per record. It is too cheap to need a kernel. */
export const compileBatchNormalization: LayerCompiler = (graph, layer, [input]) => {
  const [gain, offset, movingMean, movingVariance] = layer.weights.map((variable) =>
    graph.addParameter(variable),
  );
  const { epsilon, momentum } = layer.getConfig() as { epsilon: number; momentum: number };
  const { columnCount } = input.matrix;
  const stride = getFloatStride(input);
  const output = graph.allocateOutput(1, columnCount);
  const normalized = new Float64Array(graph.maxBatchSize * stride);
  const inverseDeviations = new Float64Array(columnCount);

  function computeBatchMean(column: number, getTerm: (index: number) => number): number {
    let total = 0;
    for (let recordIndex = 0; recordIndex < graph.batchSize; recordIndex++)
      total += getTerm(recordIndex * stride + column);
    return total / graph.batchSize;
  }

  function forward(): void {
    const [inputValues, outputValues] = [input.values.view, output.values.view];
    const [means, variances] = [movingMean.values.view, movingVariance.values.view];
    for (let column = 0; column < columnCount; column++) {
      const mean = graph.isTraining ? computeBatchMean(column, (index) => inputValues[index]) : means[column];
      const variance = graph.isTraining
        ? computeBatchMean(column, (index) => (inputValues[index] - mean) ** 2)
        : variances[column];
      means[column] += (1 - momentum) * (mean - means[column]);
      variances[column] += (1 - momentum) * (variance - variances[column]);
      inverseDeviations[column] = 1 / Math.sqrt(variance + epsilon);
      for (let index = column; index < graph.batchSize * stride; index += stride) {
        normalized[index] = (inputValues[index] - mean) * inverseDeviations[column];
        outputValues[index] = normalized[index] * gain.values.view[column] + offset.values.view[column];
      }
    }
  }

  function backward(): void {
    const [outputGradients, inputGradients] = [output.gradients.view, input.gradients.view];
    for (let column = 0; column < columnCount; column++) {
      // Outside training, the mean and variance are constants, so no gradient flows through them.
      const meanGradient = graph.isTraining ? computeBatchMean(column, (index) => outputGradients[index]) : 0;
      const meanWeightedGradient = graph.isTraining
        ? computeBatchMean(column, (index) => outputGradients[index] * normalized[index])
        : 0;
      offset.gradients.view[column] += meanGradient * graph.batchSize;
      gain.gradients.view[column] += meanWeightedGradient * graph.batchSize;
      const factor = gain.values.view[column] * inverseDeviations[column];
      for (let index = column; index < graph.batchSize * stride; index += stride)
        inputGradients[index] +=
          factor * (outputGradients[index] - meanGradient - meanWeightedGradient * normalized[index]);
    }
  }

  graph.operations.push({ forward, backward });
  return output;
};
