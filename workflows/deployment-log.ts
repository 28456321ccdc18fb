// The tasks for a cohort whose extract logs a live model.
import {
  adjustOutcomesActivity,
  checkLogActivity,
  correctPerformanceActivity,
} from '../activities/deployment-log.ts';
import { mitigations } from '../lib/audits/deployment/mitigations/index.ts';
import { checkLearnerSupport } from '../lib/audits/deployment/preconditions.ts';
import type { DagNode } from '../lib/dag/builder.ts';
import type { LogColumns } from '../lib/data-sources/tabular/log-columns.ts';
import { InputError } from '../lib/errors.ts';
import { configureLearner } from '../lib/learners/configure.ts';
import { getModelName, type TrainedModelOptions } from '../lib/study/model-options.ts';
import type { Study } from '../lib/study/schema.ts';
import type { AuditContext, DagContext } from './context.ts';

export const getLogColumns = ({ cohort }: Study): LogColumns | undefined =>
  'log' in cohort ? cohort.log : undefined;

/** Adds the training targets and weights of a model's `mitigation`, if it has one. */
export function addOutcomeAdjustment(
  { dag, study, cohort, split, stays }: DagContext,
  model: TrainedModelOptions,
): DagNode | undefined {
  if (!model.mitigation) return undefined;
  const mitigation = mitigations.get(model.mitigation);
  const log = getLogColumns(study);
  const createError = (reason: string): InputError =>
    new InputError(`Model "${getModelName(model)}": ${reason}`);
  const requiresHoldout = mitigation.logRequirements.includes('withheld-patients');
  if (!log || !(requiresHoldout ? (log.shown ?? log.withheld) : log.acted)) {
    const column = requiresHoldout ? '`shown` or `withheld`' : '`acted`';
    throw createError(`${mitigation.name} needs the cohort's \`log\` to name its ${column} column.`);
  }
  const unsupportedReason = checkLearnerSupport(mitigation, configureLearner(model.kind, model));
  if (unsupportedReason) throw createError(unsupportedReason);
  if (stays && mitigation.requiredCapabilities.includes('softTargets'))
    throw createError(
      `${mitigation.name} changes labels, and an averted event has no time. Under \`prediction\`, use \`holdout\` or \`weighting\`.`,
    );
  if (model.imbalance !== 'none')
    throw createError('`imbalance` would undo what `mitigation` corrects. Keep one of them.');
  return dag.add(adjustOutcomesActivity, {
    title: `adjust outcomes (${mitigation.name})`,
    params: { log, mitigation: mitigation.name, seed: study.seed },
    inputs: stays ? { ...stays, windows: cohort } : { cohort, split, windows: undefined },
    entries: [mitigation],
  });
}

/** Estimates each model's performance on untreated outcomes, if the cohort has a `log`. */
export function addCorrectedPerformance(context: AuditContext): void {
  const { dag, study, cohort, models } = context;
  const log = getLogColumns(study);
  if (!log) return;
  dag.add(checkLogActivity, { title: 'check the log', params: log, inputs: { cohort }, cost: 0.2 });
  // The hourly audit corrects its own estimates.
  if (study.prediction) return;
  for (const { labels, predictor, split = context.split } of models.flatMap(({ instances }) => instances)) {
    dag.add(correctPerformanceActivity, {
      title: `correct the performance of ${labels.model} ${labels.instance}`,
      params: { log, seed: study.seed },
      inputs: { cohort, split, predictor },
      labels,
      cost: 3,
    });
  }
}
