// Layer builders that the architectures have in common, and the layer traversal that both engines use.
import type * as Tensorflow from '@tensorflow/tfjs-layers';

export type LayersApi = typeof Tensorflow;
export type SymbolicTensor = Tensorflow.SymbolicTensor;
type Layer = Tensorflow.layers.Layer;

/** The layer that outputs the logit; only a sigmoid follows it. Saved models and random streams use this name. */
export const LOGIT_LAYER_NAME = 'margin';

/** TensorFlow.js's initializers are slow and cannot be seeded reliably, so `buildLayersModel` samples the weights. */
const zeroInitializers = { kernelInitializer: 'zeros', recurrentInitializer: 'zeros' } as const;

export const applyLayer = (layer: Layer, input: SymbolicTensor | SymbolicTensor[]): SymbolicTensor =>
  layer.apply(input) as SymbolicTensor;

export const concatenateTensors = (tf: LayersApi, name: string, tensors: SymbolicTensor[]): SymbolicTensor =>
  tensors.length > 1 ? applyLayer(tf.layers.concatenate({ name }), tensors) : tensors[0];

export function addDense(
  tf: LayersApi,
  name: string,
  input: SymbolicTensor,
  units: number,
  activation?: 'relu',
): SymbolicTensor {
  return applyLayer(
    tf.layers.dense({ name, units, activation, kernelInitializer: zeroInitializers.kernelInitializer }),
    input,
  );
}

/** For a sequence `input`, each record uses the same mask at every time step. */
export function addDropout(tf: LayersApi, name: string, input: SymbolicTensor, rate: number): SymbolicTensor {
  if (rate === 0) return input;
  const noiseShape = input.shape.length > 2 ? ([null, 1, null] as number[]) : undefined;
  return applyLayer(tf.layers.dropout({ name: `${name}_dropout`, rate, noiseShape }), input);
}

const createLstmLayer = (
  tf: LayersApi,
  name: string,
  units: number,
  returnSequences: boolean,
): Tensorflow.RNN =>
  tf.layers.lstm({
    name,
    units,
    returnSequences,
    recurrentActivation: 'sigmoid',
    ...zeroInitializers,
  }) as Tensorflow.RNN;

/** Adds dropout and a bidirectional LSTM, whose output has `units` columns, rounded up to an even number. */
export function addBidirectionalLstm(
  tf: LayersApi,
  name: string,
  input: SymbolicTensor,
  units: number,
  rate: number,
): SymbolicTensor {
  const layer = createLstmLayer(tf, `${name}_lstm`, Math.ceil(units / 2), true);
  return applyLayer(
    tf.layers.bidirectional({ name, layer, mergeMode: 'concat' }),
    addDropout(tf, name, input, rate),
  );
}

/** Adds the final layers of both recurrent networks: a bidirectional LSTM and an LSTM, with dropout around each. */
export function addRecurrentEncoder(
  tf: LayersApi,
  input: SymbolicTensor,
  units: number,
  dropoutRate: number,
): SymbolicTensor {
  const sequenceOutput = addBidirectionalLstm(tf, 'hourly', input, units, dropoutRate);
  const finalOutput = applyLayer(
    createLstmLayer(tf, 'summary', units, false),
    addDropout(tf, 'summary', sequenceOutput, dropoutRate),
  );
  return addDropout(tf, LOGIT_LAYER_NAME, finalOutput, dropoutRate);
}

/** Calls `visitLayer` on each layer up to the logit layer, in topological order, and returns the last result. */
export function traverseLayers<Value>(
  model: Tensorflow.LayersModel,
  input: Value,
  visitLayer: (layer: Layer, inputs: Value[]) => Value,
): Value {
  const outputs = new Map<Layer, Value>([[model.inputLayers[0], input]]);
  function resolveOutput(layer: Layer): Value {
    // A nested model's first node is its definition, and its last node is its call in the outer model.
    const { inboundLayers } = layer.inboundNodes[layer.inboundNodes.length - 1];
    if (!outputs.has(layer)) outputs.set(layer, visitLayer(layer, inboundLayers.map(resolveOutput)));
    return outputs.get(layer) as Value;
  }
  return resolveOutput(model.getLayer(LOGIT_LAYER_NAME));
}
