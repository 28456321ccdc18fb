import { z } from 'zod';
import { createSelector, EACH, ESTIMATE_KEY, type MetricSource } from '../../evaluation/metric-source.ts';
import { listMetricNames } from '../../evaluation/metrics.ts';

export const policySelectors = {
  scenario: createSelector('A deployment scenario'),
  outcome: createSelector("A deployment scenario's outcome"),
  mitigation: createSelector('A mitigation'),
  rate: z.number().optional().describe('A rate of the deployment scenarios. Default: each.'),
  round: z.int().min(1).optional().describe('A round of retraining. Default: each.'),
  period: z
    .enum(['current', 'prospective', EACH])
    .optional()
    .describe('In a scenario. Default: prospective.'),
  truth: z.enum(['recorded', 'untreated', EACH]).optional().describe('In a scenario. Default: untreated.'),
};

const scenarioMetrics =
  `threshold predicted-observed inversions outcomes-averted outcomes-caused outcomes-not-averted
  preventable alerted-events acted-on scored withheld estimated-rate estimated-neglect predictions invalid-predictions
  invalid-share effective-accuracy rescores
  trial-effect estimated-effect estimated-heterogeneity alerts-raised specificity-at-equal-sensitivity
  sensitivity-at-equal-alert-rate`.split(/\s+/);

export const metricSources: readonly MetricSource[] = [
  {
    listMetrics: () => [...listMetricNames(), ...scenarioMetrics],
    getSelectors: () => ({
      scenario: EACH,
      outcome: EACH,
      mitigation: EACH,
      rate: EACH,
      round: EACH,
      period: 'prospective',
      truth: 'untreated',
    }),
    query: `SELECT ${ESTIMATE_KEY}, scenario, outcome, mitigation, rate, round, period, truth,
      mean AS value, low AS lower, high AS upper, reason, NULL AS records FROM deployment_intervals`,
    subjectsQuery: `SELECT DISTINCT cohort, variant, simulated.model
      FROM cohort_flow LEFT JOIN deployment_intervals AS simulated USING (cohort, variant)`,
    missingReason: 'The `deployment` section gave no such result.',
    hasSeparateModels: true,
  },
];
