// Adds a model's repair. `workflows/repair.ts` compares the result with its baseline model.
import {
  addGuardActivity,
  addOffsetActivity,
  addUnrepairedRiskActivity,
  fitOffsetActivity,
  keepAlertRateActivity,
} from '../activities/model-repair.ts';
import type { DagNode } from '../lib/dag/builder.ts';
import { findModelLearner } from '../lib/learners/configure.ts';
import { supportsDistillation } from '../lib/repair/distillation.ts';
import { validateRepair } from '../lib/repair/fit.ts';
import type { CasesRepair, GuardRepair, OffsetRepair, Repair } from '../lib/repair/options.ts';
import { getModelName, isImported, type ModelOptions } from '../lib/study/model-options.ts';
import { type DagContext, getWindowSampling, type ModelNodes } from './context.ts';
import { getZoneSettings } from './test-cases.ts';
import type { TrainingRepair } from './training.ts';

type ModelFactory<Options> = (context: DagContext, options: Options, repair?: TrainingRepair) => ModelNodes;

/** Wraps each instance of `baselineModel` with a guard or an offset. */
function addWrappedModel(
  { dag, cohort, split, study, stays }: DagContext,
  baselineModel: ModelNodes,
  repair: GuardRepair | OffsetRepair,
): ModelNodes {
  const { name, options } = baselineModel;
  const zones = getZoneSettings(study);
  const instances = baselineModel.instances.map(({ predictor, ...instance }) => {
    const { labels } = instance;
    const call = {
      title: `${repair.method} ${name} ${labels.instance}`,
      labels,
      cost: 0.1,
      exportAs: isImported(options) ? undefined : ['models', name, String(labels.instance)],
    };
    const inputs = { cohort, split, predictor };
    if (repair.method === 'guard')
      return {
        ...instance,
        predictor: dag.add(addGuardActivity, { ...call, params: { repair, zones }, inputs }),
      };
    const offset = dag.add(fitOffsetActivity, {
      title: `trace the frontier of ${name} ${labels.instance}`,
      params: { repair, zones, sampling: stays ? undefined : getWindowSampling(study) },
      inputs: { ...inputs, modelSplit: instance.split ?? split },
      labels,
      cost: 0.3,
    });
    return {
      ...instance,
      predictor: dag.add(addOffsetActivity, { ...call, params: null, inputs: { predictor, offset } }),
    };
  });
  return { name, options, instances, baselineModel };
}

/** Returns one input of each instance's `assemblePredictor` node. */
const getPredictorParts = (
  { instances }: ModelNodes,
  part: 'trained' | 'calibrated' | 'thresholds',
): DagNode[] => instances.map(({ predictor }) => predictor.inputs[part] as DagNode);

const addAlertRateThresholds = (
  { dag }: DagContext,
  name: string,
  { extra_alerts }: CasesRepair,
  calibrated: readonly DagNode[],
  baselineModel: ModelNodes,
): DagNode =>
  dag.add(keepAlertRateActivity, {
    title: `keep the alert rate of ${name}`,
    params: { extra_alerts },
    inputs: {
      calibrated,
      unrepaired: getPredictorParts(baselineModel, 'calibrated'),
      unrepairedThresholds: getPredictorParts(baselineModel, 'thresholds')[0],
    },
    labels: { model: name },
    cost: 0.1,
  });

/** Adds a model through `addModel`. If it has a `repair`, also adds the repair and the unrepaired baseline model. */
export function addRepairedModel<Options extends ModelOptions>(
  context: DagContext,
  options: Options,
  addModel: ModelFactory<Options>,
): ModelNodes {
  const { dag, study } = context;
  const { repair, ...otherOptions } = options as Options & { repair?: Repair };
  const baseOptions = otherOptions as Options;
  if (!repair) return addModel(context, baseOptions);
  const name = getModelName(options);
  const learner = findModelLearner(options);
  validateRepair(repair, learner, name);
  const unexported = { ...context, dag: dag.withOverrides({ exportAs: undefined }) };
  if (repair.method === 'guard' || repair.method === 'offset') {
    const baselineModel = addModel(
      unexported,
      // An imported model is evaluated on its validation rows too, unless something is fitted on them.
      repair.method === 'offset' && isImported(options)
        ? { ...baseOptions, holdsOutValidation: true }
        : baseOptions,
    );
    return { ...addWrappedModel(context, baselineModel, repair), options };
  }

  // If the study also lists the baseline model, both have the same keys, and it is trained once.
  const unpublished = { ...context, dag: dag.withOverrides({ exportAs: undefined, isUnpublished: true }) };
  const baselineModel = addModel(unpublished, { ...baseOptions, name: `${name} (unrepaired)` });
  const isDistilled = repair.method === 'cases' && learner && supportsDistillation(learner);
  const addRetrainedModel = (modelContext: DagContext, modelOptions: Options, probing?: true): ModelNodes =>
    addModel(modelContext, modelOptions, {
      settings: { repair, zones: getZoneSettings(study), probing },
      baselineFits: isDistilled ? getPredictorParts(baselineModel, 'trained') : undefined,
      addThresholds:
        repair.method === 'cases' && options.threshold === 'f1'
          ? (calibrated) =>
              addAlertRateThresholds(
                modelContext,
                getModelName(modelOptions),
                repair,
                calibrated,
                baselineModel,
              )
          : undefined,
    });
  const probeModel =
    repair.method === 'cases' && repair.probe && study.responsiveness
      ? addRetrainedModel(
          { ...unpublished, study: { ...study, instances: 1 } },
          { ...baseOptions, name: `${name} (one vital left out)` },
          true,
        )
      : undefined;
  const probe = probeModel?.instances[0].predictor;
  if (repair.method !== 'cases')
    return { ...addRetrainedModel(context, baseOptions), options, baselineModel };
  const instances = addRetrainedModel(unexported, baseOptions).instances.map(
    ({ labels, predictor }, index) => ({
      labels,
      predictor: dag.add(addUnrepairedRiskActivity, {
        title: `keep the risk of ${name} ${labels.instance}`,
        params: null,
        inputs: { predictor, unrepaired: baselineModel.instances[index].predictor },
        labels,
        cost: 0.1,
        exportAs: ['models', name, String(labels.instance)],
      }),
    }),
  );
  return { name, options, instances, baselineModel, probe };
}
