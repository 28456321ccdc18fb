import { z } from 'zod';
import { timeUnitSchema } from '../data-sources/tabular/outcomes.ts';
import { InputError } from '../errors.ts';
import { fileOptions } from '../io/options.ts';
import { tablePathSchema } from '../storage/input-path.ts';
import { auditOptions, defineImporter } from './importer.ts';

const options = auditOptions.pick({ independent: true, trained_until: true }).extend({
  path: tablePathSchema.describe(
    'A CSV, TSV, Parquet or xlsx file with a row for each score that the model gave.',
  ),
  threshold: z
    .number({ error: '`threshold` is required: the value at which the deployed model alerts.' })
    .describe('The model alerts at or above this value, on the scale of the logged scores.'),
  scale: auditOptions.shape.scale
    .unwrap()
    .exclude(['logit'])
    .optional()
    .describe(
      'The scale of the scores, against which they are validated. Default: `probability` if `threshold` is below 1.',
    ),
  record: z.string().default('record').describe("The column with each record's id, as in the cohort."),
  time: z.string().default('time').describe('The column with a date and time, or the time since admission.'),
  time_unit: timeUnitSchema.default('hours').describe('The unit of a time since admission.'),
  score: z.string().default('score').describe('The column of scores.'),
  ...fileOptions,
  time_zone: fileOptions.time_zone.describe(
    "The time zone of times without an offset, such as Europe/Paris. Default: the cohort's `time_zone`, or UTC if it has none.",
  ),
});
export type ScoreLogOptions = z.output<typeof options>;

/** A model known only by its logged scores for real patients. `lib/audits/hourly` reads and audits the log. */
export const scoreLogImporter = defineImporter({
  name: 'score-log',
  version: 1,
  options,
  async open() {
    throw new InputError(
      'A `score-log` holds past scores and cannot score other records. Audit it under `prediction`, and use another kind for this.',
    );
  },
});
