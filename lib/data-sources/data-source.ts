// The interface between a data format and the Cohort. A data source loads the staging tables of a CohortBuilder,
// and `readCohort` finalizes them.

import { z } from 'zod';
import type { CohortBuilder } from '../cohort/builder.ts';
import type { Cohort } from '../cohort/cohort.ts';
import { cohortLimits } from '../cohort/limits.ts';
import type { RecordSchema } from '../cohort/records.ts';
import type { RegistryEntry } from '../registry.ts';

const createFractionOption = (split: string): z.ZodNumber =>
  z.number().gt(0).lt(1).describe(`The fraction of patients in the ${split} split.`);

const splitFractions = z
  .strictObject({
    train: createFractionOption('training'),
    validation: createFractionOption('validation'),
    test: createFractionOption('test'),
  })
  .refine(({ train, validation, test }) => Math.abs(train + validation + test - 1) < 1e-6, {
    error: 'The train, validation and test fractions must add up to 1',
  });

const splitFolds = z
  .strictObject({
    folds: z
      .int()
      .min(2)
      .max(20)
      .describe('Cross-validates by patient: each of these folds is the test split of one variant.'),
    fold: z.int().min(1).optional().describe('Runs only this fold. Default: all.'),
    validation: z
      .number()
      .gt(0)
      .lt(0.5)
      .optional()
      .describe("The fraction of all patients in each fold's validation split. Default: 0.15."),
  })
  .refine(({ folds, fold = 1 }) => fold <= folds, { error: '`fold` must not exceed `folds`' });

export const splitOption = z.union([splitFractions, splitFolds]);

/** The options of every data source. Spread them into its schema, and override a key to change its default. */
export const cohortKeys = {
  name: z.string().min(1).optional().describe('The name of this cohort in the results. Default: its format.'),
  clean: z
    .boolean()
    .default(true)
    .describe(
      'Drop physiologically impossible values, and clamp borderline ones to the valid range. Imported models receive the original values.',
    ),
  split: splitOption
    .optional()
    .describe(
      "How patients are divided. Default: the source's predefined splits, or else 0.7, 0.15 and 0.15.",
    ),
};

/** The `size` option of a generator. */
export const createSizeOption = (defaultSize: number): z.ZodDefault<z.ZodInt> =>
  z.int().min(20).max(cohortLimits.records).default(defaultSize).describe('How many records to generate.');

/** Describes the staging tables that a data source has loaded. */
export interface CohortMetadata {
  readonly layout: RecordSchema;
  /** The outcome that models predict: one of the names in the `outcomes` table. */
  readonly outcome: string;
  /** The maximum follow-up for `outcome`, in hours from a record's start, if there is a limit. */
  readonly horizon?: number;
  /**
   * Excludes the records that were censored before `horizon`, and stores weights for the others in `outputDirectory`.
   * It runs after all other exclusions.
   */
  handleCensoring?(layout: RecordSchema, outputDirectory: string): Promise<void>;
  readonly timeOrder: Cohort['timeOrder'];
  /**
   * Keep only the maximum of a channel's values at one timestamp, as the MIMIC-III benchmark does. Default: false.
   */
  readonly keepsMaxPerTimestamp?: boolean;
}

export interface DataSource<Schema extends z.ZodObject = z.ZodObject> extends RegistryEntry {
  /** A strict object with a literal `format` and the `cohortKeys`. */
  readonly options: Schema;
  /** Lists exactly the files that `loadTables` will read; a missing one is an InputError. Generators omit it. */
  listFiles?(options: z.output<Schema>): Promise<string[]>;
  /** Whether the file or directory at `path` appears to have this format, from file names or a header. */
  matchesPath?(path: string): Promise<boolean>;
  /** Options besides `format` and `path` that a starter study needs, such as substitutes for missing tables. */
  suggestOptions?(path: string): Promise<Record<string, unknown>>;
  /** The `horizon` that `loadTables` will return, or 0 if none. Without it, a query cannot use `:window_start`. */
  getHorizonHours?(options: z.output<Schema>): number;
  /** Reads the data with a starter study's `options`, and returns further settings, with comments for the user by key. */
  inspectData?(
    options: z.output<Schema>,
  ): Promise<{ settings: Record<string, unknown>; comments: Record<string, string[]> }>;
  loadTables(builder: CohortBuilder, options: z.output<Schema>): Promise<CohortMetadata>;
}

export const defineDataSource = <Schema extends z.ZodObject>(
  source: Omit<DataSource<Schema>, 'name'>,
): DataSource<Schema> => ({ ...source, name: (source.options.shape.format as z.ZodLiteral<string>).value });
