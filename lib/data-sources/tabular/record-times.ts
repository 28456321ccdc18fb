// Converts the times of a record file to times since each record's start, and checks the dates that have no time of day.
import type { SourceChecks } from '../../cohort/cohort.ts';
import type { FileColumn } from '../../io/column.ts';
import { MS_PER_DAY } from '../../io/placeholder-dates.ts';
import { MS_PER_HOUR, parseTimeColumn } from '../../io/times.ts';
import {
  assertComparableZones,
  findDateOnlyError,
  getWallClockSql,
  type Occurrence,
  rejectDateOnlyRows,
  type TimestampColumn,
} from '../../io/timestamps.ts';
import { queryRows } from '../../storage/database.ts';

/** A longer stay comes from a placeholder or a mistyped year. */
const MAX_STAY_HOURS = 10 * 8766;

/** The names of the columns with the predicted outcome's time and the end of the stay. */
export interface EndColumns {
  readonly outcome: { readonly time?: string };
  readonly end?: string;
}

export const createMissingStartError = (column: FileColumn): Error =>
  column.createError(
    "these are dates, so the cohort's `time` must name the column with the date on which each record starts.",
  );

const getIntervalSql = ({ sql, latestSql }: TimestampColumn): string => `${latestSql} > ${sql}`;

/** Returns SQL for the least and the greatest number of hours from `start` to `time`. */
const getHourBoundsSql = (start: TimestampColumn, time: TimestampColumn): string[] =>
  [`${time.sql} - ${start.latestSql}`, `${time.latestSql} - ${start.sql}`].map(
    (sql) => `(${sql}) / ${MS_PER_HOUR}`,
  );

/** Throws if it depends on an unknown time of day whether `time` is before `hours`, in a row that satisfies `condition`. */
async function assertSideOfBoundary(
  start: TimestampColumn,
  time: TimestampColumn,
  hours: number,
  consequence: string,
  condition = 'true',
): Promise<void> {
  const [earliestSql, latestSql] = getHourBoundsSql(start, time);
  for (const candidate of [time, start]) {
    const rowsSql = `${time.column.source.from} WHERE ${earliestSql} < ${hours} AND ${latestSql} >= ${hours} AND ${getIntervalSql(candidate)} AND ${condition}`;
    await rejectDateOnlyRows(candidate, rowsSql, { consequence });
  }
}

/** Returns SQL for the wall-clock midnights that start the days of `start` and `time`, where `time` is a date. */
function getMidnightsSql(start: TimestampColumn, time: TimestampColumn): string[] {
  // With offsets and no `time_zone`, only the date's own offset says when the days start.
  if (time.isZoned && !time.column.source.options.time_zone)
    return [`(${time.sql} - ceil((${time.sql} - ${start.sql}) / ${MS_PER_DAY}) * ${MS_PER_DAY})`, time.sql];
  return [start, time].map(
    ({ sql }) => `floor(${getWallClockSql(time.column, sql)} / ${MS_PER_DAY}) * ${MS_PER_DAY}`,
  );
}

/** The time columns of one record file. */
export class RecordTimes {
  /** Undefined if the records' starts are not dates. */
  readonly start?: TimestampColumn;
  private readonly datesByColumn = new Map<string | undefined, TimestampColumn>();

  constructor(start?: TimestampColumn) {
    this.start = start;
  }

  /**
   * Returns SQL for the time of `column` since the record's start, in units of `unitHours`. A date is compared with a
   * `horizon` of whole days, months or years in calendar days. With a shorter unit, its side must be certain.
   */
  async getElapsedSql(
    column: FileColumn,
    unitHours: number,
    horizon?: number,
    occurrence: Occurrence = 'first',
  ): Promise<string> {
    const time = await parseTimeColumn(column, occurrence);
    if (time.kind !== 'date') return time.kind === 'hours' ? `${time.sql} / ${unitHours}` : time.sql;
    const { start } = this;
    if (!start) throw createMissingStartError(column);
    assertComparableZones(time, start.isZoned);
    this.datesByColumn.set(column.name, time);
    const getDifferenceSql = (from: string, to: string): string =>
      `(${to} - ${from}) / ${MS_PER_HOUR * unitHours}`;
    // A date on the day of the start does not precede the start.
    const endSql =
      time.dayEndSql === time.sql
        ? time.sql
        : `CASE WHEN ${start.sql} BETWEEN ${time.sql} AND ${time.dayEndSql} THEN ${start.sql} ELSE ${time.sql} END`;
    if (horizon === undefined) return getDifferenceSql(start.sql, endSql);
    if (unitHours < 24 || (unitHours === 24 && !Number.isInteger(horizon))) {
      await assertSideOfBoundary(
        start,
        time,
        horizon * unitHours,
        'which side of the horizon the outcome is on',
      );
      return getDifferenceSql(start.sql, endSql);
    }
    const midnights = getMidnightsSql(start, time);
    const [from, to] = [start.sql, endSql].map((sql, index) =>
      time.hasIntervals ? `CASE WHEN ${getIntervalSql(time)} THEN ${midnights[index]} ELSE ${sql} END` : sql,
    );
    const elapsedSql = getDifferenceSql(from, to);
    const months = horizon * (unitHours / 730.5);
    if (unitHours === 24 || !Number.isInteger(months)) return elapsedSql;
    // Calendar months and years differ from their mean length by up to three days, so compare with the anniversary.
    const anniversarySql = `epoch_ms(epoch_ms((${from})::BIGINT) + to_months(${months}))`;
    return `CASE WHEN ${to} >= ${anniversarySql} THEN greatest(${elapsedSql}, ${horizon})
      WHEN ${to} < ${anniversarySql} THEN least(${elapsedSql}, ${horizon} - 1e-9) END`;
  }

  /** Returns SQL for the hours until the end in `column`. It is infinite for an open stay or an impossibly long one. */
  async getStayHoursSql(column: FileColumn): Promise<string> {
    const hoursSql = await this.getElapsedSql(column, 1, undefined, 'second');
    const tooLongCounts = await queryRows<{ rowCount: number }>(
      column.source.database,
      `SELECT count(*) AS rowCount FROM ${column.source.from} WHERE ${hoursSql} > ${MAX_STAY_HOURS}`,
    );
    column.recordDropped('A stay of over ten years', tooLongCounts);
    const isPendingSql = this.datesByColumn.get(column.name)?.isPendingSql ?? 'false';
    return `CASE WHEN ${isPendingSql} OR ${hoursSql} > ${MAX_STAY_HOURS} THEN 'infinity'::DOUBLE ELSE ${hoursSql} END`;
  }

  /** Throws if it depends on a time of day whether a record's event or end is inside the first `window` hours. */
  async assertWindowExclusions(
    { outcome, end }: EndColumns,
    window: number,
    isEventSql: string,
    isStartExact: boolean,
  ): Promise<void> {
    if (!this.start) return;
    const start = isStartExact
      ? { ...this.start, latestSql: this.start.sql, hasIntervals: false }
      : this.start;
    const checks = [
      { time: this.datesByColumn.get(outcome.time), condition: isEventSql, subject: 'the event happens' },
      { time: this.datesByColumn.get(end), condition: 'true', subject: 'the stay ends' },
    ].flatMap(({ time, ...check }) => (time ? [{ time, ...check }] : []));
    const isCertainlyExcludedSql = checks
      .map(
        ({ time, condition }) =>
          `coalesce(${condition} AND ${getHourBoundsSql(start, time)[1]} < ${window}, false)`,
      )
      .join(' OR ');
    for (const { time, condition, subject } of checks) {
      const consequence = `whether ${subject} inside the ${window}-hour window`;
      await assertSideOfBoundary(
        start,
        time,
        window,
        consequence,
        `${condition} AND NOT (${isCertainlyExcludedSql})`,
      );
    }
  }

  /** Returns what an audit through the stay needs to know about these times. `isEventSql` is a condition on `row`. */
  async describeTimes({ outcome, end }: EndColumns, isEventSql: string): Promise<SourceChecks> {
    const { start } = this;
    if (!start) return {};
    const [eventTime, endTime] = [outcome.time, end].map((name) => this.datesByColumn.get(name));
    const findMessage = async (time?: TimestampColumn, condition = 'true'): Promise<string | undefined> => {
      const rowsSql = `${start.column.source.from} WHERE ${time && getIntervalSql(time)} AND ${condition}
        AND row IN (SELECT record FROM records WHERE excluded IS NULL)`;
      const consequence = 'which scores are evaluated under `prediction`';
      return time && (await findDateOnlyError(time, rowsSql, { consequence }))?.message;
    };
    // The hourly audit tells real midnight starts from dates by the times of the first scores.
    const startDateError = start.isAllMidnight ? undefined : await findMessage(start);
    const endsAtEventSql =
      eventTime && endTime && `coalesce(${isEventSql} AND ${eventTime.sql} <= ${endTime.sql}, false)`;
    return {
      isZoned: start.isZoned,
      timeColumns: {
        file: start.column.source.file.header.fileName,
        admissions: start.column.name,
        events: outcome.time,
        discharges: end,
      },
      declaredTimes: Object.entries({ admissions: start, events: eventTime, discharges: endTime }).flatMap(
        ([field, time]) => (time?.hasDeclaredTimeOfDay ? [field] : []),
      ),
      startDateError,
      dateOnlyError:
        (await findMessage(eventTime, isEventSql)) ??
        (await findMessage(endTime, `NOT ${endsAtEventSql ?? 'false'}`)) ??
        (eventTime || endTime ? startDateError : undefined),
    };
  }
}
