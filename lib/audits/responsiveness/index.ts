import { z } from 'zod';
import { subgroupResponsivenessTable } from '../../evaluation/tables.ts';
import { listTables } from '../../storage/tables.ts';
import { getResponsivenessSchema } from '../../test-cases/options.ts';
import * as testCaseTables from '../../test-cases/tables.ts';
import { defineAudit } from '../audit.ts';
import { metricSources, policySelectors } from './policy-metrics.ts';
import * as tables from './tables.ts';

/** Whether a model notices critical states in synthetic test cases (Pias et al. 2025). */
export const responsivenessAudit = defineAudit({
  name: 'responsiveness',
  version: 1,
  get options() {
    return z.strictObject({
      responsiveness: getResponsivenessSchema()
        .optional()
        .describe('Tests whether each model notices critical states.'),
    });
  },
  tables: [...listTables(testCaseTables), ...listTables(tables), subgroupResponsivenessTable],
  policySelectors,
  metricSources,
  loadReport: async () => (await import('./report/index.ts')).report,
});
