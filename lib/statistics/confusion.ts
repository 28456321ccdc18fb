// Metrics at one threshold. Targets and weights are interpreted as in discrimination.ts; undefined results are NaN.
import type { NumericArray } from './discrimination.ts';

export interface ConfusionMatrix {
  readonly truePositives: number;
  readonly falsePositives: number;
  readonly falseNegatives: number;
  readonly trueNegatives: number;
}

/** A row alerts when its risk is at or above the threshold. */
export function computeConfusionMatrix(
  threshold: number,
  risks: NumericArray,
  targets: NumericArray,
  weights?: NumericArray,
): ConfusionMatrix {
  // True negatives, false negatives, false positives, true positives.
  const cells = new Float64Array(4);
  for (let rowIndex = 0; rowIndex < risks.length; rowIndex++) {
    const weight = weights ? weights[rowIndex] : 1;
    const cell = risks[rowIndex] >= threshold ? 2 : 0;
    cells[cell] += weight * (1 - targets[rowIndex]);
    cells[cell + 1] += weight * targets[rowIndex];
  }
  const [trueNegatives, falseNegatives, falsePositives, truePositives] = cells;
  return { truePositives, falsePositives, falseNegatives, trueNegatives };
}

const countAll = (matrix: ConfusionMatrix): number =>
  matrix.truePositives + matrix.falsePositives + matrix.falseNegatives + matrix.trueNegatives;

export const computeSensitivity = ({ truePositives, falseNegatives }: ConfusionMatrix): number =>
  truePositives / (truePositives + falseNegatives);

export const computeSpecificity = ({ trueNegatives, falsePositives }: ConfusionMatrix): number =>
  trueNegatives / (trueNegatives + falsePositives);

export const computePrecision = ({ truePositives, falsePositives }: ConfusionMatrix): number =>
  truePositives / (truePositives + falsePositives);

export const computeF1 = ({ truePositives, falsePositives, falseNegatives }: ConfusionMatrix): number =>
  (2 * truePositives) / (2 * truePositives + falsePositives + falseNegatives);

export const computeBalancedAccuracy = (matrix: ConfusionMatrix): number =>
  (computeSensitivity(matrix) + computeSpecificity(matrix)) / 2;

export const computeAccuracy = (matrix: ConfusionMatrix): number =>
  (matrix.truePositives + matrix.trueNegatives) / countAll(matrix);

export const computeAlertRate = (matrix: ConfusionMatrix): number =>
  (matrix.truePositives + matrix.falsePositives) / countAll(matrix);

/** Computes the weighted mean squared difference between risk and outcome. */
export function computeBrierScore(
  risks: NumericArray,
  targets: NumericArray,
  weights?: NumericArray,
): number {
  let loss = 0;
  let totalWeight = 0;
  for (let rowIndex = 0; rowIndex < risks.length; rowIndex++) {
    const weight = weights ? weights[rowIndex] : 1;
    loss +=
      weight *
      (targets[rowIndex] * (1 - risks[rowIndex]) ** 2 + (1 - targets[rowIndex]) * risks[rowIndex] ** 2);
    totalWeight += weight;
  }
  return loss / totalWeight;
}
