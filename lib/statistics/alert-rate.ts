import { computeOperatingPoints, type NumericArray, rankScores } from './discrimination.ts';

/**
 * Returns the lowest threshold at which at most the fraction `alertRate` of `risks` alert. If more than that are tied
 * at the maximum, it returns the maximum, because a model must be able to alert. Under censoring, only the weighted
 * fraction is that of all patients.
 */
export function findAlertRateThreshold(
  risks: NumericArray,
  alertRate: number,
  weights?: NumericArray,
): number {
  const {
    thresholds,
    falsePositives: alertCounts,
    nonEvents: recordCount,
  } = computeOperatingPoints(rankScores(risks), new Uint8Array(risks.length), weights);
  const pointIndex = alertCounts.findLastIndex((count) => count <= alertRate * recordCount + 1e-9);
  return thresholds[Math.max(0, pointIndex)] ?? Number.NaN;
}
