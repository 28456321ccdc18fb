// Univariate logistic regression, used both to measure calibration and to recalibrate.
import type { NumericArray } from './discrimination.ts';

export interface LogisticCoefficients {
  readonly intercept: number;
  readonly slope: number;
}

/** Forests and isotonic calibration give risks of exactly 0 and 1, which have no log odds. */
const MIN_RISK = 1e-6;
const MAX_ITERATIONS = 60;

export function toClippedLogit(risk: number): number {
  const clippedRisk = Math.min(Math.max(risk, MIN_RISK), 1 - MIN_RISK);
  return Math.log(clippedRisk / (1 - clippedRisk));
}

export const computeLogisticRisk = ({ intercept, slope }: LogisticCoefficients, x: number): number =>
  1 / (1 + Math.exp(-intercept - slope * x));

/** Sums over rows of the residual r and the variance v: r, r·x, v, v·x and v·x². */
export type NewtonSums = readonly [number, number, number, number, number];

/** Computes one Newton update to the coefficients. With `isSlopeFixed`, only the intercept changes. */
export function computeNewtonStep(
  [r, rx, v, vx, vxx]: NewtonSums,
  isSlopeFixed = false,
): LogisticCoefficients {
  if (isSlopeFixed) return { intercept: r / v, slope: 0 };
  const determinant = v * vxx - vx * vx;
  // If x is constant, the determinant is only rounding error.
  if (!(determinant > 1e-10 * v * vxx)) return { intercept: Number.NaN, slope: Number.NaN };
  return { intercept: (vxx * r - vx * rx) / determinant, slope: (v * rx - vx * r) / determinant };
}

function evaluateLoss(
  coefficients: LogisticCoefficients,
  xs: NumericArray,
  labels: NumericArray,
  weights?: NumericArray,
): { loss: number; sums: NewtonSums } {
  let [loss, r, rx, v, vx, vxx] = [0, 0, 0, 0, 0, 0];
  for (let rowIndex = 0; rowIndex < xs.length; rowIndex++) {
    const x = xs[rowIndex];
    const risk = computeLogisticRisk(coefficients, x);
    const label = labels[rowIndex];
    const weight = weights ? weights[rowIndex] : 1;
    const variance = weight * risk * (1 - risk);
    if (label !== 0) loss -= weight * label * Math.log(risk);
    if (label !== 1) loss -= weight * (1 - label) * Math.log(1 - risk);
    r += weight * (label - risk);
    rx += weight * (label - risk) * x;
    v += variance;
    vx += variance * x;
    vxx += variance * x * x;
  }
  return { loss, sums: [r, rx, v, vx, vxx] };
}

/** Returns the maximum-likelihood coefficients, or NaN if `xs` is constant or perfectly separates `labels`. */
export function fitLogisticCalibration(
  xs: NumericArray,
  labels: NumericArray,
  { weights, isSlopeFixed = false }: { weights?: NumericArray; isSlopeFixed?: boolean } = {},
): LogisticCoefficients {
  let coefficients = { intercept: 0, slope: isSlopeFixed ? 1 : 0 };
  let current = evaluateLoss(coefficients, xs, labels, weights);
  let stepScale = 1;
  for (let iteration = 0; iteration < MAX_ITERATIONS; iteration++) {
    const step = computeNewtonStep(current.sums, isSlopeFixed);
    const next = {
      intercept: coefficients.intercept + stepScale * step.intercept,
      slope: coefficients.slope + stepScale * step.slope,
    };
    const stepSize = Math.abs(step.intercept) + Math.abs(step.slope);
    if (Number.isNaN(stepSize)) break;
    // Under perfect separation the sums round to 0, which is not convergence.
    if (stepSize < 1e-7) return current.sums[2] > 1e-6 ? next : { intercept: Number.NaN, slope: Number.NaN };
    const candidate = evaluateLoss(next, xs, labels, weights);
    if (candidate.loss <= current.loss + 1e-12 * Math.abs(current.loss))
      [coefficients, current, stepScale] = [next, candidate, 1];
    else stepScale /= 4;
  }
  return { intercept: Number.NaN, slope: Number.NaN };
}
