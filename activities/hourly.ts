import { cp } from 'node:fs/promises';
import { z } from 'zod';
import { auditStays } from '../lib/audits/hourly/audit.ts';
import { observeEpisodes, summarizeEpisodes } from '../lib/audits/hourly/episodes.ts';
import { getPeakScore, measureStays } from '../lib/audits/hourly/metrics.ts';
import { buildStayResults, computeObservedMetrics } from '../lib/audits/hourly/observed-results.ts';
import type { PredictionOptions } from '../lib/audits/hourly/options.ts';
import { attachStatedRisks, readScoreLog } from '../lib/audits/hourly/read-log.ts';
import { hasEvent, type ItemCounts, type ScoreLog, selectScoredStays } from '../lib/audits/hourly/stays.ts';
import {
  alertCurveTable,
  hourlyCountsTable,
  hourlyScoresTable,
  observedTable,
} from '../lib/audits/hourly/tables.ts';
import { assertTimesOfDay } from '../lib/audits/hourly/time-resolution.ts';
import {
  sampleWindows,
  type WindowSamplingOptions,
  windowsFile,
} from '../lib/audits/hourly/training-windows.ts';
import { getLastMeasurementHour, scoreThroughStays } from '../lib/audits/hourly/windows.ts';
import type { Cohort } from '../lib/cohort/cohort.ts';
import { type ActivityContext, defineActivity } from '../lib/dag/activity.ts';
import { correctedEstimatesTable } from '../lib/evaluation/corrected-tables.ts';
import { performanceTable, predictionsTable } from '../lib/evaluation/performance.ts';
import { poolSubgroups } from '../lib/evaluation/pool-subgroups.ts';
import { intervalsTable, subgroupPerformanceTable } from '../lib/evaluation/tables.ts';
import { type ScoreLogOptions, scoreLogImporter } from '../lib/importers/score-log.ts';
import { selectEligibleRows } from '../lib/importers/validation.ts';
import { artifactManifestFile } from '../lib/storage/artifacts.ts';
import type { ExecutionContext } from '../lib/storage/execution-context.ts';
import { defineJsonFile } from '../lib/storage/json-file.ts';
import { getTablePartPath, type TableRow, writeTable } from '../lib/storage/tables.ts';
import { RecordAccessor } from '../lib/test-cases/record-accessor.ts';
import {
  baseRecordResultsTable,
  responsivenessMetricsTable,
  responsivenessTable,
  zoneSupportTable,
} from '../lib/test-cases/tables.ts';
import { computeZoneSupport } from '../lib/test-cases/zone-support.ts';
import { loadZones, type ZoneSettings } from '../lib/test-cases/zones.ts';
import { correctHourlyEstimates, type LogParams } from './corrected-estimates.ts';
import { NO_ROWS, openCohort, openCohortAndSplit, splitFile, withPredictor } from './inputs.ts';
import { subgroupsFile } from './subgroups.ts';
import { readBaseRecordResults } from './test-cases.ts';

/** `limit` is the hour after which the cohort has no measurement to score. */
export const scoringFile = defineJsonFile(
  'scoring.json',
  1,
  z.strictObject({ threshold: z.number(), limit: z.number(), hasRisks: z.boolean().optional() }),
);

interface HourlyParams {
  readonly prediction: PredictionOptions;
  readonly zones: ZoneSettings;
  /** Set if the cohort has a `log`. */
  readonly correction?: LogParams;
}

interface HourlyScores {
  readonly log: ScoreLog;
  /** Whether the log's file had timestamps. */
  readonly dated?: boolean;
  /** The rows of the cohort on which the scores may be evaluated. */
  readonly rows: Int32Array;
  readonly threshold: number;
  readonly limit?: number;
  /** What reading the log counted. */
  readonly logCounts?: ItemCounts;
  /** The stays that trained the model, which a re-audit finds in `predictions` and excludes. */
  readonly trainingStays?: readonly TableRow<typeof predictionsTable>[];
}

const auditTables = [
  predictionsTable,
  performanceTable,
  intervalsTable,
  subgroupPerformanceTable,
  correctedEstimatesTable,
  alertCurveTable,
  hourlyCountsTable,
  observedTable,
  responsivenessTable,
  baseRecordResultsTable,
];

function* generateScoreRows({ ids }: Cohort, log: ScoreLog): Generator<TableRow<typeof hourlyScoresTable>> {
  for (const [row, scores] of log.entries()) {
    for (const [index, time] of scores?.hours.entries() ?? [])
      yield {
        record: ids[row],
        time,
        score: scores?.values[index] ?? null,
        risk: scores?.risks?.[index] ?? null,
      };
  }
}

/** Reads the artifact of `scoreThroughStays` in `directory`. */
export async function readHourlyScores(
  directory: string,
  cohort: Cohort,
  context: ExecutionContext,
): Promise<{ log: ScoreLog; threshold: number; limit: number }> {
  const { hasRisks, ...scoring } = await scoringFile.read(directory);
  const path = getTablePartPath(directory, hourlyScoresTable);
  const readColumn = async (score: string): Promise<ScoreLog> =>
    (await readScoreLog(cohort, scoreLogImporter.options.parse({ path, score, threshold: 0 }), context)).log;
  const riskLog = hasRisks ? await readColumn('risk') : [];
  const log = (await readColumn('score')).map(
    (scores, row) => scores && { ...scores, risks: riskLog[row]?.values },
  );
  return { log, ...scoring };
}

async function writeAuditTables(
  context: ActivityContext<HourlyParams, { subgroups: 'one' }>,
  cohort: Cohort,
  { log, dated, rows, threshold, limit, logCounts, trainingStays = [] }: HourlyScores,
): Promise<void> {
  const { params, inputs, outputDirectory, reportProgress } = context;
  const { prediction } = params;
  assertTimesOfDay(cohort, rows, prediction, dated ? log : undefined);
  const { stays, itemCounts: tally } = selectScoredStays(cohort, rows, log, prediction, limit);
  const { metrics, curve } = auditStays(cohort, stays, threshold, prediction);
  reportProgress(0.6);
  const intervals = metrics.map((estimate) => ({ split: 'test', ...estimate }));
  await writeTable(outputDirectory, performanceTable, [
    ...intervals,
    { split: 'test', metric: 'threshold', value: threshold },
  ]);
  await writeTable(outputDirectory, intervalsTable, intervals);
  await writeTable(outputDirectory, alertCurveTable, curve);
  const counts = Object.entries({ ...logCounts, ...tally }).map(([item, count]) => ({ item, count }));
  await writeTable(outputDirectory, hourlyCountsTable, counts);
  const peaks = stays.map((stay) => {
    const priority = stay.values.length > 0 ? getPeakScore(stay) : null;
    return {
      record: cohort.ids[stay.row],
      split: 'test',
      label: Number(hasEvent(stay)),
      score: priority,
      risk: stay.risks?.length ? getPeakScore({ ...stay, values: stay.risks }) : priority,
      priority,
      weight: null,
    };
  });
  await writeTable(outputDirectory, predictionsTable, [...trainingStays, ...peaks]);

  const subgroups = poolSubgroups((await subgroupsFile.read(inputs.subgroups)).subgroups, {
    labelByRow: new Map(stays.map((stay) => [stay.row, Number(hasEvent(stay))])),
    patients: cohort.patients,
  });
  await subgroupsFile.write(outputDirectory, { subgroups });
  const subgroupRows = subgroups.flatMap(({ rows: memberRows, ...subgroup }) => {
    reportProgress(0.7);
    const members = new Set(memberRows);
    const memberStays = stays.filter(({ row }) => members.has(row));
    return measureStays(memberStays, threshold, prediction).map((estimate) => ({ ...subgroup, ...estimate }));
  });
  await writeTable(outputDirectory, subgroupPerformanceTable, subgroupRows);
  const correctedRows =
    params.correction &&
    (await correctHourlyEstimates(cohort, stays, subgroups, params.correction, (sample, isSubgroup) => {
      reportProgress(0.8);
      return isSubgroup
        ? measureStays(sample, threshold, prediction)
        : auditStays(cohort, sample, threshold, prediction).metrics;
    }));
  await writeTable(outputDirectory, correctedEstimatesTable, correctedRows ?? []);

  const episodes = observeEpisodes(cohort, stays, loadZones(params.zones), threshold, prediction);
  const observedRows = episodes.map(summarizeEpisodes);
  const responsivenessRows = observedRows
    .filter(({ matched }) => matched)
    .map((row) => ({
      ...row,
      test_set: 1,
      suite: 'observed',
      critical: true,
      cases: row.matched,
      alerted: row.matched_alerted,
    }));
  await writeTable(outputDirectory, observedTable, observedRows);
  await writeTable(outputDirectory, responsivenessTable, responsivenessRows);
  await writeTable(outputDirectory, baseRecordResultsTable, buildStayResults(cohort, episodes));
}

/** Its artifact is both a cohort, whose records are windows, and that cohort's split. */
export const sampleWindowsActivity = defineActivity<WindowSamplingOptions>()({
  name: 'sampleWindows',
  stage: 'prepare',
  version: 1,
  inputs: { cohort: 'one', split: 'one' },
  async run({ params, inputs, outputDirectory }) {
    const stays = await openCohortAndSplit(inputs);
    const { windows, split } = sampleWindows(stays.cohort, stays.split, params);
    // `openCohort` cuts the windows from a copy of the stays.
    await cp(inputs.cohort, outputDirectory, {
      recursive: true,
      filter: (path) => !path.endsWith(artifactManifestFile.fileName),
    });
    await windowsFile.write(outputDirectory, windows);
    await splitFile.write(outputDirectory, { ...split, test: NO_ROWS });
  },
});

export const scoreThroughStaysActivity = defineActivity<Pick<PredictionOptions, 'every'>>()({
  name: 'scoreThroughStays',
  stage: 'evaluate',
  version: 2,
  inputs: { cohort: 'one', split: 'one', predictor: 'one' },
  tables: [hourlyScoresTable],
  async run({ params, inputs, outputDirectory, reportProgress, signal }) {
    const { cohort, split } = await openCohortAndSplit(inputs);
    await withPredictor(inputs.predictor, signal, async (predictor) => {
      const log = await scoreThroughStays(predictor, cohort, split.test, params.every, { reportProgress });
      await writeTable(outputDirectory, hourlyScoresTable, generateScoreRows(cohort, log));
      const limit = getLastMeasurementHour(cohort);
      await scoringFile.write(outputDirectory, {
        threshold: predictor.threshold,
        limit,
        hasRisks: !predictor.inPoints,
      });
    });
  },
});

export const auditHourlyScoresActivity = defineActivity<HourlyParams>()({
  name: 'auditHourlyScores',
  stage: 'evaluate',
  version: 2,
  inputs: { cohort: 'one', split: 'one', subgroups: 'one', scores: 'one' },
  tables: auditTables,
  async run(context) {
    const { cohort, split: rowsBySplit } = await openCohortAndSplit(context.inputs);
    const testRows = new Set(rowsBySplit.test);
    const trainingStays = (['train', 'validation'] as const).flatMap((split) =>
      Array.from(
        rowsBySplit[split].filter((row) => !testRows.has(row)),
        (row) => ({
          record: cohort.ids[row],
          split,
          label: cohort.labels[row],
          score: null,
          risk: null,
          priority: null,
          weight: null,
        }),
      ),
    );
    const scores = await readHourlyScores(context.inputs.scores, cohort, context);
    await writeAuditTables(context, cohort, { ...scores, rows: rowsBySplit.test, trainingStays });
  },
});

export const auditScoreLogActivity = defineActivity<HourlyParams & { log: ScoreLogOptions }>()({
  name: 'auditScoreLog',
  stage: 'evaluate',
  version: 2,
  inputs: { cohort: 'one', subgroups: 'one' },
  tables: auditTables,
  validatesInput: true,
  async run(context) {
    const cohort = await openCohort(context.inputs.cohort);
    const options = context.params.log;
    const rows = selectEligibleRows(cohort, options);
    const { itemCounts: logCounts, ...scores } = await readScoreLog(cohort, options, context);
    logCounts['stays-before-trained-until'] = cohort.size - rows.length;
    await writeAuditTables(context, cohort, {
      ...scores,
      log: attachStatedRisks(scores.log, options),
      rows,
      threshold: options.threshold,
      logCounts,
    });
  },
});

/** `headline` makes real episodes the model's `critical-caught`, for a model that gets no synthetic cases. */
export const summarizeEpisodesActivity = defineActivity<{ seed: number; headline: boolean }>()({
  name: 'summariseEpisodes',
  stage: 'responsiveness',
  version: 2,
  inputs: { audited: 'many' },
  tables: [responsivenessMetricsTable],
  async run({ params: { seed, headline }, inputs, outputDirectory }) {
    const instances = await Promise.all(inputs.audited.map(readBaseRecordResults));
    await writeTable(
      outputDirectory,
      responsivenessMetricsTable,
      computeObservedMetrics(instances, seed, headline),
    );
  },
});

export const describeZonesActivity = defineActivity<ZoneSettings>()({
  name: 'describeZones',
  stage: 'responsiveness',
  version: 2,
  inputs: { cohort: 'one', split: 'one' },
  tables: [zoneSupportTable],
  async run({ params, inputs, outputDirectory }) {
    const { cohort, split } = await openCohortAndSplit(inputs);
    const attributes = [...loadZones(params).values()];
    const support = computeZoneSupport(cohort, split.train, new RecordAccessor(cohort.layout), attributes);
    await writeTable(outputDirectory, zoneSupportTable, support);
  },
});
