import type { Tensor } from '@tensorflow/tfjs-core';
import type { RecordSchema } from '../../cohort/records.ts';
import { InputError } from '../../errors.ts';
import type { Encoder } from '../../features/encoder.ts';
import { createDenseFeatures, type Features } from '../../features/features.ts';
import type { Model } from '../../learners/learner.ts';
import { openImportedNetwork } from '../../learners/networks/imported-network.ts';
import { core } from '../../learners/networks/tensorflow.ts';
import { fillMatrix } from '../frame.ts';
import type { ImportContext, Scorer } from '../importer.ts';
import { createModelInputs, type ModelInputs } from '../inputs.ts';
import { extractEventScores, getEventClassIndex, isEventClassAssumed } from '../outputs.ts';
import { riskConverters } from '../predictor.ts';
import { registerKerasOperations } from './keras-operations.ts';
import { readModelJson } from './model-json.ts';
import type { TfjsOptions } from './options.ts';

registerKerasOperations();

function checkShape(
  expectedShape: readonly (number | null)[],
  { timeStepCount, columns }: ModelInputs,
): void {
  const actualShape =
    expectedShape.length > 1 ? [timeStepCount, columns.length] : [timeStepCount * columns.length];
  if (expectedShape.every((size, axis) => (size ?? actualShape[axis]) === actualShape[axis])) return;
  throw new InputError(
    `The model takes [${expectedShape.join(', ')}] for a record, but receives [${actualShape.join(', ')}]. Check \`input\` and \`columns\`.`,
  );
}

function createInputEncoder(inputs: ModelInputs, layout: RecordSchema): Encoder {
  const { timeStepCount, columns, variables } = inputs;
  const [channels, staticFeatures] = [layout.channels, layout.staticFeatures].map((candidates) =>
    candidates.filter(({ name }) => variables.includes(name)),
  );
  return {
    encoding: timeStepCount > 1 ? { shape: 'sequence' } : { shape: 'table', imputation: 'none' },
    layout: { ...layout, channels, staticFeatures },
    timeStepCount,
    columns,
    encode(batch) {
      const values = fillMatrix(Float32Array, inputs.readFrame(batch));
      // A ReLU can turn NaN into 0, which gives a plausible but wrong score.
      if (values.includes(Number.NaN))
        throw new InputError(
          'A network does not accept missing values. Set `missing` to the values imputed in deployment.',
        );
      return createDenseFeatures(values, columns, timeStepCount);
    },
    save: () =>
      Promise.reject(new Error("An imported model's encoder cannot be saved: its study defines it.")),
  };
}

/** Computes the risk of the event with differentiable operations. */
function computeRiskTensor(outputs: Tensor, eventClassIndex: number, scale: TfjsOptions['scale']): Tensor {
  const isSingleOutput = outputs.shape[1] === 1;
  const applyActivation = isSingleOutput ? core.sigmoid : core.softmax;
  const risks =
    scale === 'logit' ? applyActivation(outputs) : core.div(outputs, scale === 'percent' ? 100 : 1);
  if (!isSingleOutput) return core.slice(risks, [0, eventClassIndex], [-1, 1]);
  return eventClassIndex === 1 ? risks : core.sub(1, risks);
}

export async function openLayersModel(
  options: TfjsOptions,
  { layout, eventLabel }: ImportContext,
): Promise<Scorer> {
  const { path, scale } = options;
  const inputs = await createModelInputs(layout, options);
  const eventClassIndex = getEventClassIndex(options, eventLabel);
  const network = await openImportedNetwork(path.location, await readModelJson(path.location));
  checkShape(network.inputShape, inputs);
  const encoder = createInputEncoder(inputs, layout);
  const computeScores = (features: Features): Float64Array =>
    extractEventScores(network.computeOutputs(features), network.outputCount, eventClassIndex, scale);
  const model: Model = {
    predictProba: (features) => computeScores(features).map(riskConverters[scale]),
    gradients: (features) =>
      network.gradients(features, (outputs) => computeRiskTensor(outputs, eventClassIndex, scale)),
    activations: network.activations,
    save: () => Promise.reject(new Error('An imported model cannot be saved. Use its original files.')),
  };
  return {
    inputs: inputs.variables,
    isEventClassAssumed: isEventClassAssumed(options, eventLabel),
    internals: { encoder, model, imported: true },
    score: async (batch) => computeScores(encoder.encode(batch)),
    close: async () => network.close(),
  };
}
