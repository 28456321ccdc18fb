// Aggregates a scenario's replicates: means, paired intervals, calibration curves and the cost of a holdout.
import { mkdir } from 'node:fs/promises';
import { dirname } from 'node:path';
import { cross, range } from 'd3-array';
import jStat from 'jstat';
import {
  type Database,
  getParquetScanSql,
  queryRows,
  withDatabase,
  writeParquet,
} from '../../storage/database.ts';
import type { ExecutionContext } from '../../storage/execution-context.ts';
import { getTablePartPath, type ResultTable, writeTable } from '../../storage/tables.ts';
import { evaluateHoldoutSize, type LiveTotals } from './holdout-size.ts';
import { replicateCalibrationTable } from './scenarios.ts';
import {
  deploymentCalibrationTable,
  deploymentHoldoutTable,
  deploymentIntervalsTable,
  deploymentTable,
} from './tables.ts';

const GROUP_COLUMNS = 'scenario, outcome, mitigation, rate, round, period, truth';
const PAIRING_COLUMNS = 'outcome, round, replicate, period, truth, metric';

/** Returns SQL for the mean of `expression` over replicates and its 95% interval, as three named columns. */
function getIntervalSql(expression: string, [mean, low, high]: readonly string[]): string {
  const marginSql = `t_quantile(count(${expression})) * stddev_samp(${expression}) / sqrt(count(${expression}))`;
  const meanSql = `avg(${expression})`;
  return `${meanSql} AS ${mean}, ${meanSql} - ${marginSql} AS ${low}, ${meanSql} + ${marginSql} AS ${high}`;
}

/** Returns SQL that defines `t_quantile(n)`: the 97.5% quantile of Student's t for n replicates, or NULL if n is 1. */
function getQuantileMacroSql(replicateCount: number): string {
  const quantiles = range(1, replicateCount).map((degreesOfFreedom) =>
    jStat.studentt.inv(0.975, degreesOfFreedom),
  );
  return `CREATE MACRO t_quantile(n) AS ([${['NULL', ...quantiles]}]::DOUBLE[])[n]`;
}

const intervalsQuery = `
    WITH
      baseline AS (SELECT ${PAIRING_COLUMNS}, value AS baseline_value FROM cells WHERE mitigation = 'none' AND rate = 0),
      unmitigated AS (SELECT ${PAIRING_COLUMNS}, rate, value AS unmitigated_value FROM cells WHERE mitigation = 'none')
    SELECT ${GROUP_COLUMNS}, metric, count(value)::INTEGER AS replicates,
      ${getIntervalSql('value', ['mean', 'low', 'high'])},
      ${getIntervalSql('value - baseline_value', ['change', 'change_low', 'change_high'])},
      ${getIntervalSql('value - unmitigated_value', ['gain', 'gain_low', 'gain_high'])},
      min(reason) AS reason
    FROM cells LEFT JOIN baseline USING (${PAIRING_COLUMNS}) LEFT JOIN unmitigated USING (${PAIRING_COLUMNS}, rate)
    GROUP BY ALL ORDER BY ALL`;

const calibrationQuery = `
  SELECT ${GROUP_COLUMNS}, bin, avg(records) AS records, avg(events) AS events,
    weighted_avg(predicted, records) AS predicted, weighted_avg(observed, records) AS observed
  FROM bins GROUP BY ALL ORDER BY ALL`;

/** Returns the baseline arm's mean counts over the whole time that its model is live. */
async function queryLiveTotals(database: Database): Promise<LiveTotals> {
  const getTotalSql = (metric: string): string =>
    `coalesce(sum(value) FILTER (metric = '${metric}') / count(DISTINCT replicate), 0)`;
  const [totals] = await queryRows<LiveTotals>(
    database,
    `SELECT ${getTotalSql('scored')} AS patients, ${getTotalSql('alerted-events')} AS alertedEvents,
       ${getTotalSql('preventable')} AS preventable
     FROM cells WHERE mitigation = 'none' AND rate = 0 AND truth = 'untreated' AND round = 1`,
  );
  return totals;
}

const HOLDOUT_FRACTIONS = [0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.5];

/** Writes the summary tables of one scenario. `replicateDirectories` hold the output of `writeFindings`. */
export async function summarizeScenario(
  replicateDirectories: readonly string[],
  outputDirectory: string,
  { scenario, rates, replicates }: { scenario: string; rates: readonly number[]; replicates: number },
  { tempDirectory, signal }: ExecutionContext = {},
): Promise<void> {
  await mkdir(dirname(getTablePartPath(outputDirectory, deploymentIntervalsTable)), { recursive: true });
  const totals = await withDatabase({ tempDirectory, signal }, async (database) => {
    const loadTable = async (name: string, table: ResultTable): Promise<void> => {
      for (const [index, directory] of replicateDirectories.entries()) {
        const statementPrefix = index === 0 ? `CREATE TABLE ${name} AS` : `INSERT INTO ${name}`;
        await database.run(
          `${statementPrefix} FROM ${getParquetScanSql(getTablePartPath(directory, table))}`,
        );
      }
    };
    await loadTable('cells', deploymentTable);
    await loadTable('bins', replicateCalibrationTable);
    await database.run(getQuantileMacroSql(replicates));
    await writeParquet(database, intervalsQuery, getTablePartPath(outputDirectory, deploymentIntervalsTable));
    await writeParquet(
      database,
      calibrationQuery,
      getTablePartPath(outputDirectory, deploymentCalibrationTable),
    );
    return queryLiveTotals(database);
  });
  const holdoutRates = totals.preventable > 0 ? rates.filter((rate) => rate > 0 && rate < 1) : [];
  const holdoutRows = cross(holdoutRates, HOLDOUT_FRACTIONS, (rate, holdoutFraction) => ({
    scenario,
    ...evaluateHoldoutSize(totals, rate, holdoutFraction),
  }));
  await writeTable(outputDirectory, deploymentHoldoutTable, holdoutRows);
}
