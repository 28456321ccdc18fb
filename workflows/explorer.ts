import type { AuditContext } from './context.ts';
import { addTestCases } from './test-cases.ts';

/** Adds what `crashcart explore` opens to the results: the cohort, and each model's first instance and test cases. */
export function exposeToExplorer(context: AuditContext): void {
  const { dag, cohort, models, cases } = context;
  dag.exposeToExplorer(cohort, 'cohort');
  for (const { name, options, instances, baselineModel } of models) {
    dag.exposeToExplorer(instances[0].predictor, 'model', name);
    dag.exposeToExplorer(baselineModel?.instances[0].predictor, 'unrepaired', name);
    dag.exposeToExplorer(cases && addTestCases(context, options), 'cases', name);
  }
}
