import { type Database, queryRows } from '../../storage/database.ts';

/**
 * Computes the Kaplan–Meier estimate of the fraction of records that have the event before `horizon`. `followUp` is a query with the
 * columns `time` and `event` (1 or 0). At a tied time, events come before censoring.
 */
export async function computeKaplanMeierRate(
  database: Database,
  followUp: string,
  horizon: number,
): Promise<number> {
  const times = await queryRows<{ time: number; events: number; exitCount: number }>(
    database,
    `SELECT least(time, ${horizon}) AS time, count(*) FILTER (event = 1 AND time < ${horizon}) AS events, count(*) AS exitCount
     FROM (${followUp}) WHERE time IS NOT NULL AND event IS NOT NULL GROUP BY 1 ORDER BY 1 DESC`,
  );
  let atRisk = 0;
  let survival = 1;
  for (const { events, exitCount } of times) {
    atRisk += exitCount;
    survival *= 1 - events / atRisk;
  }
  return 1 - survival;
}
