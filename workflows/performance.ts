import {
  bootstrapPerformanceActivity,
  compareCorrectedModelsActivity,
  compareModelsActivity,
  correctEstimatesActivity,
  measureImportanceActivity,
  scorePatientsActivity,
  summarizeCharacteristicsActivity,
} from '../activities/performance.ts';
import { listComparisonPairs } from '../lib/audits/performance/options.ts';
import { splitNames } from '../lib/cohort/cohort.ts';
import type { DagNode } from '../lib/dag/builder.ts';
import { metrics } from '../lib/evaluation/metrics.ts';
import type { AuditContext, DagContext, InstanceNodes } from './context.ts';
import { getLogColumns } from './deployment-log.ts';
import { addPooledSubgroups } from './subgroups.ts';

/** A model that was not trained on this cohort scores only the test split. */
export function addScoring({ dag, cohort, split }: DagContext, instance: InstanceNodes): DagNode {
  const { labels, predictor } = instance;
  const isTrainedOnCohort = !instance.split && predictor.labels.cohort === cohort.labels.cohort;
  return dag.add(scorePatientsActivity, {
    title: `score patients with ${labels.model} ${labels.instance}`,
    params: { splits: isTrainedOnCohort ? splitNames : ['test'] },
    inputs: { cohort, split: instance.split ?? split, predictor },
    entries: metrics.list(),
    labels,
  });
}

/** Scores the real patients with every model, then adds intervals, subgroups and paired comparisons. */
export function defineDag(context: AuditContext): void {
  const { dag, study, cohort, models } = context;
  dag.add(summarizeCharacteristicsActivity, {
    title: 'summarise the baseline characteristics',
    params: null,
    inputs: { cohort },
    cost: 0.2,
  });
  // The hourly audit evaluates repeated predictions.
  if (study.prediction) return;
  const { resamples, confidence } = study.evaluation;
  const params = { resamples, confidence, seed: [study.seed] };
  const log = getLogColumns(study);
  const correctionParams = log && { log, seed: study.seed, confidence };
  const addEvaluation = (instance: InstanceNodes): DagNode => {
    const { labels } = instance;
    const inputs = {
      cohort,
      subgroups: addPooledSubgroups(context, instance),
      scored: addScoring(context, instance),
    };
    const title = `bootstrap ${labels.model} ${labels.instance}`;
    dag.add(bootstrapPerformanceActivity, {
      title,
      params,
      inputs,
      entries: metrics.list(),
      labels,
      cost: 0.5,
    });
    if (study.evaluation.importance)
      dag.add(measureImportanceActivity, {
        title: `measure the importance of the inputs of ${labels.model} ${labels.instance}`,
        params: { seed: study.seed },
        inputs: { cohort, split: instance.split ?? context.split, predictor: instance.predictor },
        labels,
        cost: 5,
      });
    if (correctionParams)
      dag.add(correctEstimatesActivity, {
        title: `correct the estimates of ${labels.model} ${labels.instance}`,
        params: correctionParams,
        inputs,
        entries: metrics.list(),
        labels,
        cost: 3,
      });
    return inputs.scored;
  };
  const scoresByModel = new Map(models.map(({ name, instances }) => [name, instances.map(addEvaluation)]));

  for (const [name, otherName] of listComparisonPairs([...scoresByModel.keys()], study.evaluation)) {
    const scored = scoresByModel.get(name);
    const other = scoresByModel.get(otherName);
    if (!scored || !other) continue;
    const call = {
      title: `compare ${name} with ${otherName}`,
      inputs: { cohort, scored, other },
      entries: metrics.list(),
      labels: { model: name, other: otherName },
    };
    if (correctionParams)
      dag.add(compareCorrectedModelsActivity, { ...call, params: correctionParams, cost: 3 });
    else dag.add(compareModelsActivity, { ...call, params, cost: 0.5 });
  }
}
