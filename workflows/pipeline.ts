// The whole pipeline for one cohort. It only builds the DAG; `runtime/` executes it on Temporal.
import { range } from 'd3-array';
import type { DagBuilder } from '../lib/dag/builder.ts';
import { isImported, type ModelOptions, type TrainedModelOptions } from '../lib/study/model-options.ts';
import type { Study } from '../lib/study/schema.ts';
import type { AuditContext, AuditWorkflow, DagContext, ModelNodes } from './context.ts';
import { addScenario, prepareDeployment } from './deployment.ts';
import { addOutcomeAdjustment } from './deployment-log.ts';
import { exposeToExplorer } from './explorer.ts';
import { addTrainingWindows } from './hourly.ts';
import { addImportedModel, canPredict } from './imports.ts';
import { addRepairedModel } from './model-repair.ts';
import { addCohort, addFeatures, addImputation, addSplit } from './preprocessing.ts';
import { addSearch } from './search.ts';
import { addTestCases, hasTestCases } from './test-cases.ts';
import {
  addCalibration,
  addPredictors,
  addThresholdTuning,
  addTraining,
  type TrainingRepair,
} from './training.ts';

export function definePipeline(
  dag: DagBuilder,
  study: Study,
  audits: readonly AuditWorkflow[],
): AuditContext {
  const cohort = addCohort(dag, study);
  const split = addSplit(dag, study, cohort);
  const context = { dag, study, cohort, split };

  const models = study.models.filter(canPredict).map((options) => addModel(context, options));
  const auditContext = addAudits({ ...context, models, trainingData: context }, audits);

  const deployment = prepareDeployment(context, models);
  if (deployment) {
    addScenario(deployment, 'retraining');
    addScenario(deployment, 'future-model');
    addScenario(deployment, 'concurrent');
  }
  return auditContext;
}

export function addModel(context: DagContext, options: ModelOptions): ModelNodes {
  if (isImported(options)) return addRepairedModel(context, options, addImportedModel);
  return addRepairedModel(addTrainingWindows(context), options, addTrainedModel);
}

function addTrainedModel(
  context: DagContext,
  options: TrainedModelOptions,
  repair?: TrainingRepair,
): ModelNodes {
  const encoder = addImputation(context, options);
  const features = addFeatures(context, options, encoder);
  const adjustment = addOutcomeAdjustment(context, options);
  const search = addSearch(context, options, { features, adjustment });
  const trained = range(1, context.study.instances + 1).map((instance) =>
    addTraining(context, options, { encoder, features, search, adjustment }, instance, repair),
  );
  const calibrated = trained.map((model) => addCalibration(context, options, model, repair));
  const thresholds = repair?.addThresholds?.(calibrated) ?? addThresholdTuning(context, options, calibrated);
  return addPredictors(context, options, { encoder, trained, calibrated, thresholds });
}

/** Generates the test cases, then adds each registered audit: performance, responsiveness and so on. */
export function addAudits(context: AuditContext, audits: readonly AuditWorkflow[]): AuditContext {
  const cases = hasTestCases(context.study) ? addTestCases(context) : undefined;
  for (const audit of audits) audit.defineDag({ ...context, cases });
  exposeToExplorer({ ...context, cases });
  return context;
}
