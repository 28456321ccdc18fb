// The two engines that compute a batch's gradients. Both write them to the `FusedNetwork`, for the same optimizer.
import type { Tensor, Variable } from '@tensorflow/tfjs-core';
import type { LayersModel } from '@tensorflow/tfjs-layers';
import { type Features, selectRows } from '../../features/features.ts';
import type { MatrixBuffer, Parameter } from './fused/graph.ts';
import type { FusedNetwork } from './fused/network.ts';
import { traverseLayers } from './layers.ts';
import { core, createInputTensor, writeVariable } from './tensorflow.ts';

/** `computeLogitGradients` receives the logits of `rowIndices`, and returns the gradient of the loss for each. */
export type GradientEngine = (
  features: Features,
  rowIndices: Int32Array,
  computeLogitGradients: (logits: Float64Array) => Float64Array,
) => void;

export function createFusedEngine(network: FusedNetwork): GradientEngine {
  return (features, rowIndices, computeLogitGradients) =>
    network.backward(computeLogitGradients(network.forward(features, rowIndices, 'training')));
}

/** Copies the network's weights into the TensorFlow.js model that it was compiled from. */
export function exportWeights({ graph }: FusedNetwork): void {
  for (const { variable, paddedIndices, values } of graph.parameters) {
    const { view } = values;
    writeVariable(
      variable,
      Float32Array.from(paddedIndices, (paddedIndex) => view[paddedIndex]),
    );
  }
}

function importTensor(parameter: Parameter, target: 'values' | 'gradients', tensor: Tensor): void {
  const [{ view }, data] = [parameter[target], tensor.dataSync()];
  for (let index = 0; index < data.length; index++) view[parameter.paddedIndices[index]] = data[index];
}

/** Applies the fused network's `mask`, because TensorFlow.js's dropout cannot be seeded. */
function applyDropoutMask(input: Tensor, mask: MatrixBuffer): Tensor {
  const [batchSize, { columnCount, rowStride }] = [input.shape[0], mask.matrix];
  const paddedColumnCount = rowStride / Float32Array.BYTES_PER_ELEMENT;
  const factors = core.slice(
    core.tensor(mask.values.view.slice(0, batchSize * paddedColumnCount), [batchSize, paddedColumnCount]),
    0,
    [batchSize, columnCount],
  );
  return core.mul(input, input.rank > 2 ? core.expandDims(factors, 1) : factors);
}

/** Computes gradients with TensorFlow.js operations. Call `startBackend` first. */
export function createTensorflowEngine(network: FusedNetwork, model: LayersModel): GradientEngine {
  const { dropoutMasks, parameters } = network.graph;
  const trainableParameters = parameters.filter(({ variable }) => variable.trainable);
  const computeLogits = (input: Tensor): Tensor =>
    traverseLayers(model, input, (layer, inputs) => {
      const mask = dropoutMasks.get(layer.name);
      if (mask) return applyDropoutMask(inputs[0], mask);
      return layer.apply(inputs.length > 1 ? inputs : inputs[0], { training: true }) as Tensor;
    });

  return (features, rowIndices, computeLogitGradients) => {
    exportWeights(network);
    core.tidy(() => {
      const input = createInputTensor(model, selectRows(features, rowIndices));
      const variables = trainableParameters.map(({ variable }) => variable.read() as Variable);
      const { grads } = core.variableGrads(() => {
        const logits = computeLogits(input);
        const logitGradients = Float32Array.from(computeLogitGradients(Float64Array.from(logits.dataSync())));
        return core.sum(core.mul(logits, core.tensor(logitGradients, logits.shape)));
      }, variables);
      for (const parameter of parameters) {
        const tensor = parameter.variable.read() as Variable;
        // The non-trainable weights are batch normalization's moving statistics, which the forward pass updated.
        if (parameter.variable.trainable) importTensor(parameter, 'gradients', grads[tensor.name]);
        else importTensor(parameter, 'values', tensor);
      }
    });
  };
}
