// A rule on a change fails only on conclusive evidence, at its part of the series' false-alarm budget.
import jStat from 'jstat';
import type { RuleEstimate } from './estimates.ts';
import type { Rule } from './rules.ts';

/** The false-alarm probability of one rule in one audit, and the confidence level of its estimates' intervals. */
export interface ChangeBudget {
  readonly alarmRate: number;
  readonly confidence: number;
}

const computeCriticalValue = (tailProbability: number): number => jStat.normal.inv(1 - tailProbability, 0, 1);

/**
 * Rescales the interval of each of `changes`, so that a rule whose true changes are within its limits has an interval
 * wholly outside them with probability at most `alarmRate`. It divides that equally among the estimates and limits.
 */
export function applyChangeBudget(
  changes: readonly RuleEstimate[],
  { min, max }: Pick<Rule, 'min' | 'max'>,
  { alarmRate, confidence }: ChangeBudget,
): RuleEstimate[] {
  const testCount = changes.length * [min, max].filter((limit) => limit !== undefined).length;
  const scale = computeCriticalValue(alarmRate / testCount) / computeCriticalValue((1 - confidence) / 2);
  return changes.map((change) => {
    const { value, lower, upper } = change;
    return {
      ...change,
      requiresEvidence: true,
      ...(value !== null &&
        lower !== null &&
        upper !== null && { lower: value - scale * (value - lower), upper: value + scale * (upper - value) }),
    };
  });
}

/** Gives `estimate`, a proportion of its `records`, Wilson's interval. */
export function addProportionInterval(estimate: RuleEstimate, confidence: number): RuleEstimate {
  const { value, records } = estimate;
  if (value === null || !records) return estimate;
  const ratio = computeCriticalValue((1 - confidence) / 2) ** 2 / records;
  const center = (value + ratio / 2) / (1 + ratio);
  const margin = Math.sqrt(ratio * value * (1 - value) + ratio ** 2 / 4) / (1 + ratio);
  return { ...estimate, lower: center - margin, upper: center + margin };
}
