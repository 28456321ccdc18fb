import { z } from 'zod';
import { listTables } from '../../storage/tables.ts';
import { defineAudit } from '../audit.ts';
import { metricSources, policySelectors } from './policy-metrics.ts';
import { getDeploymentSchema } from './study-options.ts';
import * as tables from './tables.ts';
import { deploymentTrialTable } from './trial/arms.ts';

/** What acting on a model does to later outcomes and models (Vaid et al. 2023). */
export const deploymentAudit = defineAudit({
  name: 'deployment',
  version: 1,
  get options() {
    return z.strictObject({
      deployment: getDeploymentSchema()
        .optional()
        .describe('Simulates what acting on a model does to later data and models.'),
    });
  },
  tables: [...listTables(tables), deploymentTrialTable],
  policySelectors,
  metricSources,
  loadReport: async () => (await import('./report/index.ts')).report,
});
