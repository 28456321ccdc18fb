import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { audits } from '../audits/index.ts';
import { policyTable } from '../evaluation/tables.ts';
import { type Database, queryRows, withDatabase } from '../storage/database.ts';
import { withEarlierResults } from '../storage/earlier-results.ts';
import { insertRows } from '../storage/tables.ts';
import { mergeAssumedRates } from './assumed-rates.ts';
import { computeChanges, queryChanges } from './change.ts';
import { applyChangeBudget, type ChangeBudget } from './change-evidence.ts';
import { hasCorrectedEstimates, listAssumedRates, RECORDED_OUTCOMES } from './corrected.ts';
import { computeDisparities } from './disparity.ts';
import { queryRuleEstimates, type RuleEstimate } from './estimates.ts';
import { formatJunitReport } from './junit.ts';
import type { RuleResult } from './result.ts';
import { findMetricSource, type Rule } from './rules.ts';

/** Marks a re-audit. */
export interface ReAuditContext {
  /** The baseline audit's results database, unless this audit is the baseline. */
  readonly baselineDatabase?: string;
  /** Its `alarmRate` covers all rules on a change together. */
  readonly changeBudget: ChangeBudget;
}

/** The same, with the baseline open, and with the `alarmRate` of one rule. */
interface ChangeContext {
  readonly baseline?: Database;
  readonly budget: ChangeBudget;
}

const MIXED_CORRECTION_ADVICE =
  'Only one of this audit and its baseline is corrected for treatment, and the recorded outcomes give another verdict. Name an audit with the same `log` in `re_audit.baseline`.';

/** A mean of fractions that are exactly 0.9 can be 0.8999999999999999, and must still meet a minimum of 0.9. */
const ROUNDING_TOLERANCE = 1e-12;

/** The point estimate decides unless the estimate `requiresEvidence`. A null estimate fails unless it is exempt. */
export function evaluateRule(
  { min, max }: Pick<Rule, 'min' | 'max'>,
  {
    value,
    lower,
    upper,
    isExempt,
    requiresEvidence,
  }: Pick<RuleEstimate, 'value' | 'lower' | 'upper' | 'isExempt' | 'requiresEvidence'>,
): Pick<RuleResult, 'passed' | 'inconclusive'> {
  if (isExempt) return { passed: true, inconclusive: true };
  const [lowerLimit, upperLimit] = [
    (min ?? Number.NEGATIVE_INFINITY) - ROUNDING_TOLERANCE,
    (max ?? Number.POSITIVE_INFINITY) + ROUNDING_TOLERANCE,
  ];
  const isInsideInterval = (limit: number): boolean =>
    lower !== null && upper !== null && lower < limit && limit < upper;
  if (value === null) return { passed: false, inconclusive: false };
  const inconclusive = isInsideInterval(lowerLimit) || isInsideInterval(upperLimit);
  return {
    passed: (value >= lowerLimit && value <= upperLimit) || (inconclusive && !!requiresEvidence),
    inconclusive,
  };
}

async function queryEstimates(
  database: Database,
  rule: Rule,
  assumedRate: number,
  reAudit?: ChangeContext,
): Promise<RuleEstimate[]> {
  const source = findMetricSource(rule);
  if (!reAudit && (rule.change_from || source?.isReAuditOnly)) return [];
  if (rule.change_from && reAudit?.baseline) {
    const confidence = source?.confidence ?? reAudit.budget.confidence;
    const changes = await queryChanges(reAudit.baseline, database, rule, assumedRate, confidence);
    return applyChangeBudget(changes, rule, { ...reAudit.budget, confidence });
  }
  const estimates = await queryRuleEstimates(database, rule, assumedRate);
  if (rule.disparity) return computeDisparities(rule.disparity, estimates);
  return rule.change_from ? computeChanges(estimates, estimates) : estimates;
}

/**
 * A change is judged at the baseline's assumed rates too. If only one audit is corrected, the model may have been live
 * in the other without a log, so the change is also judged on recorded outcomes.
 */
async function listRuleRates(database: Database, baseline?: Database): Promise<number[]> {
  const rates = await listAssumedRates(database);
  if (!baseline) return rates;
  const isMixed = (await hasCorrectedEstimates(database)) !== (await hasCorrectedEstimates(baseline));
  return [
    ...new Set([...rates, ...(await listAssumedRates(baseline)), ...(isMixed ? [RECORDED_OUTCOMES] : [])]),
  ];
}

async function applyPolicy(
  database: Database,
  rules: readonly Rule[],
  reAudit?: ChangeContext,
): Promise<RuleResult[]> {
  const results: RuleResult[] = [];
  for (const [index, rule] of rules.entries()) {
    const { metric, min = null, max = null } = rule;
    const assumedRates = await listRuleRates(database, rule.change_from && reAudit?.baseline);
    const resultsByRate = await Array.fromAsync(assumedRates, async (assumedRate) =>
      (await queryEstimates(database, rule, assumedRate, reAudit)).map((estimate) => ({
        ...estimate,
        rule: index + 1,
        metric,
        min,
        max,
        excepted: false,
        ...evaluateRule(rule, estimate),
      })),
    );
    const isWaived = rule.exception && !rule.exception.expired;
    const advice = assumedRates.includes(RECORDED_OUTCOMES) ? MIXED_CORRECTION_ADVICE : undefined;
    for (const result of mergeAssumedRates(resultsByRate, advice))
      results.push(isWaived && !result.passed ? { ...result, passed: true, excepted: true } : result);
  }
  return results;
}

/** Counts the failed rows of the `policy` table in a results database. */
export function countFailedRules(file: string): Promise<number> {
  return withDatabase(
    { file, readOnly: true },
    async (database) => (await queryRows(database, 'SELECT 1 FROM policy WHERE NOT passed')).length,
  );
}

/** Fills the `policy` table of a results database, and writes junit.xml to `directory`. */
export async function recordPolicy(
  database: Database,
  directory: string,
  { name, policy }: { name: string; policy: readonly Rule[] },
  reAudit?: ReAuditContext,
): Promise<void> {
  if (policy.length === 0) return;
  const changeRuleCount = policy.filter((rule) => rule.change_from).length;
  const applyRules = (baseline?: Database): Promise<RuleResult[]> =>
    applyPolicy(
      database,
      policy,
      reAudit && {
        baseline,
        budget: { ...reAudit.changeBudget, alarmRate: reAudit.changeBudget.alarmRate / changeRuleCount },
      },
    );
  const results = await (reAudit?.baselineDatabase && changeRuleCount > 0
    ? withEarlierResults(
        reAudit.baselineDatabase,
        audits.list().flatMap(({ tables }) => tables),
        applyRules,
      )
    : applyRules());
  await database.run(`DROP TABLE ${policyTable.name}`);
  await insertRows(database, policyTable, results);
  await writeFile(join(directory, 'junit.xml'), formatJunitReport(name, results));
}
