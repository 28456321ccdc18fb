// The training loop, which is the same for both engines.
import { InputError } from '../../errors.ts';
import type { EpochRecord, FitTask } from '../learner.ts';
import { createAdamOptimizer, restoreSnapshot, type Snapshot, takeSnapshot } from './adam.ts';
import type { TrainingOptions } from './architecture.ts';
import type { BatchSampler } from './batches.ts';
import type { GradientEngine } from './engines.ts';
import {
  computeValidationMetrics,
  type EpochMetrics,
  listCandidateEpochs,
  selectBestEpoch,
} from './epoch-selection.ts';
import type { FusedNetwork } from './fused/network.ts';

/** Each epoch has a separate random stream, so a resumed fit needs no generator state. */
interface TrainingCheckpoint {
  readonly history: EpochMetrics[];
  /** The weights after each candidate epoch, keyed by epoch. */
  readonly candidates: Map<number, Snapshot>;
  readonly state: Snapshot;
}

/** In nats. Predicting 0.5 has a loss of 0.7, so a mean loss above this limit is divergence even if it is finite. */
const MAX_EPOCH_LOSS = 100;

/** The approximate time of inference on a row, as a fraction of the time of training on it. */
const RELATIVE_INFERENCE_COST = 1 / 3;

const createDivergenceError = (epoch: number): InputError =>
  new InputError(
    `Training diverged in epoch ${epoch}. Lower \`learning_rate\`, and check the features for missing or extreme values.`,
  );

/** Trains `network`, restores the weights of the best epoch, and returns the metrics of every epoch. */
export async function runTrainingLoop(
  network: FusedNetwork,
  engine: GradientEngine,
  sampler: BatchSampler,
  task: FitTask,
  options: TrainingOptions,
): Promise<EpochRecord[]> {
  const optimizer = createAdamOptimizer(network, options.learning_rate);
  const { weights } = network;
  const state = [...weights, ...optimizer.state];
  const validation = task.validation?.features.rowCount ? task.validation : undefined;
  network.loader.enableCache([task.train.features, ...(validation ? [validation.features] : [])]);
  const trainingTimeFraction =
    1 / (1 + (RELATIVE_INFERENCE_COST * (validation?.features.rowCount ?? 0)) / task.train.features.rowCount);

  function runEpoch(epoch: number): EpochMetrics {
    const reportEpochProgress = (fraction: number): void =>
      task.reportProgress?.((epoch - 1 + fraction) / options.epochs);
    let completedBatchCount = 0;
    for (const batch of sampler.sampleEpoch(epoch)) {
      reportEpochProgress((trainingTimeFraction * completedBatchCount) / sampler.batchesPerEpoch);
      network.sampleDropoutMasks(batch.dropoutSeeds);
      engine(task.train.features, batch.rowIndices, (logits) => sampler.computeLogitGradients(batch, logits));
      optimizer.applyGradients((epoch - 1) * sampler.batchesPerEpoch + ++completedBatchCount);
    }
    const trainLoss = sampler.epochLoss;
    if (!(trainLoss < MAX_EPOCH_LOSS && weights.every(({ view }) => view.every(Number.isFinite))))
      throw createDivergenceError(epoch);
    if (!validation) return { epoch, trainLoss, validationLoss: null, validationAuprc: null };
    const logits = network.computeLogits(validation.features, (fraction) =>
      reportEpochProgress(trainingTimeFraction + (1 - trainingTimeFraction) * fraction),
    );
    if (!logits.every(Number.isFinite)) throw createDivergenceError(epoch);
    return { epoch, trainLoss, ...computeValidationMetrics(logits, validation) };
  }

  const checkpoint = await task.checkpoint?.load<TrainingCheckpoint>();
  if (checkpoint) restoreSnapshot(state, checkpoint.state);
  else if (task.initialWeights) restoreSnapshot(weights, task.initialWeights);
  const history = checkpoint?.history ?? [];
  let candidates = checkpoint?.candidates ?? new Map<number, Snapshot>();
  while (history.length < options.epochs) {
    history.push(runEpoch(history.length + 1));
    candidates = new Map(
      listCandidateEpochs(history).map(({ epoch }) => [
        epoch,
        candidates.get(epoch) ?? takeSnapshot(weights),
      ]),
    );
    await task.checkpoint?.save({
      history,
      candidates,
      state: takeSnapshot(state),
    } satisfies TrainingCheckpoint);
  }
  task.reportProgress?.(1);

  const bestEpoch = selectBestEpoch(history);
  restoreSnapshot(weights, candidates.get(bestEpoch) as Snapshot);
  network.invalidateDerivedWeights();
  return history.map((record) => ({ ...record, chosen: record.epoch === bestEpoch }));
}
