// Detects a change of a model that is known only by its recorded scores, from the relation between inputs and score.
import { deviation, extent, mean, quantile, range, sort } from 'd3-array';
import { createCholeskySolver } from '../../statistics/cholesky.ts';
import { toClippedLogit } from '../../statistics/recalibration.ts';
import { createCalendar, findChangePoints } from './change-points.ts';
import { type ChangeInterval, type DetectionOptions, type Feed, toChangeInterval } from './detect.ts';
import { computeFrequencies, selectValues } from './diagnose.ts';
import { createFlagIndicator, createQuantileIndicators, criteria, type FeedVariable } from './indicators.ts';

const MAX_CATEGORY_COLUMNS = 8;
const MAX_COLUMNS = 300;
const MAX_FITTED_ROWS = 5000;
/** A residual below this fraction of the score's standard deviation is too small to matter, and counts as 0. */
const MIN_RELATIVE_RESIDUAL = 0.1;

/** Missing values become 0, which is the mean. */
function standardize(values: Float64Array): Float64Array {
  const [center, scale] = [mean(values) ?? 0, deviation(values) || 1];
  return values.map((value) => (value - center) / scale || 0);
}

function encodeVariable({ values, categories }: FeedVariable): Float64Array[] {
  const missingFlags = values.map((value) => Number(Number.isNaN(value)));
  if (categories) {
    const frequencies = computeFrequencies(selectValues(values, [0, values.length]));
    const levels = sort(frequencies, ([, fraction]) => -fraction).slice(0, MAX_CATEGORY_COLUMNS);
    return levels.map(([level]) => values.map((value) => Number(value === level)));
  }
  const [low, high] = [0.005, 0.995].map((level) => quantile(values, level) ?? 0);
  return [values.map((value) => Math.min(high, Math.max(low, value))), missingFlags];
}

/** Returns the residuals of a ridge regression of `target` on `columns`. They are NaN where `target` is. */
function computeResiduals(columns: readonly Float64Array[], target: Float64Array): Float64Array {
  const stride = Math.ceil(target.length / MAX_FITTED_ROWS);
  const rows = range(0, target.length, stride).filter((row) => !Number.isNaN(target[row]));
  const multiply = (first: Float64Array, second: Float64Array): number =>
    rows.reduce((total, row) => total + first[row] * second[row], 0);
  const matrix = columns.map((first, index) =>
    Float64Array.from(columns, (second, otherIndex) =>
      otherIndex > index ? 0 : multiply(first, second) + Number(otherIndex === index),
    ),
  );
  const coefficients = createCholeskySolver(matrix)(
    Float64Array.from(columns, (column) => multiply(column, target)),
  );
  return target.map((value, row) =>
    columns.reduce((residual, column, index) => residual - coefficients[index] * column[row], value),
  );
}

/**
 * Regresses `scores` on `feed.variables` over all records, and lists the abrupt changes in the distribution of the
 * residuals, or in their association with an input. A change in case mix alone changes neither.
 */
export function detectRelationChanges(
  { admitted, variables }: Feed,
  scores: Float64Array,
  { falseAlarmRate }: DetectionOptions,
): ChangeInterval[] {
  const [minScore = 0, maxScore = 0] = extent(scores);
  const target = minScore >= 0 && maxScore <= 1 ? scores.map(toClippedLogit) : scores;
  const columns = variables.flatMap(encodeVariable).slice(0, MAX_COLUMNS).map(standardize);
  if (columns.length === 0) return [];
  const minResidual = MIN_RELATIVE_RESIDUAL * (deviation(target) ?? 0);
  const residuals = computeResiduals([target.map(() => 1), ...columns], target).map((residual) =>
    Math.abs(residual) < minResidual ? 0 : residual,
  );
  const calendar = createCalendar(admitted);
  const indicators = [
    ...createQuantileIndicators(calendar, residuals),
    ...columns.map((column) =>
      createFlagIndicator(calendar, criteria.quantile, (row) =>
        Number.isNaN(residuals[row]) ? Number.NaN : Number(residuals[row] * column[row] > 0),
      ),
    ),
  ];
  return findChangePoints(indicators, calendar, falseAlarmRate).map((changePoint) =>
    toChangeInterval(calendar, changePoint),
  );
}
