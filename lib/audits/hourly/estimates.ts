// 95% intervals clustered by patient, from each stay's influence on an estimate. A bootstrap would need thousands of
// passes over a log of millions of scores, and at that size the two methods agree.
import { sum } from 'd3-array';
import { computeBoundaryInterval } from '../../statistics/bootstrap.ts';
import type { Stay } from './stays.ts';

/** A value that cannot be computed is NaN. */
export interface Estimate {
  readonly value: number;
  readonly lower?: number;
  readonly upper?: number;
}

const NORMAL_QUANTILE = 1.959964;

/** The interval is symmetric in the logit of a proportion or the logarithm of a rate, so it stays in range. */
export function computeLinearizedInterval<Item extends Pick<Stay, 'patient'>>(
  value: number,
  stays: readonly Item[],
  kind: 'proportion' | 'rate',
  computeInfluence: (stay: Item, stayIndex: number) => number,
  minStandardError = 0,
): Estimate {
  if (!Number.isFinite(value)) return { value: Number.NaN };
  const influences = new Float64Array(
    stays.reduce((maximum, { patient }) => Math.max(maximum, patient + 1), 0),
  );
  stays.forEach((stay, stayIndex) => {
    influences[stay.patient] += computeInfluence(stay, stayIndex);
  });
  const standardError = Math.max(
    minStandardError,
    Math.sqrt(influences.reduce((total, influence) => total + influence * influence, 0)),
  );
  const factor = Math.exp(
    (NORMAL_QUANTILE * standardError) / (kind === 'proportion' ? value * (1 - value) : value),
  );
  if (!(factor > 1 + 1e-9 && Number.isFinite(factor))) return { value };
  const scaleValue = (multiplier: number): number =>
    (value * multiplier) / (kind === 'proportion' ? 1 - value + value * multiplier : 1);
  return { value, lower: scaleValue(1 / factor), upper: scaleValue(factor) };
}

/** Returns a binomial interval for a proportion of 0 or 1, where every patient's influence is 0. */
export function computeBoundaryEstimate(value: number, patientCount: number): Estimate {
  const [lower, upper] = computeBoundaryInterval(value, patientCount, 0.95);
  return { value, lower, upper };
}

/** Estimates the sum of `getNumerator` over `stays` divided by the sum of `getDenominator`. */
export function estimateRatio<Item extends Pick<Stay, 'patient'>>(
  stays: readonly Item[],
  kind: 'proportion' | 'rate',
  getNumerator: (stay: Item) => number,
  getDenominator: (stay: Item) => number,
): Estimate {
  const denominatorSum = sum(stays, getDenominator);
  const value = sum(stays, getNumerator) / denominatorSum;
  if (kind === 'proportion' && (value === 0 || value === 1)) {
    return computeBoundaryEstimate(
      value,
      new Set(stays.filter(getDenominator).map(({ patient }) => patient)).size,
    );
  }
  return computeLinearizedInterval(
    value,
    stays,
    kind,
    (stay) => (getNumerator(stay) - value * getDenominator(stay)) / denominatorSum,
  );
}
