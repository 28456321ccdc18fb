// Parses durations that carry their own unit: typed columns of Parquet files and workbooks, and text such as 36:30.
import { min } from 'd3-array';
import { readTicksPerSecond } from './arrow-schema.ts';
import type { FileColumn } from './column.ts';

const NUMBER = '\\d+(?:\\.\\d+)?';
const CLOCK = '(?<hours>\\d+):(?<minutes>[0-5]\\d)(?::(?<seconds>[0-5]\\d(?:\\.\\d+)?))?';
const durationPatterns = [
  // 36:30, and .NET's 1.12:30:00
  `(?<sign>-)?(?:(?<days>\\d+)\\.(?=.*:.*:))?${CLOCK}`,
  // pandas, Python and PostgreSQL, in which the days have their own sign
  `(?<days>-?${NUMBER}) days?(?:,? \\+?${CLOCK})?`,
  // ISO 8601
  `(?<sign>-)?P(?=.*\\d)(?:(?<days>${NUMBER})D)?(?:T(?:(?<hours>${NUMBER})H)?(?:(?<minutes>${NUMBER})M)?(?:(?<seconds>${NUMBER})S)?)?`,
].map((pattern) => new RegExp(`^${pattern}$`));

/** Parses the text of a duration to hours, or NaN. */
export function parseDurationHours(text: string): number {
  for (const pattern of durationPatterns) {
    const parts = pattern.exec(text.trim())?.groups;
    if (!parts) continue;
    const { sign, days = 0, hours = 0, minutes = 0, seconds = 0 } = parts;
    return (
      (sign ? -1 : 1) * (24 * Number(days) + Number(hours) + Number(minutes) / 60 + Number(seconds) / 3600)
    );
  }
  return Number.NaN;
}

/** A workbook stores a duration as a date that long after its epoch, which is one of these. */
const workbookEpochs = [Date.UTC(1899, 11, 30), Date.UTC(1904, 0, 1)];
const MAX_WORKBOOK_HOURS = 40 * 8766;

async function getWorkbookDurationSql(column: FileColumn): Promise<string | undefined> {
  const valueCounts = await column.countNonMissingValues();
  const times = valueCounts.map(({ text }) =>
    /^\d{4}-\d\d-\d\dT/.test(text) ? Date.parse(`${text}Z`) : Number.NaN,
  );
  const earliestTime = min(times) ?? Number.NaN;
  const epoch = workbookEpochs.find((candidate) => Math.abs(earliestTime - candidate) < 366 * 86_400_000);
  const hours = times.map((time) => (time - (epoch ?? Number.NaN)) / 3_600_000);
  if (epoch === undefined || hours.some((hour) => hour > MAX_WORKBOOK_HOURS)) return undefined;
  column.rejectValues(
    valueCounts.filter((_, index) => Number.isNaN(hours[index])),
    'a duration',
    'Format it like the other cells',
  );
  return column.createLookupSql(valueCounts, (_, index) => hours[index]);
}

/** Returns SQL for `column` in hours if the file stores it as a duration, and otherwise undefined. */
export async function getTypedDurationSql(column: FileColumn): Promise<string | undefined> {
  if (column.type === 'INTERVAL') return `epoch(${column.sql}) / 3600`;
  if (column.source.file.kind === 'workbook') return getWorkbookDurationSql(column);
  const ticksPerSecond = await readTicksPerSecond(column);
  return ticksPerSecond ? `${column.sql} / ${ticksPerSecond * 3600}` : undefined;
}
