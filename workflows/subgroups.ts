import { divideIntoSubgroupsActivity, poolSubgroupsActivity } from '../activities/subgroups.ts';
import type { DagNode } from '../lib/dag/builder.ts';
import { EACH } from '../lib/evaluation/metric-source.ts';
import { type ColumnGrouping, getGroupingName } from '../lib/evaluation/subgroups.ts';
import { listSubgroupColumns } from '../lib/policy/rules.ts';
import type { DagContext, InstanceNodes } from './context.ts';

/** Adds the subgroups that `evaluation` lists, and any that only the policy names. */
export function addSubgroups({ dag, study: { evaluation, policy }, cohort }: DagContext): DagNode {
  const listedGroupings = evaluation.subgroups ?? [];
  const findListedColumn = (column: string): ColumnGrouping =>
    listedGroupings.flat().find((grouping) => grouping.column === column) ?? { column };
  const groupingsByName = new Map(listedGroupings.map((grouping) => [getGroupingName(grouping), grouping]));
  for (const columns of policy.map(listSubgroupColumns)) {
    if (columns.length === 0 || columns[0] === EACH) continue;
    const grouping = columns.length > 1 ? columns.map(findListedColumn) : findListedColumn(columns[0]);
    groupingsByName.getOrInsert(getGroupingName(grouping), grouping);
  }
  return dag.add(divideIntoSubgroupsActivity, {
    title: 'divide into subgroups',
    params: {
      groupings: [
        ...listedGroupings,
        ...groupingsByName.values().filter((grouping) => !listedGroupings.includes(grouping)),
      ],
      usual: !evaluation.subgroups,
    },
    inputs: { cohort },
    cost: 0.1,
  });
}

/** Adds the subgroups of the records that evaluate `instance`, with small ones pooled. */
export function addPooledSubgroups(context: DagContext, { split, labels }: InstanceNodes): DagNode {
  return context.dag.add(poolSubgroupsActivity, {
    title: split ? `pool small subgroups for ${labels.model}` : 'pool small subgroups',
    params: null,
    inputs: { cohort: context.cohort, split: split ?? context.split, subgroups: addSubgroups(context) },
    cost: 0.1,
  });
}
