import type { z } from 'zod';
import { InputError } from '../../errors.ts';
import { computeEventRate } from '../fitting.ts';
import type { FitTask, Model } from '../learner.ts';
import type { Architecture, TrainingOptions } from './architecture.ts';
import { startBackend } from './backend.ts';
import { BatchSampler } from './batches.ts';
import { buildLayersModel } from './build-model.ts';
import { createFusedEngine, createTensorflowEngine, exportWeights } from './engines.ts';
import { FusedNetwork } from './fused/network.ts';
import { createNetworkModel } from './model.ts';
import { runTrainingLoop } from './training.ts';

export async function fitNetwork<Options extends z.ZodObject>(
  architecture: Architecture<Options>,
  task: FitTask,
  options: z.output<Options> & TrainingOptions,
): Promise<Model> {
  // Validates the targets and sample weights, and throws unless both classes are present.
  computeEventRate(task.train);
  if (
    options.engine === 'tensorflow' &&
    architecture.input === 'sequence' &&
    task.train.features.timeStepCount < 2
  ) {
    // TensorFlow.js fails to compute the gradient of a sequence with one time step.
    throw new InputError(
      '`engine: tensorflow` requires a window of at least two hours. Use `engine: fused`, or a longer window.',
    );
  }
  const sampler = new BatchSampler(task, options.batch_size);
  if (options.engine === 'tensorflow') await startBackend();
  const model = buildLayersModel(architecture, task.train.features, options, task.seed);
  try {
    const network = new FusedNetwork(model, sampler.maxRowCount);
    const engine =
      options.engine === 'fused' ? createFusedEngine(network) : createTensorflowEngine(network, model);
    const history = await runTrainingLoop(network, engine, sampler, task, options);
    exportWeights(network);
    return { ...(await createNetworkModel(model)), history };
  } finally {
    model.dispose();
  }
}
