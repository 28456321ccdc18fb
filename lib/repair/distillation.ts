// `repair: cases` for boosting and networks. Training continues from the unrepaired model, and every row's target is
// that model's score with a severity offset. This preserves the ranking of other patients, and contains no label noise.

import { quantile } from 'd3-array';
import type { RecordBatch } from '../cohort/records.ts';
import type { Features } from '../features/features.ts';
import type { FitTask, Learner, Model } from '../learners/learner.ts';
import { computeSeverities, raiseRisk, type SeverityScale } from '../learners/offset.ts';
import { fitShrunkLogistic } from '../statistics/calibration.ts';
import { computeRiskFloor } from './frontier.ts';

/** A network's configured learning rate is multiplied by this factor. */
const LEARNING_RATE_FACTOR = 3;
/** The fraction of a network's configured epochs. An epoch with cases takes about twice as long as one without. */
const EPOCH_FRACTION = 0.4;
/** The trees that are added to an ensemble. Their targets have no noise, so they need little regularization. */
const ADDED_TREE_OPTIONS = {
  trees: 200,
  depth: 4,
  learning_rate: 0.2,
  row_share: 1,
  column_share: 0.5,
  min_child_weight: 0.1,
  gamma: 0,
  lambda: 1,
  alpha: 0,
};
/** The quantile of the scores that stands in for the threshold, which is tuned only after training. */
const THRESHOLD_QUANTILE = 0.8;
/** Cases are based on low-risk patients, whom a fit leaves under their targets, so their floor is this much higher. */
const CASE_FLOOR_FACTOR = 20;
/** Bounds the offset of a model that barely discriminates. */
const MIN_CALIBRATION_SLOPE = 0.4;

export const supportsDistillation = ({ capabilities, options }: Learner): boolean =>
  capabilities.includes('softTargets') && 'learning_rate' in options.shape;

export interface DistillationInput {
  readonly unrepaired: Model;
  /** The records of the task's first training rows. Any further rows are resampled, and get no offset. */
  readonly training: RecordBatch;
  readonly scale: SeverityScale;
  readonly strength: number;
  addCases(task: FitTask, computeTargets: (batch: RecordBatch, features: Features) => Float64Array): FitTask;
}

export function fitDistilled(
  learner: Learner,
  task: FitTask,
  options: Record<string, unknown>,
  { unrepaired, training, scale, strength, addCases }: DistillationInput,
): Promise<Model> {
  const trainingScores = unrepaired.predictProba(task.train.features);
  const { validation } = task;
  const heldOutScores = validation ? unrepaired.predictProba(validation.features) : trainingScores;
  const floor = computeRiskFloor(Math.min(0.5, quantile(heldOutScores, THRESHOLD_QUANTILE) ?? 0));
  // `strength` is in calibrated log odds, and an overfitted model's own log odds are more spread out.
  const slope = validation
    ? fitShrunkLogistic(heldOutScores, validation.targets, validation.sampleWeights).slope
    : 1;
  const scaledStrength = strength / Math.max(MIN_CALIBRATION_SLOPE, slope);
  const addOffset = (scores: Float64Array, batch: RecordBatch, rowFloor: number): Float64Array => {
    const severities = computeSeverities(scale, batch);
    return scores.map((score, rowIndex) =>
      raiseRisk(score, severities[rowIndex] ?? 0, { strength: scaledStrength, floor: rowFloor }),
    );
  };
  const train = { ...task.train, targets: addOffset(trainingScores, training, floor) };
  const augmentedTask = addCases({ ...task, train }, (batch, features) =>
    addOffset(unrepaired.predictProba(features), batch, CASE_FLOOR_FACTOR * floor),
  );
  if (!learner.isNetwork)
    return learner.fit({ ...augmentedTask, initialModel: unrepaired }, { ...options, ...ADDED_TREE_OPTIONS });
  // Outcomes would select an early epoch, before the network has fitted the offset.
  return learner.fit(
    { ...augmentedTask, validation: undefined, initialWeights: unrepaired.weights },
    {
      ...options,
      learning_rate: Math.min(1, LEARNING_RATE_FACTOR * Number(options.learning_rate)),
      // Dropout would zero or rescale the value that makes a case critical.
      dropout: 0,
      epochs: Math.ceil(EPOCH_FRACTION * Number(options.epochs)),
    },
  );
}
