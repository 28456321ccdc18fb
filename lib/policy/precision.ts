// How precisely a test set can judge each rule, from its counts alone.
import { least, sum } from 'd3-array';
import { EACH } from '../evaluation/metric-source.ts';
import { POOLED_SUFFIX } from '../evaluation/pool-subgroups.ts';
import type { Subgroup } from '../evaluation/subgroups.ts';
import { findMetricSource, getStatedSelectors, type Rule } from './rules.ts';

export interface RulePrecision {
  /** The rule's number in the policy, from 1. */
  readonly rule: number;
  readonly metric: string;
  /** The smallest of the rule's subgroups; empty for the whole test split. */
  readonly subgroup: string;
  readonly events: number;
  readonly nonEvents: number;
  /** The half-width of a 95% interval for a value at the rule's limit, if the counts determine it. */
  readonly margin?: number;
  readonly isEnough: boolean;
}

/** The usual minimum for validating a model. It gives a rate a margin of at most 0.1. */
export const MIN_CLASS_SIZE = 100;

type ClassCounts = Pick<RulePrecision, 'events' | 'nonEvents'>;

/** Returns the size of the class, or of the smaller class, on which `metric` rests. */
function getEffectiveSize(metric: string, { events, nonEvents }: ClassCounts): number {
  if (/sensitivity|lead-time/.test(metric)) return events;
  if (metric === 'specificity') return nonEvents;
  return /^(alert-rate|alerts-per-100|scored-share)/.test(metric)
    ? events + nonEvents
    : Math.min(events, nonEvents);
}

/** AUROC's variance is that of Hanley and McNeil (1982). */
function computeVariance(metric: string, value: number, counts: ClassCounts): number | undefined {
  if (/^((event-)?sensitivity|specificity|alert-rate)$/.test(metric))
    return (value * (1 - value)) / getEffectiveSize(metric, counts);
  if (!/^auroc(-per-stay)?$/.test(metric)) return undefined;
  const { events, nonEvents } = counts;
  const eventTerm = (events - 1) * (value / (2 - value) - value ** 2);
  const nonEventTerm = (nonEvents - 1) * ((2 * value ** 2) / (1 + value) - value ** 2);
  return (value * (1 - value) + eventTerm + nonEventTerm) / (events * nonEvents);
}

/** Assesses the rules on `model`'s real test patients, whose label is in `labelByRow`. Other rules are omitted. */
export function assessRulePrecision(
  rules: readonly Rule[],
  model: string,
  labelByRow: ReadonlyMap<number, number>,
  subgroups: readonly Subgroup[],
): RulePrecision[] {
  return rules.flatMap((rule, index): RulePrecision | [] => {
    const { metric, model: ruleModel = model } = rule;
    const { grouping, subgroup, split = 'test' } = getStatedSelectors(rule);
    // Only the estimates on real patients can be corrected for treatment.
    if (
      ruleModel !== model ||
      split !== 'test' ||
      metric === 'threshold' ||
      !findMetricSource(rule)?.correctedQuery
    )
      return [];
    const isSelected = (name: string, selector: unknown): boolean =>
      selector === EACH || selector === name.replace(POOLED_SUFFIX, '');
    const samples = grouping
      ? subgroups
          .filter(
            (candidate) =>
              isSelected(candidate.grouping, grouping) && isSelected(candidate.subgroup, subgroup),
          )
          .map((member) => ({ name: `${member.grouping} = ${member.subgroup}`, rows: member.rows }))
      : [{ name: '', rows: [...labelByRow.keys()] }];
    const counts = least(
      samples.map(({ name, rows }) => {
        const events = sum(rows, (row) => labelByRow.get(row));
        return { subgroup: name, events, nonEvents: rows.length - events };
      }),
      (sample) => getEffectiveSize(metric, sample),
    ) ?? { subgroup: 'none is large enough', events: 0, nonEvents: 0 };
    const isPlainLimit = !(rule.disparity || rule.minus || rule.change_from);
    const variance = isPlainLimit
      ? computeVariance(metric, (rule.min ?? rule.max) as number, counts)
      : undefined;
    return {
      rule: index + 1,
      metric,
      ...counts,
      margin: Number.isFinite(variance) ? 1.96 * Math.sqrt(variance as number) : undefined,
      isEnough: getEffectiveSize(metric, counts) >= MIN_CLASS_SIZE,
    };
  });
}
