// The estimates and comparisons that policies evaluate when the cohort has a `log`.
import {
  compareCorrectedMetrics,
  estimateCorrectedMetrics,
  mergeComparisons,
} from '../lib/audits/deployment/corrected-estimates.ts';
import { resampleUntreatedStays } from '../lib/audits/deployment/corrected-stays.ts';
import { getPeakScore, type HourlyEstimate } from '../lib/audits/hourly/metrics.ts';
import { hasEvent, type ScoredStay } from '../lib/audits/hourly/stays.ts';
import type { Cohort } from '../lib/cohort/cohort.ts';
import { defineActivity } from '../lib/dag/activity.ts';
import type { LogColumns } from '../lib/data-sources/tabular/log-columns.ts';
import {
  correctedComparisonsTable,
  correctedEstimatesTable,
  dependsOnOutcomes,
} from '../lib/evaluation/corrected-tables.ts';
import { createEvaluationSet } from '../lib/evaluation/evaluation-set.ts';
import { comparePerformance } from '../lib/evaluation/intervals.ts';
import { comparisonsTable } from '../lib/evaluation/tables.ts';
import { filterTestScores, readPairedScores, readTestScores } from '../lib/evaluation/test-scores.ts';
import { MAX_SMALL_COUNT } from '../lib/rendering/small-counts.ts';
import type { TableRow } from '../lib/storage/tables.ts';
import { writeTable } from '../lib/storage/tables.ts';
import { createCorrectionInput, createMitigationInput, RESAMPLE_COUNT } from './deployment-log.ts';
import { openCohort } from './inputs.ts';
import { subgroupsFile } from './subgroups.ts';

export interface LogParams {
  readonly log: LogColumns;
  readonly seed: number;
}

type CorrectionParams = LogParams & { readonly confidence: number };

const WHOLE_SPLIT = { grouping: '', subgroup: '' };

export const correctEstimatesActivity = defineActivity<CorrectionParams>()({
  name: 'correctEstimates',
  stage: 'evaluate',
  version: 1,
  inputs: { cohort: 'one', subgroups: 'one', scored: 'one' },
  tables: [correctedEstimatesTable],
  async run({ params: { log, seed, confidence }, inputs, outputDirectory, reportProgress }) {
    const input = createCorrectionInput(await openCohort(inputs.cohort), log, seed);
    const scores = await readTestScores(inputs.scored);
    const subgroupSamples = (await subgroupsFile.read(inputs.subgroups)).subgroups
      .map(({ grouping, subgroup, rows }) => ({ grouping, subgroup, scores: filterTestScores(scores, rows) }))
      .filter((sample) => sample.scores.rows.length > 0);
    const samples = [{ ...WHOLE_SPLIT, scores }, ...subgroupSamples];
    const settings = { resamples: RESAMPLE_COUNT, confidence, seed: input.seed, reportProgress };
    const rows = await estimateCorrectedMetrics(input, log, samples, settings);
    await writeTable(outputDirectory, correctedEstimatesTable, rows);
  },
});

/** Replaces `compareModels`. Only the metrics that do not depend on outcomes are compared as recorded. */
export const compareCorrectedModelsActivity = defineActivity<CorrectionParams>()({
  name: 'compareCorrectedModels',
  stage: 'evaluate',
  version: 1,
  inputs: { cohort: 'one', scored: 'many', other: 'many' },
  tables: [comparisonsTable, correctedComparisonsTable],
  async run({ params: { log, seed, confidence }, inputs, outputDirectory, reportProgress }) {
    const cohort = await openCohort(inputs.cohort);
    const input = createCorrectionInput(cohort, log, seed);
    const models = await readPairedScores(inputs.scored, inputs.other);
    const settings = { resamples: RESAMPLE_COUNT, confidence, seed: input.seed, reportProgress };
    const recorded = comparePerformance(...models, createEvaluationSet(cohort, models[0][0].rows), settings);
    const corrected = await compareCorrectedMetrics(input, log, models, settings);
    await writeTable(outputDirectory, correctedComparisonsTable, corrected);
    await writeTable(outputDirectory, comparisonsTable, [
      ...mergeComparisons(corrected),
      ...recorded.filter(({ metric }) => !dependsOnOutcomes(metric)),
    ]);
  },
});

/** Computes an hourly audit's corrected estimates. `measureSample` is told whether its stays are a subgroup. */
export async function correctHourlyEstimates(
  cohort: Cohort,
  stays: readonly ScoredStay[],
  subgroups: readonly { grouping: string; subgroup: string; rows: readonly number[] }[],
  { log: columns, seed }: LogParams,
  measureSample: (stays: readonly ScoredStay[], isSubgroup: boolean) => readonly HourlyEstimate[],
): Promise<TableRow<typeof correctedEstimatesTable>[]> {
  const stayRows = Int32Array.from(stays, ({ row }) => row);
  const input = createMitigationInput(cohort, columns, stayRows, seed);
  const log = { ...input.log, recorded: Uint8Array.from(stays, (stay) => Number(hasEvent(stay))) };
  const peakScores = Float64Array.from(stays, getPeakScore);
  const corrections = await resampleUntreatedStays({ ...input, log }, columns, peakScores);
  return corrections.flatMap(({ result, ...method }) => {
    const hasFailed = typeof result === 'string';
    const resampled = hasFailed ? stays : Array.from(result, (index) => stays[index]);
    return [{ ...WHOLE_SPLIT, rows: stayRows }, ...subgroups].flatMap(({ grouping, subgroup, rows }) => {
      const memberRows = new Set(rows);
      const members = resampled.filter(({ row }) => memberRows.has(row));
      const distinctMembers = [...new Set(members)];
      // A sample with enough events can have few among its withheld stays, and their copies add no information.
      const eventCount = distinctMembers.filter(hasEvent).length;
      const isTooSmall = Math.min(eventCount, distinctMembers.length - eventCount) <= MAX_SMALL_COUNT;
      const reason = hasFailed
        ? result
        : isTooSmall && 'Too few corrected stays have the event, or too few lack it.';
      return measureSample(members, grouping !== '')
        .filter(({ metric }) => dependsOnOutcomes(metric))
        .map((estimate) => ({
          ...estimate,
          ...method,
          ...(reason && { value: null, lower: null, upper: null, reason }),
          split: 'test',
          grouping,
          subgroup,
          records: distinctMembers.length,
          events: eventCount,
        }));
    });
  });
}
