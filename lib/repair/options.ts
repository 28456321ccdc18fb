// A model's `repair` option.
import { z } from 'zod';

export const [DEFAULT_STRENGTH, MAX_STRENGTH] = [4.5, 8];

const attributeKeys = {
  attributes: z
    .array(z.string())
    .min(1)
    .optional()
    .describe(
      'The attributes to repair. Default: all that have a critical zone, except laboratory values that are not model inputs, and the Glasgow Coma Scale under `cases` and `offset`.',
    ),
  leave_out: z.array(z.string()).default([]).describe('Attributes to exclude from the repair.'),
};

const readings = z
  .int()
  .min(1)
  .default(3)
  .describe('The number of latest measurements whose median is compared with the critical zones.');

const strength = z.number().min(0).max(MAX_STRENGTH);
const fraction = z.number().gt(0).max(1);

const offsetOptions = z
  .strictObject({
    method: z
      .literal('offset')
      .describe('Raise the log odds by the severity of the present state, at an unchanged alert rate.'),
    ...attributeKeys,
    readings,
    strength: strength
      .optional()
      .describe(`The log odds added at the limit of a rare critical zone. Default: ${DEFAULT_STRENGTH}.`),
    critical_alerted: fraction
      .optional()
      .describe(
        'Selects the lowest strength at which this fraction of the critical validation patients alert.',
      ),
    events_caught: fraction
      .optional()
      .describe(
        'Selects the highest strength at which this fraction of the validation patients with the outcome alert.',
      ),
  })
  .refine(
    (repair) =>
      [repair.strength, repair.critical_alerted, repair.events_caught].filter((value) => value !== undefined)
        .length <= 1,
    'Give only one of `strength`, `critical_alerted` and `events_caught`',
  );

const casesOptions = z.strictObject({
  method: z
    .literal('cases')
    .describe(
      'Train with the real critical episodes of training patients, transplanted into other training patients.',
    ),
  ...attributeKeys,
  strength: strength
    .optional()
    .describe(
      `For boosting and networks, the log odds that training adds at the limit of a rare critical zone. Default: ${DEFAULT_STRENGTH}.`,
    ),
  weight: z
    .number()
    .positive()
    .default(0.4)
    .describe(
      "A case's sample weight, relative to a real patient's. A higher weight catches more cases, and costs more AUROC.",
    ),
  loss: z
    .enum(['labels', 'pairs', 'both'])
    .optional()
    .describe(
      'Label each case an event, make it outrank its control, or both. Default: `both` for the linear kinds, else `labels`.',
    ),
  extra_alerts: z
    .number()
    .min(0)
    .max(1)
    .default(0.005)
    .describe(
      'Under `threshold: f1`, the largest increase in the fraction of validation patients that alert, compared with the unrepaired model.',
    ),
  probe: z
    .boolean()
    .default(true)
    .describe(
      'Train one more instance whose cases leave out one vital sign, to show whether the repair generalizes to it.',
    ),
});

const monotoneOptions = z.strictObject({
  method: z.literal('monotone').describe('Forbid risk to fall as a value moves further from normal.'),
  ...attributeKeys,
});

const guardOptions = z.strictObject({
  method: z.literal('guard').describe('Also alert whenever an attribute lies in a critical zone.'),
  ...attributeKeys,
  readings,
});

const repairOptions = z.discriminatedUnion('method', [
  offsetOptions,
  casesOptions,
  monotoneOptions,
  guardOptions,
]);

/**
 * Validates a model's `repair` and fills in its defaults, for `fitRepaired`.
 *
 * @example
 * const repair = repairOption.parse('cases');
 */
export const repairOption = z
  .union([
    z.enum(['offset', 'cases', 'monotone', 'guard']).transform((method) => repairOptions.parse({ method })),
    repairOptions,
  ])
  .optional()
  .describe(
    'Makes the model respond to critical states: `offset`, `cases`, `monotone` or `guard`, by name or with options.',
  );

export type Repair = z.output<typeof repairOptions>;
export type CasesRepair = z.output<typeof casesOptions>;
export type OffsetRepair = z.output<typeof offsetOptions>;
export type GuardRepair = z.output<typeof guardOptions>;
/** The repairs that change how a model is fitted. */
export type TrainingRepair = Exclude<Repair, GuardRepair | OffsetRepair>;
