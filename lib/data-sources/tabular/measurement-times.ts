// Converts the times of measurements to hours since their record's start, and checks the dates that have no time of day.
import type { FileColumn } from '../../io/column.ts';
import { convertConstantTimesToDates } from '../../io/constant-times.ts';
import type { FileTable } from '../../io/table.ts';
import { MS_PER_HOUR, parseTimeColumn } from '../../io/times.ts';
import {
  assertComparableZones,
  findDateOnlyError,
  rejectDateOnlyRows,
  type TimestampColumn,
} from '../../io/timestamps.ts';
import { getListItemSql, queryRows } from '../../storage/database.ts';
import { createMissingStartError } from './record-times.ts';

/** When hours are counted from midnight, a stay's first measurement typically occurs after twice this many. */
const LATE_START_HOURS = 6;

/** The start of each record, in the order of the records' ids. */
export interface RecordStarts {
  readonly time: TimestampColumn;
  /** The earliest possible start, in milliseconds since 1970. */
  readonly values: ArrayLike<number>;
}

export const queryRecordStarts = async (table: FileTable, time: TimestampColumn): Promise<RecordStarts> => ({
  time,
  values: await table.queryNumbers(time.sql),
});

export function getNumberAtIndexSql(numbers: ArrayLike<number>, indexSql: string): string {
  const list = Array.from(numbers);
  return list.every((number, index) => number === index)
    ? `(${indexSql})::DOUBLE`
    : getListItemSql(`'${JSON.stringify(list)}'::DOUBLE[]`, indexSql);
}

/** SQL for the hours since the start of the record whose index is in the column `record_index`. */
interface MeasurementTime {
  readonly earliestSql: string;
  /** Differs from `earliestSql` for a date without a time of day. */
  readonly latestSql: string;
  /** Undefined if the column has elapsed times. */
  readonly time?: TimestampColumn;
}

async function parseMeasurementTime(
  column: FileColumn,
  unitHours: number,
  starts?: RecordStarts,
): Promise<MeasurementTime> {
  const time = await parseTimeColumn(column);
  if (time.kind !== 'date') {
    // Converting through seconds keeps 2,880 minutes at exactly 48 hours.
    const sql = time.kind === 'hours' ? time.sql : `${time.sql} * ${unitHours * 3600} / 3600`;
    return { earliestSql: sql, latestSql: sql };
  }
  if (!starts) throw createMissingStartError(column);
  assertComparableZones(time, starts.time.isZoned);
  const startSql = getNumberAtIndexSql(starts.values, 'record_index');
  const dates = await convertConstantTimesToDates(time, starts.time);
  const [earliestSql, latestSql] = [dates.sql, dates.latestSql].map(
    (sql) => `(${sql} - ${startSql}) / ${MS_PER_HOUR}`,
  );
  return { earliestSql, latestSql, time: dates };
}

/**
 * Parses the time column of a file, and its result time if `columns` has a second entry. `selectSql` selects `hour`,
 * by which the value was certainly available, and the other columns that the functions of this module query.
 */
export async function parseMeasurementTimes(
  columns: readonly FileColumn[],
  unitHours: number,
  starts?: RecordStarts,
): Promise<{ selectSql: string; times: TimestampColumn[] }> {
  const parsedTimes = await Array.fromAsync(columns, (column) =>
    parseMeasurementTime(column, unitHours, starts),
  );
  const times = parsedTimes.flatMap(({ time }) => time ?? []);
  const selectList = [`greatest(${parsedTimes.map(({ latestSql }) => latestSql)}) AS hour`];
  if (parsedTimes[1]) selectList.push(`(${parsedTimes[1].latestSql}) IS NOT NULL AS has_result_time`);
  if ([...times, starts?.time].some((time) => time?.hasIntervals))
    selectList.push(
      'record_index',
      `greatest(${parsedTimes.map(({ earliestSql }) => earliestSql)}) AS earliest_hour`,
    );
  return { selectSql: selectList.join(', '), times };
}

/**
 * Returns the `rowsSql` of the variable `name` that have a result time, and counts the others as dropped. A variable
 * that never has one, such as a vital sign, is available when it is measured and keeps all rows.
 */
export async function selectResultedRows(table: FileTable, rowsSql: string, name: string): Promise<string> {
  const [{ resultedCount, rowCount }] = await queryRows<{ resultedCount: number; rowCount: number }>(
    table.database,
    `SELECT count(*) FILTER (has_result_time) AS resultedCount, count(*) AS rowCount FROM ${rowsSql}`,
  );
  if (resultedCount === 0) return rowsSql;
  table.dropped.push({ reason: `No result time, in "${name}"`, rows: rowCount - resultedCount });
  return `(FROM ${rowsSql} WHERE has_result_time)`;
}

/** The rows of one file that a study reads, with the columns `row`, `record_index`, `variable`, `earliest_hour` and `hour`. */
export interface DatedMeasurements {
  readonly from: string;
  /** The columns of dates from which the hours were computed. */
  readonly times: readonly TimestampColumn[];
}

/** Whether starts that are all written as 00:00 are real midnights, in which case first measurements follow soon. */
async function startsAtMidnight(
  start: TimestampColumn,
  files: readonly DatedMeasurements[],
): Promise<boolean> {
  if (!start.isAllMidnight) return false;
  const timedRowsSql = files
    .map(({ from }) => `SELECT record_index, hour FROM ${from} WHERE earliest_hour = hour AND hour >= 0`)
    .join(' UNION ALL ');
  const [{ isPrompt }] = await queryRows<{ isPrompt: boolean | null }>(
    start.column.source.database,
    `SELECT quantile_disc(first_hour, 0.5) <= ${LATE_START_HOURS} AS isPrompt
     FROM (SELECT min(hour) AS first_hour FROM (${timedRowsSql}) GROUP BY record_index)`,
  );
  return !!isPrompt;
}

export interface MeasurementTimeCheck {
  /** Whether the measurements show that the records really start at midnight. */
  readonly isStartExact: boolean;
  /** Set if the hour of some measurement is uncertain, which matters only to predictions through the stay. */
  readonly dateOnlyError?: string;
}

const getWindowCrossingSql = (earliestSql: string, window: number): string =>
  `(${earliestSql} < 0 AND hour >= 0 OR ${earliestSql} < ${window} AND hour > ${window})`;

/** Throws if it depends on an unknown time of day whether a measurement is inside the first `window` hours. */
export async function checkMeasurementTimes(
  files: readonly DatedMeasurements[],
  start: TimestampColumn | undefined,
  window: number,
): Promise<MeasurementTimeCheck> {
  if (!start || files.length === 0) return { isStartExact: false };
  const consequence = `whether a measurement is inside the ${window}-hour window`;
  const safeSetting = ['23:59', 'so that no model reads a value before it was known'] as const;
  let dateOnlyError: string | undefined;
  for (const { from, times } of files) {
    for (const time of times) {
      const rowsSql = `${from} WHERE earliest_hour < hour AND hour >= 0`;
      const crossingSql = getWindowCrossingSql('earliest_hour', window);
      await rejectDateOnlyRows(time, `${rowsSql} AND ${crossingSql}`, { consequence, safeSetting });
      const unorderedRowsSql = `(FROM ${rowsSql} AND hour <= ${window}) AS dated WHERE EXISTS (FROM ${from} AS timed
        WHERE timed.record_index = dated.record_index AND timed.variable = dated.variable
          AND timed.earliest_hour = timed.hour AND timed.hour BETWEEN dated.earliest_hour AND dated.hour)`;
      await rejectDateOnlyRows(time, unorderedRowsSql, {
        consequence: 'which measurement of that day is the latest',
        safeSetting,
      });
      const hourlyCheck = { consequence: 'which scores can read it under `prediction`', safeSetting };
      dateOnlyError ??= (await findDateOnlyError(time, rowsSql, hourlyCheck))?.message;
    }
  }
  if (!start.hasIntervals) return { isStartExact: false, dateOnlyError };
  if (await startsAtMidnight(start, files)) return { isStartExact: true, dateOnlyError };

  const datedStartsSql = `(SELECT row, ${start.latestSql} > ${start.sql} AS is_date, row_number() OVER (ORDER BY row) - 1 AS record_index
    FROM ${start.column.source.from}) WHERE is_date AND record_index IN`;
  const selectRecordsSql = (condition: string): string =>
    files.map(({ from }) => `SELECT record_index FROM ${from} WHERE ${condition}`).join(' UNION ');
  await rejectDateOnlyRows(
    start,
    `${datedStartsSql} (${selectRecordsSql(getWindowCrossingSql('earliest_hour - 24', window))})`,
    { consequence, safeSetting: ['00:00', 'so that each window starts at midnight'] },
  );
  const startError = await findDateOnlyError(start, `${datedStartsSql} (${selectRecordsSql('true')})`, {
    consequence: 'which scores can read a measurement under `prediction`',
  });
  return { isStartExact: false, dateOnlyError: dateOnlyError ?? startError?.message };
}
