// Every metric, subgroup and paired comparison on untreated outcomes, by the best correction that a log supports.
import { groups, least, max, mean, min, sum } from 'd3-array';
import type { LogColumns } from '../../data-sources/tabular/log-columns.ts';
import { createMetricEvaluator } from '../../evaluation/bootstrap-metrics.ts';
import {
  type correctedComparisonsTable,
  type correctedEstimatesTable,
  dependsOnOutcomes,
} from '../../evaluation/corrected-tables.ts';
import type { Comparison } from '../../evaluation/intervals.ts';
import { listBootstrapMetrics } from '../../evaluation/metrics.ts';
import type { TestScores } from '../../evaluation/test-scores.ts';
import {
  type BootstrapSettings,
  computeBootstrapPValue,
  computePercentileInterval,
} from '../../statistics/bootstrap.ts';
import type { TableRow } from '../../storage/tables.ts';
import {
  applyBestCorrection,
  bootstrapCorrection,
  type CorrectedOutcomes,
  type CorrectionInput,
} from './corrected-performance.ts';
import { gatherValues } from './log.ts';

type Statistic = (outcomes: CorrectedOutcomes) => readonly number[];
type CorrectedComparison = TableRow<typeof correctedComparisonsTable>;

const UNDEFINED_REASON = 'It is undefined on the corrected outcomes of these records.';

/** Noise in corrected labels can move these metrics outside [0, 1]. */
const PROPORTION_METRICS =
  /^(auroc|auprc(-trapezoid)?|sensitivity|specificity|precision|f1|(balanced-)?accuracy|brier)$/;

/**
 * The returned function computes `listBootstrapMetrics`. A record with target t is evaluated as an event of weight t
 * and a non-event of weight 1 − t, which gives each metric's definition for targets outside [0, 1].
 */
function createModelStatistic(scores: TestScores, fullSample: CorrectedOutcomes): Statistic {
  const { rows } = scores;
  const units = Int32Array.from({ length: 2 * rows.length }, (_, unit) => unit);
  const sourceIndices = units.map((unit) => unit >> 1);
  const unitWeights = new Float64Array(units.length);
  const computeUnitWeights = ({ targets, weights }: CorrectedOutcomes): Float64Array => {
    for (let index = 0; index < rows.length; index++) {
      unitWeights[2 * index] = weights[rows[index]] * (1 - targets[rows[index]]);
      unitWeights[2 * index + 1] = weights[rows[index]] * targets[rows[index]];
    }
    return unitWeights;
  };
  const { evaluate } = createMetricEvaluator(
    {
      ...scores,
      score: gatherValues(scores.score, sourceIndices),
      risk: gatherValues(scores.risk, sourceIndices),
      priority: scores.priority && gatherValues(scores.priority, sourceIndices),
    },
    units.map((unit) => unit & 1),
    { units, fullSampleWeights: computeUnitWeights(fullSample) },
  );
  const isProportion = listBootstrapMetrics().map(({ name }) => PROPORTION_METRICS.test(name));
  return (outcomes) =>
    evaluate(computeUnitWeights(outcomes)).values.map((value, index) =>
      isProportion[index] ? Math.min(1, Math.max(0, value)) : value,
    );
}

const countRecords = (
  { log }: CorrectionInput,
  { rows }: TestScores,
): { records: number; events: number } => ({
  records: rows.length,
  events: sum(rows, (row) => log.recorded[row]),
});

/** `result` is the reason if the correction failed. `index` selects one of its statistics. */
function summarizeStatistic(
  result: Awaited<ReturnType<typeof bootstrapCorrection>> | string,
  index: number,
  confidence: number,
): { value: number; lower: number; upper: number; reason: string | null } {
  if (typeof result === 'string' || !Number.isFinite(result.values[index])) {
    const reason = typeof result === 'string' ? result : UNDEFINED_REASON;
    return { value: Number.NaN, lower: Number.NaN, upper: Number.NaN, reason };
  }
  const [lower, upper] = computePercentileInterval(result.draws[index], confidence);
  return lower < upper
    ? { value: result.values[index], lower, upper, reason: null }
    : { value: result.values[index], lower: Number.NaN, upper: Number.NaN, reason: 'It has no interval.' };
}

export interface SubgroupScores {
  readonly grouping: string;
  readonly subgroup: string;
  readonly scores: TestScores;
}

/** Estimates the metrics of each of `samples`. The first is the whole test split. */
export async function estimateCorrectedMetrics(
  input: CorrectionInput,
  columns: LogColumns,
  samples: readonly SubgroupScores[],
  settings: BootstrapSettings,
): Promise<TableRow<typeof correctedEstimatesTable>[]> {
  const createStatistic = (fullSample: CorrectedOutcomes): Statistic => {
    const statistics = samples.map(({ scores }) => createModelStatistic(scores, fullSample));
    return (outcomes) => statistics.flatMap((computeValues) => computeValues(outcomes));
  };
  const corrections = await applyBestCorrection(columns, (method) =>
    bootstrapCorrection(method, input, samples[0].scores.rows, createStatistic, settings),
  );
  const metrics = listBootstrapMetrics();
  return corrections.flatMap(({ result, ...method }) =>
    samples.flatMap(({ scores, ...subgroup }, sampleIndex) => {
      const sharedColumns = { ...method, ...subgroup, split: 'test', ...countRecords(input, scores) };
      return metrics
        .map(({ name }, index) => ({
          ...sharedColumns,
          metric: name,
          ...summarizeStatistic(result, sampleIndex * metrics.length + index, settings.confidence),
        }))
        .filter(({ metric }) => dependsOnOutcomes(metric));
    }),
  );
}

/** Estimates the first model's metrics minus the other's. Each is the mean over its instances, on the same rows. */
export async function compareCorrectedMetrics(
  input: CorrectionInput,
  columns: LogColumns,
  models: readonly [readonly TestScores[], readonly TestScores[]],
  settings: BootstrapSettings,
): Promise<CorrectedComparison[]> {
  const metrics = listBootstrapMetrics();
  // The statistic lists the differences, then the first model's values, then the other's.
  const createStatistic = (fullSample: CorrectedOutcomes): Statistic => {
    const statistics = models.map((instances) =>
      instances.map((scores) => createModelStatistic(scores, fullSample)),
    );
    return (outcomes) => {
      const [first, second] = statistics.map((instances) => {
        const values = instances.map((computeValues) => computeValues(outcomes));
        return metrics.map(
          (_, index) => values.reduce((total, row) => total + row[index], 0) / values.length,
        );
      });
      return [...first.map((value, index) => value - second[index]), ...first, ...second];
    };
  };
  const [[firstScores]] = models;
  const corrections = await applyBestCorrection(columns, (method) =>
    bootstrapCorrection(method, input, firstScores.rows, createStatistic, settings),
  );
  const counts = countRecords(input, firstScores);
  return corrections.flatMap(({ result, ...method }) =>
    metrics
      .map(({ name }, index) => {
        const difference = summarizeStatistic(result, index, settings.confidence);
        const hasFailed = typeof result === 'string';
        return {
          ...method,
          ...counts,
          ...difference,
          metric: name,
          model_value: hasFailed ? null : result.values[metrics.length + index],
          other_value: hasFailed ? null : result.values[2 * metrics.length + index],
          p_value: hasFailed || difference.reason ? null : computeBootstrapPValue(result.draws[index]),
        };
      })
      .filter(({ metric }) => dependsOnOutcomes(metric)),
  );
}

/**
 * Returns one row for each metric. Over several assumed rates it has the smallest difference, an interval that spans
 * all intervals and the largest p-value, so that it orders two models only if every rate does.
 */
export function mergeComparisons(comparisons: readonly CorrectedComparison[]): Comparison[] {
  return groups(comparisons, ({ metric }) => metric).map(([, rows]) => {
    const { method, assumed_rate, ...selected } =
      rows.find(({ reason }) => reason) ?? least(rows, ({ value }) => Math.abs(value ?? 0)) ?? rows[0];
    if (selected.reason) return selected;
    const changesSign = Math.abs(mean(rows, ({ value }) => Math.sign(value ?? 0)) ?? 1) < 1;
    return {
      ...selected,
      lower: min(rows, ({ lower }) => lower) ?? null,
      upper: max(rows, ({ upper }) => upper) ?? null,
      p_value: changesSign ? 1 : (max(rows, ({ p_value }) => p_value) ?? null),
      reason: changesSign && rows.length > 1 ? 'Inconclusive: the order depends on the assumed rate.' : null,
    };
  });
}
