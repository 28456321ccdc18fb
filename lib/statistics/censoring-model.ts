// A stratified Cox model of the time to censoring, with Efron's method for ties. It gives inverse-probability-of-
// censoring weights. Without covariates, they are those of the Kaplan–Meier estimate in each stratum.
import { createCholeskySolver } from './cholesky.ts';
import type { NumericArray } from './discrimination.ts';

/** Each array has one element per record. */
export interface FollowUp {
  /** When the record was censored or its outcome became known. At a tied time, an outcome precedes censoring. */
  readonly times: Float64Array;
  readonly isCensored: Uint8Array;
  /** Each stratum has a separate baseline hazard. */
  readonly strata: Int32Array;
  /** Centered columns with a standard deviation of at most about 1. */
  readonly covariates: readonly Float64Array[];
}

export interface CensoringModel {
  /** The log hazard ratio of each covariate. */
  readonly coefficients: Float64Array;
  /** 1 ÷ the probability of being followed until the outcome was known; 0 for a censored record. */
  readonly weights: Float64Array;
  /** Observed minus expected censorings of each record. */
  readonly residuals: Float64Array;
  /**
   * Estimates the model again on a resample that has `counts[record]` copies of each record, and returns count × weight.
   * The coefficients take one Newton step, and the baseline hazards are refitted. The returned array is reused.
   */
  reestimateWeights(counts: NumericArray): Float64Array;
}

const MAX_CENSORING_WEIGHT = 100;
/** The precision of each coefficient's normal prior. It keeps the fit finite under separation and collinearity. */
const RIDGE_PENALTY = 1;
const MAX_ITERATIONS = 30;

/** The records sorted by stratum and time. All other arrays in this file are in that order. */
interface SortedFollowUp extends Omit<FollowUp, 'times'> {
  readonly order: Int32Array;
  /** The boundaries of the runs of records with equal stratum, time and status. */
  readonly runStarts: Int32Array;
}

function sortFollowUp({ times, isCensored, strata, covariates }: FollowUp): SortedFollowUp {
  const compareRecords = (a: number, b: number): number =>
    strata[a] - strata[b] || times[a] - times[b] || isCensored[a] - isCensored[b];
  const order = Int32Array.from(times.keys()).sort(compareRecords);
  const isRunStart = (index: number): boolean =>
    index === 0 || compareRecords(order[index - 1], order[index]) !== 0;
  return {
    order,
    runStarts: Int32Array.from([...order.keys().filter(isRunStart), order.length]),
    isCensored: isCensored.map((_, index) => isCensored[order[index]]),
    strata: order.map((record) => strata[record]),
    covariates: covariates.map((column) => column.map((_, index) => column[order[index]])),
  };
}

function fillHazardRatios(
  { covariates }: SortedFollowUp,
  coefficients: Float64Array,
  ratios: Float64Array,
): Float64Array {
  ratios.fill(0);
  for (const [column, values] of covariates.entries()) {
    const coefficient = coefficients[column];
    for (let index = 0; index < ratios.length; index++) ratios[index] += coefficient * values[index];
  }
  for (let index = 0; index < ratios.length; index++) ratios[index] = Math.exp(ratios[index]);
  return ratios;
}

/**
 * Fills `hazards` with each record's cumulative hazard of censoring. The `efron` estimator gives the partial
 * likelihood's residuals, and `product-limit` gives probabilities of follow-up.
 */
function fillCumulativeHazards(
  { runStarts, isCensored, strata }: SortedFollowUp,
  counts: Float64Array,
  ratios: Float64Array,
  estimator: 'efron' | 'product-limit',
  hazards: Float64Array,
): Float64Array {
  // First, `hazards` holds the summed hazard ratios of the later records of the stratum.
  for (let index = counts.length - 1, laterSum = 0; index >= 0; index--) {
    if (index + 1 < counts.length && strata[index] !== strata[index + 1]) laterSum = 0;
    hazards[index] = laterSum;
    laterSum += counts[index] * ratios[index];
  }
  let baselineHazard = 0;
  for (let run = 0; run + 1 < runStarts.length; run++) {
    const start = runStarts[run];
    const end = runStarts[run + 1];
    if (start > 0 && strata[start] !== strata[start - 1]) baselineHazard = 0;
    let tiedCount = 0;
    let tiedSum = 0;
    for (let index = start; isCensored[start] && index < end; index++) {
      tiedCount += counts[index];
      tiedSum += counts[index] * ratios[index];
    }
    const laterSum = hazards[end - 1];
    let runHazard = baselineHazard;
    if (estimator === 'efron') {
      for (let remaining = tiedCount; remaining > 0; remaining--) {
        const increment = 1 / (laterSum + (remaining / tiedCount) * tiedSum);
        baselineHazard += increment;
        runHazard += (remaining / tiedCount) * increment;
      }
    } else if (tiedCount > 0) {
      baselineHazard += (tiedCount / tiedSum) * Math.log1p(tiedSum / laterSum);
      runHazard = baselineHazard;
    }
    for (let index = start; index < end; index++) hazards[index] = runHazard * ratios[index];
  }
  return hazards;
}

/** Returns the gradient of the penalized log partial likelihood, and replaces `hazards` with the residuals. */
function computeGradient(
  { covariates, isCensored }: SortedFollowUp,
  counts: Float64Array,
  hazards: Float64Array,
  coefficients: Float64Array,
): Float64Array {
  for (let index = 0; index < hazards.length; index++)
    hazards[index] = counts[index] * (isCensored[index] - hazards[index]);
  return coefficients.map((coefficient, column) => {
    const values = covariates[column];
    let sum = -RIDGE_PENALTY * coefficient;
    for (let index = 0; index < values.length; index++) sum += hazards[index] * values[index];
    return sum;
  });
}

/** Returns the lower triangle of the penalized information matrix. */
function computeInformation(
  { covariates, runStarts, isCensored, strata }: SortedFollowUp,
  ratios: Float64Array,
  hazards: Float64Array,
): Float64Array[] {
  const columnCount = covariates.length;
  const createVector = (): Float64Array => new Float64Array(columnCount);
  const information = covariates.map((_, row) => createVector().fill(RIDGE_PENALTY, row, row + 1));
  const [vector, laterTotals, tiedTotals] = [createVector(), createVector(), createVector()];
  const addOuterProduct = (scale: number): void => {
    for (let row = 0; row < columnCount; row++) {
      const cells = information[row];
      const factor = scale * vector[row];
      for (let column = 0; column <= row; column++) cells[column] += factor * vector[column];
    }
  };
  let laterSum = 0;
  for (let run = runStarts.length - 2; run >= 0; run--) {
    const [start, end] = [runStarts[run], runStarts[run + 1]];
    if (strata[start] !== strata[end]) {
      laterSum = 0;
      laterTotals.fill(0);
    }
    let tiedSum = 0;
    tiedTotals.fill(0);
    for (let index = start; index < end; index++) {
      tiedSum += ratios[index];
      for (let column = 0; column < columnCount; column++) {
        vector[column] = covariates[column][index];
        tiedTotals[column] += ratios[index] * vector[column];
      }
      addOuterProduct(hazards[index]);
    }
    for (let remaining = isCensored[start] * (end - start); remaining > 0; remaining--) {
      const fraction = remaining / (end - start);
      for (let column = 0; column < columnCount; column++)
        vector[column] =
          (laterTotals[column] + fraction * tiedTotals[column]) / (laterSum + fraction * tiedSum);
      addOuterProduct(-1);
    }
    laterSum += tiedSum;
    for (let column = 0; column < columnCount; column++) laterTotals[column] += tiedTotals[column];
  }
  return information;
}

export function fitCensoringModel(followUp: FollowUp): CensoringModel {
  const sorted = sortFollowUp(followUp);
  const { order, isCensored } = sorted;
  const createColumn = (): Float64Array => new Float64Array(order.length);
  const [counts, ratios, hazards] = [createColumn().fill(1), createColumn(), createColumn()];
  const restoreOrder = (values: Float64Array): Float64Array => {
    const valuesByRecord = createColumn();
    for (const [index, record] of order.entries()) valuesByRecord[record] = values[index];
    return valuesByRecord;
  };

  let coefficients = new Float64Array(followUp.covariates.length);
  let solve: (gradient: Float64Array) => Float64Array;
  for (let iteration = 0; ; iteration++) {
    fillCumulativeHazards(sorted, counts, fillHazardRatios(sorted, coefficients, ratios), 'efron', hazards);
    solve = createCholeskySolver(computeInformation(sorted, ratios, hazards));
    const step = solve(computeGradient(sorted, counts, hazards, coefficients));
    const stepLength = Math.hypot(...step);
    if (stepLength < 1e-8 || iteration === MAX_ITERATIONS) break;
    // A full Newton step can overshoot far from the optimum.
    coefficients = coefficients.map(
      (coefficient, column) => coefficient + step[column] / Math.max(1, stepLength),
    );
  }
  const residuals = restoreOrder(hazards);

  function fillWeights(hazardRatios: Float64Array, weights: Float64Array): Float64Array {
    fillCumulativeHazards(sorted, counts, hazardRatios, 'product-limit', hazards);
    for (let index = 0; index < order.length; index++) {
      weights[order[index]] =
        isCensored[index] || counts[index] === 0
          ? 0
          : counts[index] * Math.min(Math.exp(hazards[index]), MAX_CENSORING_WEIGHT);
    }
    return weights;
  }
  const weights = fillWeights(ratios, createColumn());
  const [resampleRatios, resampleWeights] = [createColumn().fill(1), createColumn()];
  return {
    coefficients,
    weights,
    residuals,
    reestimateWeights(recordCounts) {
      for (let index = 0; index < order.length; index++) counts[index] = recordCounts[order[index]];
      if (coefficients.length > 0) {
        fillCumulativeHazards(sorted, counts, ratios, 'efron', hazards);
        const step = solve(computeGradient(sorted, counts, hazards, coefficients));
        fillHazardRatios(
          sorted,
          step.map((change, column) => coefficients[column] + change),
          resampleRatios,
        );
      }
      return fillWeights(resampleRatios, resampleWeights);
    },
  };
}
