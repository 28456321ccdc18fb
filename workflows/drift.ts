import { measureInputDriftActivity } from '../activities/drift.ts';
import { getDatabaseInput } from '../lib/study/audit-series.ts';
import { isImported } from '../lib/study/model-options.ts';
import type { AuditContext } from './context.ts';

/** In a re-audit, compares the distribution of each model input with the baseline audit's. */
export function defineDag({ dag, cohort, models, reAudit }: AuditContext): void {
  if (!reAudit) return;
  const { baseline } = reAudit;
  const imported = models
    .filter(({ options }) => isImported(options))
    .map(({ instances }) => instances[0].predictor);
  dag.add(measureInputDriftActivity, {
    title: 'measure input drift',
    params: { baseline: baseline && getDatabaseInput(baseline), baselineKey: baseline?.key },
    inputs: { cohort, imported },
    // `baselineKey` stands for the database's content.
    listFiles: async () => [],
  });
}
