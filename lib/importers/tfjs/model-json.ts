// Reads a layers model's model.json. Keras 3 writes its layers in a form that TensorFlow.js cannot read, so
// they are converted to the Keras 2 form.
import { readFile } from 'node:fs/promises';
import type { io } from '@tensorflow/tfjs-core';
import { InputError } from '../../errors.ts';
import { type KerasLayer, translateLayer } from './keras-layers.ts';

type Json = Record<string, unknown>;

/** Lists the layer, call index and output index of each tensor in a call's arguments. */
function listTensorReferences(value: unknown): unknown[][] {
  if (value === null || typeof value !== 'object') return [];
  const history = (value as Json).keras_history as unknown[] | undefined;
  return history ? [[...history, {}]] : Object.values(value).flatMap(listTensorReferences);
}

function convertToKeras2(key: string, value: unknown): unknown {
  // Only training uses these, and building an orthogonal matrix is slow.
  if (/_(regularizer|constraint)$/.test(key)) return null;
  if (key.endsWith('_initializer')) return 'zeros';
  if (value === null || typeof value !== 'object') return value;
  if (key === 'dtype') return ((value as Json).config as Json).name;
  if (Array.isArray(value)) {
    if (key === 'inbound_nodes')
      return value.map((call) => (Array.isArray(call) ? call : listTensorReferences(call.args)));
    return /^(in|out)put_layers$/.test(key) && typeof value[0] === 'string' ? [value] : value;
  }
  const { batch_shape, ...rest } = value as Json;
  return batch_shape ? { ...rest, batch_input_shape: batch_shape } : value;
}

function parseModelJson(text: string): io.ModelJSON | undefined {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

export async function readModelJson(path: string): Promise<io.ModelJSON> {
  const json = parseModelJson(await readFile(path, 'utf8'));
  if (!json?.modelTopology || !Array.isArray(json.weightsManifest) || json.format === 'graph-model')
    throw new InputError(
      `${path} is not the model.json of a layers model. Convert the model to that format, or to ONNX.`,
    );
  const topology = json.modelTopology as { keras_version?: string; model_config?: KerasLayer };
  const isKeras3 = topology.keras_version?.startsWith('3.') ?? false;
  const omittedScopes = new Set<string>();
  // A model that TensorFlow.js saved needs no translation.
  if (!topology.keras_version?.startsWith('tfjs'))
    translateLayer(topology.model_config ?? (topology as KerasLayer), { path, isKeras3, omittedScopes });
  const isOmittedScope = (segment: string): boolean =>
    (isKeras3 && omittedScopes.has(segment)) || /^(lstm|gru|simple_rnn)_cell(_\d+)?$/.test(segment);
  for (const weight of json.weightsManifest.flatMap(({ weights }) => weights))
    weight.name = weight.name
      .split('/')
      .filter((segment) => !isOmittedScope(segment))
      .join('/');
  return JSON.parse(JSON.stringify(json), convertToKeras2);
}
