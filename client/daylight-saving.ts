// Temporal matches calendars against local time, so it omits a time that daylight saving skips and fires twice at one
// that it repeats. These adjustments move such a run to the first whole hour after the affected times.
import {
  type CalendarSpec,
  type CalendarSpecDescription,
  DAYS_OF_WEEK,
  MONTHS,
  type Range,
} from '@temporalio/client';
import { range } from 'd3-array';

/** The `comment` of each added calendar. */
export const ADJUSTMENT_COMMENT = 'daylight saving';
const HORIZON_HOURS = 40 * 365 * 24;

/** An absent field matches every value. */
const matchesRanges = <Unit>(
  ranges: readonly Range<Unit>[] | undefined,
  value: number,
  toNumber: (unit: Unit) => number = Number,
): boolean =>
  !ranges?.length ||
  ranges.some(({ start, end, step }) =>
    range(toNumber(start), Math.max(toNumber(start), toNumber(end)) + 1, step || 1).includes(value),
  );

const matchesMinute = (calendar: CalendarSpecDescription, time: Temporal.PlainDateTime): boolean =>
  matchesRanges(calendar.month, time.month, (month) => MONTHS.indexOf(month) + 1) &&
  matchesRanges(calendar.dayOfMonth, time.day) &&
  matchesRanges(calendar.dayOfWeek, time.dayOfWeek % 7, (day) => DAYS_OF_WEEK.indexOf(day)) &&
  matchesRanges(calendar.year, time.year) &&
  matchesRanges(calendar.hour, time.hour) &&
  matchesRanges(calendar.minute, time.minute);

const toCalendar = ({ year, month, day, hour, minute }: Temporal.PlainDateTime): CalendarSpec => ({
  year,
  month: MONTHS[month - 1],
  dayOfMonth: day,
  hour,
  minute,
  comment: ADJUSTMENT_COMMENT,
});

/** Returns the calendars to add to `calendars`, and those to exclude, for the transitions of `timeZone` after `start`. */
export function computeAdjustments(
  calendars: readonly CalendarSpecDescription[],
  timeZone: string,
  start: Temporal.Instant,
): { added: CalendarSpec[]; excluded: CalendarSpec[] } {
  const [added, excluded]: CalendarSpec[][] = [[], []];
  // A calendar that matches every hour runs again within the hour, so it needs no adjustment.
  const dailyCalendars = calendars.filter(
    ({ hour }) => !range(24).every((value) => matchesRanges(hour, value)),
  );
  if (dailyCalendars.length === 0) return { added, excluded };
  const endTime = start.add({ hours: HORIZON_HOURS }).epochMilliseconds;
  for (
    let transition = start.toZonedDateTimeISO(timeZone).getTimeZoneTransition('next');
    transition && transition.epochMilliseconds < endTime;
    transition = transition.getTimeZoneTransition('next')
  ) {
    const shiftMinutes =
      (transition.offsetNanoseconds - transition.subtract({ seconds: 1 }).offsetNanoseconds) / 60e9;
    const firstTime = transition.toPlainDateTime().subtract({ minutes: Math.max(0, shiftMinutes) });
    const affectedTimes = range(Math.abs(shiftMinutes))
      .map((minutes) => firstTime.add({ minutes }))
      .filter((time) => dailyCalendars.some((calendar) => matchesMinute(calendar, time)));
    if (affectedTimes.length === 0) continue;
    const nextTime = firstTime.add({ minutes: Math.abs(shiftMinutes) });
    added.push(toCalendar(nextTime.round({ smallestUnit: 'hour', roundingMode: 'ceil' })));
    if (shiftMinutes > 0) continue;
    for (const times of Map.groupBy(affectedTimes, ({ hour }) => hour).values())
      excluded.push({ ...toCalendar(times[0]), minute: times.map(({ minute }) => minute), second: '*' });
  }
  return { added, excluded };
}
