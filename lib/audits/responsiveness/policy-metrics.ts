import {
  createSelector,
  EACH,
  ESTIMATE_KEY,
  getSubgroupSelectors,
  INSTANCE_MEANS,
  type MetricSource,
} from '../../evaluation/metric-source.ts';
import { CONFIDENCE } from '../../test-cases/result-sums.ts';

export const policySelectors = {
  suite: createSelector('A responsiveness suite'),
  attribute: createSelector('An attribute or condition of the responsiveness audit'),
  zone: createSelector('A zone of the responsiveness audit'),
};

const METRICS_QUERY = `SELECT *, CASE WHEN donors IS NULL THEN 'synthetic cases' ELSE 'real episodes' END AS basis
  FROM responsiveness_metrics`;

export const metricSources: readonly MetricSource[] = [
  {
    listMetrics: () => [
      'critical-caught',
      'critical-alerted',
      'controls-alerted',
      'risk-change',
      'risk-rises',
      'risk-falls',
      'accuracy',
      'wrong-way-steps',
      'attributes-not-tested',
    ],
    // A level that the rule omits is pooled, unless the rule names a level below it.
    getSelectors: ({ attribute, zone }) => ({
      suite: (attribute ?? zone) ? EACH : 'all',
      attribute: zone ? EACH : 'all',
      zone: 'all',
    }),
    pooledSelectors: Object.keys(policySelectors),
    query: `SELECT ${ESTIMATE_KEY}, suite, attribute, zone, value, lower, upper, reason, basis, least(seeds, donors) AS records
      FROM (${METRICS_QUERY}) WHERE advisory IS NOT true`,
    confidence: CONFIDENCE,
    missingReason:
      'It was not tested. The study needs a `responsiveness` section, and table `not_tested` says what else is lacking.',
  },
  {
    listMetrics: () => ['search-misses'],
    getSelectors: () => ({ suite: 'search' }),
    query: `SELECT ${ESTIMATE_KEY}, 'search' AS suite, avg(missed::DOUBLE) AS value, NULL AS lower, NULL AS upper, NULL AS reason, NULL AS records
      FROM (SELECT *, 'search-misses' AS metric FROM search_misses) GROUP BY ALL`,
    confidence: CONFIDENCE,
    missingReason: 'Suite `search` did not run on this model.',
  },
  {
    listMetrics: () => ['critical-patients-alerted'],
    getSelectors: ({ zone }) => ({ attribute: zone ? EACH : 'all', zone: 'all' }),
    pooledSelectors: ['attribute', 'zone'],
    query: `SELECT ${ESTIMATE_KEY}, attribute, zone, value, lower, upper, NULL AS reason, patients AS records
      FROM (SELECT *, 'critical-patients-alerted' AS metric FROM critical_patients WHERE counted)`,
    confidence: CONFIDENCE,
    missingReason:
      'No test patient ends the window in that critical zone, or the study has no `responsiveness` section.',
  },
  {
    listMetrics: () => ['critical-caught'],
    getSelectors: getSubgroupSelectors,
    query: `SELECT ${ESTIMATE_KEY}, "grouping", subgroup, basis, ${INSTANCE_MEANS}
      FROM (SELECT *, seeds AS records FROM subgroup_responsiveness)
      LEFT JOIN (SELECT ${ESTIMATE_KEY}, basis FROM (${METRICS_QUERY}) WHERE suite = 'all') USING (${ESTIMATE_KEY}) GROUP BY ALL`,
    confidence: CONFIDENCE,
    missingReason: 'The study has no `responsiveness` section, or no such subgroup with enough patients.',
  },
];
