// Exempts a change from its rule if pooling left the subgroup without a counterpart in one of the two audits.
import { POOLED_SUBGROUP, POOLED_SUFFIX } from '../evaluation/pool-subgroups.ts';
import type { RuleEstimate } from './estimates.ts';

const POOLED_REASON =
  'This audit and its baseline pool small subgroups differently, so the change in this subgroup is not judged.';

const removePooledSuffix = (scope: string): string => scope.replace(POOLED_SUFFIX, '');
const isPool = (scope: string): boolean => scope.endsWith(` = ${POOLED_SUBGROUP}`);

/** Whether the subgroup `scope` has no counterpart because of pooling. The lists hold all scopes of its grouping. */
function isPooledDifferently(scope: string, baselineScopes: string[], currentScopes: string[]): boolean {
  const [baselineNames, currentNames] = [baselineScopes, currentScopes].map(
    (scopes) => new Set(scopes.map(removePooledSuffix)),
  );
  if (isPool(scope)) return baselineNames.symmetricDifference(currentNames).size > 0;
  const name = removePooledSuffix(scope);
  if (baselineNames.has(name) === currentNames.has(name)) return false;
  return (baselineNames.has(name) ? currentScopes : baselineScopes).some(
    (otherScope) => isPool(otherScope) || otherScope.endsWith(POOLED_SUFFIX),
  );
}

/**
 * Marks those of `changes` that pooling makes incomparable. `changes[index]` is the change in `current[index]`.
 * `subgroupEstimates` holds the estimates of every subgroup, in the baseline and in the current audit.
 */
export function exemptPooledSubgroups(
  changes: readonly RuleEstimate[],
  current: readonly RuleEstimate[],
  subgroupEstimates: readonly (readonly RuleEstimate[])[],
): RuleEstimate[] {
  return changes.map((change, index) => {
    const { model, scope } = current[index];
    const [grouping] = scope.split(' = ');
    const [baselineScopes, currentScopes] = subgroupEstimates.map((estimates) =>
      estimates
        .filter((estimate) => estimate.model === model && estimate.scope.startsWith(`${grouping} = `))
        .map((estimate) => estimate.scope),
    );
    // An estimate that the current audit has but could not compute fails for that reason.
    const isUndefined = current[index].value === null && currentScopes.includes(scope);
    if (
      isUndefined ||
      baselineScopes.length === 0 ||
      !isPooledDifferently(scope, baselineScopes, currentScopes)
    )
      return change;
    return {
      ...change,
      value: null,
      lower: null,
      upper: null,
      records: null,
      reason: POOLED_REASON,
      isExempt: true,
    };
  });
}
