// Detects the sentinel dates that databases write for "none" or "not yet", such as 9999-12-31.
import { extent } from 'd3-array';

export const MS_PER_DAY = 86_400_000;

/** The range of real dates. It covers MIMIC's shifted years, and ends before the maximum of a pandas timestamp. */
const [MIN_TIME, MAX_TIME] = [Date.UTC(1900, 0, 2), Date.UTC(2262, 0)];

const toDayNumber = (epochMs: number): number => Math.floor((epochMs - MIN_TIME) / MS_PER_DAY);

/** Epochs and maxima of date types that are also valid dates. */
const sentinelDays =
  '1901-01-01 1904-01-01 1960-01-01 1970-01-01 2038-01-19 2049-12-31 2050-12-31 2079-06-06 2099-01-01 2099-12-31 2100-01-01 2100-12-31 2199-12-31 2200-01-01'
    .split(' ')
    .map((date) => toDayNumber(Date.parse(date)));

/** Returns SQL for whether `epochMsSql` is certainly a real date, so that `classifyDates` need not see it. */
export const getOrdinaryDateSql = (epochMsSql: string): string =>
  `${epochMsSql} BETWEEN ${MIN_TIME} AND ${MAX_TIME} AND (${epochMsSql} - (${MIN_TIME})) // ${MS_PER_DAY} NOT IN (${sentinelDays})`;

const isInRange = (time: number): boolean => time >= MIN_TIME && time <= MAX_TIME;
const isSentinelDay = (time: number): boolean => sentinelDays.includes(toDayNumber(time));

/** `never` is a placeholder in the past, and `not-yet` is one in the future. */
export type DateClass = 'real' | 'invalid' | 'never' | 'not-yet';

/**
 * Classifies each of a column's `texts`, whose values are `times`. A sentinel such as 1970-01-01 is real if it is
 * within a year of the column's other dates. `otherTimes` holds the extent of those that are not in `times`.
 */
export function classifyDates(
  texts: readonly string[],
  times: readonly number[],
  otherTimes: readonly number[],
): DateClass[] {
  const [first = -Infinity, last = Infinity] = extent(
    [...otherTimes, ...times].filter((time) => isInRange(time) && !isSentinelDay(time)),
  );
  return times.map((time, index) => {
    const text = texts[index].trim();
    if (/^(-infinity$|0000-00-00|00[./]00[./]0000)/i.test(text)) return 'never';
    if (/^(infinity$|9999-99-99|99991231$)/i.test(text)) return 'not-yet';
    if (Number.isNaN(time)) return 'invalid';
    if (isInRange(time)) {
      if (!isSentinelDay(time)) return 'real';
      return time < first - 366 * MS_PER_DAY ? 'never' : time > last + 366 * MS_PER_DAY ? 'not-yet' : 'real';
    }
    // Any other date outside the range has a mistyped year.
    if (!/^(9999|.*(-01-01|-12-3[01]|-09-09)T|1677-09|1858-11-17|2262-04)/.test(new Date(time).toISOString()))
      return 'invalid';
    return time < MIN_TIME ? 'never' : 'not-yet';
  });
}
