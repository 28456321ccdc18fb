import type { z } from 'zod';
import type { Features } from '../features/features.ts';
import type { RegistryEntry } from '../registry.ts';
import type { Seed } from '../statistics/random.ts';
import type { ExecutionContext } from '../storage/execution-context.ts';

/** Encoded training or validation rows. */
export interface Dataset {
  readonly features: Features;
  /** 1 for the adverse event and 0 otherwise, unless the learner has the `softTargets` capability. */
  readonly targets: Float64Array;
  /** Default: 1 for each row. */
  readonly sampleWeights?: Float64Array;
}

/** Pairs of training rows in which `higher[i]` should outrank `lower[i]`, under a logistic loss on the logit difference. */
export interface RankedPairs {
  readonly higher: Int32Array;
  readonly lower: Int32Array;
  /** The weight of one pair, relative to a row with sample weight 1. */
  readonly weight: number;
  /**
   * If set, a network samples only this many pairs in each epoch, and trains on the paired rows and their labels
   * only through the sampled pairs. The training time is then independent of the total number of pairs.
   */
  readonly pairsPerEpoch?: number;
}

/** The input of `Learner.fit`. */
export interface FitTask extends ExecutionContext {
  readonly train: Dataset;
  /** Used to select the best epoch. Without it, a network keeps the weights of its last epoch. */
  readonly validation?: Dataset;
  readonly seed: Seed;
  readonly pairs?: RankedPairs;
  /** For each column: 1 if risk must be non-decreasing in it, −1 if non-increasing, 0 if unconstrained. */
  readonly monotone?: Int8Array;
  /** For a warm start: the `weights` of a network with the same layers. */
  readonly initialWeights?: Model['weights'];
  /** For a warm start of gradient boosting: a model of the same kind, to whose trees the fit adds `trees` more. */
  readonly initialModel?: Model;
}

/** An input that a learner supports in addition to rows with binary labels. */
export type Capability =
  /** `Dataset.sampleWeights`. */
  | 'weights'
  /** Any real-valued targets, as corrected labels require. */
  | 'softTargets'
  /** `FitTask.pairs`. */
  | 'pairs'
  /** `FitTask.monotone`. */
  | 'monotone'
  /** NaN in the features. */
  | 'missingValues';

export interface EpochRecord {
  /** Starts at 1. */
  readonly epoch: number;
  readonly trainLoss: number;
  readonly validationLoss: number | null;
  readonly validationAuprc: number | null;
  /** True for the epoch whose weights the model keeps. */
  readonly chosen: boolean;
}

/**
 * An immutable fitted model, which scores encoded features. To score raw records, use a `Predictor`.
 *
 * @example
 * ```ts
 * const probabilities = model.predictProba(encoder.encode(cohort.batch(split.test)));
 * await model.save(directory);
 * ```
 */
export interface Model {
  /**
   * Predicts the uncalibrated probability of the adverse event.
   *
   * @param features - Rows from the encoder that the model was trained with.
   * @returns One probability from 0 to 1 for each row.
   */
  predictProba(features: Features): Float64Array;
  /**
   * Writes the files that `Learner.load` reads.
   *
   * @param directory - An existing directory.
   */
  save(directory: string): Promise<void>;
  /**
   * Differentiates `predictProba` with respect to its input.
   *
   * @param features - The rows at which the gradient is evaluated.
   * @returns The partial derivatives, in the shape of `features`.
   */
  gradients?(features: Features): Features;
  /**
   * Computes the output of the last hidden layer.
   *
   * @param features - The input rows.
   * @returns `units` values for each row, in row-major order.
   */
  activations?(features: Features): { readonly units: number; readonly values: Float32Array };
  /**
   * Scores rows with the first trees of an ensemble, so that one fit can evaluate several ensemble sizes.
   *
   * @param features - The input rows.
   * @param treeCount - The number of trees to use. Default: all.
   * @returns Values that rank the rows as a fit with `treeCount` trees would. They need not be probabilities.
   */
  stagedDecisionFunction?(features: Features, treeCount?: number): Float64Array;
  /** Releases resources outside the JavaScript heap without waiting for garbage collection. Call it last. */
  close?(): void;
  /** A network's weights, in its engine's memory layout. */
  readonly weights?: readonly Float32Array[];
  /** A network's losses by epoch. Present after `fit`, and absent after `load`. */
  readonly history?: readonly EpochRecord[];
}

export interface LoadOptions {
  /** The interpreter for a Python model. Loading one runs its stored code, which giving this option permits. */
  readonly python?: string;
}

/**
 * A training algorithm, which a study selects with `kind`. Test an implementation with `learnerChecks`.
 * Importing a learner must be fast, so load large dependencies inside `fit` and `load`.
 *
 * @example
 * ```ts
 * const train = { features: encoder.encode(batch), targets };
 * const model = await learner.fit({ train, seed: [1] }, learner.options.parse({}));
 * ```
 */
export interface Learner<Options extends z.ZodObject = z.ZodObject> extends RegistryEntry {
  /** The learner's keys in a study's `models` entry, each with a default and a description. */
  readonly options: Options;
  /** The `shape` of the encoding that the learner reads. */
  readonly input: 'sequence' | 'table';
  /** The optional training inputs that `fit` supports. */
  readonly capabilities: readonly Capability[];
  /** True if the learner's models implement `gradients` and `activations`. */
  readonly isNetwork?: true;
  /** True if `load` executes code from the model's directory. */
  readonly runsStoredCode?: true;
  /**
   * Specializes a learner whose `input` or `capabilities` depend on its options.
   *
   * @param options - The parsed `options`.
   * @returns The learner with the `input` and `capabilities` that apply to `options`.
   */
  configure?(options: z.output<Options>): Learner<Options>;
  /**
   * Validates a search candidate, which is otherwise validated by `options`.
   *
   * @param candidate - One value for each key of a search grid.
   * @throws InputError if the candidate is invalid.
   */
  validateCandidate?(candidate: Readonly<Record<string, unknown>>): void;
  /**
   * Lists the files whose content is hashed into a training task's key.
   *
   * @param options - The parsed `options`.
   * @returns Absolute paths. Default: all files under the paths in `options`.
   */
  listFiles?(options: z.output<Options>): readonly string[];
  /**
   * Identifies the numerical backend, if it varies between installations.
   *
   * @param options - The parsed `options`.
   * @returns The backend's name, which is hashed into the training task's key.
   */
  resolveEngine?(options: z.output<Options>): string;
  /**
   * Estimates the duration of a fit, for a run's estimate of its remaining time.
   *
   * @param options - The parsed `options`.
   * @returns The approximate number of seconds for 10,000 records.
   */
  estimateFitSeconds?(options: z.output<Options>): number;
  /**
   * Trains a model. The same `task` and `options` must give the same model.
   *
   * @param task - The training data, random seed, constraints, progress callback and checkpoint. It is not modified.
   * @param options - The parsed `options`.
   * @returns The fitted model.
   */
  fit(task: FitTask, options: z.output<Options>): Promise<Model>;
  /**
   * Loads a saved model.
   *
   * @param directory - The directory that was passed to `Model.save`.
   * @param options - Settings for the present machine.
   * @returns A model with the same predictions as the saved one.
   */
  load(directory: string, options?: LoadOptions): Promise<Model>;
  /**
   * Precomputes what repeated fits on the same records have in common, such as histogram bins.
   *
   * @param features - All rows that the fits will use.
   * @param trainingRows - The indices of the only rows from which statistics are estimated. The fits ignore a column
   *   that is constant in these rows.
   * @returns Features with the same values. Pass `selectRows` views of them to `fit` and `predictProba`.
   */
  precomputeFeatures?(features: Features, trainingRows: ArrayLike<number>): Features;
}
