import { group } from 'd3-array';
import { EACH, type MetricSource } from '../evaluation/metric-source.ts';
import { POOLED_SUFFIX } from '../evaluation/pool-subgroups.ts';
import { type Database, queryRows, quoteIdentifier, quoteLiteral } from '../storage/database.ts';
import { resolveSourceQuery } from './corrected.ts';
import { findMetricSource, getStatedSelectors, type Rule } from './rules.ts';

interface Subject {
  readonly cohort: string;
  readonly variant: string;
  readonly model: string | null;
}

/** One estimate that a rule evaluates. Its subject and `scope` identify it in any audit of the same study. */
export interface RuleEstimate extends Subject {
  readonly scope: string;
  /** Null if it could not be computed. */
  readonly value: number | null;
  readonly lower: number | null;
  readonly upper: number | null;
  readonly reason: string | null;
  readonly records: number | null;
  /** What the estimate rests on, if that can differ between audits. Only estimates with the same basis are compared. */
  readonly basis?: string;
  /** True if `value` is null for a reason that does not fail the rule. */
  readonly isExempt?: boolean;
  /** True if the rule fails only when the whole interval is outside its limits. */
  readonly requiresEvidence?: boolean;
  /** For an estimate in a subgroup, the columns that define it. */
  readonly grouping?: string;
}

const SCORED_MODELS_QUERY =
  'SELECT DISTINCT cohort, variant, model FROM cohort_flow LEFT JOIN performance USING (cohort, variant)';

const TRANSFERS_QUERY = `SELECT cohort, variant, list(DISTINCT model) AS models FROM performance JOIN variants USING (variant)
  WHERE (settings->>'trained_on') IS NOT NULL GROUP BY ALL`;

/** Returns text such as `sex = F` or `suite = single, attribute = heart-rate`; empty for the whole test split. */
function formatScope(selectorNames: readonly string[], values: Readonly<Record<string, unknown>>): string {
  if (selectorNames.includes('grouping')) return `${values.grouping} = ${values.subgroup}`;
  const restrictingKeys = selectorNames.filter(
    (key) => values[key] !== 'all' && values[key] !== '' && !(key === 'split' && values[key] === 'test'),
  );
  return restrictingKeys.map((key) => `${key} = ${values[key]}`).join(', ');
}

/** Queries a rule's estimates in a results database. A model that should have one and has none gets a null value. */
export async function queryRuleEstimates(
  database: Database,
  rule: Rule,
  assumedRate = 0,
): Promise<RuleEstimate[]> {
  const source = findMetricSource(rule) as MetricSource;
  const selectorValues = { ...source.getSelectors(rule), ...getStatedSelectors(rule) };
  const selectorNames = Object.keys(selectorValues);
  const fixedValues = Object.entries({ ...selectorValues, metric: rule.metric }).filter(
    ([, value]) => value !== EACH,
  );
  const pooledNames = source.pooledSelectors?.filter((key) => selectorValues[key] === EACH) ?? [];
  const conditions = [
    // A rule on one subgroup still applies when that subgroup includes smaller ones.
    ...fixedValues.map(([key]) =>
      key === 'subgroup'
        ? `replace(subgroup, ${quoteLiteral(POOLED_SUFFIX)}, '') = ?`
        : `${quoteIdentifier(key)} = ?`,
    ),
    ...pooledNames.map((key) => `${quoteIdentifier(key)} <> 'all'`),
  ];
  const query = await resolveSourceQuery(database, source, rule.metric, assumedRate);
  const rows = await queryRows<RuleEstimate & Record<string, unknown>>(
    database,
    `FROM (${query}) WHERE ${conditions.join(' AND ')} ORDER BY ${selectorNames.map(quoteIdentifier)}`,
    fixedValues.map(([, value]) => value),
  );
  const getSubjectKey = ({ cohort, variant, model }: Subject): string =>
    JSON.stringify([cohort, variant, model]);
  const rowsBySubject = group(rows, getSubjectKey);

  const allSubjects = await queryRows<Subject>(
    database,
    `FROM (${source.subjectsQuery ?? SCORED_MODELS_QUERY}) ORDER BY ALL`,
  );
  const transfers = await queryRows<Subject & { models: string[] }>(database, TRANSFERS_QUERY);
  // Only the study's trained models transfer to another cohort.
  const isApplicable = ({ cohort, variant, model }: Subject): boolean =>
    transfers
      .filter((transfer) => transfer.cohort === cohort && transfer.variant === variant)
      .every(
        ({ models }) =>
          !source.hasSeparateModels &&
          [model, selectorValues.minus ?? EACH].every((name) => [EACH, ...models].includes(String(name))),
      );
  const subjects = allSubjects
    .map((subject) => ({ ...subject, model: rule.model ?? subject.model }))
    .filter(({ model }) => model !== rule.minus)
    .filter(isApplicable);
  const missingEstimate = {
    scope: formatScope(selectorNames, selectorValues),
    ...(rule.disparity && { grouping: String(selectorValues.grouping) }),
    value: null,
    lower: null,
    upper: null,
    records: null,
    reason: source.missingReason,
  };
  return [...group(subjects, getSubjectKey)].flatMap(
    ([key, [subject]]): RuleEstimate[] =>
      rowsBySubject.get(key)?.map((row) => {
        const { value, lower, upper, reason, records, basis, grouping } = row;
        return {
          ...subject,
          scope: formatScope(selectorNames, row),
          value,
          lower,
          upper,
          records,
          ...(basis && { basis }),
          ...(grouping && { grouping }),
          reason: reason ?? (value === null ? 'It is undefined on these records.' : null),
        };
      }) ?? [{ ...subject, ...missingEstimate }],
  );
}
