// Builds an architecture as a TensorFlow.js model, with initial weights from the same distributions as in Keras.
import type { LayersModel } from '@tensorflow/tfjs-layers';
import type { z } from 'zod';
import type { Features } from '../../features/features.ts';
import { createRandomStream, type Random, type Seed } from '../../statistics/random.ts';
import type { Architecture } from './architecture.ts';
import { addDense, applyLayer, LOGIT_LAYER_NAME } from './layers.ts';
import { layers as tf, writeVariable } from './tensorflow.ts';

function sampleGlorotUniform(random: Random, rowCount: number, columnCount: number): Float32Array {
  const limit = Math.sqrt(6 / (rowCount + columnCount));
  return new Float32Array(rowCount * columnCount).map(() => (2 * random.uniform() - 1) * limit);
}

/** Samples a matrix with orthonormal rows, by the Gram–Schmidt process. */
function sampleOrthogonal(random: Random, rowCount: number, columnCount: number): Float32Array {
  const values = new Float64Array(rowCount * columnCount).map(() => random.normal());
  const computeDotProduct = (firstOffset: number, secondOffset: number): number => {
    let total = 0;
    for (let column = 0; column < columnCount; column++)
      total += values[firstOffset + column] * values[secondOffset + column];
    return total;
  };
  for (let rowOffset = 0; rowOffset < values.length; rowOffset += columnCount) {
    for (let previousOffset = 0; previousOffset < rowOffset; previousOffset += columnCount) {
      const projection = computeDotProduct(rowOffset, previousOffset);
      for (let column = 0; column < columnCount; column++)
        values[rowOffset + column] -= projection * values[previousOffset + column];
    }
    const norm = Math.sqrt(computeDotProduct(rowOffset, rowOffset));
    for (let column = 0; column < columnCount; column++) values[rowOffset + column] /= norm;
  }
  return Float32Array.from(values);
}

/** Keyed by the last segment of a weight's name. Biases and gains keep TensorFlow.js's constant defaults. */
const initializers: Record<string, typeof sampleOrthogonal> = {
  kernel: sampleGlorotUniform,
  recurrent_kernel: sampleOrthogonal,
};

/** The caller disposes of the model. */
export function buildLayersModel<Options extends z.ZodObject>(
  architecture: Architecture<Options>,
  { timeStepCount, columns }: Pick<Features, 'timeStepCount' | 'columns'>,
  options: z.output<Options>,
  seed: Seed,
): LayersModel {
  const shape = architecture.input === 'sequence' ? [timeStepCount, columns.length] : [columns.length];
  const input = tf.input({ name: 'features', shape });
  const logit = addDense(
    tf,
    LOGIT_LAYER_NAME,
    architecture.buildHiddenLayers({ tf, input, timeStepCount, columns, seed }, options),
    1,
  );
  const outputs = applyLayer(tf.layers.activation({ name: 'risk', activation: 'sigmoid' }), logit);
  const model = tf.model({ name: architecture.name, inputs: input, outputs });
  for (const variable of model.weights) {
    const initializer = initializers[variable.originalName.split('/').at(-1) as string];
    const [rowCount, columnCount] = variable.shape as number[];
    if (!initializer) continue;
    const gain = architecture.getInitializerGain?.(variable.originalName) ?? 1;
    writeVariable(
      variable,
      initializer(createRandomStream(...seed, variable.originalName), rowCount, columnCount).map(
        (value) => gain * value,
      ),
    );
  }
  return model;
}
