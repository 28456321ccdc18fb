import type { LayerVariable } from '@tensorflow/tfjs-layers';
import { createProjection } from './dense.ts';
import type { Graph, LayerCompiler, LayerOutput } from './graph.ts';
import { Matrix, padToVectorWidth } from './matrix.ts';
import { addCopyOperation, concatenateColumns } from './weightless-layers.ts';

const GATE_COUNT = 4;

/** Compiles one direction of an LSTM, and returns its hidden state at every time step. */
function compileLstmDirection(
  graph: Graph,
  weights: LayerVariable[],
  input: LayerOutput,
  isReversed: boolean,
): LayerOutput {
  const [kernel, recurrentKernel, bias] = weights.map((variable) => graph.addParameter(variable, GATE_COUNT));
  const projection = createProjection(graph, input, kernel, bias);
  const { timeStepCount } = input;
  const hidden = graph.allocateOutput(timeStepCount, recurrentKernel.matrix.rowCount);
  const paddedUnits = padToVectorWidth(recurrentKernel.matrix.rowCount);
  const [gates, cells, cellGradients, panels] = [
    timeStepCount * graph.maxBatchSize * GATE_COUNT * paddedUnits,
    timeStepCount * graph.maxBatchSize * 2 * paddedUnits,
    graph.maxBatchSize * paddedUnits,
    GATE_COUNT * paddedUnits * (paddedUnits + 16),
  ].map((size) => graph.allocateFloats(size).address);
  const getGateMatrix = (): Matrix =>
    new Matrix(gates, 0, timeStepCount * graph.batchSize, GATE_COUNT * paddedUnits);
  const { address, gradientAddress } = hidden.matrix;

  graph.operations.push({
    forward() {
      projection.forward(getGateMatrix());
      graph.kernels.lstmForward(
        gates,
        cells,
        address,
        recurrentKernel.matrix.address,
        panels,
        timeStepCount,
        graph.batchSize,
        paddedUnits,
        +isReversed,
      );
    },
    backward() {
      const { batchSize } = graph;
      graph.kernels.lstmBackward(
        gates,
        cells,
        gradientAddress,
        cellGradients,
        recurrentKernel.matrix.address,
        panels,
        timeStepCount,
        batchSize,
        paddedUnits,
        +isReversed,
      );
      projection.backward(getGateMatrix());
      if (!graph.isTraining) return;
      // The gates at each time step depend on the hidden state of the previous one.
      const rowCount = (timeStepCount - 1) * batchSize;
      const previousHidden = hidden.matrix.sliceRows(isReversed ? batchSize : 0, rowCount);
      graph.addProduct(
        recurrentKernel.matrix.gradients,
        previousHidden.transposed,
        getGateMatrix().sliceRows(isReversed ? 0 : batchSize, rowCount),
      );
    },
  });
  return hidden;
}

/** Compiles an LSTM that returns only its final hidden state. */
export const compileLstm: LayerCompiler = (graph, layer, [input]) => {
  const hidden = compileLstmDirection(graph, layer.weights, input, false);
  const finalOutput = graph.allocateOutput(1, hidden.matrix.columnCount);
  addCopyOperation(graph, hidden, () => [
    graph.getBatchMatrix(finalOutput),
    hidden.matrix.sliceRows((hidden.timeStepCount - 1) * graph.batchSize, graph.batchSize),
  ]);
  return finalOutput;
};

/** Compiles a bidirectional LSTM that returns the concatenated sequences of both directions. */
export const compileBidirectional: LayerCompiler = (graph, layer, [input]) =>
  concatenateColumns(graph, [
    compileLstmDirection(graph, layer.weights.slice(0, 3), input, false),
    compileLstmDirection(graph, layer.weights.slice(3), input, true),
  ]);
