// A TensorFlow.js layers model that crashcart did not define. It can contain any layer in any configuration,
// so it always runs on TensorFlow.js operations. Import this module lazily.
import type { io, Tensor } from '@tensorflow/tfjs-core';
import type { LayersModel, SymbolicTensor } from '@tensorflow/tfjs-layers';
import { range } from 'd3-array';
import { getErrorMessage, InputError } from '../../errors.ts';
import { createDenseFeatures, type Features, getRowWidth, selectRows } from '../../features/features.ts';
import type { Model } from '../learner.ts';
import { startBackend } from './backend.ts';
import { readLayersModel } from './model-files.ts';
import { core, createInputTensor, layers } from './tensorflow.ts';

export interface ImportedNetwork extends Required<Pick<Model, 'activations'>> {
  /** The shape of one record: `[columnCount]` or `[timeStepCount, columnCount]`. Null means any size. */
  readonly inputShape: readonly (number | null)[];
  /** The number of outputs for each record. */
  readonly outputCount: number;
  computeOutputs(features: Features): Float32Array;
  /** Input gradients of `convertToRisk`, which maps outputs of shape [rowCount, outputCount] to one risk per row. */
  gradients(features: Features, convertToRisk: (outputs: Tensor) => Tensor): Features;
  close(): void;
}

const BATCH_SIZE = 256;

function computeInBatches(
  model: LayersModel,
  features: Features,
  valuesPerRow: number,
  compute: (input: Tensor) => Tensor,
): Float32Array {
  const values = new Float32Array(features.rowCount * valuesPerRow);
  for (let firstRow = 0; firstRow < features.rowCount; firstRow += BATCH_SIZE) {
    const batch = selectRows(features, range(firstRow, Math.min(firstRow + BATCH_SIZE, features.rowCount)));
    core.tidy(() => values.set(compute(createInputTensor(model, batch)).dataSync(), firstRow * valuesPerRow));
  }
  return values;
}

/** Returns the input of the last layer that has weights. */
function findLastHiddenTensor(model: LayersModel): SymbolicTensor {
  const lastLayer = model.layers.findLast(({ weights }) => weights.length > 0) ?? model.outputLayers[0];
  return lastLayer.inboundNodes[lastLayer.inboundNodes.length - 1].inputTensors[0];
}

const countValuesPerRow = ({ shape }: SymbolicTensor): number =>
  core.util.sizeFromShape(shape.slice(1) as number[]);

/** Loads the model.json at `modelPath`, or `modelJson` instead, with the weight files in the same directory. */
export async function openImportedNetwork(
  modelPath: string,
  modelJson?: io.ModelJSON,
): Promise<ImportedNetwork> {
  await startBackend();
  const model = await readLayersModel(modelPath, modelJson).catch((error) => {
    throw new InputError(
      `${modelPath} is not a layers model that TensorFlow.js can load: ${getErrorMessage(error).split('\n')[0]}`,
    );
  });
  const inputShape = model.inputs[0].shape.slice(1);
  const outputCount = countValuesPerRow(model.outputs[0]);
  if (model.inputs.length > 1 || model.outputs.length > 1 || inputShape.length > 2 || !(outputCount > 0)) {
    model.dispose();
    throw new InputError(
      `${modelPath} must have one input, a row or a sequence of rows, and one output of a fixed size. Export the model with that signature.`,
    );
  }
  const hiddenModel = layers.model({ inputs: model.inputs, outputs: findLastHiddenTensor(model) });
  const applyModel = (input: Tensor): Tensor => core.reshape(model.apply(input) as Tensor, [-1, outputCount]);
  return {
    inputShape,
    outputCount,
    computeOutputs: (features) => computeInBatches(model, features, outputCount, applyModel),
    gradients(features, convertToRisk) {
      const computeInputGradients = core.grad((input) => core.sum(convertToRisk(applyModel(input))));
      return createDenseFeatures(
        computeInBatches(model, features, getRowWidth(features), computeInputGradients),
        features.columns,
        features.timeStepCount,
      );
    },
    activations(features) {
      const units = countValuesPerRow(hiddenModel.outputs[0]);
      return {
        units,
        values: computeInBatches(model, features, units, (input) => hiddenModel.apply(input) as Tensor),
      };
    },
    close: () => void model.dispose(),
  };
}
