// The records that a re-audit's feed checks read: all recent admissions, whether or not their outcomes are known.
import { mkdir } from 'node:fs/promises';
import { join } from 'node:path';
import { z } from 'zod';
import { MS_PER_HOUR } from '../io/times.ts';
import { MAX_SMALL_COUNT } from '../rendering/small-counts.ts';
import { queryRows, writeParquet } from '../storage/database.ts';
import { defineJsonFile, type Stored } from '../storage/json-file.ts';
import type { CohortBuilder } from './builder.ts';
import { cleanValues } from './clean.ts';
import {
  type CohortSummary,
  cohortSummaryFile,
  getCohortTablePath,
  writeCohortValues,
} from './cohort-files.ts';

/** The history before the audit window that serves as the reference for a change. */
const HISTORY_MS = 182 * 24 * MS_PER_HOUR;

const feedNotes = z.strictObject({
  /** The start of the audit window in milliseconds since 1970, or null without dates. */
  windowStart: z.number().nullable(),
  /** The variables that would stop an ordinary run on the admissions since `windowStart`. */
  unitProblems: z.array(
    z.strictObject({ variable: z.string(), isMixed: z.boolean(), unit: z.string().optional() }),
  ),
  /** The variables that have no column, or unreadable cells of more than 10 patients since `windowStart`. */
  readProblems: z.array(z.strictObject({ variable: z.string(), isAbsent: z.boolean() })),
});
export type FeedNotes = Stored<typeof feedNotes>;
export type UnitProblem = Omit<FeedNotes['unitProblems'][number], 'variable'>;

export const feedNotesFile = defineJsonFile('feed.json', 1, feedNotes);

/** Repeats a failed unit check on the source rows that satisfy the SQL condition `rowFilter`. */
export type DeferredUnitCheck = (rowFilter: string) => Promise<UnitProblem | undefined>;

/** A variable without a column, or SQL for the source rows whose cells were unreadable and were read as missing. */
export type DeferredReadError = 'absent' | { readonly rowsSql: string };

/** Returns the directory, inside a re-audit's cohort, that `loadCohort` opens. Its labels are all 0. */
export const getFeedDirectory = (cohortDirectory: string): string => join(cohortDirectory, 'feed');

export interface FeedSelection extends Pick<FeedNotes, 'windowStart'> {
  readonly asOf: number;
  /** The number of `builder.exclusions` that the data source made. Later ones do not apply to the feed. */
  readonly sourceExclusionCount: number;
  readonly clean: boolean;
  /** By variable name. */
  readonly unitChecks: ReadonlyMap<string, DeferredUnitCheck>;
  readonly readErrors: ReadonlyMap<string, DeferredReadError>;
}

/** Stores the feed's records in order of admission, in `getFeedDirectory(cohortDirectory)`. */
export async function writeFeedCohort(
  builder: CohortBuilder,
  metadata: Pick<CohortSummary, 'layout' | 'outcome' | 'timeOrder'>,
  { asOf, windowStart, sourceExclusionCount, clean, unitChecks, readErrors }: FeedSelection,
  cohortDirectory: string,
): Promise<void> {
  const { database, checks } = builder;
  const { layout, outcome, timeOrder } = metadata;
  const directory = getFeedDirectory(cohortDirectory);
  await mkdir(directory);
  // A record without measurements is what a stopped feed produces, so it stays.
  const unmeasuredExclusion = builder.exclusions.findIndex((label) => label.startsWith('No measurement')) + 1;
  const dateCondition =
    windowStart === null
      ? 'true'
      : `admitted >= ${windowStart - HISTORY_MS} AND admitted < ${asOf - layout.hours * MS_PER_HOUR}`;
  await database.run(`
    CREATE TABLE included AS
    SELECT (row_number() OVER (ORDER BY admitted, record) - 1)::INTEGER AS row, record,
      coalesce(id, (record + 1)::VARCHAR) AS id, coalesce(admitted, record) AS admitted, stay_hours,
      if(patient IS NULL, record, min(record) OVER (PARTITION BY patient))::INTEGER AS patient
    FROM records
    WHERE (excluded IS NULL OR excluded > ${sourceExclusionCount} OR excluded = ${unmeasuredExclusion}) AND ${dateCondition}`);
  const size = await builder.countRows('included');
  const { values } = await cleanValues(builder, { ...metadata, size, clean });
  await writeCohortValues(directory, values);
  await writeParquet(
    database,
    `SELECT row, id, patient, 0::UTINYINT AS label, admitted, stay_hours, NULL::INTEGER AS split
     FROM included ORDER BY row`,
    getCohortTablePath(directory, 'records'),
  );
  await writeParquet(
    database,
    'SELECT 0 AS row, 0 AS outcome, 0 AS occurred, 0 AS hour WHERE false',
    getCohortTablePath(directory, 'outcomes'),
  );
  await cohortSummaryFile.write(directory, {
    layout,
    size,
    outcome,
    timeOrder,
    checks,
    outcomes: [],
    observations: values.values.length,
    raw: values.raw && { series: values.raw.rows.length, observations: values.raw.values.length },
  });
  const windowRowsSql = `included WHERE admitted >= ${windowStart ?? 'admitted'}`;
  const getRecordColumn = (variable: string): string =>
    layout.channels.some(({ name }) => name === variable) ? 'record' : 'row';
  const unitProblems = [];
  for (const [variable, checkUnit] of unitChecks) {
    const problem = await checkUnit(`${getRecordColumn(variable)} IN (SELECT record FROM ${windowRowsSql})`);
    if (problem) unitProblems.push({ variable, isMixed: problem.isMixed, unit: problem.unit });
  }
  const readProblems = [];
  for (const [variable, error] of readErrors) {
    if (error !== 'absent') {
      const [{ patientCount }] = await queryRows<{ patientCount: number }>(
        database,
        `SELECT count(DISTINCT patient) AS patientCount FROM ${windowRowsSql}
         AND record IN (SELECT ${getRecordColumn(variable)} FROM ${error.rowsSql})`,
      );
      if (patientCount <= MAX_SMALL_COUNT) continue;
    }
    readProblems.push({ variable, isAbsent: error === 'absent' });
  }
  await feedNotesFile.write(directory, { windowStart, unitProblems, readProblems });
  await database.run('DROP TABLE included');
}
