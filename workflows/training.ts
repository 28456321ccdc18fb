import {
  assemblePredictorActivity,
  calibrateModelActivity,
  trainModelActivity,
  tuneThresholdActivity,
} from '../activities/training.ts';
import type { DagNode } from '../lib/dag/builder.ts';
import { configureLearner, createFileLister } from '../lib/learners/configure.ts';
import { selectLearnerOptions } from '../lib/learners/model-options.ts';
import type { RepairSettings } from '../lib/repair/fit.ts';
import { getCalibrationMethod, getModelName, type TrainedModelOptions } from '../lib/study/model-options.ts';
import { getParseOptions } from '../lib/study/parse-options.ts';
import type { DagContext, ModelNodes } from './context.ts';

/** How a repair changes a model's training. */
export interface TrainingRepair {
  readonly settings: RepairSettings;
  /** Each instance's fit without the repair, if the repair is distilled from it. */
  readonly baselineFits?: readonly DagNode[];
  /** Replaces the model's threshold rule. */
  addThresholds?(calibrated: readonly DagNode[]): DagNode;
}

/** Adds one seeded training run. `instance` starts at 1. */
export function addTraining(
  { dag, study, cohort, split }: DagContext,
  model: TrainedModelOptions,
  inputs: {
    encoder: DagNode;
    features: DagNode;
    search: DagNode | undefined;
    adjustment: DagNode | undefined;
  },
  instance: number,
  repair?: TrainingRepair,
): DagNode {
  const { kind, imbalance } = model;
  const name = getModelName(model);
  const learner = configureLearner(kind, model);
  const options = selectLearnerOptions(learner, model);
  // The seed omits the model's name, so two settings of one kind start alike and compare in pairs.
  const seed = [study.seed, kind, instance];
  return dag.add(trainModelActivity, {
    title: `train ${name} ${instance}`,
    params: {
      kind,
      options,
      imbalance,
      seed,
      engine: learner.resolveEngine?.(options),
      repair: repair?.settings,
    },
    inputs: {
      cohort,
      split: inputs.adjustment ?? split,
      ...inputs,
      unrepaired: repair?.baselineFits?.[instance - 1],
    },
    entries: [learner],
    listFiles: createFileLister(learner, options, repair?.settings),
    labels: { model: name, instance },
    cost: (learner.estimateFitSeconds?.(options) ?? 2) * (repair && !repair.baselineFits ? 1.7 : 1),
  });
}

export function addCalibration(
  { dag, study }: DagContext,
  model: TrainedModelOptions,
  trained: DagNode,
  repair?: TrainingRepair,
): DagNode {
  const { labels } = trained;
  const calibration = getCalibrationMethod(model, study.protocol);
  // Plain isotonic risks have such wide ties that no threshold may come near a target rate.
  const targetsRate = repair?.addThresholds !== undefined || typeof model.threshold === 'object';
  return dag.add(calibrateModelActivity, {
    title: `calibrate ${labels.model} ${labels.instance}`,
    params: { calibration, centred: (calibration === 'isotonic' && targetsRate) || undefined },
    inputs: { trained },
    labels,
    cost: 0.1,
  });
}

export const addThresholdTuning = (
  { dag }: DagContext,
  model: TrainedModelOptions,
  calibrated: readonly DagNode[],
): DagNode =>
  dag.add(tuneThresholdActivity, {
    title: `tune the threshold of ${getModelName(model)}`,
    params: { threshold: model.threshold },
    inputs: { calibrated },
    labels: { model: getModelName(model) },
    cost: 0.1,
  });

/** Combines each instance's encoder, model, calibration and threshold into one artifact, and exports it. */
export function addPredictors(
  { dag, study }: DagContext,
  options: TrainedModelOptions,
  parts: {
    encoder: DagNode;
    trained: readonly DagNode[];
    calibrated: readonly DagNode[];
    thresholds: DagNode;
  },
): ModelNodes {
  const name = getModelName(options);
  const instances = parts.trained.map((trained, index) => {
    const instance = index + 1;
    const labels = { model: name, instance };
    const predictor = dag.add(assemblePredictorActivity, {
      title: `assemble ${name} ${instance}`,
      params: { kind: options.kind, instance, reading: getParseOptions(study.cohort) },
      inputs: { ...parts, trained, calibrated: parts.calibrated[index] },
      labels,
      cost: 0.1,
      exportAs: ['models', name, String(instance)],
    });
    return { labels, predictor };
  });
  return { name, options, instances };
}
