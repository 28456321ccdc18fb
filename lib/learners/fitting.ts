// Input validation and checkpointing that the learners have in common.
import { InputError } from '../errors.ts';
import { type Features, getRowWidth } from '../features/features.ts';
import type { ExecutionContext } from '../storage/execution-context.ts';
import type { Dataset } from './learner.ts';

/** A failure of a learner's own code, as opposed to a training set that no learner could fit. */
export class LearnerError extends InputError {
  /** True if the same call might succeed, as after a crash or a timeout. Such a failure must never be cached. */
  readonly isTransient: boolean;

  constructor(message: string, isTransient: boolean) {
    super(message);
    this.isTransient = isTransient;
  }
}

export const toLogit = (risk: number): number => Math.log(risk / (1 - risk));

export const getSampleWeights = ({ sampleWeights, targets }: Dataset): Float64Array =>
  sampleWeights ?? new Float64Array(targets.length).fill(1);

/** Computes the weighted mean target. Throws an InputError for invalid targets or weights, or a single class. */
export function computeEventRate({ features, targets, sampleWeights }: Dataset): number {
  if (targets.length !== features.rowCount || (sampleWeights && sampleWeights.length !== features.rowCount)) {
    throw new InputError(
      `\`targets.length\` (${targets.length}) and \`sampleWeights.length\` (${sampleWeights?.length}) must equal \`features.rowCount\` (${features.rowCount}).`,
    );
  }
  let eventWeight = 0;
  let totalWeight = 0;
  for (let rowIndex = 0; rowIndex < targets.length; rowIndex++) {
    const weight = sampleWeights ? sampleWeights[rowIndex] : 1;
    if (!(weight >= 0 && Number.isFinite(weight * targets[rowIndex]))) {
      throw new InputError('`targets` must be finite, and `sampleWeights` must be finite and non-negative.');
    }
    eventWeight += weight * targets[rowIndex];
    totalWeight += weight;
  }
  if (!(eventWeight > 0 && eventWeight < totalWeight)) {
    throw new InputError(
      'The training rows need records both with and without the event. Check the outcome, or use more records.',
    );
  }
  return eventWeight / totalWeight;
}

/** Returns the sample weights scaled to a mean of 1, and negated for rows without the event. */
export function computeSignedWeights(dataset: Dataset): Float64Array {
  computeEventRate(dataset);
  const sampleWeights = getSampleWeights(dataset);
  const scale = sampleWeights.length / sampleWeights.reduce((sum, weight) => sum + weight);
  return sampleWeights.map((weight, rowIndex) => weight * scale * (dataset.targets[rowIndex] > 0.5 ? 1 : -1));
}

export function assertRowWidth(features: Features, expectedWidth: number): void {
  if (getRowWidth(features) !== expectedWidth) {
    throw new InputError(
      `The model takes ${expectedWidth} columns, but \`features\` has ${getRowWidth(features)}. Use the encoder that it was trained with.`,
    );
  }
}

export const createNonFiniteFeatureError = (): InputError =>
  new InputError(
    'The features hold a missing or infinite value, which this model cannot take. Impute and clean them first.',
  );

const CHECKPOINT_INTERVAL_MS = 5000;

/**
 * Creates the callback that a fit calls after each iteration. It reports `fraction` as progress, and checkpoints
 * `getState()` at most once per `CHECKPOINT_INTERVAL_MS`.
 */
export function createCheckpointCallback({
  reportProgress,
  checkpoint,
}: ExecutionContext): (fraction: number, getState: () => unknown) => Promise<void> {
  let lastSaveTime = Date.now();
  return async (fraction, getState) => {
    if (checkpoint && Date.now() - lastSaveTime >= CHECKPOINT_INTERVAL_MS) {
      await checkpoint.save(getState());
      lastSaveTime = Date.now();
    }
    reportProgress?.(fraction);
  };
}
