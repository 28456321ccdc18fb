// The points of the ROC and precision-recall curves, and each subgroup's alerts at the same thresholds.
import { bisectLeft, range } from 'd3-array';
import type { ThresholdedPredictions } from '../../evaluation/bootstrap-metrics.ts';
import { computePatientWeights } from '../../evaluation/patient-counts.ts';
import { getPriorities, getRankingScores } from '../../learners/predictor.ts';
import { computeOperatingPoints, type NumericArray, rankScores } from '../../statistics/discrimination.ts';
import type { TableRow } from '../../storage/tables.ts';
import type { TestSubgroup } from './case-mix.ts';
import type { operatingCurveTable } from './tables.ts';

/** The curve has a point at each multiple of 1 ÷ `STEP_COUNT` in sensitivity, and in 1 − specificity. */
const STEP_COUNT = 100;

export function computeOperatingCurve(
  predictions: ThresholdedPredictions,
  { labels, patients }: { labels: NumericArray; patients: NumericArray },
  subgroups: readonly TestSubgroup[],
  weights?: NumericArray,
): TableRow<typeof operatingCurveTable>[] {
  const ranking = rankScores(getRankingScores(predictions));
  const overall = computeOperatingPoints(ranking, labels, weights);
  if (!(overall.events > 0 && overall.nonEvents > 0)) return [];
  const thresholdByRank = new Float64Array(ranking.distinctScores.length);
  getPriorities(predictions).forEach((priority, index) => {
    thresholdByRank[ranking.ranks[index]] = priority;
  });
  const deployedRank = thresholdByRank.findLastIndex((threshold) => threshold >= predictions.threshold);
  const stepRanks = range(1, STEP_COUNT).flatMap((step) => [
    bisectLeft(overall.truePositives, (step / STEP_COUNT) * overall.events),
    bisectLeft(overall.falsePositives, (step / STEP_COUNT) * overall.nonEvents),
  ]);
  const pointRanks = [...new Set([...stepRanks, deployedRank, thresholdByRank.length - 1])]
    .filter((rank) => rank >= 0)
    .sort((a, b) => a - b);
  const distinctScores = Float64Array.from(pointRanks, (rank) => thresholdByRank[rank]);
  const pointIndices = ranking.ranks.map((rank) => bisectLeft(pointRanks, rank));
  const patientWeights = computePatientWeights(patients, labels);
  const wholeSplit = { grouping: '', subgroup: '', position: 1, indices: range(labels.length) };
  return [wholeSplit, ...subgroups].flatMap(({ indices, ...subgroup }) => {
    const selectValues = (values: NumericArray): Float64Array =>
      Float64Array.from(indices, (index) => values[index]);
    const pointRanking = { distinctScores, ranks: Int32Array.from(indices, (index) => pointIndices[index]) };
    const memberLabels = selectValues(labels);
    const [weighted, byRecord, byPatient] = [weights, undefined, patientWeights].map((rowWeights) =>
      computeOperatingPoints(pointRanking, memberLabels, rowWeights && selectValues(rowWeights)),
    );
    const { truePositives, falsePositives, events, nonEvents } = weighted;
    return pointRanks.map((rank, index) => ({
      ...subgroup,
      point: index + 1,
      threshold: distinctScores[index],
      deployed: rank === deployedRank,
      sensitivity: truePositives[index] / events,
      specificity: 1 - falsePositives[index] / nonEvents,
      precision: truePositives[index] / (truePositives[index] + falsePositives[index]),
      alert_rate: (truePositives[index] + falsePositives[index]) / (events + nonEvents),
      true_alerts: byRecord.truePositives[index],
      false_alerts: byRecord.falsePositives[index],
      true_alert_patients: byPatient.truePositives[index],
      false_alert_patients: byPatient.falsePositives[index],
    }));
  });
}
