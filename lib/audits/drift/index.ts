import { createSelector, EACH } from '../../evaluation/metric-source.ts';
import { noOptions } from '../../registry.ts';
import { MAX_SMALL_COUNT } from '../../rendering/small-counts.ts';
import { listTables } from '../../storage/tables.ts';
import { defineAudit } from '../audit.ts';
import * as tables from './tables.ts';

/** In a re-audit, how each model input has changed since the baseline audit. */
export const driftAudit = defineAudit({
  name: 'drift',
  version: 1,
  options: noOptions,
  tables: listTables(tables),
  policySelectors: { variable: createSelector('A model input, in re-audits') },
  metricSources: [
    {
      listMetrics: () => ['input-drift', 'missing-share'],
      getSelectors: () => ({ variable: EACH }),
      // The policy suppresses a value whose `records` is small.
      query: `SELECT * REPLACE (if(fewest_patients BETWEEN 1 AND ${MAX_SMALL_COUNT}, fewest_patients, records) AS records),
        NULL AS model, NULL AS lower, NULL AS upper
        FROM input_metrics`,
      subjectsQuery: 'SELECT DISTINCT cohort, variant, NULL AS model FROM cohort_flow',
      missingReason: 'No model input has that name.',
      proportionMetrics: ['missing-share'],
      isReAuditOnly: true,
    },
  ],
  loadReport: async () => (await import('./report/index.ts')).report,
});
