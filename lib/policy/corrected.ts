// With a cohort's `log`, rules evaluate estimates that are corrected for treatment.
import { CORRECTED_REASON_PREFIX, dependsOnOutcomes } from '../evaluation/corrected-tables.ts';
import type { MetricSource } from '../evaluation/metric-source.ts';
import { type Database, queryRows } from '../storage/database.ts';

const hasTable = async (database: Database, name: string): Promise<boolean> =>
  (await queryRows(database, 'FROM duckdb_tables() WHERE table_name = ?', [name])).length > 0;

/** Results without the corrected tables, which can be a baseline, have six metrics of the whole test split. */
const EARLIER_ESTIMATES_SQL = `(
  SELECT * EXCLUDE (low, high) REPLACE (replace(metric, 'predicted-observed', 'predicted-to-observed') AS metric),
    low AS lower, high AS upper, 'test' AS split, '' AS "grouping", '' AS subgroup, NULL::INTEGER AS records
  FROM corrected_performance WHERE method <> 'recorded' AND value IS NOT NULL
  QUALIFY rank() OVER (PARTITION BY cohort, variant, model ORDER BY method = 'assumed', method) = 1)`;

/** Returns SQL for the corrected estimates and comparisons of `database`, or undefined if it has no `log`. */
async function findCorrectedTables(
  database: Database,
): Promise<{ estimates: string; comparisons: string } | undefined> {
  const isCurrentFormat = await hasTable(database, 'corrected_estimates');
  if (!isCurrentFormat && !(await hasTable(database, 'corrected_performance'))) return undefined;
  const tables = {
    estimates: isCurrentFormat ? 'corrected_estimates' : EARLIER_ESTIMATES_SQL,
    comparisons: 'corrected_comparisons',
  };
  return (await queryRows(database, `FROM ${tables.estimates} LIMIT 1`)).length > 0 ? tables : undefined;
}

/** Whether rules on `database` evaluate corrected estimates. */
export const hasCorrectedEstimates = async (database: Database): Promise<boolean> =>
  (await findCorrectedTables(database)) !== undefined;

/** In place of an assumed rate, selects the estimates on recorded outcomes. */
export const RECORDED_OUTCOMES = -1;

/** Lists the assumed rates of the corrected estimates. It is [0] if the log identifies the effect, or is absent. */
export async function listAssumedRates(database: Database): Promise<number[]> {
  const tables = await findCorrectedTables(database);
  if (!tables) return [0];
  const query = `SELECT DISTINCT assumed_rate AS rate FROM ${tables.estimates} ORDER BY ALL`;
  return (await queryRows<{ rate: number }>(database, query)).map(({ rate }) => rate);
}

/** Selects each model's rows at its rate nearest to `assumedRate`, and names the method in `reason`. */
const getNearestRateSql = (table: string, assumedRate: number): string => `
  SELECT * REPLACE (CASE WHEN value IS NULL THEN reason ELSE '${CORRECTED_REASON_PREFIX}' || CASE method
      WHEN 'assumed' THEN printf(', assuming that %g%% of alerted outcomes were averted.', 100.0::DOUBLE * assumed_rate)
      WHEN 'weighting' THEN ' by the logged actions.' ELSE ' by the holdout.' END END AS reason)
  FROM ${table}
  QUALIFY rank() OVER (PARTITION BY cohort, variant, model ORDER BY abs(assumed_rate - ${assumedRate}), assumed_rate) = 1`;

/** Returns the SQL of `source` for `metric`, with corrected rows in each cohort and variant that has a `log`. */
export async function resolveSourceQuery(
  database: Database,
  { query, correctedQuery }: MetricSource,
  metric: string,
  assumedRate: number,
): Promise<string> {
  const tables =
    correctedQuery &&
    assumedRate !== RECORDED_OUTCOMES &&
    dependsOnOutcomes(metric) &&
    (await findCorrectedTables(database));
  if (!tables) return query;
  return `WITH estimates_at_rate AS (${getNearestRateSql(tables.estimates, assumedRate)}),
      comparisons_at_rate AS (${getNearestRateSql(tables.comparisons, assumedRate)})
    FROM (${query}) AS recorded ANTI JOIN estimates_at_rate USING (cohort, variant)
    UNION ALL BY NAME FROM (${correctedQuery})`;
}
