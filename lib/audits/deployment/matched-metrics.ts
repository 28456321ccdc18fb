// Compares models at one operating point, which separates a worse ranking from a moved threshold.
import { bisectLeft } from 'd3-array';
import { computeOperatingPoints, rankScores } from '../../statistics/discrimination.ts';

/** A model's performance at its threshold, on the rows that set the threshold. */
export interface OperatingPoint {
  readonly sensitivity: number;
  readonly alertRate: number;
}

/** Interpolates linearly on the curve from (0, 0) through the points (`xValues`, `yValues`). `xValues` ascend. */
function interpolateCurve(xValues: Float64Array, yValues: Float64Array, x: number): number {
  if (xValues.length === 0 || Number.isNaN(x)) return Number.NaN;
  const index = Math.min(bisectLeft(xValues, x), xValues.length - 1);
  const [startX, startY] = [xValues[index - 1] ?? 0, yValues[index - 1] ?? 0];
  return x <= startX
    ? startY
    : startY + ((yValues[index] - startY) * (x - startX)) / (xValues[index] - startX);
}

/** Reads the ROC curve of `scores` at the sensitivity and at the alert rate of `reference`. Keyed by metric name. */
export function computeMatchedMetrics(
  reference: OperatingPoint,
  scores: Float64Array,
  labels: Uint8Array,
  weights?: Float64Array,
): Record<string, number> {
  const { truePositives, falsePositives, events, nonEvents } = computeOperatingPoints(
    rankScores(scores),
    labels,
    weights,
  );
  const alertCounts = truePositives.map((count, point) => count + falsePositives[point]);
  return {
    'specificity-at-equal-sensitivity':
      1 - interpolateCurve(truePositives, falsePositives, reference.sensitivity * events) / nonEvents,
    'sensitivity-at-equal-alert-rate':
      interpolateCurve(alertCounts, truePositives, reference.alertRate * (events + nonEvents)) / events,
  };
}
