import { z } from 'zod';
import { alertRateRule, thresholdRule } from '../evaluation/threshold.ts';
import { checkAuditOptions } from '../importers/importer.ts';
import { type ImportedModel, importers } from '../importers/index.ts';
import { scoreLogImporter } from '../importers/score-log.ts';
import { imbalanceOption } from '../learners/imbalance.ts';
import { learners } from '../learners/index.ts';
import { createLearnerSchema, createModelSchema, modelKeys } from '../learners/model-options.ts';
import { listPluginEntries, memoizeUntilRegistration } from '../registry.ts';
import { repairOption } from '../repair/options.ts';
import { type CalibrationMethod, calibrationMethod } from '../statistics/calibration.ts';

const createMitigationOption = (pluginNames: readonly string[] = []): z.ZodOptional<z.ZodType<string>> =>
  z
    .enum(['corrected', 'weighting', 'holdout', 'drop', ...pluginNames])
    .optional()
    .describe(
      "Allows for what a live model did, from the cohort's `log`, in training, calibration and the threshold.",
    );

/** What every trained kind takes besides its own options. */
export const trainingKeys = z.strictObject({
  name: modelKeys.name,
  kind: z.string(),
  repair: repairOption,
  imputation: modelKeys.imputation,
  statistics: z
    .enum(['recency', 'paper'])
    .optional()
    .describe(
      "How a table model summarises a channel: by 13 statistics that include its latest values, or by the paper's 42. Default: `recency`, or `paper` under `protocol: paper`.",
    ),
  imbalance: imbalanceOption,
  search: modelKeys.search,
  calibration: calibrationMethod
    .optional()
    .describe(
      'How scores become risks, fitted on the validation split. Default: `logistic`, or `isotonic` under `protocol: paper`.',
    ),
  threshold: z
    .union([z.number().min(0).max(1), thresholdRule])
    .default('f1')
    .describe('The risk at which it alerts, or a rule that picks one on the validation split.'),
  mitigation: createMitigationOption(),
});

/** A trained model's entry. Its kind's own options sit beside these keys. */
export type TrainedModelOptions = z.output<typeof trainingKeys> & Readonly<Record<string, unknown>>;
export type ModelOptions = TrainedModelOptions | ImportedModel;

export const isImported = (model: ModelOptions): model is ImportedModel =>
  importers.find(model.kind) !== undefined;

/** Extends the schema of an imported model's numeric `threshold`. */
const allowAlertRate = (threshold: z.ZodType): z.ZodType =>
  z
    .union([threshold, alertRateRule], {
      error: '`threshold` is required: the value at which the deployed model alerts, or an `alert_rate`.',
    })
    .describe(threshold.description ?? '');

/** Separates a `threshold: { alert_rate }` from `model`, whose threshold is then the top of its scale until one is fitted. */
export function splitAlertRate(model: ImportedModel): { model: ImportedModel; alertRate?: number } {
  const alertRate = alertRateRule.safeParse(model.threshold).data?.alert_rate;
  return alertRate
    ? { model: { ...model, threshold: model.scale === 'percent' ? 100 : 1 }, alertRate }
    : { model };
}

export const getModelSchema = memoizeUntilRegistration(() => {
  const mitigation = createMitigationOption(listPluginEntries('mitigation').map(({ name }) => name));
  const trained = learners
    .list()
    .map((learner) => createLearnerSchema(learner, { ...trainingKeys.shape, mitigation }));
  const imported = importers.list().map(({ name, options }) =>
    options
      .extend({ name: modelKeys.name, kind: z.literal(name), repair: repairOption })
      .extend(name === scoreLogImporter.name ? {} : { threshold: allowAlertRate(options.shape.threshold) })
      .superRefine((model, context) =>
        checkAuditOptions(splitAlertRate(model as unknown as ImportedModel).model, context),
      ),
  );
  const withDefaults = [...learners.list(), ...importers.list()].filter(
    ({ options }) => options.safeParse({}).success,
  );
  return createModelSchema<ModelOptions>(
    [...trained, ...imported],
    withDefaults.map(({ name }) => name),
  );
});

export const getModelName = ({ name, kind }: ModelOptions): string => name ?? kind;

export const getCalibrationMethod = (
  { calibration }: Pick<TrainedModelOptions, 'calibration'>,
  protocol: unknown,
): CalibrationMethod => calibration ?? (protocol === 'paper' ? 'isotonic' : 'logistic');
