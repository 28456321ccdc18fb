import { binRecords } from '../lib/audits/cusum/batches.ts';
import { computeCusumChart, MIN_REFERENCE_EVENTS } from '../lib/audits/cusum/chart.ts';
import {
  continueSeries,
  isInPopulation,
  type Population,
  type StoredBin,
  selectPopulation,
} from '../lib/audits/cusum/series.ts';
import { cusumBinsTable, cusumChartsTable, cusumPointsTable } from '../lib/audits/cusum/tables.ts';
import { readDeploymentLog } from '../lib/audits/deployment/read-log.ts';
import { auditWindowTable } from '../lib/cohort/tables.ts';
import { defineActivity } from '../lib/dag/activity.ts';
import type { LogColumns } from '../lib/data-sources/tabular/log-columns.ts';
import { readTestScores } from '../lib/evaluation/test-scores.ts';
import { queryRows } from '../lib/storage/database.ts';
import { withEarlierResults } from '../lib/storage/earlier-results.ts';
import type { InputPath } from '../lib/storage/input-path.ts';
import { readTable, writeTable } from '../lib/storage/tables.ts';
import { openCohort } from './inputs.ts';

/** An earlier audit's results database. `key` stands for its content. */
interface EarlierAudit {
  readonly database: InputPath;
  readonly key?: string;
}

interface ChartParams {
  readonly model: string;
  readonly log?: LogColumns;
  readonly seed: number;
  readonly yearlyAlarmRate: number;
  readonly baselineAsOf: string;
  readonly baseline?: EarlierAudit;
  readonly previous?: EarlierAudit;
}

const UNDATED_REASON = 'The cohort has no exact admission dates.';
const INSUFFICIENT_REASON = `It needs ${MIN_REFERENCE_EVENTS} events, as many records without one, and scores that vary. Later audits add to them.`;

const formatWeek = (week?: number): string | null =>
  week === undefined ? null : new Date(week).toISOString().slice(0, 10);

/** Reads the bins of the chart in `audit` whose columns equal `filter`. */
async function readStoredBins(
  audit: EarlierAudit | undefined,
  filter: { model: string; population: Population; baseline?: string },
): Promise<StoredBin[]> {
  if (!audit) return [];
  const conditions = Object.keys(filter).map((name) => `${name} = $${name}`);
  return withEarlierResults(audit.database.location, [cusumBinsTable, cusumChartsTable], (database) =>
    queryRows<StoredBin>(
      database,
      `SELECT period, epoch_ms(week::TIMESTAMP)::DOUBLE AS week, bin, score, records, events
       FROM ${cusumBinsTable.name} JOIN ${cusumChartsTable.name} USING (model)
       WHERE ${conditions.join(' AND ')} ORDER BY ALL`,
      filter,
    ),
  );
}

export const chartCalibrationActivity = defineActivity<ChartParams>()({
  name: 'chartCalibration',
  stage: 'evaluate',
  version: 1,
  inputs: { cohort: 'one', scored: 'one' },
  tables: [cusumBinsTable, cusumChartsTable, cusumPointsTable],
  async run({ params, inputs, outputDirectory }) {
    const { model, seed, yearlyAlarmRate, baselineAsOf: baseline } = params;
    const cohort = await openCohort(inputs.cohort);
    const { rows, score, risk, inPoints } = await readTestScores(inputs.scored);
    const [{ admitted_before }] = await readTable(inputs.cohort, auditWindowTable);
    const isDated = cohort.timeOrder === 'dates';
    const population = selectPopulation(params.log);
    const log = params.log && readDeploymentLog(cohort, params.log);
    const records = {
      admitted: rows.map((row) => cohort.admitted[row]),
      labels: rows.map((row) => cohort.labels[row]),
      scores: inPoints ? score : risk,
      inPoints,
    };
    const isIncluded = (index: number): boolean => {
      const row = rows[index];
      return (
        !log ||
        isInPopulation(population, { alert: log.alert[row], shown: log.shown[row], acted: log.acted[row] })
      );
    };
    const series = continueSeries(
      isDated ? binRecords(records, Date.parse(admitted_before ?? ''), isIncluded) : [],
      await readStoredBins(params.previous, { model, population, baseline }),
      await readStoredBins(params.baseline, { model, population }),
    );
    const chart = computeCusumChart(series.reference, series.monitored, { yearlyAlarmRate, seed: [seed] });

    await writeTable(
      outputDirectory,
      cusumBinsTable,
      Object.entries(series).flatMap(([period, bins]) =>
        bins.map((bin) => ({ ...bin, period, week: formatWeek(bin.week) })),
      ),
    );
    await writeTable(
      outputDirectory,
      cusumPointsTable,
      (chart?.points ?? []).map(({ week, limit, ...point }) => ({
        ...point,
        week: formatWeek(week),
        control_limit: Number.isFinite(limit) ? limit : null,
      })),
    );
    await writeTable(outputDirectory, cusumChartsTable, [
      {
        population,
        baseline,
        alarm_week: formatWeek(chart?.alarm?.week),
        change_week: formatWeek(chart?.alarm?.changeWeek),
        detectable_shift: chart?.detectableShift ?? null,
        reason: chart ? null : isDated ? INSUFFICIENT_REASON : UNDATED_REASON,
      },
    ]);
  },
});
