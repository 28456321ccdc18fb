import { greatest, range } from 'd3-array';
import { z } from 'zod';
import { findAlertRateThreshold } from '../statistics/alert-rate.ts';
import {
  type ConfusionMatrix,
  computeBalancedAccuracy,
  computeConfusionMatrix,
  computeF1,
} from '../statistics/confusion.ts';
import { computeOperatingPoints, type NumericArray, rankScores } from '../statistics/discrimination.ts';

const fraction = z.number().gt(0).lt(1);

export const alertRateRule = z.strictObject({
  alert_rate: fraction.describe(
    'The lowest threshold at which at most this fraction of the validation records alerts.',
  ),
});

export const thresholdRule = z.union([
  z
    .literal('f1')
    .describe(
      'Among the three thresholds with the highest minority-class F1, the one with the highest balanced accuracy.',
    ),
  z.literal('youden').describe('The threshold with the highest sum of sensitivity and specificity.'),
  z.strictObject({
    sensitivity: fraction.describe('The threshold whose sensitivity is nearest to this value.'),
  }),
  z.strictObject({
    specificity: fraction.describe('The threshold whose specificity is nearest to this value.'),
  }),
  alertRateRule,
]);
export type ThresholdRule = z.output<typeof thresholdRule>;

function computeMinorityF1(confusion: ConfusionMatrix): number {
  const { truePositives, falsePositives, falseNegatives, trueNegatives } = confusion;
  // In a cohort such as lung cancer, the survivors are the minority.
  const isEventMinority = truePositives + falseNegatives <= trueNegatives + falsePositives;
  return computeF1(isEventMinority ? confusion : { ...confusion, truePositives: trueNegatives });
}

/** The rule of Pias et al., over thresholds from 0 to 1 in steps of 0.01. Ties go to the lowest. */
function chooseF1Threshold(risks: NumericArray, targets: NumericArray, weights?: NumericArray): number {
  const topCandidates = range(101)
    .map((percent) => ({
      threshold: percent / 100,
      confusion: computeConfusionMatrix(percent / 100, risks, targets, weights),
    }))
    .sort((a, b) => computeMinorityF1(b.confusion) - computeMinorityF1(a.confusion))
    .slice(0, 3)
    .sort((a, b) => a.threshold - b.threshold);
  return (
    greatest(topCandidates, ({ confusion }) => computeBalancedAccuracy(confusion))?.threshold ?? Number.NaN
  );
}

/** Applies `rule` to held-out rows. A rule that reads `targets` returns NaN unless they contain both classes. */
export function chooseThreshold(
  rule: ThresholdRule,
  risks: NumericArray,
  targets: NumericArray,
  weights?: NumericArray,
): number {
  if (typeof rule === 'object' && 'alert_rate' in rule)
    return findAlertRateThreshold(risks, rule.alert_rate, weights);
  const points = computeOperatingPoints(rankScores(risks), targets, weights);
  if (!(points.events > 0 && points.nonEvents > 0)) return Number.NaN;
  if (rule === 'f1') return chooseF1Threshold(risks, targets, weights);

  let best = { threshold: Number.NaN, objective: Number.NEGATIVE_INFINITY, youden: 0 };
  points.thresholds.forEach((threshold, point) => {
    const sensitivity = points.truePositives[point] / points.events;
    const specificity = 1 - points.falsePositives[point] / points.nonEvents;
    const youden = sensitivity + specificity;
    let objective = youden;
    if (rule !== 'youden') {
      objective = -Math.abs(
        'sensitivity' in rule ? sensitivity - rule.sensitivity : specificity - rule.specificity,
      );
    }
    // Among points equally near the target, the higher Youden index selects the one that is best on the other rate.
    if (objective > best.objective || (objective === best.objective && youden > best.youden))
      best = { threshold, objective, youden };
  });
  return best.threshold;
}
