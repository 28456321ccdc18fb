// Detects dates without a time of day. They are read as midnight, which shifts events and discharges by up to a day.
import { min, quantile } from 'd3-array';
import type { Cohort } from '../../cohort/cohort.ts';
import { InputError } from '../../errors.ts';
import { MS_PER_HOUR } from '../../io/times.ts';
import type { PredictionOptions } from './options.ts';
import type { ScoreLog } from './stays.ts';
import { formatTimeColumns, type TimeField } from './time-columns.ts';

/** Fewer timestamps than this could have the same time of day by chance. */
const MIN_TIMESTAMP_COUNT = 10;
/** When hours are counted from midnight, a stay's first value typically occurs after twice this many. */
const LATE_START_HOURS = 6;

/** Whether `times` (milliseconds since 1970) all have one time of day. Two are allowed, for daylight saving time. */
function hasSingleTimeOfDay(times: ArrayLike<number>): boolean {
  const finiteTimes = Array.from(times).filter(Number.isFinite);
  const minutesOfDay = new Set(finiteTimes.map((time) => Math.round(time / 60_000) % (24 * 60)));
  return finiteTimes.length >= MIN_TIMESTAMP_COUNT && minutesOfDay.size <= 2;
}

/** Whether the stays' first values are spread over a day. Stays that really start at midnight have values soon after. */
function hasLateFirstValues(cohort: Cohort, rows: Int32Array, datedLog?: ScoreLog): boolean {
  const firstValueHours = Array.from(rows, (row) =>
    datedLog ? datedLog[row]?.hours[0] : min(cohort.batch([row]).records[0].series, ({ hours }) => hours[0]),
  );
  const [lowerQuartile, median, upperQuartile] = [0.25, 0.5, 0.75].map(
    (probability) => quantile(firstValueHours, probability) ?? 0,
  );
  return median > LATE_START_HOURS && upperQuartile - lowerQuartile > LATE_START_HOURS / 2;
}

/** Returns which of admissions, events and discharges have no time of day, if any. */
function findDateOnlyField(cohort: Cohort, rows: Int32Array, datedLog?: ScoreLog): TimeField | undefined {
  const { admitted, stayHours } = cohort;
  if (hasSingleTimeOfDay(admitted))
    return hasLateFirstValues(cohort, rows, datedLog) ? 'admissions' : undefined;
  // A bare date on the day of admission was read as hour 0.
  const isDateOnly = (hours: Float64Array): boolean =>
    hasSingleTimeOfDay(
      hours.map((hour, row) => (hour > 0 ? admitted[row] + hour * MS_PER_HOUR : Number.NaN)),
    );
  if (isDateOnly(cohort.outcomes[cohort.outcome].hour)) return 'events';
  return isDateOnly(stayHours) ? 'discharges' : undefined;
}

/** Throws if the audit depends on a time of day that the cohort lacks. `datedLog` is a score log whose times are timestamps. */
export function assertTimesOfDay(
  cohort: Cohort,
  rows: Int32Array,
  { every }: PredictionOptions,
  datedLog?: ScoreLog,
): void {
  const { dateOnlyError, startDateError, declaredTimes = [] } = cohort.checks ?? {};
  const sourceError = dateOnlyError ?? (datedLog && startDateError);
  if (sourceError) throw new InputError(sourceError);
  const dateOnlyField =
    cohort.timeOrder === 'dates' && every < 24 && findDateOnlyField(cohort, rows, datedLog);
  if (!dateOnlyField || declaredTimes.includes(dateOnlyField)) return;
  throw new InputError(
    `${formatTimeColumns(cohort, dateOnlyField)}The cohort's ${dateOnlyField} have dates but no times of day, so scores cannot be evaluated at \`prediction.every\` = ${every} h. Export them with their times or, if they all happen at one known time, give it under the cohort's \`time_of_day\`.`,
  );
}
