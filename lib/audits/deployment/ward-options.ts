import { z } from 'zod';

export const wardOptions = z.strictObject({
  effect_by: z
    .record(z.string(), z.number().min(-10).max(10))
    .optional()
    .describe(
      'For each named feature, the change in the log odds that an action succeeds, per standard deviation. Name a category as `feature=label`. A time series counts as its mean over the hours that models read.',
    ),
  false_alert_harm: z
    .number()
    .min(0)
    .max(1)
    .default(0)
    .describe('The fraction of actions on a false alert that cause the outcome.'),
  adherence_half_life_days: z
    .number()
    .positive()
    .optional()
    .describe('The days in which adherence halves, counted from when the first model goes live.'),
  false_alert_fatigue: z
    .number()
    .min(0)
    .max(1)
    .default(0)
    .describe(
      'Adherence is multiplied by 1 − this value × the fraction of shown alerts in the period that are false.',
    ),
  daily_capacity: z
    .int()
    .min(1)
    .optional()
    .describe('The most alerts that are reviewed in a day. Nobody acts on the others.'),
  served_by: z
    .enum(['risk', 'arrival'])
    .default('risk')
    .describe("Whether `daily_capacity` goes to the day's highest scores or to its first alerts."),
  admissions_per_day: z
    .number()
    .positive()
    .optional()
    .describe(
      'Assigns days to the records in order, for `daily_capacity` and `adherence_half_life_days`. Required if the cohort has no exact dates. Default: the days of admission, in UTC.',
    ),
});
export type WardOptions = z.output<typeof wardOptions>;
