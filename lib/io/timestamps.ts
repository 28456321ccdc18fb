// Parses a column of dates. Precision and zone are determined for each cell, and a date without a time is an interval.
import { InputError } from '../errors.ts';
import { queryRows, quoteLiteral } from '../storage/database.ts';
import type { FileColumn, ValueCount } from './column.ts';
import { inferDateOrder, parseDateParts, parseOffsetMinutes, toWallClockMs } from './date-text.ts';
import { normalizeColumnName } from './header.ts';
import { classifyDates, getOrdinaryDateSql, MS_PER_DAY } from './placeholder-dates.ts';

/** Each SQL expression for a time gives milliseconds since 1970, or NULL for a missing value or a placeholder. */
export interface TimestampColumn {
  readonly kind: 'date';
  readonly column: FileColumn;
  /** The earliest time that the cell can mean. */
  readonly sql: string;
  /** The latest time that the cell can mean. It equals `sql` unless the cell is an interval. */
  readonly latestSql: string;
  /** For a cell without a time of day, the last second of its day, even under `time_of_day`. Otherwise it equals `sql`. */
  readonly dayEndSql: string;
  /** Whether any cell has no time of day, and `time_of_day` gives none. */
  readonly hasIntervals: boolean;
  readonly hasDeclaredTimeOfDay: boolean;
  /** Whether every cell is written with the time 00:00, as both exported dates and real midnights are. */
  readonly isAllMidnight: boolean;
  /** Whether the times have offsets or a `time_zone`. Undefined if the column has no values. */
  readonly isZoned?: boolean;
  /** SQL for whether the cell is a placeholder in the future, such as the end of an open stay. */
  readonly isPendingSql: string;
}

const INSTANT_TYPE = 'TIMESTAMP WITH TIME ZONE';
export const LAST_SECOND_MS = MS_PER_DAY - 1000;

const isoFormats = [' %H:%M:%S', 'T%H:%M:%S', '', ' %H:%M', 'T%H:%M', ' %H:%M:%S.%f', 'T%H:%M:%S.%f'].map(
  (time) => `%Y-%m-%d${time}`,
);

async function getZoneSql({ source: { database, options } }: FileColumn): Promise<string | undefined> {
  if (!options.time_zone) return undefined;
  const zoneSql = quoteLiteral(options.time_zone);
  if ((await queryRows(database, `SELECT 1 FROM pg_timezone_names() WHERE name = ${zoneSql}`)).length > 0)
    return zoneSql;
  throw new InputError(
    `\`time_zone: ${options.time_zone}\` is not an IANA time zone. Use a name such as Europe/Paris.`,
  );
}

/** Returns SQL for the wall-clock time in the file's `time_zone` at the instant `epochMsSql`. */
export const getWallClockSql = ({ source: { options } }: FileColumn, epochMsSql: string): string =>
  options.time_zone
    ? `epoch_ms(timezone(${quoteLiteral(options.time_zone)}, to_timestamp((${epochMsSql}) / 1000)))`
    : epochMsSql;

/** Which instant a wall-clock time means in the hour that is repeated when daylight saving time ends. */
export type Occurrence = 'first' | 'second';

/** Longer than any change of a zone's offset, and shorter than the time between two changes. */
const TRANSITION_MARGIN_MS = 3 * 3_600_000;

/** Returns SQL for the instant of the wall-clock time `epochMsSql` in the file's `time_zone`. */
export function getInstantOfWallClockSql(
  column: FileColumn,
  epochMsSql: string,
  occurrence: Occurrence = 'second',
): string {
  const zone = column.source.options.time_zone;
  if (!zone) return epochMsSql;
  // DuckDB returns the second occurrence.
  const convertSql = (sql: string): string =>
    `epoch_ms(timezone(${quoteLiteral(zone)}, epoch_ms((${sql})::BIGINT)))`;
  if (occurrence === 'second') return convertSql(epochMsSql);
  // The offset from before a transition gives an earlier instant with the same wall-clock time only in a repeated hour.
  const earlierSql = `${convertSql(`${epochMsSql} - ${TRANSITION_MARGIN_MS}`)} + ${TRANSITION_MARGIN_MS}`;
  return `CASE WHEN ${getWallClockSql(column, earlierSql)} = ${epochMsSql} THEN ${earlierSql} ELSE ${convertSql(epochMsSql)} END`;
}

/** Returns SQL for whether a cell whose time is midnight is written without a time. */
function getBareDateSql({ type, textSql }: FileColumn): string {
  if (/^(TIMESTAMP|DATE)/.test(type)) return String(type === 'DATE');
  return `NOT regexp_matches(${textSql}, '[Tt :]\\d\\d?[:.]00')`;
}

interface TimeCounts {
  readonly cellCount: number;
  /** The number of those cells that have a time, and the extent of their times. */
  readonly timeCount: number;
  readonly first: number;
  readonly last: number;
  readonly wholeHourCount: number;
  readonly midnightCount: number;
  /** The number of midnights that are written as a date alone. */
  readonly bareCount: number;
}

const getTimeOfDaySql = (column: FileColumn, timeSql: string): string =>
  `(${column.type === INSTANT_TYPE ? getWallClockSql(column, timeSql) : timeSql})::BIGINT % ${MS_PER_DAY}`;

/** Counts the non-null cells by their `timeSql`. Those that fail `condition` on `time` have no time. */
async function countTimes(column: FileColumn, timeSql: string, condition = 'true'): Promise<TimeCounts> {
  const [counts] = await queryRows<TimeCounts>(
    column.source.database,
    `SELECT count(*) AS cellCount, count(time) AS timeCount, min(time) AS first, max(time) AS last,
       count(nullif(time_of_day % 3600000 = 0, false)) AS wholeHourCount, count(nullif(time_of_day = 0, false)) AS midnightCount,
       count(CASE WHEN time_of_day = 0 THEN nullif(${getBareDateSql(column)}, false) END) AS bareCount
     FROM (SELECT *, ${getTimeOfDaySql(column, 'time')} AS time_of_day
       FROM (SELECT ${column.sql}, CASE WHEN ${condition} THEN time END AS time
         FROM (SELECT ${column.sql}, ${timeSql} AS time FROM ${column.source.from} WHERE ${column.sql} IS NOT NULL)))`,
  );
  return counts;
}

/** Many exports write a date as 00:00. That is inferred if midnight is the only time of day, or by far the most frequent. */
async function isMidnightADate(column: FileColumn, timeSql: string, counts: TimeCounts): Promise<boolean> {
  const { timeCount, wholeHourCount, midnightCount, bareCount } = counts;
  if (midnightCount === timeCount) return true;
  const isFarMoreFrequent = (otherCount: number): boolean => midnightCount - bareCount > 3 * otherCount + 3;
  // The mean of the other whole hours is a lower bound on the largest count, and usually saves the query.
  if (!isFarMoreFrequent((wholeHourCount - midnightCount) / 23)) return false;
  const [{ rowCount }] = await queryRows<{ rowCount: number }>(
    column.source.database,
    `SELECT count(*) AS rowCount FROM (SELECT ${getTimeOfDaySql(column, timeSql)} AS time_of_day FROM ${column.source.from})
     WHERE time_of_day <> 0 GROUP BY time_of_day ORDER BY rowCount DESC LIMIT 1`,
  );
  return isFarMoreFrequent(rowCount);
}

/** Parses the cells for which `isoSql` gives no ordinary date. `isoCounts` describes the other cells. */
async function parseOtherFormats(
  column: FileColumn,
  isoSql: string,
  isoCounts: TimeCounts,
): Promise<{
  wallClockSql: string;
  offsetSql: string;
  isPendingSql: string;
  zoned: ValueCount[];
  unzoned: ValueCount[];
}> {
  const valueCounts = await column.countNonMissingValues(
    `NOT coalesce(${getOrdinaryDateSql(isoSql)}, false)`,
  );
  const texts = valueCounts.map(({ text }) => text);
  const parts = texts.map(parseDateParts);
  const order = inferDateOrder(column, valueCounts, parts);
  const times = parts.map((part) => toWallClockMs(part, order));
  const classes = classifyDates(
    texts,
    times,
    isoCounts.timeCount > 0 ? [isoCounts.first, isoCounts.last] : [],
  );
  const filterValues = (...expectedClasses: typeof classes): ValueCount[] =>
    valueCounts.filter((_, index) => expectedClasses.includes(classes[index]));
  column.rejectValues(filterValues('invalid'), 'a date', 'Write it as 2021-03-14 08:30');
  column.recordDropped('A placeholder date', filterValues('never', 'not-yet'));
  const isReal = (index: number, hasOffset: boolean): boolean =>
    classes[index] === 'real' && !!parts[index]?.offset === hasOffset;
  return {
    wallClockSql: await column.createLookupSql(valueCounts, (_, index) =>
      classes[index] === 'real' ? times[index] : Number.NaN,
    ),
    offsetSql: await column.createLookupSql(valueCounts, (_, index) =>
      isReal(index, true) ? 60_000 * parseOffsetMinutes(parts[index]?.offset) : Number.NaN,
    ),
    isPendingSql: `${await column.createLookupSql(filterValues('not-yet'), () => 1)} IS NOT NULL`,
    zoned: valueCounts.filter((_, index) => isReal(index, true)),
    unzoned: valueCounts.filter((_, index) => isReal(index, false)),
  };
}

/** Returns the column's `time_of_day` in milliseconds since midnight, if it has one. */
export function getDeclaredTimeOfDay({ name, source }: FileColumn): number | undefined {
  const [, time] =
    Object.entries(source.options.time_of_day ?? {}).find(
      ([key]) => normalizeColumnName(key) === normalizeColumnName(name),
    ) ?? [];
  return time === undefined ? undefined : Date.parse(`1970-01-01T${time}Z`);
}

/** Returns SQL for the cells that DuckDB parses, which are typed or in an ISO format, and NULL for all others. */
function getIsoTimeSql({ type, sql, textSql, missingCodes }: FileColumn): string {
  const typedSql = type === INSTANT_TYPE ? sql : `${sql}::TIMESTAMP`;
  const timestampSql = /^(TIMESTAMP|DATE)/.test(type)
    ? typedSql
    : `try_strptime(${textSql}, [${isoFormats.map(quoteLiteral)}])`;
  if (missingCodes.length === 0) return `epoch_ms(${timestampSql})`;
  return `CASE WHEN ${textSql} NOT IN (${missingCodes.map((code) => quoteLiteral(String(code)))}) THEN epoch_ms(${timestampSql}) END`;
}

export async function parseTimestampColumn(
  column: FileColumn,
  occurrence?: Occurrence,
): Promise<TimestampColumn> {
  const zoneSql = await getZoneSql(column);
  const isInstantType = column.type === INSTANT_TYPE;
  const isoSql = getIsoTimeSql(column);
  // DuckDB reads 21-03-14 as the year 21. That is not an ordinary date, so `parseOtherFormats` parses it again.
  const isoCounts = await countTimes(column, isoSql, getOrdinaryDateSql('time'));
  const other =
    isoCounts.timeCount < isoCounts.cellCount
      ? await parseOtherFormats(column, isoSql, isoCounts)
      : undefined;
  const { zoned = [], unzoned = [], isPendingSql = 'false' } = other ?? {};
  if (!zoneSql && zoned.length > 0 && unzoned.length + (isInstantType ? 0 : isoCounts.timeCount) > 0) {
    throw column.createError(
      'this time has a UTC offset, and others in the column have none. Set `time_zone` to the zone of those others, such as Europe/Paris or UTC.',
      zoned,
    );
  }
  const timeSql = other
    ? `CASE WHEN ${getOrdinaryDateSql(isoSql)} THEN ${isoSql} ELSE ${other.wallClockSql} END`
    : isoSql;
  const counts = zoned.length + unzoned.length > 0 ? await countTimes(column, timeSql) : isoCounts;
  const isEveryMidnightADate = await isMidnightADate(column, timeSql, counts);
  const hasDates = (isEveryMidnightADate ? counts.midnightCount : counts.bareCount) > 0;
  const isDateSql = `${getTimeOfDaySql(column, timeSql)} = 0 AND ${isEveryMidnightADate || getBareDateSql(column)}`;

  /** Returns SQL for the cell's instant, with `timeOfDay` milliseconds added to a date. */
  const getInstantSql = (timeOfDay: number): string => {
    const localSql =
      hasDates && timeOfDay ? `(${timeSql} + CASE WHEN ${isDateSql} THEN ${timeOfDay} ELSE 0 END)` : timeSql;
    const unzonedSql = isInstantType ? localSql : getInstantOfWallClockSql(column, localSql, occurrence);
    return `(${zoned.length > 0 ? `coalesce(${localSql} - ${other?.offsetSql}, ${unzonedSql})` : unzonedSql})::DOUBLE`;
  };
  const declaredTime = getDeclaredTimeOfDay(column);
  return {
    kind: 'date',
    column,
    sql: getInstantSql(declaredTime ?? 0),
    latestSql: getInstantSql(declaredTime ?? LAST_SECOND_MS),
    dayEndSql: getInstantSql(LAST_SECOND_MS),
    hasIntervals: hasDates && declaredTime === undefined,
    hasDeclaredTimeOfDay: declaredTime !== undefined,
    isAllMidnight: counts.midnightCount === counts.timeCount && counts.bareCount === 0,
    isZoned: counts.timeCount > 0 ? !!zoneSql || isInstantType || zoned.length > 0 : undefined,
    isPendingSql,
  };
}

/** Throws if only one of `time` and the records' start has a zone, because their difference is then unknown. */
export function assertComparableZones({ column, isZoned }: TimestampColumn, isStartZoned?: boolean): void {
  if (isZoned === undefined || isStartZoned === undefined || isZoned === isStartZoned) return;
  const names = ['these times', "the times in the cohort's `time`"];
  const [zonedTimes, unzonedTimes] = isZoned ? names : names.toReversed();
  throw column.createError(
    `${zonedTimes} have a UTC offset or a time zone, and ${unzonedTimes} have neither. ` +
      "Set the cohort's `time_zone` to the zone of the times without one, such as Europe/Paris or UTC.",
  );
}

export interface DateOnlyCheck {
  /** What the time of day decides, such as "whether the event is before the horizon". */
  readonly consequence: string;
  /** A value of `time_of_day` that is right whatever the real times were, and its effect. */
  readonly safeSetting?: readonly [timeOfDay: string, effect: string];
}

/** Returns an error about the dates of `time` in the rows `rowsSql`, or undefined if there are no such rows. */
export async function findDateOnlyError(
  { column, hasIntervals }: TimestampColumn,
  rowsSql: string,
  { consequence, safeSetting }: DateOnlyCheck,
): Promise<InputError | undefined> {
  if (!hasIntervals) return undefined;
  const [rows] = await queryRows<{ firstRow: number; rowCount: number }>(
    column.source.database,
    `SELECT min(row) AS firstRow, count(*) AS rowCount FROM ${rowsSql}`,
  );
  if (rows.rowCount === 0) return undefined;
  const setting = `set \`time_of_day: { ${JSON.stringify(column.name)}: "${safeSetting?.[0] ?? 'HH:MM'}" }\` beside this file's \`path\``;
  return column.createError(
    `this date has no time of day (or a constant, such as 00:00, in place of one), which decides ${consequence}. Export the times of day or` +
      (safeSetting
        ? ` ${setting}, ${safeSetting[1]}.`
        : `, if all such dates mean one known time, ${setting}.`),
    [rows],
  );
}

/** Throws the result of `findDateOnlyError`, if there is one. */
export async function rejectDateOnlyRows(...args: Parameters<typeof findDateOnlyError>): Promise<void> {
  const error = await findDateOnlyError(...args);
  if (error) throw error;
}
