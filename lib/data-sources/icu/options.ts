// The options common to the ICU data sources.
import { z } from 'zod';
import { fileOptions } from '../../io/options.ts';

export const extraFeaturesOption = z
  .union([z.literal('all'), z.array(z.string())])
  .default([])
  .describe(
    "Variables for models to read besides the benchmark's channels, such as lactate or age. `all` takes every variable that is known within the window.",
  );

const outcomes = ['hospital-death', 'five-day-death', 'aki'] as const;
/** The further outcomes of the standard data models, which cover whole hospital admissions. */
export const hospitalOutcomes = ['thirty-day-death', 'icu-transfer-or-death'] as const;
const outcomeDescription = 'What models predict. Five-day death and AKI count from ICU admission.';

export const stayKeys = {
  outcome: z.enum(outcomes).default('hospital-death').describe(outcomeDescription),
  window: z
    .int()
    .min(1)
    .max(168)
    .optional()
    .describe('The hours of measurements that models see. Default: 48 for hospital death, otherwise 12.'),
  anchor: z
    .number()
    .min(0)
    .optional()
    .describe('The hour after ICU admission at which the window ends. Default: its length.'),
  features: extraFeaturesOption,
  aki: z
    .strictObject({
      stage: z.int().min(1).max(3).default(1).describe('The lowest KDIGO stage that counts.'),
      urine: z.boolean().default(true).describe('Whether low urine output counts, as well as creatinine.'),
    })
    .prefault({})
    .describe('The definition of acute kidney injury.'),
};

/** The `outcome` option of a source that has the times of cardiac catheterisations. */
export const outcomeWithCatheterizationOption = z
  .enum([...outcomes, 'post-catheterisation-aki'])
  .default('hospital-death')
  .describe(
    `${outcomeDescription} Post-catheterisation AKI counts from the procedure, where its window ends.`,
  );

export const unreadableRowsOption = fileOptions.unreadable.describe(
  'Whether a row with the wrong number of fields stops the read or is counted and skipped. Default: stop.',
);

export interface StayOptions extends Omit<z.output<z.ZodObject<typeof stayKeys>>, 'outcome'> {
  readonly outcome: z.output<typeof outcomeWithCatheterizationOption> | (typeof hospitalOutcomes)[number];
  /** What a record is. Default: an ICU stay. */
  readonly stays?: 'hospital' | 'icu';
  /** False keeps the stays that end, have the outcome or have no measurement within the window. Default: true. */
  readonly whole_window?: boolean;
}

export const getStayLabel = ({ stays }: Pick<StayOptions, 'stays'>): string =>
  stays === 'hospital' ? 'hospital' : 'ICU';

/** Lists the variables that `features` names. `all` names none, so it requires none to be present. */
export const listNamedFeatures = ({ features }: Pick<StayOptions, 'features'>): readonly string[] =>
  features === 'all' ? [] : features;

export const getWindowHours = ({ window, outcome }: Pick<StayOptions, 'window' | 'outcome'>): number =>
  window ?? (outcome === 'hospital-death' ? 48 : 12);

export const getAnchorHour = (options: StayOptions): number => options.anchor ?? getWindowHours(options);
