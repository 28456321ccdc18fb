import { formatPatientFraction, SUPPRESSED_LABEL } from '../../rendering/format.ts';
import type { Measure } from '../../rendering/measure.ts';
import type { Results } from '../../rendering/results.ts';
import { filterRows } from '../../rendering/section.ts';
import { isSmallCount, revealsSmallCount } from '../../rendering/small-counts.ts';
import { criticalPatientsTable, responsivenessMetricsTable } from '../tables.ts';

/** Reads the fraction of the real critical test patients on whom each model alerts. */
async function readCriticalPatientMeasures(results: Results): Promise<Measure[]> {
  const metric = 'critical-patients-alerted';
  return (await results.readTable(criticalPatientsTable, "attribute = 'all'")).map(
    ({ model, value, lower, upper, patients }) =>
      revealsSmallCount(value, patients)
        ? { model, metric, value: Number.NaN, hidden: formatPatientFraction(value, patients) }
        : { model, metric, value, low: lower, high: upper },
  );
}

/**
 * Reads each model's metrics over all zones of `suite`: `all` for the overall result, or `observed` for real episodes.
 * A value that comes from real episodes is suppressed if the count of stays is small.
 */
export async function readResponsivenessMeasures(
  results: Results,
  suite: 'all' | 'observed' = 'all',
): Promise<Measure[]> {
  const rows = await results.readTable(
    responsivenessMetricsTable,
    "suite IN ('all', 'observed') AND attribute = 'all'",
  );
  const measures = filterRows(rows, { suite }).map(
    ({ model, metric, value, lower, upper, reason, seeds }): Measure =>
      isSmallCount(seeds) && filterRows(rows, { model, metric, suite: 'observed', value }).length > 0
        ? { model, metric, value: Number.NaN, hidden: SUPPRESSED_LABEL }
        : { model, metric, value, low: lower, high: upper, reason },
  );
  return suite === 'all' ? [...measures, ...(await readCriticalPatientMeasures(results))] : measures;
}
