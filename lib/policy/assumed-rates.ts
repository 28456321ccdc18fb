// Where a log does not identify the effect of treatment, a verdict must hold at every assumed rate.
import { greatest, group, least, max, min } from 'd3-array';
import type { RuleResult } from './result.ts';

/** Returns the distance from `value` to the nearest limit, which is negative outside the limits. */
const computeMargin = (result: RuleResult): number =>
  result.value === null
    ? -Number.MAX_VALUE
    : Math.min(result.value - (result.min ?? -Infinity), (result.max ?? Infinity) - result.value);

const RATE_ADVICE = 'The rule holds at another assumed rate, so log actions or withhold scores to decide it.';

function mergeResults(results: readonly RuleResult[], advice: string): RuleResult {
  const passedCount = results.filter(({ passed }) => passed).length;
  const selected = (
    passedCount === 0 ? greatest(results, computeMargin) : least(results, computeMargin)
  ) as RuleResult;
  if (selected.value === null) return selected;
  const dependsOnRate = passedCount > 0 && passedCount < results.length;
  const hasIntervals = results.every(({ lower, upper }) => lower !== null && upper !== null);
  return {
    ...selected,
    passed: selected.passed || (dependsOnRate && selected.requiresEvidence === true),
    lower: hasIntervals ? (min(results, ({ lower }) => lower) ?? null) : null,
    upper: hasIntervals ? (max(results, ({ upper }) => upper) ?? null) : null,
    inconclusive: dependsOnRate || results.some(({ inconclusive }) => inconclusive),
    reason: dependsOnRate ? [selected.reason, advice].filter(Boolean).join(' ') : selected.reason,
  };
}

/**
 * Merges one rule's results at each assumed rate. If the rates disagree, a result is inconclusive, has `advice` in its
 * reason, and passes only if it `requiresEvidence`. Its interval spans those of all rates, and its value is the one
 * that is furthest from meeting the rule or, if all fail, nearest.
 */
export function mergeAssumedRates(
  resultsByRate: readonly RuleResult[][],
  advice = RATE_ADVICE,
): RuleResult[] {
  if (resultsByRate.length === 1) return resultsByRate[0];
  const resultsByKey = group(resultsByRate.flat(), ({ cohort, variant, model, scope }) =>
    JSON.stringify([cohort, variant, model, scope]),
  );
  return Array.from(resultsByKey.values(), (results) => mergeResults(results, advice));
}
