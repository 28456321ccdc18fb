// A trained network. Inference always runs on the deterministic fused kernels, whichever engine trained it.
import type { LayersModel } from '@tensorflow/tfjs-layers';
import { z } from 'zod';
import { createDenseFeatures, getRowWidth } from '../../features/features.ts';
import { sigmoid } from '../../statistics/sigmoid.ts';
import { defineJsonFile } from '../../storage/json-file.ts';
import { createNonFiniteFeatureError } from '../fitting.ts';
import type { Model } from '../learner.ts';
import { takeSnapshot } from './adam.ts';
import { FusedNetwork } from './fused/network.ts';
import { readStoredModel, serializeLayersModel } from './model-files.ts';

/** Its format version also covers how the fused engine interprets the layers in model.json. */
export const networkFile = defineJsonFile(
  'network.json',
  1,
  z.strictObject({ kind: z.string(), parameters: z.int().positive() }),
);

/** Small enough for a batch's layer outputs to stay in the CPU cache. */
const SEQUENCE_BATCH_SIZE = 8;
/** Large enough to amortize the calls of each layer. */
const TABLE_BATCH_SIZE = 64;

function requireFinite<Values extends Float32Array | Float64Array>(values: Values): Values {
  if (values.every(Number.isFinite)) return values;
  throw createNonFiniteFeatureError();
}

/** Copies the topology and weights of `model`, so the caller can dispose of it afterwards. */
export async function createNetworkModel(model: LayersModel): Promise<Model> {
  const isSequence = model.inputs[0].shape.length > 2;
  const network = new FusedNetwork(model, isSequence ? SEQUENCE_BATCH_SIZE : TABLE_BATCH_SIZE);
  const writeModelFiles = await serializeLayersModel(model);
  const summary = { kind: model.name, parameters: model.countParams() };
  return {
    weights: takeSnapshot(network.weights),
    predictProba: (features) => requireFinite(network.computeLogits(features)).map(sigmoid),
    gradients(features) {
      const rowWidth = getRowWidth(features);
      const values = new Float32Array(features.rowCount * rowWidth);
      network.forwardInBatches(features, 'inputGradients', (logits, firstRow) => {
        network.backward(logits.map((logit) => sigmoid(logit) * sigmoid(-logit)));
        network.copyBatchData(network.input, 'gradients', values.subarray(firstRow * rowWidth));
      });
      return createDenseFeatures(requireFinite(values), features.columns, features.timeStepCount);
    },
    activations(features) {
      const units = network.lastHidden.matrix.columnCount;
      const values = new Float32Array(features.rowCount * units);
      network.forwardInBatches(features, 'inference', (_, firstRow) =>
        network.copyBatchData(network.lastHidden, 'values', values.subarray(firstRow * units)),
      );
      return { units, values: requireFinite(values) };
    },
    async save(directory) {
      await writeModelFiles(directory);
      await networkFile.write(directory, summary);
    },
  };
}

export async function loadNetwork(directory: string): Promise<Model> {
  await networkFile.read(directory);
  const model = await readStoredModel(directory);
  try {
    return await createNetworkModel(model);
  } finally {
    model.dispose();
  }
}
