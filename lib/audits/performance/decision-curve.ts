import { min, range } from 'd3-array';
import type { ThresholdedPredictions } from '../../evaluation/bootstrap-metrics.ts';
import { computeNetBenefit } from '../../evaluation/metrics.ts';
import { computePatientWeights } from '../../evaluation/patient-counts.ts';
import { computeConfusionMatrix } from '../../statistics/confusion.ts';
import type { NumericArray } from '../../statistics/discrimination.ts';
import type { TableRow } from '../../storage/tables.ts';
import type { decisionCurveTable } from './tables.ts';

/** Omits thresholds 0 and 1, at which all or no patients alert. The odds at 1 are also infinite. */
export function computeDecisionCurve(
  { risk, priority = risk, threshold: modelThreshold, inPoints }: ThresholdedPredictions,
  labels: NumericArray,
  weights?: NumericArray,
  patients: NumericArray = Int32Array.from(labels, (_, row) => row),
): TableRow<typeof decisionCurveTable>[] {
  const alertAllMatrix = computeConfusionMatrix(Number.NEGATIVE_INFINITY, risk, labels, weights);
  const patientWeights = computePatientWeights(patients, labels);
  return range(1, 100).map((percent) => {
    const threshold = percent / 100;
    const alertThreshold = inPoints ? modelThreshold : threshold;
    const confusionMatrix = computeConfusionMatrix(alertThreshold, priority, labels);
    const weightedMatrix = weights
      ? computeConfusionMatrix(alertThreshold, priority, labels, weights)
      : confusionMatrix;
    const patientMatrix = computeConfusionMatrix(alertThreshold, priority, labels, patientWeights);
    return {
      threshold,
      net_benefit: computeNetBenefit(weightedMatrix, threshold),
      alert_all: computeNetBenefit(alertAllMatrix, threshold),
      true_alerts: confusionMatrix.truePositives,
      false_alerts: confusionMatrix.falsePositives,
      fewest_patients: min(Object.values(patientMatrix).filter((count) => count > 1e-6)) ?? 0,
    };
  });
}
