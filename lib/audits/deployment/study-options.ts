// The `deployment` section of a study.

import { z } from 'zod';
import { InputError } from '../../errors.ts';
import { configureLearner } from '../../learners/configure.ts';
import { learners } from '../../learners/index.ts';
import {
  createLearnerSchema,
  createModelSchema,
  modelKeys,
  selectLearnerOptions,
} from '../../learners/model-options.ts';
import { resolveSearch } from '../../learners/search/grids.ts';
import { memoizeUntilRegistration } from '../../registry.ts';
import { mitigations } from './mitigations/index.ts';
import {
  type Conditions,
  conditionOptions,
  createSweepKeys,
  DEFAULT_EFFECTIVENESS,
  parseConditions,
} from './options.ts';
import { checkLearnerSupport, checkMitigationConditions } from './preconditions.ts';
import type { TrainerOptions } from './trainer.ts';
import { getTrialConditions, trialOptions } from './trial/options.ts';

// The schema rejects `calibration`, `threshold` and `repair`, because the scenarios would ignore them.
type ModelEntry = z.output<z.ZodObject<typeof modelKeys>> & {
  readonly kind: string;
  readonly [option: string]: unknown;
};

const getModelSchema = memoizeUntilRegistration(() => {
  return createModelSchema<ModelEntry>(
    learners.list().map((learner) => createLearnerSchema(learner, modelKeys)),
    learners
      .list()
      .filter(({ options }) => options.safeParse({}).success)
      .map(({ name }) => name),
  );
});

export const getDeploymentSchema = memoizeUntilRegistration(() =>
  z.strictObject({
    model: getModelSchema()
      .optional()
      .describe(
        "The kind of model that is deployed and retrained. Default: logistic; in the paper, XGBoost's defaults.",
      ),
    frozen_model: z
      .string()
      .optional()
      .describe(
        'The name of an imported model in `models`, which becomes the `never-retrained` arm of `retraining`.',
      ),
    upstream_model: z
      .string()
      .optional()
      .describe(
        "The name of an imported model in `models`, which becomes the live model of `future-model`. All models then read the cohort's whole window.",
      ),
    trial: trialOptions.optional(),
    ...createSweepKeys(),
    ...conditionOptions.shape,
  }),
);
export type DeploymentOptions = z.output<ReturnType<typeof getDeploymentSchema>>;

const presets = {
  default: { model: { kind: 'logistic' }, rates: [0.1, 0.5], mitigations: ['drop', 'corrected'] },
  paper: {
    model: { kind: 'gradient-boosting', depth: 6, learning_rate: 0.3 },
    rates: [0.05, 0.1, 0.2, 0.5, 0.75],
    mitigations: ['feature', 'drop'],
  },
};

export interface Sweep {
  readonly name: string;
  readonly trainer: TrainerOptions;
  readonly conditions: Conditions;
  /** Ascending from 0. */
  readonly rates: readonly number[];
  readonly mitigations: readonly string[];
}

function resolveTrainerOptions(modelEntry: ModelEntry, isPaperProtocol: boolean): TrainerOptions {
  const { kind, search } = modelEntry;
  const learner = configureLearner(kind, modelEntry);
  if (learner.input === 'sequence' && modelEntry.imputation)
    throw new InputError(
      `deployment.model: ${kind} carries values forward through its hourly grid. Remove its \`imputation\`.`,
    );
  const acceptsMissingValues = learner.capabilities.includes('missingValues');
  if (modelEntry.imputation === 'none' && !acceptsMissingValues)
    throw new InputError(`deployment.model: ${kind} cannot take missing values. Remove its \`imputation\`.`);
  // The two papers use different grids for gradient boosting.
  const grid = search === true && kind === 'gradient-boosting' ? 'deployment-paper' : search;
  resolveSearch(learner, grid);
  return {
    kind,
    options: selectLearnerOptions(learner, modelEntry),
    imputation: modelEntry.imputation ?? (isPaperProtocol && !acceptsMissingValues ? 'nearest' : undefined),
    search: grid,
  };
}

/** Applies the protocol's defaults. Throws if `options` names a mitigation that the model or the rates do not support. */
export function resolveSweep(options: DeploymentOptions, protocol: 'default' | 'paper'): Sweep {
  const preset = presets[protocol];
  const modelEntry = options.model ?? getModelSchema().parse(preset.model);
  const conditionEntries = Object.entries(options).filter(([key]) => key in conditionOptions.shape);
  if (options.upstream_model && options.feature_hours)
    throw new InputError(
      "deployment: `feature_hours` cannot be combined with `upstream_model`, which reads the cohort's whole window. Shorten the cohort's window instead.",
    );
  // With a shorter window, the upstream model would be credited with predicting events that its inputs already show.
  const windowOverride = options.upstream_model && { feature_hours: Number.MAX_SAFE_INTEGER };
  const conditions = parseConditions(
    {
      ...Object.fromEntries(conditionEntries),
      ...windowOverride,
      ...(options.trial && getTrialConditions(options)),
    },
    protocol,
  );
  const rates = [...new Set([0, ...(options.rates ?? preset.rates)])].sort((a, b) => a - b);
  const usesMitigations = options.scenarios?.some((scenario) => scenario !== 'concurrent') ?? true;
  const { effectiveness } = conditions;
  if (
    usesMitigations &&
    effectiveness !== DEFAULT_EFFECTIVENESS &&
    rates.some((rate) => rate > effectiveness)
  )
    throw new InputError(
      `deployment: \`rates\` cannot exceed \`effectiveness\` (${effectiveness}), which is the largest fraction of outcomes that can be averted. Lower the \`rates\`.`,
    );
  if (usesMitigations && effectiveness === 1 && conditions.ward?.effect_by)
    throw new InputError(
      'deployment: at `effectiveness: 1` every action succeeds, so `ward.effect_by` cannot apply. Lower `effectiveness`.',
    );

  const learner = configureLearner(modelEntry.kind, modelEntry);
  const supportedMitigations = (usesMitigations ? (options.mitigations ?? preset.mitigations) : []).filter(
    (name) => {
      const mitigation = mitigations.get(name);
      const unsupportedReason =
        checkLearnerSupport(mitigation, learner) ?? checkMitigationConditions(mitigation, rates, conditions);
      if (unsupportedReason && options.mitigations)
        throw new InputError(`deployment.mitigations: ${unsupportedReason}`);
      return !unsupportedReason;
    },
  );
  if (options.trial && !learner.capabilities.includes('weights'))
    throw new InputError(
      `deployment.model: \`trial\` needs a model that takes row weights, and ${modelEntry.kind} does not. Use logistic or gradient-boosting.`,
    );
  const trainer = resolveTrainerOptions(modelEntry, protocol === 'paper');
  return {
    name: modelEntry.name ?? modelEntry.kind,
    trainer,
    conditions,
    rates,
    mitigations: [...new Set(['none', ...supportedMitigations])],
  };
}
