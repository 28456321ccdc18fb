// Parses the text of a date, in the formats that database exports and spreadsheets use.
import type { FileColumn, ValueCount } from './column.ts';
import { normalizeText } from './header.ts';
import type { FileOptions } from './options.ts';

type DateOrder = NonNullable<FileOptions['date_order']>;

const monthNames =
  'january february march april may june july august september october november december'.split(' ');

const timeOfDayPattern =
  '(?:(?:t|,? |:)(?<hour>\\d\\d?)[:.](?<minute>\\d\\d)(?:[:.](?<second>\\d\\d(?:\\.\\d+)?))? ?(?<half>[ap]m)?' +
  ' ?(?<offset>z|utc|gmt|[-+]\\d\\d(?::?\\d\\d)?)?)?';
const datePatterns = [
  '(?<year>\\d{4})[-/.](?<month>\\d\\d?)[-/.](?<day>\\d\\d?)',
  '(?<year>(?:19|2[012])\\d\\d)(?<month>\\d\\d)(?<day>\\d\\d)',
  // Dotted dates are European, so the day is first.
  '(?<day>\\d\\d?)\\.(?<month>\\d\\d?)\\.(?<year>\\d{4}|\\d\\d)',
  '(?<first>\\d\\d?)(?:/|-(?=\\d+-\\d{4}))(?<next>\\d\\d?)[-/](?<year>\\d{4}|\\d\\d)',
  '(?<day>\\d\\d?)[- /]?(?<month>[a-z]{3,9})\\.?[- /]?(?<year>\\d{4}|\\d\\d)',
  '(?<month>[a-z]{3,9})\\.? (?<day>\\d\\d?),? (?<year>\\d{4})',
].map((date) => new RegExp(`^${date}${timeOfDayPattern}$`));

export type DateParts = Partial<Record<string, string>>;

export function parseDateParts(text: string): DateParts | undefined {
  const normalizedText = normalizeText(text.normalize('NFKC')).toLowerCase();
  for (const pattern of datePatterns) {
    const parts = pattern.exec(normalizedText)?.groups;
    if (parts) return parts;
  }
  return undefined;
}

export const isDateLike = (text: string): boolean => parseDateParts(text) !== undefined;

export function parseOffsetMinutes(offset = ''): number {
  const [, sign, hours = 0, minutes = 0] = /^([-+])(\d\d):?(\d\d)?$/.exec(offset) ?? [];
  return (sign === '-' ? -1 : 1) * (60 * Number(hours) + Number(minutes));
}

/**
 * Converts `parts` to milliseconds since 1970, ignoring their offset, or NaN for an invalid date.
 * Unlike `Temporal.PlainDateTime`, this accepts hour 24, and needs no exception for each invalid cell.
 */
export function toWallClockMs(parts: DateParts | undefined, order: DateOrder): number {
  if (!parts) return Number.NaN;
  const dayAndMonth = order === 'day-first' ? [parts.first, parts.next] : [parts.next, parts.first];
  const {
    day = dayAndMonth[0],
    month = dayAndMonth[1] ?? '',
    year = '',
    hour = 0,
    minute = 0,
    second = 0,
    half,
  } = parts;
  const monthIndex = /\d/.test(month)
    ? Number(month) - 1
    : monthNames.findIndex((name) => name.startsWith(month));
  // POSIX's rule for two-digit years.
  const fullYear = Number(year) + (year.length > 2 ? 0 : Number(year) < 69 ? 2000 : 1900);
  // `Date.UTC` would map the years 0 to 99 to 1900 to 1999.
  const midnight = new Date(new Date(0).setUTCFullYear(fullYear, monthIndex, Number(day)));
  const hours = half ? (Number(hour) % 12) + (half === 'pm' ? 12 : 0) : Number(hour);
  if (midnight.getUTCMonth() !== monthIndex || hours > 24 || Number(minute) > 59 || Number(second) >= 61)
    return Number.NaN;
  return midnight.getTime() + (hours * 60 + Number(minute)) * 60_000 + Math.round(Number(second) * 1000);
}

export function inferDateOrder(
  column: FileColumn,
  valueCounts: readonly ValueCount[],
  parts: readonly (DateParts | undefined)[],
): DateOrder {
  const declaredOrder = column.source.options.date_order;
  if (declaredOrder) return declaredOrder;
  const filterValues = (predicate: (first: number, next: number) => boolean): ValueCount[] =>
    valueCounts.filter(
      (_, index) => parts[index]?.first && predicate(Number(parts[index].first), Number(parts[index].next)),
    );
  const [dayFirst, monthFirst] = [filterValues((first) => first > 12), filterValues((_, next) => next > 12)];
  if (dayFirst.length > 0 && monthFirst.length > 0) {
    const minority = dayFirst.length < monthFirst.length ? dayFirst : monthFirst;
    throw column.createError(
      'this date has the opposite order of day and month to the other dates. Export all dates in one format.',
      minority,
    );
  }
  if (monthFirst.length > 0) return 'month-first';
  const ambiguousValues = filterValues((first, next) => first !== next);
  if (dayFirst.length > 0 || ambiguousValues.length === 0) return 'day-first';
  throw column.createError(
    'the order of day and month in this date is ambiguous. Set `date_order` to day-first or month-first.',
    ambiguousValues,
  );
}
