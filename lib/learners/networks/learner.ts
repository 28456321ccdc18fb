// Creates a Learner from an architecture. TensorFlow.js and the kernels load only in `fit` and `load`.
import type { z } from 'zod';
import type { Learner } from '../learner.ts';
import type { Architecture, TrainingOptions } from './architecture.ts';
import { getEngineName } from './backend.ts';

export function createNetworkLearner<Options extends z.ZodObject & z.ZodType<TrainingOptions>>(
  architecture: Architecture<Options>,
): Learner<Options> & Architecture<Options> {
  return {
    ...architecture,
    isNetwork: true,
    capabilities: ['weights', 'softTargets', 'pairs'],
    estimateFitSeconds: ({ epochs }) => 1 + epochs * architecture.secondsPerEpoch,
    resolveEngine: (options) => getEngineName(options.engine),
    fit: async (task, options) => (await import('./fit.ts')).fitNetwork(architecture, task, options),
    load: async (directory) => (await import('./model.ts')).loadNetwork(directory),
  };
}
