// Rules on the gap or the ratio between the subgroups of one grouping.
import { cross, groups, max, min } from 'd3-array';
import { getBonferroniFactor } from '../statistics/simultaneous.ts';
import type { RuleEstimate } from './estimates.ts';

import type { Rule } from './rules.ts';

type Disparity = NonNullable<Rule['disparity']>;

interface Interval {
  readonly value: number;
  readonly lower: number;
  readonly upper: number;
}

const formatScope = (disparity: Disparity, grouping: string): string =>
  `${disparity} between subgroups of ${grouping}`;

/** Returns the grouping of a result's `scope`, if the result is a disparity. */
export const findDisparityGrouping = (scope: string): string | undefined =>
  scope.match(/^(?:gap|ratio) between subgroups of (.*)/s)?.[1];

/** Returns `first` − `second`, or `first` ÷ `second`. Their margins combine as independent errors, widened by `factor`. */
function comparePair(disparity: Disparity, first: Interval, second: Interval, factor: number): Interval {
  const value = disparity === 'gap' ? first.value - second.value : first.value / second.value;
  const [scale, secondWeight] = disparity === 'gap' ? [factor, 1] : [factor / second.value, value];
  return {
    value,
    lower:
      value - scale * Math.hypot(first.value - first.lower, secondWeight * (second.upper - second.value)),
    upper:
      value + scale * Math.hypot(first.upper - first.value, secondWeight * (second.value - second.lower)),
  };
}

/** The gap is the highest value minus the lowest, and the ratio is the lowest over the highest. */
function estimateDisparity(disparity: Disparity, subgroups: readonly Interval[]): Interval {
  const factor = getBonferroniFactor((subgroups.length * (subgroups.length - 1)) / 2);
  // Every ordered pair counts, since the extreme subgroups are themselves uncertain. The last entry is equality.
  const pairs = [
    ...cross(subgroups, subgroups)
      .filter(([first, second]) => first !== second && (disparity === 'gap' || second.value > 0))
      .map(([first, second]) => comparePair(disparity, first, second, factor)),
    disparity === 'gap' ? { value: 0, lower: 0, upper: 0 } : { value: 1, lower: 1, upper: 1 },
  ];
  const selectExtreme = (key: keyof Interval): number =>
    Math.max(
      0,
      (disparity === 'gap' ? max(pairs, (pair) => pair[key]) : min(pairs, (pair) => pair[key])) ?? 0,
    );
  return { value: selectExtreme('value'), lower: selectExtreme('lower'), upper: selectExtreme('upper') };
}

/** Reduces `estimates`, one for each subgroup, to one for each model and grouping. */
export function computeDisparities(disparity: Disparity, estimates: readonly RuleEstimate[]): RuleEstimate[] {
  const getKey = ({ cohort, variant, model, grouping }: RuleEstimate): string =>
    JSON.stringify([cohort, variant, model, grouping]);
  return groups(estimates, getKey).map(([, members]) => {
    const defined = members.flatMap(({ value, lower, upper }) =>
      value === null ? [] : { value, lower: lower ?? value, upper: upper ?? value },
    );
    const estimate = { ...members[0], scope: formatScope(disparity, members[0].grouping ?? '') };
    if (defined.length < 2) {
      const reason = 'Fewer than two subgroups have enough patients for it.';
      return { ...estimate, value: null, lower: null, upper: null, records: null, reason };
    }
    const records = min(members, (member) => member.records) ?? null;
    return {
      ...estimate,
      ...estimateDisparity(disparity, defined),
      records,
      // The reason of a defined estimate names its correction for treatment, if it has one.
      reason: members.find(({ value }) => value !== null)?.reason ?? null,
      requiresEvidence: true,
    };
  });
}
