import { z } from 'zod';
import { thresholdRule } from '../../evaluation/threshold.ts';
import { mitigations } from './mitigations/index.ts';
import { wardOptions } from './ward-options.ts';

export const scenarioNames = ['retraining', 'future-model', 'concurrent'] as const;
export type ScenarioName = (typeof scenarioNames)[number];

const fraction = z.number().min(0).max(1);

const createUniqueListSchema = <Item extends z.ZodType>(item: Item, maxLength: number): z.ZodArray<Item> =>
  z
    .array(item)
    .min(1)
    .max(maxLength)
    .refine((items) => new Set(items).size === items.length, { error: 'List each only once' });

const futureModelOptions = z.strictObject({
  upstream: z
    .string()
    .default('aki')
    .describe("The outcome that the live model predicts. It must precede the cohort's primary outcome."),
  link_hours: z
    .union([z.number().positive(), z.literal('any')])
    .default(72)
    .describe(
      'The primary outcome can be averted if it follows the upstream outcome within this many hours. `any` sets no limit and needs no event times.',
    ),
  prospective_share: fraction
    .max(0.4)
    .optional()
    .describe(
      'The final fraction of the time span, which is reserved for evaluating the new model. Default: 0.1; in the paper, 0.',
    ),
});

const concurrentOptions = z.strictObject({
  outcomes: createUniqueListSchema(z.string(), 50)
    .optional()
    .describe(
      "The outcomes for which a model is deployed. Default: the cohort's outcome and `future_model.upstream`.",
    ),
  coin_flips: z
    .int()
    .min(0)
    .max(100)
    .optional()
    .describe(
      'The number of additional live models whose alerts and outcomes are random, with probability 0.5. Default: 0; in the paper, 1.',
    ),
  false_alerts_change_state: z
    .boolean()
    .default(true)
    .describe("Whether acting on a false alert also invalidates the other models' predictions."),
});

/** The paper's value: 1.2 actions for each outcome averted. */
export const DEFAULT_EFFECTIVENESS = 1 / 1.2;

/** The conditions of a simulation. */
const conditionKeys = {
  neglect: fraction
    .lt(1)
    .default(0.01)
    .describe(
      'Among patients who would not have the outcome and whose displayed score is below the threshold, the fraction who have it through false reassurance. It does not apply at rate 0.',
    ),
  effectiveness: fraction
    .gt(0)
    .default(DEFAULT_EFFECTIVENESS)
    .describe(
      'The fraction of actions on a true alert that avert the outcome. The fraction of alerts that are acted on is rate ÷ effectiveness. The default rises to meet a higher rate.',
    ),
  holdout: fraction
    .gt(0)
    .lt(1)
    .default(0.1)
    .describe(
      'The fraction of patients whose score is withheld, under the `holdout` and `corrected` mitigations.',
    ),
  threshold: thresholdRule
    .default({ sensitivity: 0.9 })
    .describe("The rule that sets each model's threshold."),
  balance: z
    .boolean()
    .default(false)
    .describe('Undersample training records without the event to the number with it.'),
  shuffle_times: z.boolean().default(false).describe('Shuffle admission times, which removes drift.'),
  intervals: z
    .int()
    .min(2)
    .max(100)
    .default(10)
    .describe(
      'The number of equal time intervals in `retraining`. A model is fitted after each but the last.',
    ),
  follow_up_days: z
    .number()
    .min(0)
    .optional()
    .describe(
      "The days after admission from which a record can enter training. It is raised to the outcome's horizon and to the longest time to an event. Default: the horizon, or else 30; in the paper, no delay.",
    ),
  training_share: fraction
    .gt(0)
    .lt(1)
    .default(0.5)
    .describe('The fraction of the time span before models go live, in `future-model` and `concurrent`.'),
  held_out: fraction
    .gt(0)
    .max(0.4)
    .default(0.2)
    .describe(
      'The fraction of patients on whom `current` performance is measured. An equal fraction sets the threshold.',
    ),
  reuse_held_out: z
    .boolean()
    .optional()
    .describe(
      "Set the threshold on the held-out rows, and evaluate them with the mitigation's weights. Default: false; in the paper, true.",
    ),
  feature_hours: z
    .number()
    .positive()
    .optional()
    .describe(
      "The number of hours at the start of a record that models read. Default: the cohort's window in `retraining`, else 12; in the paper, 12.",
    ),
  ward: wardOptions
    .optional()
    .describe(
      'Uneven effects, harm, falling adherence and a limited capacity, in `retraining` and `future-model`.',
    ),
  future_model: futureModelOptions.prefault({}).describe('The `future-model` scenario.'),
  concurrent: concurrentOptions.prefault({}).describe('The `concurrent` scenario.'),
};

export const conditionOptions = z.strictObject(conditionKeys);

/** The paper's window, which leaves time for an upstream outcome to happen afterwards. */
export const PAPER_FEATURE_HOURS = 12;

/** Applies the defaults that depend on the protocol. */
function applyProtocolDefaults(options: z.output<typeof conditionOptions>, isPaperProtocol: boolean) {
  const { future_model, concurrent } = options;
  return {
    ...options,
    hasFollowUp: !isPaperProtocol || options.follow_up_days !== undefined,
    reuse_held_out: options.reuse_held_out ?? isPaperProtocol,
    feature_hours: options.feature_hours ?? (isPaperProtocol ? PAPER_FEATURE_HOURS : undefined),
    future_model: {
      ...future_model,
      prospective_share: future_model.prospective_share ?? (isPaperProtocol ? 0 : 0.1),
    },
    concurrent: { ...concurrent, coin_flips: concurrent.coin_flips ?? (isPaperProtocol ? 1 : 0) },
  };
}

export type Conditions = ReturnType<typeof applyProtocolDefaults>;

/** Validates `options` and applies the defaults of `protocol`. */
export const parseConditions = (
  options: z.input<typeof conditionOptions> = {},
  protocol: 'default' | 'paper' = 'default',
): Conditions => applyProtocolDefaults(conditionOptions.parse(options), protocol === 'paper');

/** Returns the study keys that select which simulations run. */
export const createSweepKeys = () => ({
  scenarios: createUniqueListSchema(z.enum(scenarioNames), scenarioNames.length)
    .optional()
    .describe('The scenarios to simulate. Default: each one for which the cohort has the required outcomes.'),
  rates: createUniqueListSchema(fraction, 101)
    .optional()
    .describe(
      'The fractions of true alerts whose outcome is averted; in `concurrent`, the fractions of predictions that are acted on. Rate 0 is always run. Default: 0.1 and 0.5; in the paper, also 0.05, 0.2 and 0.75.',
    ),
  mitigations: createUniqueListSchema(z.enum(mitigations.listNames()), mitigations.list().length)
    .optional()
    .describe(
      'The mitigations to compare. `none` is always run. Default: also `drop`, and `corrected` where it is supported; in the paper, `feature` and `drop`.',
    ),
  replicates: z
    .int()
    .min(1)
    .max(1000)
    .default(5)
    .describe(
      'The number of repetitions, each with a different split and random numbers. Confidence intervals are computed across them.',
    ),
  already_live: z
    .boolean()
    .default(false)
    .describe(
      "Whether a model was already being acted on when these data were recorded. A cohort's `log` implies it.",
    ),
});
