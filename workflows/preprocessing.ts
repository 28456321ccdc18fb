import {
  encodeFeaturesActivity,
  fitImputationActivity,
  type ReadCohortParams,
  readCohortActivity,
  splitCohortActivity,
} from '../activities/preprocessing.ts';
import type { ActivityCall, DagBuilder, DagNode } from '../lib/dag/builder.ts';
import { type CohortOptions, dataSources, listCohortFiles } from '../lib/data-sources/index.ts';
import { InputError } from '../lib/errors.ts';
import type { Encoding } from '../lib/features/encoder.ts';
import { configureLearner } from '../lib/learners/configure.ts';
import { getModelName, isImported, type TrainedModelOptions } from '../lib/study/model-options.ts';
import { getCohortName, type Study } from '../lib/study/schema.ts';
import type { DagContext } from './context.ts';

/** Describes the call that reads a study's cohort. */
export function createReadCall({
  cohort,
  seed,
  prediction,
  draw,
  deployment,
}: Study): ActivityCall<ReadCohortParams, Record<never, never>> {
  // With repeated predictions, a short stay or an early event leaks nothing, so every stay is kept.
  const windowOverride = prediction && 'whole_window' in cohort && { whole_window: false };
  const keepOverride = deployment?.trial &&
    'keep' in cohort && { keep: [...cohort.keep, deployment.trial.arm] };
  const options = {
    ...cohort,
    ...windowOverride,
    ...keepOverride,
    name: undefined,
    split: undefined,
  } as CohortOptions;
  const generatorSeed = draw ? [seed, draw] : seed;
  return {
    title: `read ${getCohortName(cohort)}`,
    // Only a generator uses the seed, so studies with different seeds share what is read from files.
    params: { options, seed: 'path' in cohort ? 0 : generatorSeed },
    inputs: {},
    entries: [dataSources.get(cohort.format)],
    cost: 4,
    listFiles: () => listCohortFiles(cohort),
  };
}

export const addCohort = (dag: DagBuilder, study: Study): DagNode =>
  dag.add(readCohortActivity, createReadCall(study));

/** Whether the study only evaluates imported models as they are. */
const fitsNothing = ({ models, deployment }: Study): boolean =>
  !deployment &&
  models.every(
    (model) => isImported(model) && !model.trained_on_split && !model.recalibrate && !model.repair,
  );

/** Set `isExported` if a model will be trained on the split elsewhere. */
export const addSplit = (
  dag: DagBuilder,
  study: Study,
  cohort: DagNode,
  { isExported = false } = {},
): DagNode =>
  dag.add(splitCohortActivity, {
    title: 'split by patient',
    params: {
      split: study.cohort.split,
      seed: study.seed,
      ...(!isExported && fitsNothing(study) && { fitsNothing: true }),
    },
    inputs: { cohort },
    cost: 0.3,
  });

function getEncoding(model: TrainedModelOptions, { protocol }: Study): Encoding {
  const { input, capabilities } = configureLearner(model.kind, model);
  const rejectImputation = (reason: string): never => {
    throw new InputError(`Model "${getModelName(model)}" ${reason}. Remove its \`imputation\`.`);
  };
  if (input === 'sequence')
    return model.imputation
      ? rejectImputation('carries values forward through its hourly grid')
      : { shape: 'sequence' };
  const acceptsMissing = capabilities.includes('missingValues');
  if (model.imputation === 'none' && !acceptsMissing) rejectImputation('cannot take missing values');
  return {
    shape: 'table',
    imputation: model.imputation ?? (acceptsMissing && protocol !== 'paper' ? 'none' : 'mean'),
    ...((model.statistics ?? (protocol === 'paper' ? 'paper' : 'recency')) === 'recency' && {
      recency: true,
    }),
  };
}

const getEncodingName = (encoding: Encoding): string =>
  encoding.shape === 'table' ? `table-${encoding.imputation}` : encoding.shape;

/** Adds an encoder, whose imputation and scaling are fitted on the training split. */
export function addImputation(
  { dag, study, cohort, split }: DagContext,
  model: TrainedModelOptions,
): DagNode {
  const encoding = getEncoding(model, study);
  return dag.add(fitImputationActivity, {
    title: `impute and scale ${getEncodingName(encoding)}`,
    params: encoding,
    inputs: { cohort, split },
  });
}

/** Adds the feature table that `encoder` gives for the whole cohort. */
export function addFeatures(
  { dag, study, cohort }: DagContext,
  model: TrainedModelOptions,
  encoder: DagNode,
): DagNode {
  const name = getEncodingName(getEncoding(model, study));
  return dag.add(encodeFeaturesActivity, {
    title: `encode ${name}`,
    params: null,
    inputs: { cohort, encoder },
    exportAs: ['features', name],
  });
}
