import { z } from 'zod';
import { InputError } from '../../errors.ts';
import { normalizeColumnName } from '../../io/header.ts';

const columnNameSchema = z.string().min(1);

export const logColumnOptions = z
  .strictObject({
    alert: columnNameSchema.describe(
      'The column that says whether the live model alerted, shown or not: 1 or 0, and blank while no model was live.',
    ),
    shown: columnNameSchema
      .optional()
      .describe(
        'The column that says whether clinicians saw the score. Scores that were not shown must have been withheld at random.',
      ),
    withheld: columnNameSchema
      .optional()
      .describe('The negation of `shown`, for an extract that logs withheld scores instead.'),
    acted: columnNameSchema
      .optional()
      .describe('The column that says whether care changed because of the alert.'),
    score: columnNameSchema
      .optional()
      .describe(
        "The column with the live model's score. It lets the estimated effect of an alert vary with the score.",
      ),
    release: columnNameSchema
      .optional()
      .describe(
        'The column whose value changes whenever the live model, or the fraction of scores withheld, changed.',
      ),
    assumed_rates: z
      .array(z.number().gt(0).lt(1))
      .min(1)
      .max(20)
      .default([0.1, 0.25, 0.5])
      .describe(
        'The fractions of alerted outcomes that are assumed to have been averted. Used when only alerts are logged.',
      ),
  })
  .refine(({ shown, withheld }) => !(shown && withheld), {
    error: 'Give either `shown` or `withheld`, not both',
  })
  .describe(
    'The columns that log what a live model did, so that the analysis can adjust for its effect on outcomes.',
  );

export type LogColumns = z.output<typeof logColumnOptions>;

/** Lists the column names in `log`. Throws if `features` includes `log.acted`, which is unknown at prediction time. */
export function listLogColumnNames(log: LogColumns | undefined, features: readonly string[]): string[] {
  const leakingFeature = features.find(
    (name) => log?.acted && normalizeColumnName(name) === normalizeColumnName(log.acted),
  );
  if (leakingFeature)
    throw new InputError(`"${leakingFeature}" is known only after an alert. Remove it from \`features\`.`);
  const { assumed_rates: _, ...columns } = log ?? {};
  return Object.values<string | undefined>(columns).filter((name) => name !== undefined);
}
