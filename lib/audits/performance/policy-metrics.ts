import { z } from 'zod';
import { splitNames } from '../../cohort/cohort.ts';
import {
  createPerformanceSource,
  createSelector,
  createSubgroupSource,
  EACH,
  ESTIMATE_KEY,
  type MetricSource,
} from '../../evaluation/metric-source.ts';
import { listMetricNames } from '../../evaluation/metrics.ts';

export const policySelectors = {
  split: z.enum(splitNames).optional().describe('Default: test.'),
  minus: createSelector("Limits the paired difference from this other model's value"),
  subgroup: z
    .union([
      z.string(),
      z.array(z.string()).min(2).max(4),
      z
        .record(z.string(), z.union([z.string(), z.number()]))
        .refine((subgroup) => Object.keys(subgroup).length > 0, 'Name a subgroup, as in { sex: F }'),
    ])
    .optional()
    .describe(
      `A column or a list of columns to intersect, for each of their subgroups; one subgroup, as in \`{ sex: F, ward: A }\`; or \`${EACH}\`.`,
    ),
};

/** Returns SQL for the comparisons of `table` in both directions. */
const getComparisonsSql = (table: string): string =>
  `SELECT ${ESTIMATE_KEY}, other AS minus, value, lower, upper, reason, records FROM ${table}
    UNION ALL SELECT cohort, variant, other, metric, model, -value, -upper, -lower, reason, records FROM ${table}`;

export const metricSources: readonly MetricSource[] = [
  createPerformanceSource(() => [...listMetricNames(), 'threshold']),
  {
    listMetrics: listMetricNames,
    getSelectors: () => ({ minus: EACH }),
    query: getComparisonsSql('comparisons'),
    correctedQuery: getComparisonsSql('comparisons_at_rate'),
    missingReason: 'The two models were not compared. List them in `evaluation.compare`.',
  },
  createSubgroupSource(listMetricNames),
];
