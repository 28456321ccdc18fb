// Reads a user's log of scores and joins it to the cohort.

import { sum } from 'd3-array';
import type { Cohort } from '../../cohort/cohort.ts';
import type { Series } from '../../cohort/records.ts';
import { hoursPerUnit } from '../../data-sources/tabular/outcomes.ts';
import { InputError } from '../../errors.ts';
import type { ScoreLogOptions } from '../../importers/score-log.ts';
import { getNumberSql } from '../../io/numbers.ts';
import { MS_PER_HOUR, parseTimeColumn } from '../../io/times.ts';
import { assertComparableZones, rejectDateOnlyRows } from '../../io/timestamps.ts';
import { scanColumns } from '../../storage/columns.ts';
import { withDatabase } from '../../storage/database.ts';
import type { ExecutionContext } from '../../storage/execution-context.ts';
import { type LogTable, loadLogTable } from './log-table.ts';
import { TIME_TOLERANCE } from './options.ts';
import type { ItemCounts, ScoreLog } from './stays.ts';

/** Returns SQL for a score's time: milliseconds since 1970 if `dated`, and otherwise hours from admission. */
async function getTimeSql(
  { table, cohortRowSql }: LogTable,
  cohort: Cohort,
  options: ScoreLogOptions,
): Promise<{ sql: string; dated: boolean }> {
  const column = table.getColumn(options.time);
  const time = await parseTimeColumn(column);
  const { kind, sql } = time;
  if (kind === 'date' && cohort.timeOrder !== 'dates') {
    throw column.createError(
      "these are dates, and the cohort has no dates of admission. Set the cohort's `time`, or give hours from admission.",
    );
  }
  if (time.kind === 'date') {
    assertComparableZones(time, cohort.checks?.isZoned);
    const datedRowsSql = `${table.from} WHERE ${time.latestSql} > ${sql} AND ${cohortRowSql} IS NOT NULL`;
    await rejectDateOnlyRows(time, datedRowsSql, { consequence: 'which events the score precedes' });
  }
  const needsUnitConversion = kind === 'elapsed' && options.time_unit !== 'hours';
  return {
    sql: needsUnitConversion ? `${sql} * ${hoursPerUnit[options.time_unit]}` : sql,
    dated: kind === 'date',
  };
}

/** Groups scores by stay with a counting sort. It preserves the file's order, which is usually time order already. */
async function readStays(
  log: LogTable,
  cohort: Cohort,
  options: ScoreLogOptions,
  itemCounts: ItemCounts,
): Promise<{ stays: ScoreLog; dated: boolean }> {
  const { table, cohortRowSql } = log;
  const { size, admitted } = cohort;
  const { sql: timeSql, dated } = await getTimeSql(log, cohort, options);
  const scoreSql = await getNumberSql(table.getColumn(options.score));
  const offsets = new Int32Array(size + 1);
  const matchedRowsSql = `FROM (SELECT *, ${cohortRowSql} AS cohort_row FROM ${table.from}) WHERE cohort_row IS NOT NULL`;
  await scanColumns(
    table.database,
    `SELECT cohort_row, count(*)::INTEGER ${matchedRowsSql} GROUP BY cohort_row`,
    ([rows, counts]) => {
      for (let index = 0; index < rows.length; index++) offsets[rows[index] + 1] = counts[index];
    },
  );
  for (let row = 0; row < size; row++) offsets[row + 1] += offsets[row];

  const [hours, values, writeOffsets] = [
    new Float64Array(offsets[size]),
    new Float64Array(offsets[size]),
    offsets.slice(),
  ];
  let [minScore, maxScore, unusableCount] = [Infinity, -Infinity, 0];
  await scanColumns(
    table.database,
    `SELECT cohort_row, (${timeSql})::DOUBLE, (${scoreSql})::DOUBLE ${matchedRowsSql}`,
    ([rows, times, scores]) => {
      let [chunkMin, chunkMax] = [minScore, maxScore];
      for (let index = 0; index < rows.length; index++) {
        const value = scores[index];
        if (Number.isNaN(times[index] + value)) {
          unusableCount++;
          continue;
        }
        const offset = writeOffsets[rows[index]]++;
        hours[offset] = dated ? (times[index] - admitted[rows[index]]) / MS_PER_HOUR : times[index];
        values[offset] = value;
        if (value < chunkMin) chunkMin = value;
        if (value > chunkMax) chunkMax = value;
      }
      [minScore, maxScore] = [chunkMin, chunkMax];
    },
  );
  checkScale(minScore, maxScore, options);
  itemCounts['log-rows-not-in-cohort'] = table.rowCount - offsets[size];
  itemCounts['log-rows-without-time-or-score'] = unusableCount;
  itemCounts['log-rows-malformed'] =
    table.dropped.find(({ reason }) => reason === 'Wrong number of fields')?.rows ?? 0;
  // A stay whose scores are all missing gets an empty series, so it still counts as present in the log.
  const stays = Array.from({ length: size }, (_, row) =>
    offsets[row] === offsets[row + 1]
      ? undefined
      : {
          hours: hours.subarray(offsets[row], writeOffsets[row]),
          values: values.subarray(offsets[row], writeOffsets[row]),
        },
  );
  return { stays, dated };
}

const SCALE_MAXIMUMS = { probability: 1, percent: 100, points: undefined };

const resolveScale = ({ scale, threshold }: ScoreLogOptions): keyof typeof SCALE_MAXIMUMS =>
  scale ?? (threshold > 0 && threshold < 1 ? 'probability' : 'points');

/** Rejects a `threshold` on another scale than the scores: 0.5 on percentages would alert on every patient. */
function checkScale(minScore: number, maxScore: number, options: ScoreLogOptions): void {
  const effectiveScale = resolveScale(options);
  const scaleMax = SCALE_MAXIMUMS[effectiveScale];
  if (scaleMax && (minScore < 0 || maxScore > scaleMax)) {
    throw new InputError(
      `The log has a score outside 0 to ${scaleMax}, so its scores are not a ${effectiveScale}. Give \`threshold\` on their scale, and set \`scale\` to percent or points.`,
    );
  }
  if (options.threshold > 1 && maxScore > 0 && maxScore < 1)
    throw new InputError(
      'Every score in the log is under 1, and `threshold` is above 1. Give it on the scale of the scores.',
    );
}

/** Sorts `scores` in place. Among scores at the same time it retains the highest, which determines the alert. */
function sortByTime(scores: Series): Series {
  const { hours, values } = scores;
  let sortedCount = 1;
  while (sortedCount < hours.length && hours[sortedCount] - hours[sortedCount - 1] > TIME_TOLERANCE)
    sortedCount++;
  if (sortedCount >= hours.length) return scores;
  const order = Array.from(hours.keys()).sort((a, b) => hours[a] - hours[b]);
  const [oldHours, oldValues] = [hours.slice(), values.slice()];
  let lastIndex = -1;
  for (const index of order) {
    const isRepeatedTime = lastIndex >= 0 && oldHours[index] - hours[lastIndex] <= TIME_TOLERANCE;
    if (!isRepeatedTime) hours[++lastIndex] = oldHours[index];
    values[lastIndex] = isRepeatedTime ? Math.max(values[lastIndex], oldValues[index]) : oldValues[index];
  }
  return { hours: hours.subarray(0, lastIndex + 1), values: values.subarray(0, lastIndex + 1) };
}

/** Reads a score log, indexed by cohort row, and counts the log rows that could not be used. */
export async function readScoreLog(
  cohort: Cohort,
  options: ScoreLogOptions,
  { tempDirectory, signal }: ExecutionContext = {},
): Promise<{ log: ScoreLog; dated: boolean; itemCounts: ItemCounts }> {
  const itemCounts: ItemCounts = {};
  const { stays, dated } = await withDatabase({ tempDirectory, signal }, async (database) =>
    readStays(
      await loadLogTable(database, cohort, { ...options, tempDirectory }),
      cohort,
      options,
      itemCounts,
    ),
  );
  const log = stays.map((scores) => scores && sortByTime(scores));
  itemCounts['log-rows-at-a-repeated-time'] = sum(
    stays,
    (scores, row) => (scores?.hours.length ?? 0) - (log[row]?.hours.length ?? 0),
  );
  return { log, dated, itemCounts };
}

/** Returns `log` with its scores as risks too, unless they are points. */
export function attachStatedRisks(log: ScoreLog, options: ScoreLogOptions): ScoreLog {
  const scaleMax = SCALE_MAXIMUMS[resolveScale(options)];
  if (!scaleMax) return log;
  return log.map(
    (scores) =>
      scores && {
        ...scores,
        risks: scaleMax === 1 ? scores.values : scores.values.map((value) => value / scaleMax),
      },
  );
}
