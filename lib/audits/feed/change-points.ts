// Finds abrupt changes in daily proportions. Each test compares a few weeks with the weeks just before them, and
// requires a step that a linear trend does not explain.
import { greatest, median, pairs, range, sum } from 'd3-array';

export const DAY_MS = 86_400_000;

/** The lengths of the tested intervals and of their reference, in periods. Over longer ones a season is not linear. */
const INTERVAL_LENGTHS = [1, 2, 3, 4];
const REFERENCE_LENGTH = 8;
/** A period is the smallest number of whole weeks that has this many admissions on average. */
const MIN_PERIOD_RECORD_COUNT = 70;
/** The log likelihood ratio in favor of the earlier proportion at which a change has ended. */
const MIN_RECOVERY_EVIDENCE = 12;

/** The z-score that a step needs in a regression with a linear trend. */
const MIN_STEP_Z_SCORE = 4;

export interface Proportion {
  readonly count: number;
  readonly total: number;
}

/** Defines which changes of a proportion are large enough to report. */
export interface Criterion {
  /** The null hypothesis includes odds ratios from the reciprocal of this value up to it. */
  readonly toleratedOddsRatio: number;
  /** The shortest tested interval, in periods. Default: 1. */
  readonly minLength?: number;
  isMaterial(before: number, after: number): boolean;
}

/** A daily proportion. Element `day` of each array is the sum over all earlier days. */
export interface Indicator {
  readonly counts: Float64Array;
  readonly totals: Float64Array;
  readonly criterion: Criterion;
}

export interface Calendar {
  /** The start of day 0, in milliseconds since 1970. */
  readonly origin: number;
  /** The day of each record. */
  readonly days: Int32Array;
  readonly dayCount: number;
  /** A multiple of 7, so that weekday patterns cancel. */
  readonly periodDays: number;
}

/** An interval of days in which `indicator` differs from its value in `referenceDay` to `startDay`. */
export interface ChangePoint<Subject extends Indicator> {
  readonly indicator: Subject;
  readonly referenceDay: number;
  readonly startDay: number;
  /** Exclusive. It equals `Calendar.dayCount` if the change continues. */
  readonly endDay: number;
}

/** `admitted` holds milliseconds since 1970, in ascending order. */
export function createCalendar(admitted: Float64Array): Calendar {
  const origin = Math.floor(admitted[0] / DAY_MS) * DAY_MS;
  const days = new Int32Array(admitted.length);
  const distinctDays = [0];
  for (let row = 1; row < days.length; row++) {
    days[row] = (admitted[row] - origin) / DAY_MS;
    if (days[row] !== days[row - 1]) distinctDays.push(days[row]);
  }
  const dayCount = (days.at(-1) ?? 0) + 1;
  // Dates that are rounded to the week or the month need a period that spans several of them.
  const resolutionDays = median(pairs(distinctDays, (first, second) => second - first)) ?? 1;
  const minPeriodDays = Math.max(4 * resolutionDays, (MIN_PERIOD_RECORD_COUNT * dayCount) / days.length);
  return { origin, days, dayCount, periodDays: 7 * Math.ceil(minPeriodDays / 7) };
}

const computeDevianceTerm = (observed: number, expected: number): number =>
  observed > 0 ? observed * Math.log(observed / expected) : 0;

/** Returns the log likelihood ratio against the hypothesis that the odds ratio is within `toleratedOddsRatio` of 1. */
export function computeEvidence(first: Proportion, second: Proportion, toleratedOddsRatio = 1): number {
  if (first.total === 0 || second.total === 0) return 0;
  const [low, high] =
    first.count * second.total < second.count * first.total ? [first, second] : [second, first];
  const ratio = toleratedOddsRatio;
  if (high.count * (low.total - low.count) <= ratio * low.count * (high.total - high.count)) return 0;
  // The expected `high.count`, given the table's margins and the odds ratio, is the root of a quadratic.
  const count = low.count + high.count;
  const linear = low.total - count + ratio * (high.total + count);
  const constant = ratio * high.total * count;
  const expected = (2 * constant) / (linear + Math.sqrt(linear ** 2 - 4 * (ratio - 1) * constant));
  return (
    computeDevianceTerm(high.count, expected) +
    computeDevianceTerm(high.total - high.count, high.total - expected) +
    computeDevianceTerm(low.count, count - expected) +
    computeDevianceTerm(low.total - low.count, low.total - count + expected)
  );
}

export const getProportion = (
  { counts, totals }: Indicator,
  startDay: number,
  endDay: number,
): Proportion => ({
  count: counts[endDay] - counts[startDay],
  total: totals[endDay] - totals[startDay],
});

/** Returns 0 if the change from `before` to `after` is not material under `criterion`. */
export const computeMaterialEvidence = (
  before: Proportion,
  after: Proportion,
  { isMaterial, toleratedOddsRatio }: Criterion,
): number =>
  isMaterial(before.count / before.total, after.count / after.total)
    ? computeEvidence(before, after, toleratedOddsRatio)
    : 0;

interface Detection {
  readonly referenceDay: number;
  readonly day: number;
  readonly endDay: number;
}

/** Regresses the daily proportion on time and a step. The step must be significant, and half of the whole difference. */
function isAbrupt(indicator: Indicator, { referenceDay, day: stepDay, endDay }: Detection): boolean {
  let [timeSquares, crossProducts] = [0, 0];
  const [before, after] = [
    [referenceDay, stepDay],
    [stepDay, endDay],
  ].map(([startDay, stopDay]) => {
    const { count, total } = getProportion(indicator, startDay, stopDay);
    const days = range(startDay, stopDay).map((day) => ({ day, ...getProportion(indicator, day, day + 1) }));
    const meanDay = sum(days, (entry) => entry.day * entry.total) / total;
    timeSquares += sum(days, (entry) => entry.total * (entry.day - meanDay) ** 2);
    crossProducts += sum(days, (entry) => entry.count * (entry.day - meanDay));
    return { count, total, meanDay };
  });
  const difference = after.count / after.total - before.count / before.total;
  const distance = after.meanDay - before.meanDay;
  const step = difference - (distance * crossProducts) / timeSquares;
  const pooled = (before.count + after.count) / (before.total + after.total);
  const variance = pooled * (1 - pooled) * (1 / before.total + 1 / after.total + distance ** 2 / timeSquares);
  return step / difference >= 0.5 && step ** 2 >= MIN_STEP_Z_SCORE ** 2 * variance;
}

/** Returns the earliest interval after `firstDay` whose evidence exceeds `minEvidence`. */
function findFirstDetection(
  indicators: readonly Indicator[],
  { dayCount, periodDays }: Calendar,
  firstDay: number,
  minEvidence: number,
): Detection | undefined {
  for (let day = firstDay + periodDays; day + periodDays <= dayCount; day++) {
    const referenceLength = Math.min(REFERENCE_LENGTH, Math.floor((day - firstDay) / periodDays));
    const referenceDay = day - referenceLength * periodDays;
    for (const indicator of indicators) {
      const { criterion } = indicator;
      const before = getProportion(indicator, referenceDay, day);
      for (const length of INTERVAL_LENGTHS) {
        const endDay = day + length * periodDays;
        if (endDay > dayCount || Math.min(length, referenceLength) < (criterion.minLength ?? 1)) continue;
        const evidence = computeMaterialEvidence(before, getProportion(indicator, day, endDay), criterion);
        if (evidence > minEvidence && isAbrupt(indicator, { referenceDay, day, endDay }))
          return { referenceDay, day, endDay };
      }
    }
  }
  return undefined;
}

/** Returns the maximum likelihood interval near `detection` in which `indicator` differs from the days around it. */
function fitInterval(
  indicator: Indicator,
  { dayCount, periodDays }: Calendar,
  { referenceDay, day, endDay: detectionEndDay }: Detection,
): { startDay: number; endDay: number; evidence: number } {
  const lastDay = Math.min(dayCount, detectionEndDay + 4 * periodDays);
  const whole = getProportion(indicator, referenceDay, lastDay);
  let best = { startDay: day, endDay: detectionEndDay, evidence: 0 };
  const step = periodDays / 7;
  for (
    let startDay = Math.max(referenceDay + 1, day - periodDays);
    startDay < detectionEndDay;
    startDay += step
  )
    for (let endDay = lastDay; endDay > startDay; endDay -= step) {
      const inside = getProportion(indicator, startDay, endDay);
      const outside = { count: whole.count - inside.count, total: whole.total - inside.total };
      const evidence = computeMaterialEvidence(outside, inside, {
        ...indicator.criterion,
        toleratedOddsRatio: 1,
      });
      if (evidence > best.evidence) best = { startDay, endDay, evidence };
    }
  return best;
}

/** Runs a CUSUM from `startDay` for a return from the proportion `after` to `before`. Returns `dayCount` without one. */
function findEndDay(
  indicator: Indicator,
  { dayCount, periodDays }: Calendar,
  startDay: number,
  proportions: readonly [before: Proportion, after: Proportion],
): number {
  const [before, after] = proportions.map(({ count, total }) => (count + 0.5) / (total + 1));
  let [evidence, endDay] = [0, startDay];
  for (let day = startDay; day < dayCount; day++) {
    const { count, total } = getProportion(indicator, day, day + 1);
    evidence += count * Math.log(before / after) + (total - count) * Math.log((1 - before) / (1 - after));
    if (evidence <= 0) [evidence, endDay] = [0, day + 1];
    // A fault that affects only weekdays must not end at each weekend.
    else if (evidence > MIN_RECOVERY_EVIDENCE && day + 1 - endDay >= periodDays) return endDay;
  }
  return dayCount;
}

/**
 * Lists the changes in `indicators`, which describe one variable, in time order. `falseAlarmRate` bounds the
 * probability of any false detection in a year. Successive audits repeat the same tests, so it does not depend on
 * how often they run.
 */
export function findChangePoints<Subject extends Indicator>(
  indicators: readonly Subject[],
  calendar: Calendar,
  falseAlarmRate: number,
): ChangePoint<Subject>[] {
  const testCount = 2 * indicators.length * INTERVAL_LENGTHS.length * (calendar.dayCount + 365);
  // The Bonferroni correction, with exp(-evidence) as the bound on a one-sided p-value.
  const minEvidence = Math.log(testCount / falseAlarmRate);
  const changePoints: ChangePoint<Subject>[] = [];
  for (let firstDay = 0; ;) {
    const detection = findFirstDetection(indicators, calendar, firstDay, minEvidence);
    const fits = detection
      ? indicators.map((indicator) => ({ indicator, ...fitInterval(indicator, calendar, detection) }))
      : [];
    const best = greatest(fits, ({ evidence }) => evidence);
    if (!detection || !best) return changePoints;
    const { indicator, startDay } = best;
    const referenceDay = Math.max(firstDay, startDay - REFERENCE_LENGTH * calendar.periodDays);
    const endDay = findEndDay(indicator, calendar, startDay, [
      getProportion(indicator, referenceDay, startDay),
      getProportion(indicator, startDay, best.endDay),
    ]);
    changePoints.push({ indicator, referenceDay, startDay, endDay });
    // The margin keeps an error in `startDay` out of the next reference.
    firstDay = Math.max(startDay + 3, endDay < calendar.dayCount ? endDay : 0);
  }
}
