import { checkTransferActivity } from '../activities/transfer.ts';
import type { DagBuilder } from '../lib/dag/builder.ts';
import { getCohortName, type Study } from '../lib/study/schema.ts';
import type { DagContext } from './context.ts';
import { addCohort, addSplit } from './preprocessing.ts';

/** Adds the cohort of `study` as a test set for the models that were trained on `source`. */
export function addTransferTarget(dag: DagBuilder, study: Study, source: DagContext): DagContext {
  const cohort = addCohort(dag, study);
  const split = dag.add(checkTransferActivity, {
    title: `test models from ${getCohortName(source.study.cohort)} on ${getCohortName(study.cohort)}`,
    params: null,
    inputs: { cohort, split: addSplit(dag, study, cohort), source: source.cohort, sourceSplit: source.split },
  });
  return { dag, study, cohort, split };
}
