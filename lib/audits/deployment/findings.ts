// Evaluates a model in each period, against the recorded and the untreated outcomes.

import { measurePerformance } from '../../evaluation/performance.ts';
import type { Predictions } from '../../learners/predictor.ts';
import { rankScores } from '../../statistics/discrimination.ts';
import { checkEventCount, gatherValues } from './log.ts';
import { computeMatchedMetrics, type OperatingPoint } from './matched-metrics.ts';
import type { TrainedModel, TrainingRound } from './training-round.ts';

export const periods = ['current', 'prospective'] as const;
export const truths = ['recorded', 'untreated'] as const;
export type Period = (typeof periods)[number];
export type Truth = (typeof truths)[number];

export interface Arm {
  readonly outcome: string;
  readonly mitigation: string;
  readonly rate: number;
  readonly round: number;
}

export interface CalibrationBin {
  readonly bin: number;
  readonly records: number;
  readonly events: number;
  readonly predicted: number;
  readonly observed: number;
}

/** The performance of one arm's model in one period, against one set of labels (`truth`). */
export interface Finding extends Arm {
  readonly period: Period;
  readonly truth: Truth;
  /** NaN where undefined. */
  readonly metrics: Readonly<Record<string, number>>;
  /** Why the model's performance is undefined, if it is. */
  readonly reason?: string;
  readonly calibration?: readonly CalibrationBin[];
}

const BIN_COUNT = 10;
/** Arms are compared as if on the same patients, so a model may leave at most this fraction of them unscored. */
const MAX_UNSCORED_FRACTION = 0.05;

/** Returns bins of approximately equal size. Tied risks fall in the same bin. */
function computeCalibrationBins(
  risks: Float64Array,
  labels: Uint8Array,
  weights?: Float64Array,
): CalibrationBin[] {
  const { distinctScores, ranks } = rankScores(risks);
  const tieCounts = new Int32Array(distinctScores.length);
  for (const rank of ranks) tieCounts[rank]++;
  let lowerRiskCount = risks.length;
  const binByRank = tieCounts.map((tieCount) => {
    lowerRiskCount -= tieCount;
    return Math.floor((BIN_COUNT * lowerRiskCount) / risks.length);
  });
  const sums = Array.from({ length: BIN_COUNT }, () => ({
    records: 0,
    events: 0,
    weight: 0,
    risk: 0,
    outcome: 0,
  }));
  ranks.forEach((rank, row) => {
    const [bin, weight] = [sums[binByRank[rank]], weights?.[row] ?? 1];
    bin.records++;
    bin.events += labels[row];
    bin.weight += weight;
    bin.risk += weight * risks[row];
    bin.outcome += weight * labels[row];
  });
  return sums.flatMap(({ records, events, weight, risk, outcome }, index) =>
    records > 0
      ? { bin: index + 1, records, events, predicted: risk / weight, observed: outcome / weight }
      : [],
  );
}

function computeMetrics(
  { score, risk, priority }: Predictions,
  labels: Uint8Array,
  threshold: number,
  weights?: Float64Array,
  inPoints?: boolean,
): Record<string, number> {
  let [predicted, observed] = [0, 0];
  for (let row = 0; row < labels.length; row++) {
    predicted += risk[row] * (weights?.[row] ?? 1);
    observed += labels[row] * (weights?.[row] ?? 1);
  }
  const metrics = measurePerformance({ score, risk, priority, inPoints }, labels, threshold, weights);
  return { ...metrics, 'predicted-observed': inPoints ? Number.NaN : predicted / observed };
}

/** Returns NaN for every metric. */
const createUndefinedMetrics = (): Record<string, number> =>
  computeMetrics({ score: new Float64Array(), risk: new Float64Array() }, new Uint8Array(), Number.NaN);

export interface ArmEvaluationInput {
  readonly periodIndices: Pick<TrainingRound, Period>;
  readonly labels: Readonly<Record<Truth, Uint8Array>>;
  /** Returns additional metrics of `period`, which are the same for both truths. */
  getCounts(period: Period): Record<string, number>;
  readonly withCalibration: boolean;
  /** If set, the metrics include those at this sensitivity and at this alert rate. */
  readonly reference?: OperatingPoint;
}

/** If training failed, `model` is the reason. Rows whose risk is NaN are excluded. */
export function evaluateArm(arm: Arm, model: TrainedModel | string, input: ArmEvaluationInput): Finding[] {
  return periods.flatMap((period) => {
    const counts = input.getCounts(period);
    const createUndefinedFinding = (truth: Truth, reason: string): Finding => ({
      ...arm,
      period,
      truth,
      metrics: { ...createUndefinedMetrics(), ...counts },
      reason,
    });
    if (typeof model === 'string') return truths.map((truth) => createUndefinedFinding(truth, model));

    const rowWeights = period === 'current' ? model.weights : undefined;
    const indices = input.periodIndices[period].filter(
      (index) => !Number.isNaN(model.risks[index]) && rowWeights?.[index] !== 0,
    );
    const unscoredCount = input.periodIndices[period].filter((index) =>
      Number.isNaN(model.risks[index]),
    ).length;
    if (unscoredCount > MAX_UNSCORED_FRACTION * input.periodIndices[period].length)
      return truths.map((truth) =>
        createUndefinedFinding(
          truth,
          `The imported model may have been trained on many of the ${period} rows.`,
        ),
      );
    const [risks, weights] = [
      gatherValues(model.risks, indices),
      rowWeights && gatherValues(rowWeights, indices),
    ];
    const scores = model.scores ? gatherValues(model.scores, indices) : risks;
    const priority = model.priorities && gatherValues(model.priorities, indices);
    return truths.map((truth) => {
      const labels = gatherValues(input.labels[truth], indices);
      const reason =
        indices.length === 0 ? `There are no ${period} rows.` : checkEventCount(`the ${period} rows`, labels);
      if (reason) return createUndefinedFinding(truth, reason);
      const metrics = {
        ...computeMetrics(
          { score: scores, risk: risks, priority },
          labels,
          model.threshold,
          weights,
          model.inPoints,
        ),
        ...(input.reference && computeMatchedMetrics(input.reference, priority ?? scores, labels, weights)),
        ...counts,
      };
      const hasCalibrationCurve = input.withCalibration && !Number.isNaN(metrics.brier);
      const calibration = hasCalibrationCurve ? computeCalibrationBins(risks, labels, weights) : undefined;
      return { ...arm, period, truth, metrics, calibration };
    });
  });
}

/** Returns the reason why `metric` is undefined for a model that was evaluated. */
export function getUndefinedMetricReason(metric: string): string {
  if (/^(trial|estimated)-effect/.test(metric)) return 'Too few events are among the alerts of one arm.';
  if (metric === 'outcomes-averted') return 'One arm of the trial has no alert.';
  if (metric.startsWith('estimated-')) return 'No score had yet been shown.';
  if (metric === 'precision') return 'No row alerted.';
  return "The model's score is not a probability.";
}
