import { getPriorities, getRankingScores, type Predictions } from '../learners/predictor.ts';
import { computeBrierScore, computeConfusionMatrix } from '../statistics/confusion.ts';
import { computeOperatingPoints, type NumericArray, rankScores } from '../statistics/discrimination.ts';
import { defineTable, instanceLabels } from '../storage/tables.ts';
import { listPointMetrics } from './metrics.ts';

export const predictionsTable = defineTable({
  name: 'predictions',
  labels: instanceLabels,
  columns: {
    record: 'VARCHAR',
    split: 'VARCHAR',
    label: 'INTEGER',
    score: 'DOUBLE',
    risk: 'DOUBLE',
    /** The value that is compared with the threshold. It equals `risk` unless the model is repaired. */
    priority: 'DOUBLE',
    /** The censoring weight; null if the cohort has none. */
    weight: 'DOUBLE',
  },
  key: ['record'],
});

export const performanceTable = defineTable({
  name: 'performance',
  labels: instanceLabels,
  columns: { split: 'VARCHAR', metric: 'VARCHAR', value: 'DOUBLE' },
  key: ['split', 'metric'],
});

/**
 * Returns the point estimate of each metric by name, or NaN where it is undefined. With
 * `inPoints`, metrics that require a probability are NaN.
 */
export function measurePerformance(
  predictions: Predictions & { readonly inPoints?: boolean },
  labels: NumericArray,
  threshold: number,
  weights?: NumericArray,
): Record<string, number> {
  const { risk, inPoints } = predictions;
  const statistics = {
    curve: computeOperatingPoints(rankScores(getRankingScores(predictions)), labels, weights),
    confusion: computeConfusionMatrix(threshold, getPriorities(predictions), labels, weights),
    threshold,
    brierScore: computeBrierScore(risk, labels, weights),
  };
  return Object.fromEntries(
    listPointMetrics().map((metric) => [
      metric.name,
      inPoints && metric.requiresProbability ? Number.NaN : metric.compute(statistics),
    ]),
  );
}
