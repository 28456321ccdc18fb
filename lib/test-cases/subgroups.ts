// The `critical-caught` metric among the cases whose base records belong to a subgroup.

import { mean, rollup, sum } from 'd3-array';
import { MAX_SMALL_COUNT } from '../rendering/small-counts.ts';
import { getStratumKey } from './result-sums.ts';
import type { BaseRecordResult } from './score.ts';
import { EMPTY_ESTIMATE, type MetricRow, summarizeResponsiveness } from './summary.ts';

/** A subgroup is comparable only if omitting the zones that it lacks changes the overall metric by at most this much. */
const MAX_ZONE_MIX_SHIFT = 0.025;

/** Returns a function that computes one instance's `critical-caught` among the base records in `patientByRecordId`. */
export function createSubgroupEvaluator(
  results: readonly BaseRecordResult[],
  seed: number,
): (
  patientByRecordId: ReadonlyMap<string, number>,
) => Omit<MetricRow, 'suite' | 'attribute' | 'zone' | 'donors' | 'advisory'> {
  const criticalResults = results.filter((row) => row.critical && row.headline);
  const caughtFractionByZone = rollup(
    criticalResults,
    (rows) => sum(rows, (row) => row.caught) / sum(rows, (row) => row.cases),
    getStratumKey,
  );
  const averageCaughtFraction = (zones: Iterable<string>): number =>
    mean(zones, (zone) => caughtFractionByZone.get(zone)) ?? Number.NaN;
  return (patientByRecordId) => {
    const subgroupResults = criticalResults.filter(({ record }) => patientByRecordId.has(record));
    const patientCount = new Set(subgroupResults.map(({ record }) => patientByRecordId.get(record))).size;
    if (patientCount <= MAX_SMALL_COUNT) {
      const reason = `Test cases come from ${MAX_SMALL_COUNT} or fewer patients of this subgroup.`;
      return { metric: 'critical-caught', ...EMPTY_ESTIMATE, reason };
    }
    const zones = new Set(subgroupResults.map(getStratumKey));
    if (
      Math.abs(averageCaughtFraction(zones) - averageCaughtFraction(caughtFractionByZone.keys())) <=
      MAX_ZONE_MIX_SHIFT
    )
      return summarizeResponsiveness([subgroupResults], [], seed, true)[0];
    const reason = `Its cases reach only ${zones.size} of the ${caughtFractionByZone.size} critical zones, so its figure could not be compared with others.`;
    return { metric: 'critical-caught', ...EMPTY_ESTIMATE, reason };
  };
}
