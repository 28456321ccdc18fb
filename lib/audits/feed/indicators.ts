// Converts a variable's values into the daily proportions that are tested for a change.
import { bisectLeft, cumsum, range, sort } from 'd3-array';
import type { Variable } from '../../cohort/records.ts';
import { MAX_SMALL_COUNT } from '../../rendering/small-counts.ts';
import type { Calendar, Criterion, Indicator } from './change-points.ts';

/** One value for each record. */
export interface FeedVariable extends Pick<Variable, 'name' | 'attribute' | 'source'> {
  /** NaN if missing. With `categories`, each value is an index into it. */
  readonly values: Float64Array;
  readonly categories?: readonly string[];
  /** For a numeric channel: 1 if all of a record's measurements are equal, 0 if not, and NaN if it has fewer than 3. */
  readonly constantFlags?: Float64Array;
  /** For a channel: the number of measurements, or NaN if there is none. */
  readonly measurementCounts?: Float64Array;
  /** 1 if the value is missing only because the stay has not ended. Such a record is not counted. */
  readonly pendingFlags?: Uint8Array;
}

export interface VariableIndicator extends Indicator {
  readonly kind: 'missing' | 'distribution' | 'constant' | 'measurement-count';
}

/** Returns 1 if the value in `row` is missing, 0 if not, and NaN if it is pending. */
export const getMissingFlag = ({ values, pendingFlags }: FeedVariable, row: number): number =>
  pendingFlags?.[row] ? Number.NaN : Number(Number.isNaN(values[row]));

const isLargeChange = (before: number, after: number): boolean => Math.abs(after - before) >= 0.2;

/** Whether a proportion of at least 5% nearly vanished, or appeared. */
export const isTenfoldChange = (before: number, after: number): boolean =>
  Math.abs(after - before) >= 0.05 && 10 * Math.min(before, after) <= Math.max(before, after);

/** It is symmetric, so that the fraction above a high quantile is tested like the fraction below a low one. */
const isDistributionChange = (before: number, after: number): boolean =>
  isLargeChange(before, after) || isTenfoldChange(before, after) || isTenfoldChange(1 - before, 1 - after);

export const criteria = {
  fraction: { toleratedOddsRatio: 1.5, isMaterial: (before, after) => Math.abs(after - before) >= 0.1 },
  // A rarely measured variable can stop while the missing fraction moves by less than 10 points.
  missing: {
    toleratedOddsRatio: 1.25,
    isMaterial: (before, after) => Math.abs(after - before) >= 0.1 || isTenfoldChange(1 - before, 1 - after),
  },
  category: { toleratedOddsRatio: 1.5, isMaterial: isDistributionChange },
  quantile: { toleratedOddsRatio: 2, isMaterial: isDistributionChange },
  alertRate: { toleratedOddsRatio: 1.5, isMaterial: (before, after) => Math.abs(after - before) >= 0.05 },
  // One week is not tested, because a holiday can halve its admissions.
  volume: {
    toleratedOddsRatio: 1.25,
    minLength: 2,
    isMaterial: (before, after) => Math.min(before, after) <= 0.6 * Math.max(before, after),
  },
} as const satisfies Record<string, Criterion>;

const QUANTILE_LEVELS = [0.02, 0.05, 0.1, 0.25, 0.5, 0.75, 0.9, 0.95, 0.98];
const MAX_QUANTILE_SAMPLE_SIZE = 2000;

/** Returns the cumulative daily count of each level. `getLevel` returns NaN for a record that is not counted. */
function countLevels(
  { days, dayCount }: Calendar,
  levelCount: number,
  getLevel: (row: number) => number,
): Float64Array[] {
  const counts = range(levelCount).map(() => new Float64Array(dayCount + 1));
  for (let row = 0; row < days.length; row++) {
    const level = getLevel(row);
    if (level >= 0) counts[level][days[row] + 1]++;
  }
  return counts.map((dailyCounts) => cumsum(dailyCounts));
}

const addArrays = (first: Float64Array, second: Float64Array): Float64Array =>
  first.map((value, index) => value + second[index]);

/** `getFlag` returns 0 or 1, or NaN for a record that is not counted. */
export function createFlagIndicator(
  calendar: Calendar,
  criterion: Criterion,
  getFlag: (row: number) => number,
): Indicator {
  const [otherCounts, counts] = countLevels(calendar, 2, getFlag);
  return { counts, totals: addArrays(otherCounts, counts), criterion };
}

/** Creates the proportion of `values` at or below each of their quantiles and outlier limits. */
export function createQuantileIndicators(calendar: Calendar, values: Float64Array): Indicator[] {
  const stride = Math.ceil(values.length / MAX_QUANTILE_SAMPLE_SIZE);
  const sample = Float64Array.from(range(0, values.length, stride), (row) => values[row])
    .filter((value) => !Number.isNaN(value))
    .sort();
  if (sample.length === 0) return [];
  const getQuantile = (level: number): number => sample[Math.floor(level * sample.length)];
  // A fault in part of the records moves the outer quantiles, but hardly these outlier limits.
  const [low, high] = [getQuantile(0.05), getQuantile(0.95)];
  const outlierLimits = [low - 2 * (high - low), high + 2 * (high - low)].filter(
    (limit) => limit > sample[0] && limit < sample[sample.length - 1],
  );
  const cuts = sort(new Set([...QUANTILE_LEVELS.map(getQuantile), ...outlierLimits]));
  const counts = countLevels(calendar, cuts.length + 1, (row) =>
    Number.isNaN(values[row]) ? Number.NaN : bisectLeft(cuts, values[row]),
  );
  for (let level = 1; level < counts.length; level++)
    counts[level] = addArrays(counts[level], counts[level - 1]);
  const totals = counts[cuts.length];
  return cuts.map((_, level) => ({ counts: counts[level], totals, criterion: criteria.quantile }));
}

function createCategoryIndicators(calendar: Calendar, values: Float64Array, levelCount: number): Indicator[] {
  const countsByLevel = countLevels(calendar, levelCount, (row) => values[row]);
  const totals = countsByLevel.reduce(addArrays);
  return countsByLevel
    .filter((counts) => counts[calendar.dayCount] > MAX_SMALL_COUNT)
    .map((counts) => ({ counts, totals, criterion: criteria.category }));
}

/** Creates the proportion of `values` that equal the previous one, which rises if a value is stuck. */
function createRepetitionIndicator(calendar: Calendar, values: Float64Array): Indicator {
  let previousValue = Number.NaN;
  return createFlagIndicator(calendar, criteria.fraction, (row) => {
    if (Number.isNaN(values[row])) return Number.NaN;
    const isRepeated = values[row] === previousValue;
    previousValue = values[row];
    return Number(isRepeated);
  });
}

export function createVariableIndicators(calendar: Calendar, variable: FeedVariable): VariableIndicator[] {
  const { values, categories, constantFlags, measurementCounts } = variable;
  const indicatorsByKind: Record<VariableIndicator['kind'], Indicator[]> = {
    missing: [createFlagIndicator(calendar, criteria.missing, (row) => getMissingFlag(variable, row))],
    distribution: categories
      ? createCategoryIndicators(calendar, values, categories.length)
      : [...createQuantileIndicators(calendar, values), createRepetitionIndicator(calendar, values)],
    constant: constantFlags
      ? [createFlagIndicator(calendar, criteria.quantile, (row) => constantFlags[row])]
      : [],
    'measurement-count': measurementCounts ? createQuantileIndicators(calendar, measurementCounts) : [],
  };
  return Object.entries(indicatorsByKind).flatMap(([kind, indicators]) =>
    indicators.map((indicator) => ({ ...indicator, kind: kind as VariableIndicator['kind'] })),
  );
}

/** A daily count is a proportion of a much larger constant, so that its odds ratio is the ratio of rates. */
export function createVolumeIndicator(calendar: Calendar): Indicator {
  const { days, dayCount } = calendar;
  // An extract by discharge date begins with a few long stays, and its last day can be incomplete.
  const [firstDay, lastDay] = [days[Math.floor(days.length / 50)], dayCount - 1];
  const [counts] = countLevels(calendar, 1, (row) =>
    days[row] >= firstDay && days[row] < lastDay ? 0 : Number.NaN,
  );
  const totals = counts.map((_, day) => 10 * days.length * Math.max(0, Math.min(day, lastDay) - firstDay));
  return { counts, totals, criterion: criteria.volume };
}
