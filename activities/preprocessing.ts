import { splitCohort } from '../lib/cohort/split.ts';
import { cohortTables } from '../lib/cohort/tables.ts';
import { defineActivity } from '../lib/dag/activity.ts';
import type { CohortOptions } from '../lib/data-sources/index.ts';
import { readCohort } from '../lib/data-sources/read-cohort.ts';
import type { Encoding } from '../lib/features/encoder.ts';
import { fitEncoder, loadEncoder } from '../lib/features/encoders.ts';
import { writeFeatureTable } from '../lib/features/feature-table.ts';
import type { Seed } from '../lib/statistics/random.ts';
import { openCohort, openCohortAndSplit, splitFile } from './inputs.ts';

export interface ReadCohortParams {
  readonly options: CohortOptions;
  readonly seed: number | Seed;
}

export const readCohortActivity = defineActivity<ReadCohortParams>()({
  name: 'readCohort',
  stage: 'prepare',
  version: 2,
  inputs: {},
  tables: cohortTables,
  validatesInput: true,
  run: ({ params: { options, seed }, outputDirectory, reportProgress, signal, tempDirectory }) =>
    readCohort(options, outputDirectory, { seed, reportProgress, signal, tempDirectory }),
});

export const splitCohortActivity = defineActivity<{
  split: CohortOptions['split'];
  seed: number;
  fitsNothing?: boolean;
}>()({
  name: 'splitCohort',
  stage: 'prepare',
  version: 1,
  inputs: { cohort: 'one' },
  validatesInput: true,
  async run({ params, inputs, outputDirectory }) {
    await splitFile.write(outputDirectory, splitCohort(await openCohort(inputs.cohort), params, params.seed));
  },
});

export const fitImputationActivity = defineActivity<Encoding>()({
  name: 'fitImputationAndScaling',
  stage: 'prepare',
  version: 1,
  inputs: { cohort: 'one', split: 'one' },
  async run({ params, inputs, outputDirectory }) {
    const { cohort, split } = await openCohortAndSplit(inputs);
    await fitEncoder(cohort.batch(split.train), params).save(outputDirectory);
  },
});

export const encodeFeaturesActivity = defineActivity()({
  name: 'encodeFeatures',
  stage: 'prepare',
  version: 1,
  inputs: { cohort: 'one', encoder: 'one' },
  async run({ inputs, outputDirectory }) {
    const cohort = await openCohort(inputs.cohort);
    const encoder = await loadEncoder(inputs.encoder);
    await writeFeatureTable(outputDirectory, encoder.encode(cohort.batch()), cohort.ids);
  },
});
