// How an audit tells the policy where its metrics are in the results database.
import { z } from 'zod';

/** A selector's value that applies a rule to every value in turn. */
export const EACH = 'each';

/** The result rows that a policy rule can evaluate. */
export interface MetricSource {
  listMetrics(): readonly string[];
  /** The keys of a rule that select its rows, each a column of `query`, with the value used if the rule omits it. */
  getSelectors(rule: Readonly<Record<string, unknown>>): Readonly<Record<string, string | number>>;
  /** Returns `cohort, variant, model, metric, value, lower, upper, reason, records` and the selectors' columns. */
  readonly query: string;
  /** Replaces `query` for a cohort with a `log`. It reads `estimates_at_rate` or `comparisons_at_rate`: the corrected tables at one assumed rate. */
  readonly correctedQuery?: string;
  /** Returns the `cohort, variant, model` of everything that should have rows. Default: every scored model. */
  readonly subjectsQuery?: string;
  /** Why a model may have no rows. */
  readonly missingReason: string;
  /** Selectors whose value `all` marks a pooled row, which `each` must skip. */
  readonly pooledSelectors?: readonly string[];
  /** The audit trains its own models, so its rows name none of the study's `models`. */
  readonly hasSeparateModels?: boolean;
  /** The level of its intervals. Default: the study's `evaluation.confidence`. */
  readonly confidence?: number;
  /** Metrics without intervals that are proportions of `records`. A rule on their change uses a binomial interval. */
  readonly proportionMetrics?: readonly string[];
  /** Only a re-audit has these rows, and other runs of the study skip the rule. */
  readonly isReAuditOnly?: boolean;
}

/** The SQL columns that identify an estimate. */
export const ESTIMATE_KEY = 'cohort, variant, model, metric';

/** SQL aggregates over a model's instances. A mean is null if any instance's value is. */
export const INSTANCE_MEANS = ['value', 'lower', 'upper']
  .map(
    (column) =>
      `CASE WHEN count(${column}) = count(*) THEN avg(${column} ORDER BY instance) END AS ${column}`,
  )
  .concat('min(reason) AS reason', 'min(records) AS records')
  .join(', ');

/** Creates the schema of a rule's selector that takes a name, or `each`. */
export const createSelector = (description: string): z.ZodOptional<z.ZodString> =>
  z.string().optional().describe(`${description}, or \`${EACH}\`.`);

/** The selectors of a table with rows for each subgroup. */
export const getSubgroupSelectors: MetricSource['getSelectors'] = () => ({ grouping: EACH, subgroup: EACH });

/** Creates the source for a table of estimates on real patients, for an audit's own `listMetrics`. */
export const createPerformanceSource = (listMetrics: MetricSource['listMetrics']): MetricSource => ({
  listMetrics,
  getSelectors: () => ({ split: 'test' }),
  query: `SELECT ${ESTIMATE_KEY}, split, ${INSTANCE_MEANS} FROM performance
    LEFT JOIN (SELECT * EXCLUDE (value) FROM performance_intervals) USING (${ESTIMATE_KEY}, instance, split) GROUP BY ALL`,
  correctedQuery: `SELECT ${ESTIMATE_KEY}, split, ${INSTANCE_MEANS} FROM estimates_at_rate WHERE "grouping" = '' GROUP BY ALL`,
  missingReason: 'The model has no such result on that split.',
});

/** Creates the source for the same estimates by subgroup. */
export const createSubgroupSource = (listMetrics: MetricSource['listMetrics']): MetricSource => ({
  listMetrics,
  getSelectors: getSubgroupSelectors,
  query: `SELECT ${ESTIMATE_KEY}, "grouping", subgroup, ${INSTANCE_MEANS} FROM subgroup_performance GROUP BY ALL`,
  correctedQuery: `SELECT ${ESTIMATE_KEY}, "grouping", subgroup, ${INSTANCE_MEANS} FROM estimates_at_rate
    WHERE "grouping" <> '' GROUP BY ALL`,
  missingReason: 'The test records have no such subgroup with enough patients in each class.',
});
