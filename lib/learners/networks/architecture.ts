// The interface that a network architecture implements, and the training options that all architectures have.
import { z } from 'zod';
import type { Features } from '../../features/features.ts';
import type { Seed } from '../../statistics/random.ts';
import type { Learner } from '../learner.ts';
import type { LayersApi, SymbolicTensor } from './layers.ts';

/** Returns the options that every network has, with the `defaults` of one architecture. */
export function createTrainingOptions(defaults: { epochs: number; batchSize: number; dropout: number }) {
  return z.strictObject({
    epochs: z
      .int()
      .min(1)
      .default(defaults.epochs)
      .describe('Passes over the training rows. The best epoch on the validation rows is kept.'),
    batch_size: z.int().min(1).max(4096).default(defaults.batchSize).describe('Rows per mini-batch.'),
    learning_rate: z.number().positive().default(0.001).describe('The learning rate of the Adam optimiser.'),
    dropout: z
      .number()
      .min(0)
      .lt(1)
      .default(defaults.dropout)
      .describe('The dropout rate: the fraction of values set to zero during training.'),
    engine: z
      .enum(['fused', 'tensorflow'])
      .default('fused')
      .describe(
        "The engine that computes gradients during training: crashcart's kernels (`fused`), or the far slower TensorFlow.js operations (`tensorflow`).",
      ),
  });
}

export type TrainingOptions = z.output<ReturnType<typeof createTrainingOptions>>;

export const createUnitsOption = (defaultUnits: number, description: string): z.ZodDefault<z.ZodInt> =>
  z.int().min(1).max(1024).default(defaultUnits).describe(description);

/** The arguments for building an architecture's layers, other than its options. */
export interface NetworkBuildContext extends Pick<Features, 'timeStepCount' | 'columns'> {
  readonly tf: LayersApi;
  readonly input: SymbolicTensor;
  readonly seed: Seed;
}

export interface Architecture<Options extends z.ZodObject>
  extends Pick<Learner<Options>, 'name' | 'version' | 'options' | 'input'> {
  /** The estimated duration of one epoch on a cohort of 10,000 records. */
  readonly secondsPerEpoch: number;
  /** Builds the layers from `context.input` to the last hidden layer, and returns that layer's output. */
  buildHiddenLayers(context: NetworkBuildContext, options: z.output<Options>): SymbolicTensor;
  /** Returns the factor that scales the initial values of `weightName`. Default: 1. */
  getInitializerGain?(weightName: string): number;
}
