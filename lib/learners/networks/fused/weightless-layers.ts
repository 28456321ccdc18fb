// Layers without weights.
import { sum } from 'd3-array';
import type { Graph, LayerCompiler, LayerOutput } from './graph.ts';
import { BYTES_PER_FLOAT, type Matrix } from './matrix.ts';

/** Appends an operation that copies part of `input`. `getViews` returns the matrices for the current batch. */
export function addCopyOperation(
  graph: Graph,
  input: LayerOutput,
  getViews: () => [target: Matrix, source: Matrix],
): void {
  graph.operations.push({
    forward: () => graph.copyMatrix(...getViews()),
    backward() {
      const [target, source] = getViews();
      if (graph.requiresGradients(input)) graph.addMatrix(source.gradients, target.gradients);
    },
  });
}

export function concatenateColumns(graph: Graph, inputs: LayerOutput[]): LayerOutput {
  const columnCounts = inputs.map((input) => input.matrix.columnCount);
  const output = graph.allocateOutput(
    inputs[0].timeStepCount,
    sum(columnCounts),
    inputs.every((input) => input.precedesWeights),
  );
  inputs.forEach((input, index) => {
    const firstColumn = sum(columnCounts.slice(0, index));
    addCopyOperation(graph, input, () => [
      graph.getBatchMatrix(output).sliceColumns(firstColumn, columnCounts[index]),
      graph.getBatchMatrix(input),
    ]);
  });
  return output;
}

/** Selects contiguous columns from a sequence that was reshaped into a single-channel image. */
export const compileCropping: LayerCompiler = (graph, layer, [input]) => {
  const [, [left, right]] = layer.getConfig().cropping as number[][];
  const columnCount = input.matrix.columnCount - left - right;
  const output = graph.allocateOutput(input.timeStepCount, columnCount, input.precedesWeights);
  const getViews = (): [target: Matrix, source: Matrix] => [
    graph.getBatchMatrix(output),
    graph.getBatchMatrix(input).sliceColumns(left, columnCount),
  ];
  // Consecutive batches of test cases differ in few channels, so the other channels' layers need not run again.
  graph.operations.push({
    forward() {
      if (graph.canReuseOutputs && graph.areMatricesEqual(...getViews())) graph.unchangedOutputs.add(output);
    },
  });
  addCopyOperation(graph, input, getViews);
  return output;
};

export const compileAdd: LayerCompiler = (graph, _, [first, second]) => {
  const output = concatenateColumns(graph, [first]);
  graph.operations.push({
    forward: () => graph.addMatrix(graph.getBatchMatrix(output), graph.getBatchMatrix(second)),
    backward: () =>
      graph.addMatrix(graph.getBatchMatrix(second).gradients, graph.getBatchMatrix(output).gradients),
  });
  return output;
};

/** Adds a constant vector to each time step. */
export const compilePositionalEncoding: LayerCompiler = (graph, layer, [input]) => {
  const encodings = graph.allocateMatrix(input.timeStepCount, input.matrix.columnCount);
  (layer.getConfig().offset as number[][]).forEach((vector, timeStep) => {
    encodings.values.view.set(vector, (timeStep * encodings.matrix.rowStride) / BYTES_PER_FLOAT);
  });
  // `precedesWeights` stays false, because the transformer's blocks always accumulate their input's gradients.
  const output = graph.allocateOutput(input.timeStepCount, input.matrix.columnCount);
  addCopyOperation(graph, input, () => [graph.getBatchMatrix(output), graph.getBatchMatrix(input)]);
  graph.operations.push({
    forward() {
      for (let recordIndex = 0; recordIndex < graph.batchSize; recordIndex++)
        graph.addMatrix(graph.getRecordMatrix(output, recordIndex), encodings.matrix);
    },
  });
  return output;
};

export const compileAveragePooling: LayerCompiler = (graph, _, [input]) => {
  const output = graph.allocateOutput(1, input.matrix.columnCount);
  const getTimeStepRows = (timeStep: number): Matrix =>
    input.matrix.sliceRows(timeStep * graph.batchSize, graph.batchSize);
  const { timeStepCount } = input;
  graph.operations.push({
    forward() {
      graph.clearMatrix(graph.getBatchMatrix(output));
      for (let timeStep = 0; timeStep < timeStepCount; timeStep++)
        graph.addMatrix(graph.getBatchMatrix(output), getTimeStepRows(timeStep), 1 / timeStepCount);
    },
    backward() {
      for (let timeStep = 0; timeStep < timeStepCount; timeStep++)
        graph.addMatrix(
          getTimeStepRows(timeStep).gradients,
          graph.getBatchMatrix(output).gradients,
          1 / timeStepCount,
        );
    },
  });
  return output;
};

/** Dropout with one mask per record, which is the same at every time step. */
export const compileDropout: LayerCompiler = (graph, layer, [input]) => {
  const { timeStepCount, matrix: source } = input;
  const mask = graph.allocateMatrix(graph.maxBatchSize, source.columnCount);
  graph.dropoutMasks.set(layer.name, { ...mask, rate: layer.getConfig().rate as number });
  const output = graph.allocateOutput(timeStepCount, source.columnCount, input.precedesWeights);
  const target = output.matrix;
  graph.operations.push({
    forward() {
      if (input.sparse) return;
      if (!graph.isTraining)
        return graph.copyMatrix(graph.getBatchMatrix(output), graph.getBatchMatrix(input));
      graph.kernels.copyMasked(
        target.address,
        source.address,
        mask.matrix.address,
        graph.batchSize * source.rowStride,
        timeStepCount,
      );
    },
    backward() {
      if (!graph.isTraining)
        return graph.addMatrix(graph.getBatchMatrix(input).gradients, graph.getBatchMatrix(output).gradients);
      if (input.precedesWeights) return;
      graph.kernels.addMasked(
        source.gradientAddress,
        target.gradientAddress,
        mask.matrix.address,
        graph.batchSize * source.rowStride,
        timeStepCount,
      );
    },
  });
  // For a sparse input, the `gatherSparseBatch` kernel applies the mask.
  return input.sparse ? { ...output, sparse: { ...input.sparse, mask: mask.matrix } } : output;
};
