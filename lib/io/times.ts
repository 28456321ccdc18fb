// Parses a column of times: dates, durations, or numbers whose unit the study gives.
import type { FileColumn } from './column.ts';
import { isDateLike } from './date-text.ts';
import { getTypedDurationSql, parseDurationHours } from './durations.ts';
import { getNumberSql } from './numbers.ts';
import { type Occurrence, parseTimestampColumn, type TimestampColumn } from './timestamps.ts';

export const MS_PER_HOUR = 3_600_000;

/** Unless the column has dates, `sql` gives a number without a unit (`elapsed`), or a duration in `hours`. */
export type ParsedTimeColumn = TimestampColumn | { readonly kind: 'elapsed' | 'hours'; readonly sql: string };

/** Spreadsheets count days from 1900, which puts 1970 to 2099 in this range. Elapsed times start near 0. */
function isSerialDate(text: string): boolean {
  const days = Number.parseFloat(text);
  return days >= 25_569 && days <= 73_050;
}

const isDuration = (text: string): boolean => !Number.isNaN(parseDurationHours(text));

/**
 * Starts and events pass the `occurrence` "first". Measurements, scores and ends use the default, "second", so that a
 * repeated hour never moves a value into a window or a score before an event.
 */
export async function parseTimeColumn(
  column: FileColumn,
  occurrence?: Occurrence,
): Promise<ParsedTimeColumn> {
  const typedDurationSql = await getTypedDurationSql(column);
  if (typedDurationSql) return { kind: 'hours', sql: typedDurationSql };
  if (/^TIME\b/.test(column.type))
    throw column.createError(
      'these are times of day without a date. Export the date and the time in one column.',
    );
  const sampleSource = {
    ...column.source,
    from: `(FROM ${column.source.from} WHERE ${column.sql} IS NOT NULL LIMIT 1000)`,
  };
  const sample = await column.withSource(sampleSource).countNonMissingValues();
  const isMajority = (predicate: (text: string) => boolean): boolean =>
    sample.filter(({ text }) => predicate(text)).length > sample.length / 2;
  if (isMajority((text) => isDateLike(text) || text === 'infinity'))
    return parseTimestampColumn(column, occurrence);
  if (sample.length > 0 && sample.every(({ text }) => isSerialDate(text))) {
    throw column.createError(
      "these look like a spreadsheet's serial numbers for dates. Format the column as dates and export it again, or give times since the start in a larger unit.",
    );
  }
  if (!isMajority(isDuration))
    return { kind: 'elapsed', sql: await getNumberSql(column, { isUnit: () => false }) };
  const valueCounts = await column.countNonMissingValues();
  column.rejectValues(
    valueCounts.filter(({ text }) => !isDuration(text)),
    'a time in hours and minutes',
    'Correct it',
  );
  return { kind: 'hours', sql: await column.createLookupSql(valueCounts, parseDurationHours) };
}
