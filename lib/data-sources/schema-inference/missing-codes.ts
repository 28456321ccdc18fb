// Finds numbers that are codes for a missing value, such as -1 among scores.
import type { FileColumn } from '../../io/column.ts';
import { queryRows } from '../../storage/database.ts';

const CONVENTIONAL_CODES = [-1, -9, -99, -99.9, -999, -9999, 999, 9999, 99999];
/** A scale with this many values, of which only one is negative, is not a signed scale. */
const MIN_SCALE_VALUE_COUNT = 10;

/** Returns the conventional codes that occur in `column` apart from its other values. `sql` gives its numbers. */
export async function inferMissingCodes(column: FileColumn, sql: string): Promise<number[]> {
  const isCodeSql = `value IN (${CONVENTIONAL_CODES})`;
  const [{ codes, low, high, distinctCount }] = await queryRows<{
    codes: number[] | null;
    low: number;
    high: number;
    distinctCount: number;
  }>(
    column.source.database,
    `SELECT list(value ORDER BY value) FILTER (${isCodeSql}) AS codes, min(value) FILTER (NOT ${isCodeSql}) AS low,
       max(value) FILTER (NOT ${isCodeSql}) AS high, count(value) FILTER (NOT ${isCodeSql}) AS distinctCount
     FROM (SELECT DISTINCT ${sql} AS value FROM ${column.source.from})`,
  );
  if (distinctCount < 2) return [];
  return (codes ?? []).filter((code) =>
    code === -1
      ? low > 0 || (low === 0 && distinctCount >= MIN_SCALE_VALUE_COUNT)
      : code < 0
        ? code < 3 * Math.min(low, 0)
        : code > 3 * high,
  );
}
