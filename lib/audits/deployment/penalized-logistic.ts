import { createCholeskySolver } from '../../statistics/cholesky.ts';
import type { NumericArray } from '../../statistics/discrimination.ts';
import { sigmoid } from '../../statistics/sigmoid.ts';

export interface LogisticData {
  readonly outcomes: NumericArray;
  /** Added to each row's log odds. Default: 0. */
  readonly offsets?: NumericArray;
}

/** A covariate whose slope has a normal prior with mean 0 and standard deviation `priorSd`. */
export interface PenalizedTerm {
  readonly values: Float64Array;
  readonly priorSd: number;
}

export interface PenalizedFit {
  readonly intercept: number;
  readonly slopes: Float64Array;
  /** The fitted probability of each row. */
  readonly probabilities: Float64Array;
  /** The log likelihood minus the penalty. */
  readonly objective: number;
}

/** Fits a logistic regression on a few `terms`. The priors keep the estimate finite, provided that both outcomes occur. */
export function fitPenalizedLogistic(
  { outcomes, offsets }: LogisticData,
  terms: readonly PenalizedTerm[],
): PenalizedFit {
  const columns = [new Float64Array(outcomes.length).fill(1), ...terms.map(({ values }) => values)];
  const precisions = [0, ...terms.map(({ priorSd }) => priorSd ** -2)];
  const coefficients = new Float64Array(columns.length);
  const probabilities = new Float64Array(outcomes.length);
  for (let iteration = 0; iteration < 100; iteration++) {
    const gradient = coefficients.map((coefficient, term) => -coefficient * precisions[term]);
    const information = precisions.map((precision, term) =>
      new Float64Array(columns.length).with(term, precision),
    );
    for (let row = 0; row < outcomes.length; row++) {
      let logit = offsets?.[row] ?? 0;
      for (let term = 0; term < columns.length; term++) logit += coefficients[term] * columns[term][row];
      const probability = sigmoid(logit);
      probabilities[row] = probability;
      for (let term = 0; term < columns.length; term++) {
        gradient[term] += (outcomes[row] - probability) * columns[term][row];
        const weightedValue = probability * (1 - probability) * columns[term][row];
        for (let other = 0; other <= term; other++)
          information[term][other] += weightedValue * columns[other][row];
      }
    }
    const step = createCholeskySolver(information)(gradient);
    const stepLength = Math.hypot(...step);
    if (stepLength < 1e-10) break;
    // Limits the step length to 1, because a full Newton step can overshoot far from the optimum.
    for (let term = 0; term < columns.length; term++)
      coefficients[term] += step[term] / Math.max(1, stepLength);
  }
  const penalty = coefficients.reduce((total, value, term) => total + (precisions[term] * value ** 2) / 2, 0);
  const objective = probabilities.reduce(
    (total, probability, row) => total + Math.log(outcomes[row] ? probability : 1 - probability),
    -penalty,
  );
  return { intercept: coefficients[0], slopes: coefficients.slice(1), probabilities, objective };
}
