// The `responsiveness` section of a study.

import { z } from 'zod';
import { memoizeUntilRegistration } from '../registry.ts';
import { inputPathSchema } from '../storage/input-path.ts';
import { baseRecordOptions } from './base-records.ts';
import { customSuiteOptions } from './suites/custom.ts';
import { suites } from './suites/index.ts';
import { labeledFileOptions } from './suites/labeled.ts';
import type { rampSuite } from './suites/ramp.ts';
import { zoneSettings } from './zones.ts';

const gradientOptions = z.strictObject({
  model: z
    .string()
    .optional()
    .describe('The model whose gradients generate the cases. Default: the first network.'),
  seeds: z
    .int()
    .min(1)
    .optional()
    .describe(
      'The number of seed patients from which the ascent starts. Default: 12 healthy seeds, or 3 random survivors under `protocol: paper`.',
    ),
  steps: z
    .enum(['coarse', 'paper'])
    .optional()
    .describe(
      "`coarse`: up to 25 steps of 0.25 standard deviations. `paper`: up to 1,000 steps of the paper's sizes. Default: `coarse`, except under `protocol: paper`.",
    ),
});

const searchOptions = z.strictObject({
  queries: z
    .int()
    .min(10)
    .max(100_000)
    .default(1000)
    .describe('The number of records that each instance may be asked to score.'),
  hours: z
    .number()
    .positive()
    .default(3)
    .describe('The minimum duration for which the patient has been critical. Shock lasts at least 12 hours.'),
});

export const getResponsivenessSchema = memoizeUntilRegistration(() => {
  const builtInSuites = [...suites.listNames(), 'gradient', 'search', 'observed'];
  const reservedNames = [...builtInSuites, 'labelled', 'synthetic', 'all'];
  // Only the section of `ramp` is read outside its suite.
  const suiteSections = Object.fromEntries(
    suites
      .list()
      .map(({ name, options }) => [
        name,
        options.prefault({}).describe(`The options of the \`${name}\` suite.`),
      ]),
  ) as { ramp: z.ZodPrefault<typeof rampSuite.options> };
  return z.strictObject({
    suites: z.array(z.enum(builtInSuites)).optional().describe('The built-in suites to run. Default: all.'),
    seeds: baseRecordOptions
      .prefault({})
      .describe('How to select the seeds: the real patients whose records the test cases modify.'),
    test_sets: z
      .int()
      .min(1)
      .max(100)
      .optional()
      .describe(
        'The number of test sets into which the seeds are divided. Default: 3, or one for each seed (at most 5) under `protocol: paper`.',
      ),
    coherent: z
      .boolean()
      .optional()
      .describe(
        'Whether a case also updates dependent values, such as the other blood pressures or the cancer stage. Default: true, except under `protocol: paper`.',
      ),
    ...zoneSettings,
    ...suiteSections,
    gradient: gradientOptions.prefault({}).describe('The options of the `gradient` suite.'),
    search: searchOptions.prefault({}).describe('The options of the `search` suite.'),
    custom: z
      .record(z.string(), customSuiteOptions)
      .refine(
        (custom) => !reservedNames.some((name) => name in custom),
        `The name of a custom suite must not be one of ${reservedNames.join(', ')}.`,
      )
      .default({})
      .describe('Custom suites, by name.'),
    labelled: z
      .union([inputPathSchema.transform((path) => ({ path })), labeledFileOptions])
      .optional()
      .describe(
        'A file of cases that your clinicians labelled: a path, or an object with `path` and file options.',
      ),
  });
});

export type ResponsivenessSchema = ReturnType<typeof getResponsivenessSchema>;
export type ResponsivenessOptions = z.output<ResponsivenessSchema>;
