// Detects stays whose length comes from a wrong date. One such stay would dominate every rate per patient-day.
import { median } from 'd3-array';
import type { Cohort } from '../../cohort/cohort.ts';
import { InputError } from '../../errors.ts';
import { formatTimeColumns } from './time-columns.ts';

const MIN_GAP_HOURS = 28 * 24;
const MIN_GAP_TO_MEDIAN_STAY = 10;

/** Returns the longest time without any of the ascending `hours`, from 0 to `end`. */
function getLongestGap(hours: Iterable<number>, end: number): number {
  let [previousHour, longestGap] = [0, 0];
  for (const hour of hours) {
    if (hour > end) break;
    longestGap = Math.max(longestGap, hour - previousHour);
    previousHour = Math.max(previousHour, hour);
  }
  return Math.max(longestGap, end - previousHour);
}

/** Throws if a stay is far longer than the others, and mostly without data. `listDataHours` gives a row's ascending times. */
export function assertPlausibleStays(
  cohort: Cohort,
  stays: readonly { row: number; end: number }[],
  listDataHours: (row: number) => Iterable<number>,
): void {
  const minGap = Math.max(MIN_GAP_HOURS, MIN_GAP_TO_MEDIAN_STAY * (median(stays, ({ end }) => end) ?? 0));
  const implausibleCount = stays.filter(
    ({ row, end }) => end > minGap && getLongestGap(listDataHours(row), end) > Math.max(minGap, end / 2),
  ).length;
  if (implausibleCount === 0) return;
  throw new InputError(
    `${formatTimeColumns(cohort, 'admissions', 'discharges')}${implausibleCount} of the stays have no score or measurement for over ${Math.floor(minGap / 24)} days, which is most of their length. ` +
      "A wrong date in the cohort's `time` or `end`, or in the log, would understate every rate per patient-day. " +
      'Correct it, or set `prediction.max_stay` to the longest real stay, such as 28d, so that longer ones are excluded and counted.',
  );
}
