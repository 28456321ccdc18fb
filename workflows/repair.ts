import { compareRepairActivity } from '../activities/repair.ts';
import type { DagNode } from '../lib/dag/builder.ts';
import type { Repair } from '../lib/repair/options.ts';
import { hashValue } from '../lib/storage/hash.ts';
import type { AuditContext, ModelNodes } from './context.ts';
import { addHourlyScores } from './hourly.ts';
import { addTestCases, getZoneSettings } from './test-cases.ts';

const getImbalanceMethod = ({ options }: ModelNodes): string => String(options.imbalance ?? 'none');

const getPredictors = ({ instances }: ModelNodes): DagNode[] => instances.map(({ predictor }) => predictor);

/** Finds the study's model that differs from `model` only in having no `imbalance` method. */
function findImbalanceBaseline(model: ModelNodes, models: readonly ModelNodes[]): ModelNodes | undefined {
  if (getImbalanceMethod(model) === 'none') return undefined;
  const hashOptions = ({ options }: ModelNodes): string =>
    hashValue({ ...options, name: undefined, imbalance: undefined });
  return models.find(
    (other) => getImbalanceMethod(other) === 'none' && hashOptions(other) === hashOptions(model),
  );
}

/** Compares each model that has a repair or an imbalance method with its baseline model. */
export function defineDag(context: AuditContext): void {
  const { dag, study, cohort, split, models } = context;
  const { prediction } = study;
  for (const model of models) {
    const baselineModel = model.baselineModel ?? findImbalanceBaseline(model, models);
    if (!baselineModel) continue;
    const repair = (model.options.repair as Repair | undefined) ?? getImbalanceMethod(model);
    // The hourly audit publishes the scores of the study's own models.
    const unpublished = { ...context, dag: dag.withOverrides({ isUnpublished: true }) };
    const hourlyScores = [...baselineModel.instances, ...model.instances].flatMap((instance) =>
      prediction ? addHourlyScores(unpublished, instance, prediction.every) : [],
    );
    dag.add(compareRepairActivity, {
      title: `compare ${model.name} before and after`,
      params: { repair, zones: getZoneSettings(study), seed: study.seed, prediction },
      inputs: {
        cohort,
        split: model.instances[0].split ?? split,
        cohortSplit: split,
        cases: addTestCases(context, model.options),
        before: getPredictors(baselineModel),
        after: getPredictors(model),
        probe: model.probe,
        hourlyScores,
      },
      labels: { model: model.name },
      cost: 3 * model.instances.length,
    });
  }
}
