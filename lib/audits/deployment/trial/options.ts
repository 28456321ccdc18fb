import { z } from 'zod';
import { InputError } from '../../../errors.ts';
import { conditionOptions } from '../options.ts';

const armValue = z.union([z.string(), z.number(), z.boolean()]);
const armValues = z.union([armValue, z.array(armValue).min(1)]);

export const trialOptions = z
  .strictObject({
    arm: z.string().min(1).describe('The column with the arm to which each patient was randomised.'),
    treated: armValues.describe('The value or values that mean the treatment that an alert would prompt.'),
    control: armValues.describe('The value or values that mean control. Rows in neither arm are excluded.'),
  })
  .describe(
    'Replays `retraining` on the real outcomes of a randomised trial. `rates` is then the fraction of alerts that are acted on.',
  );

export type TrialOptions = z.output<typeof trialOptions>;

/** The conditions under which the simulator changes no outcome, and acts on exactly `rates` of the alerts. */
const TRIAL_CONDITIONS = { neglect: 0, effectiveness: 1 };

/** The keys that describe simulated outcomes, which a replay takes from the trial. */
const OUTCOME_KEYS = ['neglect', 'effectiveness', 'ward'] as const;

/** Returns the conditions that a replay overrides. Throws if `options` sets one that it would ignore. */
export function getTrialConditions(
  options: z.output<typeof conditionOptions> & { readonly scenarios?: readonly string[] },
): typeof TRIAL_CONDITIONS {
  if (options.scenarios?.some((scenario) => scenario !== 'retraining'))
    throw new InputError('deployment: `trial` replays only `retraining`. Remove `scenarios`.');
  const defaults = conditionOptions.parse({});
  const acceptedValues = [defaults, { ...defaults, ...TRIAL_CONDITIONS }];
  const ignoredKey = OUTCOME_KEYS.find((key) =>
    acceptedValues.every((values) => JSON.stringify(values[key]) !== JSON.stringify(options[key])),
  );
  if (ignoredKey)
    throw new InputError(
      `deployment: \`trial\` takes every outcome from the trial, so \`${ignoredKey}\` cannot apply. Remove it.`,
    );
  return TRIAL_CONDITIONS;
}
