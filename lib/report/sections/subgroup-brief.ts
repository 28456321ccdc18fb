// The brief's answer on who is served worse.
import { groups } from 'd3-array';
import { getUnsuppressedEstimate } from '../../evaluation/report/measures.ts';
import { getMetricLabel } from '../../evaluation/report/metrics.ts';
import { policyTable } from '../../evaluation/tables.ts';
import { findDisparityGrouping } from '../../policy/disparity.ts';
import { formatList } from '../../rendering/format.ts';
import type { SubgroupMeasure } from '../../rendering/measure.ts';
import type { Results, Row } from '../../rendering/results.ts';
import { type BriefAnswers, type Finding, listDistinct } from '../../rendering/section.ts';
import { formatSubgroup, type SubgroupGap } from './subgroup-gaps.ts';

type PolicyRow = Row<typeof policyTable>;

/** Reads the computed checks on a subgroup or a disparity that are outside their limits, even if they are excepted. */
export async function readFailedSubgroupChecks(
  results: Results,
  measures: readonly SubgroupMeasure[],
): Promise<PolicyRow[]> {
  const subgroupScopes = new Set(measures.map(({ grouping, subgroup }) => `${grouping} = ${subgroup}`));
  return (await results.readTable(policyTable)).filter(
    ({ passed, excepted, value, scope }) =>
      (!passed || excepted) &&
      !Number.isNaN(value) &&
      (subgroupScopes.has(scope) || findDisparityGrouping(scope) !== undefined),
  );
}

/** Lists the groupings that have estimates for at least two subgroups. Pooling can leave only one. */
export function listComparedGroupings(measures: readonly SubgroupMeasure[]): string[] {
  const estimatedMeasures = measures.filter(
    (measure) => !Number.isNaN(getUnsuppressedEstimate(measure).value),
  );
  return groups(estimatedMeasures, ({ grouping }) => grouping).flatMap(([grouping, groupingMeasures]) =>
    listDistinct(groupingMeasures, 'subgroup').length > 1 ? grouping : [],
  );
}

/** The arguments are those of one model. `finding` is its most severe finding on `gaps`. */
export function describeFairness(
  measures: readonly SubgroupMeasure[],
  gaps: readonly SubgroupGap[],
  finding: Finding | undefined,
  failedChecks: readonly PolicyRow[],
): BriefAnswers {
  if (finding?.tone === 'doubtful') {
    const subgroupCount = new Set(
      gaps.filter(({ cause }) => cause === 'model').map(({ measure }) => formatSubgroup(measure)),
    ).size;
    const label = subgroupCount > 1 ? `${subgroupCount} groups` : 'One group';
    return { fairness: { grade: ['doubtful', label], text: finding.text } };
  }
  if (failedChecks.length > 0) {
    const checkNames = failedChecks.map(({ metric, scope }) => `${getMetricLabel(metric)} (${scope})`);
    const text = `These are outside the policy's limits: ${formatList(checkNames, 2)}.`;
    return { fairness: { grade: ['doubtful', 'Limit not met'], text } };
  }
  if (measures.length === 0) return {};
  const groupings = listComparedGroupings(measures);
  if (groupings.length === 0)
    return { fairness: { text: 'This is not known: the groups have too few patients to compare.' } };
  const text = [`Patients were compared by ${formatList(groupings, 4)}. `, finding?.text];
  return { fairness: { grade: ['good', 'None found'], text } };
}
