// Finds the variables on which the effect of showing an alert depends, by forward selection on the holdout comparison.
import { quantile, range, rollup, sum } from 'd3-array';
import jStat from 'jstat';
import { getRowWidth } from '../../features/features.ts';
import {
  compareAlertedEvents,
  computeAlertSeverity,
  type HoldoutComparison,
  selectTermRows,
  standardizeOnRows,
} from './effects.ts';
import { gatherValues } from './log.ts';
import type { MitigationInput } from './mitigations/mitigation.ts';
import { fitPenalizedLogistic, type PenalizedTerm } from './penalized-logistic.ts';

export interface EffectModifiers {
  /** The selected variables, in order of selection. Empty if the effect shows no heterogeneity. */
  readonly names: readonly string[];
  /** Their terms in the log relative risk, by log row. */
  readonly terms: readonly PenalizedTerm[];
  /** The p-value for a uniform effect, with a Bonferroni correction for the number of candidates. */
  readonly pValue: number;
}

const SIGNIFICANCE_LEVEL = 0.05;
const MAX_MODIFIER_COUNT = 8;
/** The score statistic is unreliable for rare categories, so this many candidates get a likelihood ratio test. */
const SHORTLIST_SIZE = 5;
/** Prior standard deviations, in log relative risk per standard deviation of a modifier. */
const [SLOPE_PRIOR_SD, HINGE_PRIOR_SD] = [0.5, 0.25];
/** Encoded features are clamped to this magnitude, so that an outlier cannot get an extreme correction. */
const MAX_ENCODED_VALUE = 3;

interface Candidates {
  readonly names: readonly string[];
  /** Returns every candidate's value. The array is valid until the next call. */
  readRow(row: number): Float64Array;
  readColumn(candidate: number, rows: ArrayLike<number>): Float64Array;
}

/** The candidates are the feature columns, the score, the admission time and an indicator of each release. */
function createCandidates(
  { log, features, times }: MitigationInput,
  eventRows: readonly number[],
): Candidates {
  const width = getRowWidth(features);
  const releases = [...new Set(gatherValues(log.release, eventRows))];
  const logColumns = [
    { name: 'the score', values: computeAlertSeverity(log) },
    ...(times ? [{ name: 'time', values: standardizeOnRows(times, eventRows) }] : []),
  ];
  const logReaders = [
    ...logColumns.map(
      ({ values }) =>
        (row: number) =>
          values[row],
    ),
    ...releases.map((release) => (row: number) => +(log.release[row] === release)),
  ];
  const clampValue = (value: number): number =>
    Math.max(-MAX_ENCODED_VALUE, Math.min(MAX_ENCODED_VALUE, value || 0));
  const rowBuffer = new Float64Array(width + logReaders.length);
  return {
    names: [
      ...features.columns.map(({ variable }) => variable),
      ...logColumns.map(({ name }) => name),
      ...releases.map(() => 'the release'),
    ],
    readRow(row) {
      const values = features.row(row);
      for (let column = 0; column < width; column++) rowBuffer[column] = clampValue(values[column]);
      for (let index = 0; index < logReaders.length; index++)
        rowBuffer[width + index] = logReaders[index](row);
      return rowBuffer;
    },
    readColumn: (candidate, rows) =>
      Float64Array.from(
        rows,
        logReaders[candidate - width] ?? ((row) => clampValue(features.row(row)[candidate])),
      ),
  };
}

/** Returns the candidates that are not constant on `rows`, by descending score statistic. */
function rankCandidates(
  { names, readRow }: Candidates,
  { rows, outcomes }: HoldoutComparison,
  probabilities: Float64Array,
): number[] {
  const [scores, sums, squareSums] = range(3).map(() => new Float64Array(names.length));
  let weightSum = 0;
  rows.forEach((row, index) => {
    const values = readRow(row);
    const [residual, weight] = [
      outcomes[index] - probabilities[index],
      probabilities[index] * (1 - probabilities[index]),
    ];
    weightSum += weight;
    for (let candidate = 0; candidate < values.length; candidate++) {
      scores[candidate] += residual * values[candidate];
      sums[candidate] += weight * values[candidate];
      squareSums[candidate] += weight * values[candidate] ** 2;
    }
  });
  const variances = squareSums.map((squareSum, candidate) => squareSum - sums[candidate] ** 2 / weightSum);
  const statistics = scores.map((score, candidate) => score ** 2 / variances[candidate]);
  return range(names.length)
    .filter((candidate) => variances[candidate] > 1e-9 * weightSum)
    .sort((a, b) => statistics[b] - statistics[a]);
}

/** Returns a linear term and, unless `values` is binary, a hinge at each quartile of the withheld events. */
function createSplineTerms(values: Float64Array, withheldRows: readonly number[]): PenalizedTerm[] {
  const withheldValues = gatherValues(values, withheldRows);
  const quartiles = new Set(withheldValues).size > 2 ? [0.25, 0.5, 0.75] : [];
  const knots = new Set(quartiles.map((fraction) => quantile(withheldValues, fraction) ?? 0));
  return [
    { values, priorSd: SLOPE_PRIOR_SD },
    ...Array.from(knots, (knot) => ({
      values: values.map((value) => Math.max(0, value - knot)),
      priorSd: HINGE_PRIOR_SD,
    })),
  ];
}

/** Returns the factor, at least 1, by which a patient's repeated rows inflate a likelihood ratio statistic. */
function computeDesignEffect(
  patients: Int32Array,
  { rows, outcomes }: HoldoutComparison,
  probabilities: Float64Array,
): number {
  const residuals = probabilities.map((probability, index) => outcomes[index] - probability);
  const patientResiduals = rollup(
    residuals.keys(),
    (indices) => sum(indices, (index) => residuals[index]),
    (index) => patients[rows[index]],
  );
  const sumSquares = (values: Iterable<number>): number => sum(values, (value) => value ** 2);
  return Math.max(1, sumSquares(patientResiduals.values()) / sumSquares(residuals));
}

/**
 * Adds one variable at a time while its test is significant, so a uniform effect usually selects none and costs no
 * precision. Requires a log in which some patients were withheld at random.
 */
export function selectEffectModifiers(
  input: MitigationInput,
  comparison = compareAlertedEvents(input.log),
): EffectModifiers {
  const { rows, outcomes } = comparison;
  const candidates = createCandidates(input, rows);
  const withheldRows = rows.filter((_, index) => outcomes[index]);
  const selected: number[] = [];
  const terms: PenalizedTerm[] = [];
  const pValues: number[] = [];
  while (selected.length < MAX_MODIFIER_COUNT) {
    const eventTerms = selectTermRows(terms, rows);
    const { probabilities, objective } = fitPenalizedLogistic(comparison, eventTerms);
    const ranking = rankCandidates(candidates, comparison, probabilities).filter(
      (candidate) => !selected.includes(candidate),
    );
    const designEffect = computeDesignEffect(input.patients, comparison, probabilities);
    const tests = ranking.slice(0, SHORTLIST_SIZE).map((candidate) => {
      const values = standardizeOnRows(candidates.readColumn(candidate, rows), range(rows.length));
      const fit = fitPenalizedLogistic(comparison, [...eventTerms, { values, priorSd: SLOPE_PRIOR_SD }]);
      return { candidate, statistic: Math.max(0, (2 * (fit.objective - objective)) / designEffect) };
    });
    const [best] = tests.sort((a, b) => b.statistic - a.statistic);
    const pValue = best
      ? Math.min(1, ranking.length * 2 * jStat.normal.cdf(-Math.sqrt(best.statistic), 0, 1))
      : 1;
    pValues.push(pValue);
    if (!(pValue < SIGNIFICANCE_LEVEL)) break;
    selected.push(best.candidate);
    const values = candidates.readColumn(best.candidate, range(input.log.alert.length));
    terms.push(...createSplineTerms(standardizeOnRows(values, rows), withheldRows));
  }
  return {
    names: [...new Set(selected.map((candidate) => candidates.names[candidate]))],
    terms,
    pValue: pValues[0],
  };
}
