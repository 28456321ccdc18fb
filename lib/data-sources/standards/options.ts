// The options common to the standard data models.
import { z } from 'zod';
import { codeSchema, codesSchema } from '../icu/items.ts';
import { hospitalOutcomes, stayKeys } from '../icu/options.ts';
import { databaseKeys } from '../icu/selection.ts';

const { selection, ...sharedKeys } = databaseKeys;

export const standardKeys = {
  ...sharedKeys,
  stays: z
    .enum(['hospital', 'icu'])
    .default('hospital')
    .describe('What a record is: a hospital admission, on any ward, or the first ICU stay of an admission.'),
  outcome: z
    .enum([...stayKeys.outcome.unwrap().options, ...hospitalOutcomes])
    .default('hospital-death')
    .describe(
      'What models predict. Five-day death, thirty-day death and AKI count from the start of the stay.',
    ),
  anchor: stayKeys.anchor.describe('The hour of the stay at which the window ends. Default: its length.'),
  whole_window: z
    .boolean()
    .default(true)
    .describe(
      'Exclude the stays that end, have the outcome or have no measurement within the window. It is off under `prediction`.',
    ),
  codes: codesSchema
    .optional()
    .describe(
      'Codes of each attribute, which add to the built-in ones and take precedence. A `unit` applies to the rows that have none.',
    ),
  ignore_codes: z.array(codeSchema).default([]).describe('Codes whose rows are not read.'),
  units: z
    .record(z.string(), z.union([z.string(), z.literal(false)]))
    .optional()
    .describe(
      'The meaning of each local unit spelling, such as `{ "mg%": mg/dL }`, or false to drop its rows.',
    ),
  whole_days: z
    .boolean()
    .default(false)
    .describe(
      'Accept admissions that have dates without times. A stay then runs from the start of its first day to the end of its last.',
    ),
  shifted_dates: z
    .boolean()
    .optional()
    .describe(
      'Whether dates were shifted for each patient, and so give no order. Default: true if an admission is after the year 2100.',
    ),
};

export type StandardOptions = z.output<z.ZodObject<typeof standardKeys>>;
