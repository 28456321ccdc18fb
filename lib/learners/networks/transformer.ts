import { range } from 'd3-array';
import { z } from 'zod';
import { createRandomStream } from '../../statistics/random.ts';
import { createTrainingOptions, createUnitsOption, type NetworkBuildContext } from './architecture.ts';
import {
  addDense,
  addDropout,
  applyLayer,
  concatenateTensors,
  type LayersApi,
  type SymbolicTensor,
} from './layers.ts';
import { createNetworkLearner } from './learner.ts';

/** Adds a fixed random vector to each time step, initialized like a Keras embedding. The paper did not train it. */
function addPositionalEncoding({
  tf,
  input,
  timeStepCount,
  columns,
  seed,
}: NetworkBuildContext): SymbolicTensor {
  const random = createRandomStream(...seed, 'positions');
  const encodings = range(timeStepCount).map(() =>
    columns.map(() => Math.fround((random.uniform() - 0.5) / 10)),
  );
  // `offset` is typed as a number, but it broadcasts as in Keras.
  return applyLayer(
    tf.layers.rescaling({ name: 'positions', scale: 1, offset: encodings as unknown as number }),
    input,
  );
}

/** Adds multi-head attention as a nested model of built-in layers, because TensorFlow.js has no attention layer. */
function addSelfAttention(
  tf: LayersApi,
  name: string,
  outerInput: SymbolicTensor,
  headCount: number,
): SymbolicTensor {
  const [, timeStepCount, columnCount] = outerInput.shape as number[];
  const input = tf.input({ name: `${name}_input`, shape: [timeStepCount, columnCount] });
  const headOutputs = range(headCount).map((headIndex) => {
    const getLayerName = (role: string): string => `${name}_${role}_${headIndex}`;
    const [query, key, value] = ['query', 'key', 'value'].map((role) =>
      addDense(tf, getLayerName(role), input, columnCount),
    );
    const scores = applyLayer(tf.layers.dot({ name: getLayerName('scores'), axes: [2, 2] }), [query, key]);
    const scaledScores = applyLayer(
      tf.layers.rescaling({ name: getLayerName('scaled'), scale: 1 / Math.sqrt(columnCount) }),
      scores,
    );
    const attentionWeights = applyLayer(
      tf.layers.softmax({ name: getLayerName('shares'), axis: -1 }),
      scaledScores,
    );
    return applyLayer(tf.layers.dot({ name: getLayerName('mixture'), axes: [2, 1] }), [
      attentionWeights,
      value,
    ]);
  });
  const outputs = addDense(
    tf,
    `${name}_output`,
    concatenateTensors(tf, `${name}_heads`, headOutputs),
    columnCount,
  );
  return applyLayer(tf.model({ name, inputs: input, outputs }), outerInput);
}

/** Adds a pre-norm residual connection around the layers that `buildBranch` adds. */
function addResidualConnection(
  tf: LayersApi,
  name: string,
  input: SymbolicTensor,
  buildBranch: (normalized: SymbolicTensor) => SymbolicTensor,
): SymbolicTensor {
  const normalized = applyLayer(tf.layers.layerNormalization({ name: `${name}_norm`, epsilon: 1e-6 }), input);
  return applyLayer(tf.layers.add({ name: `${name}_sum` }), [input, buildBranch(normalized)]);
}

/** The transformer of Pias et al. 2025: 293,841 trainable parameters on 76 columns. */
export const transformer = createNetworkLearner({
  name: 'transformer',
  version: 1,
  secondsPerEpoch: 7,
  input: 'sequence',
  options: createTrainingOptions({ epochs: 20, batchSize: 32, dropout: 0.3 }).extend({
    batch_size: z
      .int()
      .min(2)
      .max(1024)
      .default(32)
      .describe('Rows per mini-batch. Batch normalisation requires at least two.'),
    units: createUnitsOption(64, 'Units in the last hidden layer.'),
    blocks: z
      .int()
      .min(1)
      .max(12)
      .default(3)
      .describe('The number of encoder blocks, each with an attention and a feed-forward layer.'),
    heads: z
      .int()
      .min(1)
      .max(16)
      .default(4)
      .describe('Attention heads in a block, each as wide as the input.'),
    feed_forward: createUnitsOption(16, "Units in a block's feed-forward layer."),
  }),
  // Residual branches are initialized near zero. At full scale, their noise lowers AUROC by about 0.015.
  getInitializerGain: (weightName) => (/_(output|out)\//.test(weightName) ? 0.05 : 0.5),
  buildHiddenLayers(context, options) {
    const { tf, columns } = context;
    const encoderOutput = range(options.blocks).reduce((blockInput, blockIndex) => {
      const [attentionName, feedForwardName] = [`attention_${blockIndex}`, `feed_${blockIndex}`];
      const attentionOutput = addResidualConnection(tf, attentionName, blockInput, (x) =>
        addSelfAttention(tf, attentionName, x, options.heads),
      );
      return addResidualConnection(tf, feedForwardName, attentionOutput, (x) =>
        addDense(
          tf,
          `${feedForwardName}_out`,
          addDense(tf, `${feedForwardName}_in`, x, options.feed_forward, 'relu'),
          columns.length,
        ),
      );
    }, addPositionalEncoding(context));
    const pooled = applyLayer(tf.layers.globalAveragePooling1d({ name: 'pooled' }), encoderOutput);
    const normalized = applyLayer(tf.layers.batchNormalization({ name: 'pooled_norm' }), pooled);
    return addDense(
      tf,
      'hidden',
      addDropout(tf, 'hidden', normalized, options.dropout),
      options.units,
      'relu',
    );
  },
});
