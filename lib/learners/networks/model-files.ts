// TensorFlow.js's file format: model.json and the weight files that it lists. TensorFlow.js itself has file
// system access only with tfjs-node.
import { readFile, writeFile } from 'node:fs/promises';
import { dirname, join, resolve } from 'node:path';
import type { io } from '@tensorflow/tfjs-core';
import type { LayersModel } from '@tensorflow/tfjs-layers';
import { z } from 'zod';
import { getErrorMessage, InputError } from '../../errors.ts';
import { readJson } from '../../storage/json-file.ts';

const MODEL_FILE_NAME = 'model.json';
const WEIGHTS_FILE_NAME = 'weights.bin';

/** Layer name, node index and tensor index. */
const tensorReference = [z.string(), z.int(), z.int()] as const;

const storedLayerSchema = z.strictObject({
  name: z.string(),
  class_name: z.string(),
  // The keys depend on `class_name`. TensorFlow.js validates them when it builds the layer.
  config: z.looseObject({ name: z.string() }),
  inbound_nodes: z.array(z.array(z.tuple([...tensorReference, z.strictObject({})]))),
});

const storedWeightSchema = z.strictObject({
  name: z.string(),
  shape: z.array(z.int().positive()),
  dtype: z.literal('float32'),
});

/** The model.json that `serializeLayersModel` writes for a trained network. */
const storedModelSchema = z.strictObject({
  format: z.literal('layers-model'),
  generatedBy: z.string(),
  modelTopology: z.strictObject({
    class_name: z.literal('Model'),
    config: z.strictObject({
      name: z.string(),
      layers: z.array(storedLayerSchema).min(1),
      input_layers: z.tuple([z.tuple(tensorReference)]),
      output_layers: z.tuple([z.tuple(tensorReference)]),
    }),
    keras_version: z.string(),
    backend: z.string(),
  }),
  weightsManifest: z.tuple([
    z.strictObject({
      paths: z.tuple([z.literal(WEIGHTS_FILE_NAME)]),
      weights: z.array(storedWeightSchema).min(1),
    }),
  ]),
});

/** Copies the current state of `model`, and returns a function that writes the copy to `directory`. */
export async function serializeLayersModel(
  model: LayersModel,
): Promise<(directory: string) => Promise<void>> {
  const { core } = await import('./tensorflow.ts');
  let artifacts: io.ModelArtifacts = {};
  await model.save(
    core.io.withSaveHandler(async (savedArtifacts) => {
      artifacts = savedArtifacts;
      return { modelArtifactsInfo: core.io.getModelArtifactsInfoForJSON(savedArtifacts) };
    }),
  );
  const { format, generatedBy, modelTopology, weightSpecs, weightData } = artifacts;
  const weightsManifest = [{ paths: [WEIGHTS_FILE_NAME], weights: weightSpecs }];
  return async (directory) => {
    await writeFile(
      join(directory, MODEL_FILE_NAME),
      JSON.stringify({ format, generatedBy, modelTopology, weightsManifest }),
    );
    await writeFile(
      join(directory, WEIGHTS_FILE_NAME),
      new Uint8Array(core.io.CompositeArrayBuffer.join(weightData)),
    );
  };
}

const readModelJson = async (modelPath: string): Promise<io.ModelJSON> =>
  JSON.parse(await readFile(modelPath, 'utf8'));

function resolveWeightPaths(modelPath: string, { weightsManifest = [] }: io.ModelJSON): string[] {
  const directory = dirname(resolve(modelPath));
  const weightPaths = weightsManifest.flatMap(({ paths }) => paths).map((path) => resolve(directory, path));
  if (weightPaths.length === 0) {
    throw new InputError(
      `${modelPath} lists no weights in \`weightsManifest\`. Use the model.json that \`model.save\` wrote.`,
    );
  }
  if (weightPaths.some((path) => dirname(path) !== directory)) {
    throw new InputError(
      `${modelPath} lists weights in another directory. Move every file in \`weightsManifest\` to ${directory}.`,
    );
  }
  return weightPaths;
}

/** Returns the absolute paths of the weight files that the model.json at `modelPath` lists. */
export const listWeightFiles = async (modelPath: string): Promise<string[]> =>
  resolveWeightPaths(modelPath, await readModelJson(modelPath));

/** Loads any layers model. `modelJson` overrides the content of `modelPath`. The caller disposes of the model. */
export async function readLayersModel(modelPath: string, modelJson?: io.ModelJSON): Promise<LayersModel> {
  const { core, layers } = await import('./tensorflow.ts');
  const json = modelJson ?? (await readModelJson(modelPath));
  const weightPaths = resolveWeightPaths(modelPath, json);
  const artifacts = await core.io.getModelArtifactsForJSON(json, async (manifest) => {
    const shards = await Promise.all(weightPaths.map((path) => readFile(path)));
    return [core.io.getWeightSpecs(manifest), new Uint8Array(Buffer.concat(shards)).buffer];
  });
  return layers.loadLayersModel(core.io.fromMemory(artifacts));
}

/** Validates and loads a network that crashcart saved in `directory`. The caller disposes of the model. */
export async function readStoredModel(directory: string): Promise<LayersModel> {
  const modelPath = join(directory, MODEL_FILE_NAME);
  const modelJson = await readJson(modelPath, storedModelSchema);
  return readLayersModel(modelPath, modelJson).catch((error) => {
    const [reason] = getErrorMessage(error).split('\n');
    throw new InputError(
      `${modelPath} or its ${WEIGHTS_FILE_NAME} is damaged: ${reason}\n` +
        'Restore both from a backup, or run the study again.',
    );
  });
}
