// Translates Keras layers for TensorFlow.js, which silently ignores any setting that it does not know.
// A layer or setting that is not listed here is therefore rejected.
import { isDeepStrictEqual } from 'node:util';
import { InputError } from '../../errors.ts';

type Config = Record<string, unknown>;

export interface KerasLayer {
  class_name: string;
  config: Config;
  readonly registered_name?: string | null;
  readonly inbound_nodes?: unknown[];
}

const RECURRENT_SETTINGS =
  'units activation use_bias return_sequences return_state go_backwards zero_output_for_mask';
const CONVOLUTION_SETTINGS = 'filters kernel_size strides padding dilation_rate activation use_bias';
const POOLING_SETTINGS = 'pool_size strides padding';

/** The settings of each layer class that are computed as in Keras, for any value that loads. */
const SETTINGS_BY_CLASS: Readonly<Record<string, string>> = {
  Sequential: 'layers',
  Functional: 'layers input_layers output_layers',
  Model: 'layers input_layers output_layers',
  InputLayer: '',
  Dense: 'units activation use_bias',
  Activation: 'activation',
  ReLU: 'max_value negative_slope threshold',
  LeakyReLU: 'alpha negative_slope',
  PReLU: 'shared_axes',
  ELU: 'alpha',
  ThresholdedReLU: 'theta',
  Softmax: 'axis',
  Dropout: 'rate noise_shape',
  SpatialDropout1D: 'rate noise_shape',
  AlphaDropout: 'rate noise_shape',
  GaussianDropout: 'rate',
  GaussianNoise: 'stddev',
  BatchNormalization:
    'axis epsilon center scale momentum synchronized renorm renorm_clipping renorm_momentum',
  LayerNormalization: 'axis epsilon center scale',
  Rescaling: 'scale offset',
  Embedding: 'input_dim output_dim input_length mask_zero',
  Masking: 'mask_value',
  SimpleRNN: RECURRENT_SETTINGS,
  LSTM: `${RECURRENT_SETTINGS} recurrent_activation unit_forget_bias`,
  GRU: `${RECURRENT_SETTINGS} recurrent_activation reset_after`,
  Bidirectional: 'layer backward_layer merge_mode',
  TimeDistributed: 'layer',
  Conv1D: CONVOLUTION_SETTINGS,
  Conv2D: CONVOLUTION_SETTINGS,
  MaxPooling1D: POOLING_SETTINGS,
  MaxPooling2D: POOLING_SETTINGS,
  AveragePooling1D: POOLING_SETTINGS,
  AveragePooling2D: POOLING_SETTINGS,
  GlobalMaxPooling1D: '',
  GlobalMaxPooling2D: '',
  GlobalAveragePooling1D: '',
  GlobalAveragePooling2D: '',
  Flatten: '',
  Reshape: 'target_shape',
  Permute: 'dims',
  RepeatVector: 'n',
  Concatenate: 'axis',
  Dot: 'axes normalize',
  Add: '',
  Multiply: '',
  Average: '',
  Maximum: '',
  Minimum: '',
};

/** Matches the settings that do not change a prediction. */
const INERT_SETTING_PATTERN =
  /^(name|trainable|seed|unroll|implementation|(recurrent_)?dropout|batch_shape|(batch|build)_input_shape|.*_(initializer|regularizer|constraint))$/;
/** The values of other settings that TensorFlow.js assumes. A setting may also be null or false. */
const ASSUMED_VALUES: Readonly<Record<string, unknown[]>> = {
  data_format: ['channels_last'],
  groups: [1],
  dtype: ['float32', 'float64', 'int32'],
};

/** Activations that TensorFlow.js lacks or defines differently. keras-operations.ts defines those named `keras…`. */
const ACTIVATION_NAMES: Config = { silu: 'swish', leaky_relu: 'kerasLeakyRelu', hard_silu: 'kerasHardSilu' };
const KERAS_3_ACTIVATION_NAMES: Config = { ...ACTIVATION_NAMES, hard_sigmoid: 'kerasHardSigmoid' };

const RECURRENT_CLASSES = ['SimpleRNN', 'LSTM', 'GRU', 'Bidirectional'];
/** The other layers that treat a mask as they do in Keras. */
const MASKABLE_CLASSES = ['Dense', 'Activation', 'Dropout', 'BatchNormalization', 'Flatten'];

export interface TranslationContext {
  readonly path: string;
  readonly isKeras3: boolean;
  /** Receives the names that are part of Keras 3's weight paths, but not of TensorFlow.js's. */
  readonly omittedScopes: Set<string>;
}

function rejectLayer(
  { class_name, config }: KerasLayer,
  feature: string,
  { path }: TranslationContext,
): never {
  throw new InputError(
    `${path} has the layer \`${config.name}\` (${class_name}), and TensorFlow.js cannot reproduce ${feature}. Export the model to ONNX, or wrap it as a \`command\`.`,
  );
}

/** Lists the names of the layers that `layer` reads, and the keyword arguments of its calls. */
function readInboundNodes(value: unknown): { inputNames: string[]; keywordArguments: Config[] } {
  const [inputNames, keywordArguments]: [string[], Config[]] = [[], []];
  function visitValue(node: unknown): void {
    if (node === null || typeof node !== 'object') return;
    // A tensor reference is [layer name, call index, output index], to which Keras 2 appends the keyword arguments.
    const isReference = Array.isArray(node) && typeof node[0] === 'string';
    if (isReference) inputNames.push(node[0]);
    keywordArguments.push((isReference ? node[3] : (node as Config).kwargs) ?? {});
    Object.values(node).forEach(visitValue);
  }
  visitValue(value);
  return { inputNames, keywordArguments };
}

function checkSettings(layer: KerasLayer, context: TranslationContext): void {
  const { class_name, config, registered_name } = layer;
  // A user's subclass can have the name of a built-in class.
  if (!Object.hasOwn(SETTINGS_BY_CLASS, class_name) || registered_name?.includes('>'))
    rejectLayer(layer, 'that class', context);
  const knownSettings = SETTINGS_BY_CLASS[class_name].split(' ');
  const { keywordArguments } = readInboundNodes(layer.inbound_nodes);
  for (const [key, value] of [config, ...keywordArguments].flatMap(Object.entries)) {
    if (value === null || value === false || knownSettings.includes(key) || INERT_SETTING_PATTERN.test(key))
      continue;
    if (!ASSUMED_VALUES[key]?.includes(key === 'dtype' ? (value.config?.name ?? value) : value))
      rejectLayer(layer, `its \`${key}\``, context);
  }
}

function checkMasks(layers: readonly KerasLayer[], context: TranslationContext): void {
  const maskedNames = new Set<unknown>();
  for (const [index, layer] of layers.entries()) {
    const { class_name, config, inbound_nodes } = layer;
    const inputNames = inbound_nodes
      ? readInboundNodes(inbound_nodes).inputNames
      : [layers[index - 1]?.config.name];
    if (class_name === 'Masking' || config.mask_zero) maskedNames.add(config.name);
    if (!inputNames.some((name) => maskedNames.has(name))) continue;
    const { return_sequences, zero_output_for_mask } =
      (config.layer as KerasLayer | undefined)?.config ?? config;
    const isRecurrent = RECURRENT_CLASSES.includes(class_name);
    const zeroesMaskedSteps = return_sequences && (zero_output_for_mask || class_name === 'Bidirectional');
    if (isRecurrent ? zeroesMaskedSteps : !MASKABLE_CLASSES.includes(class_name))
      rejectLayer(layer, 'its output for a masked input', context);
    if (isRecurrent ? return_sequences : class_name !== 'Flatten') maskedNames.add(config.name);
  }
}

/** TensorFlow.js derives both directions from `layer`, and prefixes their names itself. */
function translateBidirectional(layer: KerasLayer, context: TranslationContext): void {
  const [forward, backward] = [layer.config.layer, layer.config.backward_layer] as KerasLayer[];
  const listSettings = ({ class_name, config }: KerasLayer): unknown[] => [
    class_name,
    Object.entries(config).filter(([key]) => key !== 'go_backwards' && !INERT_SETTING_PATTERN.test(key)),
  ];
  if (backward && !isDeepStrictEqual(listSettings(forward), listSettings(backward)))
    rejectLayer(layer, 'its `backward_layer`', context);
  if (context.isKeras3) forward.config.name = String(forward.config.name).replace(/^forward_/, '');
  delete layer.config.backward_layer;
}

/** Rewrites `layer` and the layers that it contains, in place. */
export function translateLayer(layer: KerasLayer, context: TranslationContext): void {
  // Early versions of Keras 2 write a Sequential's configuration as the list of its layers.
  if (Array.isArray(layer.config)) layer.config = { layers: layer.config };
  checkSettings(layer, context);
  const { class_name, config } = layer;
  const innerLayers = (config.layers ?? (config.layer ? [config.layer] : [])) as KerasLayer[];
  if (config.layers) {
    checkMasks(innerLayers, context);
    context.omittedScopes.add(String(config.name));
  }
  if (class_name === 'TimeDistributed') context.omittedScopes.add(String(innerLayers[0].config.name));
  if (class_name === 'Bidirectional') translateBidirectional(layer, context);
  for (const innerLayer of innerLayers) translateLayer(innerLayer, context);

  for (const key of ['activation', 'recurrent_activation'].filter((name) => config[name])) {
    if (typeof config[key] !== 'string') rejectLayer(layer, `its \`${key}\``, context);
    config[key] =
      (context.isKeras3 ? KERAS_3_ACTIVATION_NAMES : ACTIVATION_NAMES)[config[key]] ?? config[key];
  }
  if (class_name === 'Rescaling' && [config.scale, config.offset].some((value) => typeof value !== 'number'))
    rejectLayer(layer, 'a `scale` or `offset` for each column', context);
  // TensorFlow.js would log a warning.
  delete config.unroll;
  if (class_name === 'LeakyReLU') config.alpha ??= config.negative_slope;
  if (class_name === 'ReLU' || class_name === 'Flatten') layer.class_name = `Keras${class_name}`;
  if (class_name === 'GRU' && config.reset_after) layer.class_name = 'KerasGRU';
}
