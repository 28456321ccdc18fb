// How a model's training files were parsed. These options are saved with the model, because a missing-value code or
// a unit that is omitted when scoring would silently change every risk.
import { z } from 'zod';
import type { CohortOptions } from '../data-sources/index.ts';
import type { MeasurementFile } from '../data-sources/tabular/measurements.ts';
import type { UnlabeledOptions } from '../data-sources/tabular/unlabeled.ts';
import { fileOptions } from '../io/options.ts';
import { defineJsonFile } from '../storage/json-file.ts';

export interface ParseOptions extends Omit<UnlabeledOptions, 'measurements'> {
  readonly measurements?: readonly Omit<MeasurementFile, 'path'>[];
}

/** The keys of a study's `cohort` section that say how to parse a file of records. */
const parseKeys = {
  format: z.string(),
  id: z.string(),
  time: z.string(),
  clean: z.boolean(),
  columns: z.record(z.string(), z.unknown()),
  features: z.union([z.string(), z.array(z.string())]),
  ...fileOptions,
};

const measurementKeys = z.array(z.looseObject({ time: z.string() }));

export const parseOptionsFile = defineJsonFile(
  'reading.json',
  1,
  z.strictObject({ reading: z.strictObject({ ...parseKeys, measurements: measurementKeys }).partial() }),
  {
    encode: (options: ParseOptions) => ({ reading: options as never }),
    decode: ({ reading }) => reading as ParseOptions,
  },
);

/** The formats that read the user's own tables. */
const TABULAR_FORMATS = ['table', 'events', 'seer'];

export function getParseOptions(cohort: CohortOptions): ParseOptions {
  if (!TABULAR_FORMATS.includes(cohort.format)) return { clean: cohort.clean };
  const options = Object.fromEntries(Object.entries(cohort).filter(([key]) => key in parseKeys));
  if (cohort.format !== 'events') return options;
  return {
    ...options,
    measurements: [cohort.measurements].flat().map(({ path: _, ...fileLayout }) => fileLayout),
  };
}
