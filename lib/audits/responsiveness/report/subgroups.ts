import { subgroupResponsivenessTable } from '../../../evaluation/tables.ts';
import { SUPPRESSED_LABEL } from '../../../rendering/format.ts';
import type { SubgroupMeasure } from '../../../rendering/measure.ts';
import type { Results } from '../../../rendering/results.ts';
import { isSmallCount } from '../../../rendering/small-counts.ts';

/** Reads responsiveness by subgroup. A subgroup with a small count of base records is suppressed. */
export async function readSubgroupResponsiveness(results: Results): Promise<SubgroupMeasure[]> {
  const rows = (await results.readTable(subgroupResponsivenessTable)).toSorted(
    (a, b) => a.position - b.position,
  );
  return rows.map(({ seeds, value, lower, upper, ...labels }) => ({
    ...labels,
    records: Number.NaN,
    events: Number.NaN,
    ...(isSmallCount(seeds)
      ? { value: Number.NaN, hidden: SUPPRESSED_LABEL }
      : { value, low: lower, high: upper }),
  }));
}
