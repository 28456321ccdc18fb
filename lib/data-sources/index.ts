// The registry of data sources. To add one, call `defineDataSource` in a new file and list it in `builtInSources`.

import { z } from 'zod';
import { defineCategory, memoizeUntilRegistration } from '../registry.ts';
import { seer } from './cancer/seer.ts';
import { syntheticCancer } from './cancer/synthetic-cancer.ts';
import type { DataSource } from './data-source.ts';
import { eicu } from './icu/eicu.ts';
import { meds } from './icu/meds.ts';
import { mimic3, mimic4 } from './icu/mimic.ts';
import { mimic3Benchmark } from './icu/mimic3-benchmark.ts';
import { physionet2012 } from './icu/physionet-2012.ts';
import { physionet2019 } from './icu/physionet-2019.ts';
import { syntheticIcu } from './icu/synthetic-icu.ts';
import { getScoreFiles } from './score-files.ts';
import { clif } from './standards/clif.ts';
import { fhir } from './standards/fhir.ts';
import { omop } from './standards/omop.ts';
import { syntheticAdmissions } from './synthetic-admissions.ts';
import { eventsDataSource } from './tabular/events.ts';
import { tableDataSource } from './tabular/table.ts';

// biome-ignore format: one to a line
const builtInSources = [
  syntheticIcu,
  syntheticAdmissions,
  physionet2012,
  physionet2019,
  mimic3Benchmark,
  mimic3,
  mimic4,
  eicu,
  meds,
  omop,
  fhir,
  clif,
  tableDataSource,
  eventsDataSource,
  seer,
  syntheticCancer,
] as const;

export const dataSources = defineCategory<DataSource>('data source');

dataSources.register(...builtInSources);

type BuiltInSchema = (typeof builtInSources)[number]['options'];
export type CohortOptions = z.output<BuiltInSchema>;

export const getCohortSchema = memoizeUntilRegistration(() =>
  z.discriminatedUnion('format', dataSources.list().map(({ options }) => options) as [BuiltInSchema]),
);

/**
 * Validates a study's `cohort` section and fills in its defaults, for `readCohort`.
 *
 * @example
 * const options = cohortOptions.parse({ format: 'physionet-2012', path: 'physionet-2012' });
 */
export const cohortOptions = z.lazy(getCohortSchema);

/** Exactly the files that `readCohort` will read. A missing one is an InputError. */
export const listCohortFiles = async (options: CohortOptions): Promise<string[]> => [
  ...((await dataSources.get(options.format).listFiles?.(options)) ?? []),
  ...getScoreFiles(options).map(({ path }) => path.location),
];
