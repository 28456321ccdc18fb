// Rules that limit how far a metric has moved since the baseline audit.

import { censoringTopics } from '../cohort/censoring.ts';
import { EACH } from '../evaluation/metric-source.ts';
import { listMetricNames } from '../evaluation/metrics.ts';
import { POOLED_SUFFIX } from '../evaluation/pool-subgroups.ts';
import { type Database, queryRows } from '../storage/database.ts';
import { addProportionInterval } from './change-evidence.ts';
import { queryRuleEstimates, type RuleEstimate } from './estimates.ts';
import { exemptPooledSubgroups } from './pooled-subgroups.ts';
import { findMetricSource, type Rule } from './rules.ts';

/** The last part of the scope of a rule on a change. */
export const CHANGE_SCOPE = 'change from baseline';

/** A subgroup is the same in both audits, whether or not it includes smaller ones. */
const getEstimateKey = ({ model, scope }: RuleEstimate): string =>
  JSON.stringify([model, scope.replace(POOLED_SUFFIX, '')]);

/**
 * Subtracts the baseline's estimates. The interval adds the two audits' errors as if they were independent, which
 * is right for separate windows and too wide for overlapping ones.
 */
export function computeChanges(
  baseline: readonly RuleEstimate[],
  current: readonly RuleEstimate[],
): RuleEstimate[] {
  const baselineByKey = new Map(baseline.map((estimate) => [getEstimateKey(estimate), estimate]));
  return current.map((estimate) => {
    const baselineEstimate = baselineByKey.get(getEstimateKey(estimate));
    const scope = [estimate.scope, CHANGE_SCOPE].filter(Boolean).join(', ');
    const emptyChange = { ...estimate, scope, value: null, lower: null, upper: null };
    if (estimate.value === null) return emptyChange;
    if (!baselineEstimate || baselineEstimate.value === null)
      return { ...emptyChange, reason: 'The baseline audit has no such result.' };
    if (estimate.basis !== baselineEstimate.basis) {
      const reason = `It rests on ${estimate.basis}, and the baseline's on ${baselineEstimate.basis}, so they cannot be compared. Limit the rule to a \`suite\`, or choose a later baseline.`;
      return { ...emptyChange, reason };
    }
    const value = estimate.value - baselineEstimate.value;
    const records =
      estimate.records === null || baselineEstimate.records === null
        ? null
        : Math.min(estimate.records, baselineEstimate.records);
    const hasIntervals =
      estimate.lower !== null &&
      estimate.upper !== null &&
      baselineEstimate.lower !== null &&
      baselineEstimate.upper !== null;
    if (!hasIntervals || baselineEstimate === estimate) return { ...emptyChange, value, records };
    const lower =
      value - Math.hypot(estimate.value - estimate.lower, baselineEstimate.upper - baselineEstimate.value);
    const upper =
      value + Math.hypot(estimate.upper - estimate.value, baselineEstimate.value - baselineEstimate.lower);
    return { ...emptyChange, value, lower, upper, records };
  });
}

const hasRows = async (database: Database, from: string): Promise<boolean> =>
  (await queryRows(database, `SELECT 1 FROM ${from} LIMIT 1`)).length > 0;

const hasCensoringWeights = (database: Database): Promise<boolean> =>
  hasRows(database, `cohort_notes WHERE topic = '${censoringTopics.weight}'`);

/** Whether `database` dropped censored records without weights, while `other` has weights. */
const lacksCensoringWeights = async (database: Database, other: Database): Promise<boolean> =>
  (await hasCensoringWeights(other)) &&
  !(await hasCensoringWeights(database)) &&
  (await hasRows(
    database,
    "cohort_flow QUALIFY records < lag(records) OVER (ORDER BY position) AND step LIKE 'Censored before%'",
  ));

const MIXED_CENSORING_REASON =
  "Only one of this audit and its baseline is weighted for censoring. Name a newer audit in `re_audit.baseline`, or restore the cohort's `censoring`.";

/**
 * Queries the changes in a rule's estimates, with the same definition of its metric in both audits. `baseline` must
 * have the current columns, as `withEarlierResults` ensures. `confidence` is the level of the estimates' intervals.
 */
export async function queryChanges(
  baseline: Database,
  current: Database,
  rule: Rule,
  assumedRate = 0,
  confidence = 0.95,
): Promise<RuleEstimate[]> {
  // Results without `auprc-trapezoid` store the trapezoidal area as `auprc`, and have no average precision.
  const isTrapezoidOnly =
    /^auprc(-trapezoid)?$/.test(rule.metric) &&
    !(await hasRows(baseline, "performance WHERE metric = 'auprc-trapezoid'"));
  const [baselineMetric, currentMetric] = isTrapezoidOnly
    ? ['auprc', 'auprc-trapezoid']
    : [rule.metric, rule.metric];
  const queryBothAudits = async (selectors?: { subgroup: string }): Promise<RuleEstimate[][]> => [
    await queryRuleEstimates(baseline, { ...rule, ...selectors, metric: baselineMetric }, assumedRate),
    await queryRuleEstimates(current, { ...rule, ...selectors, metric: currentMetric }, assumedRate),
  ];
  const [baselineEstimates, currentEstimates] = await queryBothAudits();
  const isProportion = findMetricSource(rule)?.proportionMetrics?.includes(rule.metric);
  const addIntervals = (estimates: RuleEstimate[]): RuleEstimate[] =>
    isProportion ? estimates.map((estimate) => addProportionInterval(estimate, confidence)) : estimates;
  const allChanges = computeChanges(addIntervals(baselineEstimates), addIntervals(currentEstimates));
  const changes = rule.subgroup
    ? exemptPooledSubgroups(allChanges, currentEstimates, await queryBothAudits({ subgroup: EACH }))
    : allChanges;
  const hasMixedCensoring =
    listMetricNames().includes(rule.metric) &&
    ((await lacksCensoringWeights(baseline, current)) || (await lacksCensoringWeights(current, baseline)));
  if (!hasMixedCensoring) return changes;
  return changes.map((change) => ({
    ...change,
    value: null,
    lower: null,
    upper: null,
    reason: MIXED_CENSORING_REASON,
    isExempt: false,
  }));
}
