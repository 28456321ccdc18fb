// Reads a long table of measurements into the included stays' observations.
import type { CohortBuilder } from '../../cohort/builder.ts';
import { checkLimit, cohortLimits } from '../../cohort/limits.ts';
import type { RecordSchema } from '../../cohort/records.ts';
import type { OpenFile } from '../../io/scan.ts';
import { queryRows } from '../../storage/database.ts';
import { getItemValueSql } from './items.ts';
import { FOLLOW_UP_HOURS } from './outcomes.ts';
import { scanTable } from './source-tables.ts';

/** KDIGO looks back a week, which is also the longest window. */
const LOOKBACK_HOURS = 168;

/** SQL on a row of the file for each part of a measurement. */
export interface EventColumns {
  /** A column of `records`, an expression that must equal it, and the type as which they are compared. Default: BIGINT. */
  readonly joinKey: readonly [column: 'id' | 'admission' | 'patient', sql: string, type?: 'VARCHAR'];
  /** If set and not NULL, the stay's id must match too. */
  readonly stay?: string;
  /** Matches a code in `items`. */
  readonly code: string;
  /** The time in seconds, with the same origin as `records.entered`. */
  readonly second: string;
  /** When a laboratory result became available, on the scale of `second`. It may use the item's column `sampled`. */
  readonly reportedSecond?: string;
  readonly number: string;
  readonly text?: string;
  /** Whether staff marked it as an error. */
  readonly isError?: string;
  /** The values of the columns that the caller has added to `observations`, after `reported`. */
  readonly extraValues?: readonly string[];
}

export const getEpochSecondsSql = (time: string): string => `epoch(TRY_CAST(${time} AS TIMESTAMP))`;

export async function readEvents(
  builder: CohortBuilder,
  layout: RecordSchema,
  source: string,
  file: Pick<OpenFile, 'scan'>,
  {
    joinKey: [recordColumn, keySql, keyType],
    stay = 'NULL',
    code,
    second,
    reportedSecond = 'NULL',
    number,
    text = 'NULL',
    isError = 'false',
    extraValues = [],
  }: EventColumns,
): Promise<void> {
  const getOwnerSql = (key: string): string => `TRY_CAST(${key} AS ${keyType ?? 'BIGINT'})`;
  const includedStaysSql = `(
    SELECT record, ${getOwnerSql(recordColumn)} AS owner, TRY_CAST(id AS BIGINT) AS id, entered,
      entered - 3600 * ${LOOKBACK_HOURS} AS earliest,
      entered + 3600 * greatest(stay_hours, anchor + ${FOLLOW_UP_HOURS}, ${FOLLOW_UP_HOURS}) AS latest
    FROM records WHERE excluded IS NULL)`;
  // Counting in the statement stops the scan of a file as soon as the limit is passed.
  await builder.database.run('CREATE SEQUENCE IF NOT EXISTS observation_count');
  const limitCheckSql = `CASE WHEN nextval('observation_count') > ${cohortLimits.observations} THEN error('limit') END`;
  await scanTable(
    builder,
    source,
    file,
    (rows, buildRowFilter) => `
    INSERT INTO observations
    SELECT record, channel, (second - entered) / 3600, ${getItemValueSql(layout)},
        (CASE WHEN reported < second THEN second ELSE reported END - entered) / 3600 ${extraValues.map((_, index) => `, extra_${index}`).join('')}
    FROM (
      SELECT items.*, ${getOwnerSql(keySql)} AS owner, TRY_CAST(${stay} AS BIGINT) AS stay, ${second} AS second,
          (${reportedSecond})::DOUBLE AS reported,
        coalesce(${number}::VARCHAR, ${text}::VARCHAR, '') = '' AS blank, ${text}::VARCHAR AS text, ${isError} AS mistaken,
        coalesce(TRY_CAST(${number} AS DOUBLE), TRY_CAST(${text} AS DOUBLE)) AS number
        ${extraValues.map((sql, index) => `, ${sql} AS extra_${index}`).join('')}
      FROM (SELECT *, ${code}::VARCHAR AS item_code FROM ${rows}) AS line LEFT JOIN items ON items.code = item_code
      WHERE ${buildRowFilter({ 'An item that is not used': 'items.channel IS NULL' })}
    ) AS event
    LEFT JOIN ${includedStaysSql} AS stays ON event.owner = stays.owner AND second >= earliest AND second <= latest
    WHERE ${buildRowFilter({
      'Time not readable': 'second IS NULL',
      'Not in an included stay': 'record IS NULL OR stay <> id',
      'Marked as an error': 'mistaken',
      'No value': 'blank',
      'Over the limit': limitCheckSql,
    })}`,
  ).catch(async (error) => {
    const [{ count }] = await queryRows<{ count: number }>(
      builder.database,
      "SELECT nextval('observation_count') - 1 AS count",
    );
    checkLimit('observations', count, 'The part of the cohort read so far');
    throw error;
  });
}
