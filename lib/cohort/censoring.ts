// Weights a cohort's records so that they also represent those that were censored before the horizon.
import { deviation, mean, quantileSorted, rollups, sort, sum } from 'd3-array';
import { InputError } from '../errors.ts';
import { type FollowUp, fitCensoringModel } from '../statistics/censoring-model.ts';
import type { Censoring } from './cohort.ts';

/** Follow-up before any modeling. `times` is capped at the horizon. */
export interface ObservedFollowUp extends Pick<FollowUp, 'times' | 'isCensored'> {
  readonly horizon: number;
  /** When each record starts, if the cohort has dates or years. */
  readonly entryTimes?: Float64Array;
}

/** A variable that is known when the prediction is made, with NaN where it is missing. */
export interface CensoringPredictor {
  readonly name: string;
  readonly values: Float64Array;
  /** True if `values` holds category indices. */
  readonly isCategorical?: boolean;
}

/** The topic of the note that a cohort with censored records has, by its `censoring` method. */
export const censoringTopics = { weight: 'censoring-weights', exclude: 'censoring' } as const;

/**
 * The label of a re-audit's exclusion of training records. It removes no censored record, so the censoring model keeps
 * those that it removes; otherwise censoring would seem more common than it is.
 */
export const TRAINING_EXCLUSION = 'Used to train or calibrate a frozen model';

/** The minimum fraction of the records without an event that must be followed to the horizon. */
const MIN_FOLLOWED_FRACTION = 0.05;
const MIN_FOLLOWED_COUNT = 10;
/** The maximum fraction of records that no weighted record may represent. */
const MAX_UNREPRESENTED_FRACTION = 0.03;
/** The number of covariates, those most correlated with censoring, that are checked for ruling out follow-up. */
const CHECKED_COVARIATE_COUNT = 3;
const MIN_FOLLOWED_PER_STRATUM = 20;
const MAX_STRATUM_COUNT = 20;
const MAX_COVARIATE_COUNT = 20;
const CENSORED_PER_COVARIATE = 10;
/** Limits the influence of data errors, because the censored records' values are not cleaned. */
const WINSORIZED_FRACTION = 0.005;

/** Counts the censored records and those followed to the horizon at each of `values`, highest first. */
function countByValue(
  { times, isCensored, horizon }: ObservedFollowUp,
  values: Float64Array = new Float64Array(),
): [value: number, { censoredCount: number; followedCount: number }][] {
  const counts = rollups(
    values.keys(),
    (records) => ({
      censoredCount: sum(records, (record) => isCensored[record]),
      followedCount: sum(records, (record) => Number(times[record] >= horizon)),
    }),
    (record) => values[record],
  );
  return sort(counts, ([value]) => -value);
}

/**
 * Returns the lowest of `values` from which almost nobody is followed to the horizon, or Infinity. No weight can
 * represent those records, and their early events alone would inflate the event rate.
 */
export function findFollowUpCutoff(followUp: ObservedFollowUp, values: Float64Array | undefined): number {
  let score = 0;
  // Shorter runs of censored records occur by chance.
  let best = { value: Number.POSITIVE_INFINITY, score: MIN_FOLLOWED_COUNT - 1 };
  for (const [value, { censoredCount, followedCount }] of countByValue(followUp, values)) {
    score += censoredCount - followedCount * (1 / MIN_FOLLOWED_FRACTION - 1);
    if (score > best.score) best = { value, score };
  }
  return best.value;
}

const FOLLOW_UP_ADVICE =
  "Set a shorter `horizon`. If a status such as discharge rules out the event, list it under the outcome's `competing`.";

/** Throws if almost none of the records that entered before `lateEntryTime` are followed to the horizon. */
export function assertEnoughFollowUp(
  { times, isCensored, horizon, entryTimes }: ObservedFollowUp,
  lateEntryTime: number,
  period: string,
): void {
  const isIncluded = (record: number): boolean => !entryTimes || entryTimes[record] < lateEntryTime;
  const censoredCount = sum(isCensored, (value, record) => value * Number(isIncluded(record)));
  const followedCount = sum(times, (time, record) => Number(time >= horizon && isIncluded(record)));
  const hasEnoughRecords = followedCount >= MIN_FOLLOWED_COUNT || followedCount >= sum(isCensored);
  if (hasEnoughRecords && followedCount >= MIN_FOLLOWED_FRACTION * (followedCount + censoredCount)) return;
  throw new InputError(
    `Almost no record is followed for the outcome's \`horizon\` of ${period}, so its event rate cannot be estimated. ${FOLLOW_UP_ADVICE}`,
  );
}

/** Groups adjacent entry times, so that each stratum has enough records that were followed to the horizon. */
function assignStrata(followUp: ObservedFollowUp): Int32Array {
  const counts = countByValue(followUp, followUp.entryTimes);
  let remainingCount = sum(counts, ([, { followedCount }]) => followedCount);
  // The last year of a registry has little follow-up, so years are merged only when they must be.
  const isYearly = counts.length <= 3 * MAX_STRATUM_COUNT;
  const minCount = Math.max(MIN_FOLLOWED_PER_STRATUM, isYearly ? 0 : remainingCount / MAX_STRATUM_COUNT);
  const stratumByEntryTime = new Map<number, number>();
  let [stratum, stratumCount] = [0, 0];
  for (const [entryTime, { followedCount }] of counts) {
    if (stratumCount >= minCount && remainingCount >= minCount) [stratum, stratumCount] = [stratum + 1, 0];
    stratumByEntryTime.set(entryTime, stratum);
    stratumCount += followedCount;
    remainingCount -= followedCount;
  }
  return Int32Array.from(
    followUp.entryTimes ?? followUp.times,
    (entryTime) => stratumByEntryTime.get(entryTime) ?? 0,
  );
}

/** Yields a centered indicator for each common category and for missingness, or the standardized values. */
function* encodePredictor({ values, isCategorical }: CensoringPredictor): Generator<Float64Array> {
  const sortedValues = values.filter(Number.isFinite).sort();
  const createIndicator = (predicate: (value: number) => boolean): Float64Array => {
    const indicator = values.map((value) => Number(predicate(value)));
    const frequency = mean(indicator) as number;
    return indicator.map((value) => value - frequency);
  };
  if (sortedValues.length === 0) return;
  if (sortedValues.length < values.length) yield createIndicator((value) => !Number.isFinite(value));
  const [minimum, maximum] = [sortedValues[0], sortedValues[sortedValues.length - 1]];
  if (isCategorical || sortedValues.every((value) => value === minimum || value === maximum)) {
    const categories = sort(
      rollups(sortedValues, ({ length }) => length, Number),
      ([, count]) => -count,
    );
    // With two categories, one indicator determines the other.
    for (const [category] of categories.slice(Number(categories.length <= 2), MAX_COVARIATE_COUNT))
      yield createIndicator((value) => value === category);
    return;
  }
  const [low, high] = [WINSORIZED_FRACTION, 1 - WINSORIZED_FRACTION].map(
    (fraction) => quantileSorted(sortedValues as unknown as number[], fraction) as number,
  );
  const clippedValues = values.map((value) => Math.max(low, Math.min(high, value)));
  const [center, scale] = [mean(clippedValues) as number, deviation(clippedValues) as number];
  if (low < high) yield clippedValues.map((value) => (value - center) / scale || 0);
}

/**
 * Models censoring on entry time and on the `predictors` that are most correlated with it, and returns the weights.
 * Throws if censoring is almost certain for some kind of record.
 */
export async function estimateCensoring(
  observed: ObservedFollowUp,
  predictors: AsyncIterable<CensoringPredictor> | Iterable<CensoringPredictor>,
): Promise<Omit<Censoring, 'patients'>> {
  const { times, isCensored, entryTimes } = observed;
  const baseFollowUp = { times, isCensored, strata: assignStrata(observed), covariates: [] };
  const { residuals } = fitCensoringModel(baseFollowUp);
  const maxCount = Math.min(MAX_COVARIATE_COUNT, Math.floor(sum(isCensored) / CENSORED_PER_COVARIATE));
  let selected: { name: string; column: Float64Array; score: number }[] = [];
  const addPredictor = (predictor: CensoringPredictor): void => {
    for (const column of encodePredictor(predictor)) {
      const score =
        sum(column, (value, record) => value * residuals[record]) ** 2 / sum(column, (value) => value ** 2);
      selected = sort(
        [...selected, { name: predictor.name, column, score }],
        (candidate) => -candidate.score,
      ).slice(0, maxCount);
    }
  };
  if (entryTimes) addPredictor({ name: 'time', values: entryTimes });
  for await (const predictor of predictors) addPredictor(predictor);

  const followUp = { ...baseFollowUp, covariates: selected.map(({ column }) => column) };
  const { weights, coefficients } = fitCensoringModel(followUp);
  for (const [index, { name, column }] of selected.slice(0, CHECKED_COVARIATE_COUNT).entries()) {
    const values = column.map((value) => value * Math.sign(coefficients[index]));
    const cutoff = findFollowUpCutoff(observed, values);
    const unrepresentedCount = sum(values, (value, record) => (value >= cutoff ? 1 - weights[record] : 0));
    // The second limit allows for sampling error in a small cohort.
    if (
      unrepresentedCount <= Math.max(MAX_UNREPRESENTED_FRACTION * times.length, 2 * Math.sqrt(times.length))
    )
      continue;
    throw new InputError(
      `Records with some values of "${name}" are almost never followed to the outcome's \`horizon\`, so their event rate cannot be estimated. ` +
        "If that column is the date or year of entry, name it in the cohort's `time`. Otherwise set a shorter `horizon`, or remove all records with those values.",
    );
  }
  return { followUp, weights };
}
