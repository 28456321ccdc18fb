// Detects measurements that stop at an event whose time is unknown. Their absence would reveal the outcome.
import type { CohortBuilder } from '../../cohort/builder.ts';
import type { FileColumn } from '../../io/column.ts';
import { queryRows, quoteLiteral } from '../../storage/database.ts';

const WINDOW_FRACTIONS = [0.25, 0.5, 0.75, 0.9];
const MIN_RECORD_COUNT = 3;
/** The one-sided z statistic of a difference in proportions, above which it is not chance. */
const MIN_Z_SCORE = 3.5;

/** Throws if the measurements of records with an untimed event stop inside `window` more often than those of non-events. */
export async function assertSeriesOutlastWindow(
  { database }: CohortBuilder,
  outcome: string,
  statusColumn: FileColumn,
  window: number,
): Promise<void> {
  const counts = await queryRows<Record<'events' | 'earlyEvents' | 'others' | 'earlyOthers', number>>(
    database,
    `SELECT count(*) FILTER (occurred = 1) AS events, count(*) FILTER (occurred = 1 AND last_hour < cutoff) AS earlyEvents,
       count(*) FILTER (occurred = 0) AS others, count(*) FILTER (occurred = 0 AND last_hour < cutoff) AS earlyOthers
     FROM (SELECT record, max(hour) AS last_hour FROM observations GROUP BY record)
       JOIN records USING (record) JOIN outcomes USING (record)
       CROSS JOIN unnest([${WINDOW_FRACTIONS.map((fraction) => fraction * window)}]) AS cutoffs(cutoff)
     WHERE excluded IS NULL AND outcome = ${quoteLiteral(outcome)} AND (occurred = 0 OR hour IS NULL) GROUP BY cutoff`,
  );
  const isTruncated = counts.some(({ events, earlyEvents, others, earlyOthers }) => {
    const pooledRate = (earlyEvents + earlyOthers) / (events + others);
    const standardError = Math.sqrt(pooledRate * (1 - pooledRate) * (1 / events + 1 / others));
    return (
      earlyEvents >= MIN_RECORD_COUNT &&
      earlyEvents / events - earlyOthers / others > MIN_Z_SCORE * standardError
    );
  });
  if (!isTruncated) return;
  throw statusColumn.createError(
    `the measurements of records with this event stop inside the ${window}-hour window more often than those of other records, ` +
      "which reveals the outcome (target leakage). Set the outcome's `time` to the column with the event's time or, if the event " +
      "ends the stay, set the cohort's `end`, so that those records are excluded. Without such a column, shorten `window`.",
  );
}
