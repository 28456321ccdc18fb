// Reduces records, and a model's output for them, to one value for each record.
import { bisectRight, max, mean, range } from 'd3-array';
import type { Cohort } from '../../cohort/cohort.ts';
import { toRawBatch } from '../../cohort/raw-values.ts';
import type { RecordBatch, Series } from '../../cohort/records.ts';
import { isCategorical, listVariables, summarizeVariable } from '../../cohort/variables.ts';
import { InvalidScoreError } from '../../importers/predictor.ts';
import { getPriorities, type Predictor } from '../../learners/predictor.ts';
import type { Feed, FeedScores } from './detect.ts';
import type { FeedVariable } from './indicators.ts';
import { markPendingValues } from './pending-values.ts';

const BATCH_SIZE = 1024;
/** A logged score is summarized over the cohort's window, or over this many hours if that is longer. */
const MIN_LOG_HOURS = 24;

function listBatchRows(size: number): number[][] {
  return range(0, size, BATCH_SIZE).map((start) => range(start, Math.min(size, start + BATCH_SIZE)));
}

/** Summarizes the variables in `names` as they were before range cleaning. */
export function readFeed(cohort: Cohort, names: ReadonlySet<string>): Feed {
  const { layout, size, admitted, patients, stayHours } = cohort;
  const variableRefs = listVariables(layout).filter(({ variable }) => names.has(variable.name));
  const variables = variableRefs.map((variableRef): FeedVariable => {
    const { name, attribute, source, categories } = variableRef.variable;
    const isChannel = variableRef.kind === 'channel';
    return {
      name,
      attribute,
      source,
      values: new Float64Array(size),
      categories: isCategorical(variableRef) ? categories?.map(({ label }) => label) : undefined,
      measurementCounts: isChannel ? new Float64Array(size) : undefined,
      constantFlags: isChannel && !categories ? new Float64Array(size) : undefined,
    };
  });
  for (const rows of listBatchRows(size))
    for (const [batchIndex, record] of toRawBatch(cohort.batch(rows)).records.entries())
      for (const [index, { values, measurementCounts, constantFlags }] of variables.entries()) {
        const row = rows[batchIndex];
        // Rounding makes the means of a constant equal, whatever the number of measurements.
        const value = summarizeVariable(variableRefs[index], record, layout.hours);
        values[row] = measurementCounts ? Math.fround(value) : value;
        if (!measurementCounts) continue;
        const measurements = selectFirstHours(record.series[variableRefs[index].index], layout.hours);
        measurementCounts[row] = measurements.length || Number.NaN;
        if (constantFlags)
          constantFlags[row] =
            measurements.length < 3
              ? Number.NaN
              : Number(measurements.every((other) => other === measurements[0]));
      }
  return {
    admitted,
    patients,
    variables: variables.map((variable) => markPendingValues(variable, admitted, stayHours)),
  };
}

const selectFirstHours = ({ hours, values }: Series, hourCount: number): Float64Array =>
  values.subarray(0, bisectRight(hours, hourCount));

const createEmptyScores = (size: number): FeedScores => ({
  scores: new Float64Array(size).fill(Number.NaN),
  alerts: new Float64Array(size).fill(Number.NaN),
});

/**
 * Scores `batch`, with NaN where the model returns no valid score. That is usually due to a missing input, so after
 * an invalid score the records are scored again in groups that lack the same inputs.
 */
export async function scoreBatch(
  predictor: Predictor,
  { layout, records }: RecordBatch,
): Promise<FeedScores> {
  const { scores, alerts } = createEmptyScores(records.length);
  async function scoreRows(rows: readonly number[]): Promise<boolean> {
    try {
      const predictions = await predictor.predict({ layout, records: rows.map((row) => records[row]) });
      for (const [index, priority] of getPriorities(predictions).entries()) {
        scores[rows[index]] = predictions.score[index];
        alerts[rows[index]] = Number(priority >= predictor.threshold);
      }
      return true;
    } catch (error) {
      if (error instanceof InvalidScoreError) return false;
      throw error;
    }
  }
  const allRows = range(records.length);
  if (records.length === 0 || (await scoreRows(allRows))) return { scores, alerts };
  const inputs = listVariables(layout).filter(({ variable }) => predictor.inputs.includes(variable.name));
  const rowsByPattern = Map.groupBy(allRows, (row) =>
    inputs.map((input) => Number.isNaN(summarizeVariable(input, records[row], layout.hours))).join(),
  );
  for (const rows of rowsByPattern.values()) await scoreRows(rows);
  return { scores, alerts };
}

/** Scores the rows of `cohort` from `firstRow` on. Earlier rows get NaN. */
export async function scoreFeed(predictor: Predictor, cohort: Cohort, firstRow: number): Promise<FeedScores> {
  const { scores, alerts } = createEmptyScores(cohort.size);
  for (const offsets of listBatchRows(cohort.size - firstRow)) {
    const rows = offsets.map((offset) => firstRow + offset);
    const batchScores = await scoreBatch(predictor, cohort.batch(rows));
    scores.set(batchScores.scores, rows[0]);
    alerts.set(batchScores.alerts, rows[0]);
  }
  return { scores, alerts };
}

/** Returns each stay's mean logged score in its first hours, and whether any of those scores alerts. */
export function summarizeScoreLog(
  { layout, size }: Cohort,
  log: readonly (Series | undefined)[],
  threshold: number,
): FeedScores {
  const { scores, alerts } = createEmptyScores(size);
  for (const [row, series] of log.entries()) {
    const values = series ? selectFirstHours(series, Math.max(layout.hours, MIN_LOG_HOURS)) : [];
    if (values.length === 0) continue;
    scores[row] = Math.fround(mean(values) ?? Number.NaN);
    alerts[row] = Number((max(values) ?? Number.NaN) >= threshold);
  }
  return { scores, alerts };
}
