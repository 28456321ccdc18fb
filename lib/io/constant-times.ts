// Detects dates that were exported with a constant time of day, such as 12:00, or local midnight converted to UTC.
import { queryRows } from '../storage/database.ts';
import { MS_PER_DAY } from './placeholder-dates.ts';
import {
  getDeclaredTimeOfDay,
  getInstantOfWallClockSql,
  getWallClockSql,
  LAST_SECOND_MS,
  type TimestampColumn,
} from './timestamps.ts';

/** Fewer distinct timestamps than this could have the same time of day by chance. */
const MIN_TIMESTAMP_COUNT = 10;
/** A value that is dated at or after 23:59 is not available before the end of its day. */
const LAST_MINUTE_MS = MS_PER_DAY - 60_000;
const DAYLIGHT_SAVING_MS = 3_600_000;

/** Returns the times of day of `timeSql` if it has only one, or two that differ by daylight saving time. */
async function listConstantTimesOfDay({ column }: TimestampColumn, timeSql: string): Promise<number[]> {
  const { database, from } = column.source;
  const queryTimesOfDay = (limitSql: string) =>
    queryRows<{ timeOfDay: number }>(
      database,
      `SELECT DISTINCT time::BIGINT % ${MS_PER_DAY} AS timeOfDay
       FROM (SELECT ${timeSql} AS time FROM ${from} ${limitSql}) WHERE time IS NOT NULL ORDER BY 1 LIMIT 3`,
    );
  // A sample rules out most columns without a full scan.
  if ((await queryTimesOfDay('LIMIT 1000')).length > 2) return [];
  const timesOfDay = (await queryTimesOfDay('')).map(({ timeOfDay }) => timeOfDay);
  if (timesOfDay.length > 2) return [];
  const [first, second = first + DAYLIGHT_SAVING_MS] = timesOfDay;
  return [DAYLIGHT_SAVING_MS, MS_PER_DAY - DAYLIGHT_SAVING_MS].includes(second - first) ? timesOfDay : [];
}

/**
 * Returns `time` as dates if it has one time of day, and unchanged otherwise. If `start` has one time of day too,
 * the times are taken to be elapsed times that were added to a nominal start, and so to be exact.
 */
export async function convertConstantTimesToDates(
  time: TimestampColumn,
  start: TimestampColumn,
): Promise<TimestampColumn> {
  if (time.hasIntervals || time.isAllMidnight) return time;
  const { column } = time;
  const { database, from, options } = column.source;
  const wallClockSql = getWallClockSql(column, time.sql);
  const timesOfDay = await listConstantTimesOfDay(time, wallClockSql);
  const isZoneUnknown = time.isZoned && !options.time_zone;
  if (timesOfDay.length === 0 || timesOfDay[0] >= LAST_MINUTE_MS) return time;
  if (timesOfDay.length > 1 && !isZoneUnknown) return time;
  // Under `time_of_day`, `dayEndSql` differs only if the cells were already read as dates.
  if (time.dayEndSql !== time.sql) return time;
  const [{ timestampCount }] = await queryRows<{ timestampCount: number }>(
    database,
    `SELECT count(DISTINCT ${time.sql}) AS timestampCount FROM ${from}`,
  );
  if (timestampCount < MIN_TIMESTAMP_COUNT) return time;
  if (!start.hasIntervals && (await listConstantTimesOfDay(start, start.sql)).length > 0) return time;
  if (isZoneUnknown) {
    throw column.createError(
      "these times have a UTC offset and a constant time of day, so they are dates in an unknown zone. Set the cohort's `time_zone` to the hospital's zone, such as Europe/Paris.",
    );
  }
  const getInstantSql = (timeOfDay: number): string =>
    `(${getInstantOfWallClockSql(column, `${wallClockSql} - ${timesOfDay[0]} + ${timeOfDay}`)})::DOUBLE`;
  const declaredTime = getDeclaredTimeOfDay(column);
  return {
    ...time,
    sql: getInstantSql(declaredTime ?? 0),
    latestSql: getInstantSql(declaredTime ?? LAST_SECOND_MS),
    dayEndSql: getInstantSql(LAST_SECOND_MS),
    hasIntervals: declaredTime === undefined,
  };
}
