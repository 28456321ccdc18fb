// The report's only access to the audits: the contributions of every registered `AuditReport`.
import { audits } from '../audits/index.ts';
import { readSubgroupPerformance, readTestMeasures } from '../evaluation/report/measures.ts';
import type { AuditReport, MetricSelection } from '../rendering/audit-report.ts';
import type { Measure, SubgroupMeasure } from '../rendering/measure.ts';
import type { Results } from '../rendering/results.ts';

type Contribution<Key extends keyof AuditReport> = NonNullable<AuditReport[Key]>[number];

/** Lists all audits' contributions under `key`, sorted by `order`. */
export async function listContributions<Key extends keyof AuditReport>(
  key: Key,
): Promise<Contribution<Key>[]> {
  const reports = await Promise.all(audits.list().map((audit) => audit.loadReport()));
  return reports.flatMap<Contribution<Key>>((report) => report[key] ?? []).sort((a, b) => a.order - b.order);
}

/** Merges all audits' metric selections under `key`. */
export async function listMetrics(key: 'comparisonMetrics' | 'subgroupMetrics'): Promise<MetricSelection> {
  const selections = await listContributions(key);
  return {
    chartMetrics: selections.flatMap(({ chartMetrics }) => chartMetrics),
    tableMetrics: selections.flatMap(({ tableMetrics }) => tableMetrics),
  };
}

/** Reads each model's test-split measures, followed by each audit's. The latter carry their source's `prefix`. */
export async function readModelMeasures(results: Results): Promise<(Measure & { prefix?: string })[]> {
  const measures: (Measure & { prefix?: string })[] = await readTestMeasures(results);
  for (const source of await listContributions('measureSources'))
    for (const measure of await source.readOverall(results))
      measures.push({ ...measure, prefix: source.prefix });
  return measures;
}

/** Reads each model's test-split measures by subgroup, followed by each audit's. */
export async function readSubgroupMeasures(results: Results): Promise<SubgroupMeasure[]> {
  const measures = await readSubgroupPerformance(results);
  for (const source of await listContributions('measureSources'))
    measures.push(...((await source.readBySubgroup?.(results)) ?? []));
  return measures;
}
