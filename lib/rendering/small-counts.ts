// Small-cell suppression. Shareable output contains no count of real patients from 1 to 10, and no value from which
// such a count can be derived.
import { least, sort, sum, transpose } from 'd3-array';
import { getRenderOptions } from './render-options.ts';

/** The largest count that is suppressed. */
export const MAX_SMALL_COUNT = 10;

/** Also true of a mean over instances that rounds to a small count. */
export const isSmallCount = (count: number): boolean =>
  count > 1e-6 && count < MAX_SMALL_COUNT + 0.5 && !getRenderOptions().isUnsuppressed;

const sumColumns = (groups: readonly (readonly number[])[]): number[] =>
  transpose(groups).map((counts) => sum(counts));

/**
 * Returns true for each group to suppress. All `groups` have the same count columns, and each column's total is
 * published. Subtraction would reveal the sums over the suppressed groups, so the next smallest groups are also
 * suppressed until none of those sums is small (complementary suppression).
 */
export function getGroupSuppressionMask(groups: readonly (readonly number[])[]): boolean[] {
  const mask = groups.map((counts) => counts.some(isSmallCount));
  const sumSuppressed = (): number[] => sumColumns(groups.filter((_, index) => mask[index]));
  for (const index of sort(groups.keys(), (index) => sum(groups[index]))) {
    if (sum(groups[index]) > 0 && sumSuppressed().some(isSmallCount)) mask[index] = true;
  }
  return mask;
}

/**
 * Suppresses more of `groups` in `mask`, until no published total, less its visible members, leaves a small count. The
 * totals are the sum of all groups, and each of `margins`.
 */
export function extendMaskOverMargins(
  mask: boolean[],
  groups: readonly (readonly number[])[],
  margins: readonly { readonly counts: readonly number[]; readonly indices: readonly number[] }[],
): void {
  for (const { counts, indices } of [
    ...margins,
    { counts: sumColumns(groups), indices: [...groups.keys()] },
  ]) {
    const visibleIndices = indices.filter((index) => !mask[index]);
    const remainders = counts.map((count, column) =>
      Math.abs(count - sum(visibleIndices, (index) => groups[index][column])),
    );
    if (visibleIndices.length === 0 || !remainders.some(isSmallCount)) continue;
    mask[least(visibleIndices, (index) => sum(groups[index])) as number] = true;
    extendMaskOverMargins(mask, groups, margins);
    return;
  }
}

/** Replaces suppressed counts by null. `counts` add up to a published total. */
export const suppressSmallCounts = (counts: readonly number[]): (number | null)[] =>
  getGroupSuppressionMask(counts.map((count) => [count])).map((isSuppressed, index) =>
    isSuppressed ? null : counts[index],
  );

/** Merges adjacent bins until no count is small. Returns no bins if a total over all `bins` is small. */
export function mergeSmallBins<Bin>(
  bins: readonly Bin[],
  getCounts: (bin: Bin) => readonly number[],
): Bin[][] {
  const hasSmallCount = (binGroup: readonly Bin[]): boolean =>
    sumColumns(binGroup.map(getCounts)).some(isSmallCount);
  const mergedBins: Bin[][] = [];
  let pendingBins: Bin[] = [];
  for (const bin of bins) {
    pendingBins.push(bin);
    if (hasSmallCount(pendingBins)) continue;
    mergedBins.push(pendingBins);
    pendingBins = [];
  }
  while (hasSmallCount(pendingBins) && mergedBins.length > 0)
    pendingBins.unshift(...(mergedBins.pop() as Bin[]));
  return pendingBins.length === 0 || hasSmallCount(pendingBins) ? mergedBins : [...mergedBins, pendingBins];
}

/**
 * Returns true for each step of a cohort flow to suppress, so that no two visible steps differ by a small count. The
 * last step is the final cohort, so the earlier step of such a pair is suppressed.
 */
export function getFlowSuppressionMask(steps: readonly (readonly number[])[]): boolean[] {
  let nextVisibleCounts: readonly number[] = [];
  return steps
    .toReversed()
    .map((counts) => {
      const isSuppressed = counts.some(
        (count, columnIndex) =>
          isSmallCount(count) || isSmallCount(count - (nextVisibleCounts[columnIndex] ?? 0)),
      );
      if (!isSuppressed) nextVisibleCounts = counts;
      return isSuppressed;
    })
    .reverse();
}

/**
 * Selects points of a curve whose cumulative counts differ by no small count from each other, from 0, from `totals` or from
 * those of `published`. Earlier `points` have priority.
 */
export function selectSeparatedPoints<Point>(
  points: readonly Point[],
  getCounts: (point: Point) => readonly number[],
  totals: readonly number[],
  published: readonly Point[] = [],
): Point[] {
  const publishedCounts = [totals.map(() => 0), totals, ...published.map(getCounts)];
  return points.filter((point) => {
    const counts = getCounts(point);
    const isClose = (other: readonly number[]): boolean =>
      counts.some((count, index) => isSmallCount(Math.abs(count - other[index])));
    return !publishedCounts.some(isClose) && publishedCounts.push(counts);
  });
}

/** Whether `fraction` of `total` patients, or its complement, is a small count. */
export const revealsSmallCount = (fraction: number, total: number): boolean =>
  isSmallCount(total) || isSmallCount(fraction * total) || isSmallCount((1 - fraction) * total);

/** The class counts of a set of patients, and a model's rates at its threshold. */
export interface AlertStatistics {
  readonly events: number;
  readonly nonEvents: number;
  readonly sensitivity?: number | null;
  readonly specificity?: number | null;
}

/** Metrics that do not depend on the model's confusion matrix. Names match whole, so that no plug-in's metric matches. */
const THRESHOLD_FREE_METRICS =
  /^(auroc(-per-(prediction|stay))?|auprc(-trapezoid)?|brier|threshold|calibration-(slope|intercept)|predicted-(observed|to-observed(-per-prediction)?)|scored-share|alerts-per-100-patient-days|news2-event-sensitivity)$/;

/**
 * Whether `metric` depends on a small count of alerts among patients with the event, or among those without it.
 * A suppressed sensitivity can be derived from specificity together with precision, F1 or the alert rate.
 */
export function dependsOnSmallCount(
  metric: string,
  isSmallAmongEvents: boolean,
  isSmallAmongNonEvents: boolean,
): boolean {
  if (THRESHOLD_FREE_METRICS.test(metric)) return false;
  if (/^(sensitivity|event-sensitivity(-over-news2)?|lead-time)$/.test(metric)) return isSmallAmongEvents;
  return metric === 'specificity' ? isSmallAmongNonEvents : isSmallAmongEvents || isSmallAmongNonEvents;
}

/** Whether the performance metric `metric` must be suppressed for these patients. */
export function isMetricSuppressed(metric: string, statistics: AlertStatistics): boolean {
  const { events, nonEvents, sensitivity, specificity } = statistics;
  if (metric !== 'threshold' && (isSmallCount(events) || isSmallCount(nonEvents))) return true;
  const isSmallAmongEvents = revealsSmallCount(sensitivity ?? 0, events);
  return dependsOnSmallCount(metric, isSmallAmongEvents, revealsSmallCount(specificity ?? 0, nonEvents));
}
