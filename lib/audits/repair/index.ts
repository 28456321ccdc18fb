import { createSelector, EACH, ESTIMATE_KEY } from '../../evaluation/metric-source.ts';
import { listMetricNames } from '../../evaluation/metrics.ts';
import { noOptions } from '../../registry.ts';
import { repairFrontierTable } from '../../repair/frontier.ts';
import { listTables } from '../../storage/tables.ts';
import { defineAudit } from '../audit.ts';
import * as tables from './tables.ts';

/** What a repair or an imbalance method gained and cost, against the same model without it. */
export const repairAudit = defineAudit({
  name: 'repair',
  version: 1,
  options: noOptions,
  tables: [...listTables(tables), repairFrontierTable],
  policySelectors: {
    repair: createSelector(
      'Limits the change that a repair made, in a scope of `repair_comparison` such as `patients`',
    ),
  },
  metricSources: [
    {
      listMetrics: () => [
        ...listMetricNames(),
        'critical-caught',
        'controls-alerted',
        'event-sensitivity',
        'alerts-per-100-patient-days',
      ],
      getSelectors: () => ({ repair: EACH, name: EACH }),
      query: `SELECT ${ESTIMATE_KEY}, scope AS repair, name, difference AS value, lower, upper, reason, records
        FROM repair_comparison WHERE threshold = 'own'`,
      subjectsQuery:
        'SELECT DISTINCT cohort, variant, model FROM cohort_flow LEFT JOIN repair_comparison USING (cohort, variant)',
      missingReason: 'No repair has such a result.',
    },
  ],
  loadReport: async () => (await import('./report/index.ts')).report,
});
