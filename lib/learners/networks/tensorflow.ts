// TensorFlow.js with its CPU backend, which suffices to build, save and load models. Import this module lazily.
import '@tensorflow/tfjs-backend-cpu';
import * as core from '@tensorflow/tfjs-core';
import * as layers from '@tensorflow/tfjs-layers';
import { type Features, getRowWidth, toDenseValues } from '../../features/features.ts';

// This silences a banner that advertises tfjs-node.
core.enableProdMode();

export { core, layers };

export function writeVariable(variable: layers.LayerVariable, values: Float32Array): void {
  core.tidy(() => void variable.write(core.tensor(values, variable.shape as number[])));
}

/** Converts all rows of `features` to a tensor with the input shape of `model`. */
export function createInputTensor(model: layers.LayersModel, features: Features): core.Tensor {
  const { rowCount, timeStepCount, columns } = features;
  const shape = model.inputs[0].shape.length > 2 ? [timeStepCount, columns.length] : [getRowWidth(features)];
  return core.tensor(toDenseValues(features), [rowCount, ...shape]);
}
