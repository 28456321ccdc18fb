import type { Encoding, TableEncoding } from '../../features/encoder.ts';
import { configureLearner } from '../../learners/configure.ts';
import { learners } from '../../learners/index.ts';
import type { FitTask, Learner, Model } from '../../learners/learner.ts';
import { runSearch } from '../../learners/search/cross-validation.ts';
import { resolveSearch, type SearchOption } from '../../learners/search/grids.ts';
import { mapInputPaths } from '../../storage/input-path.ts';

/** A learner, with its options. */
export interface TrainerOptions {
  readonly kind: string;
  readonly options?: Readonly<Record<string, unknown>>;
  /** For a table. Default: `none` if the learner accepts missing values, and otherwise `mean`. */
  readonly imputation?: TableEncoding['imputation'];
  /** The hyperparameter search, which is repeated on the training rows of every fit. */
  readonly search?: SearchOption;
}

export interface Trainer {
  readonly learner: Pick<Learner, 'capabilities' | 'precomputeFeatures'>;
  readonly encoding: Encoding;
  /** `patients` identifies the patient of each training row, for the cross-validation folds of a search. */
  fit(task: FitTask, patients: Int32Array): Promise<Model>;
}

export function createTrainer({ kind, options = {}, imputation, search = false }: TrainerOptions): Trainer {
  const learnerOptions = learners.get(kind).options.parse(mapInputPaths(options, ({ location }) => location));
  const learner = configureLearner(kind, learnerOptions);
  const grid = resolveSearch(learner, search);
  const defaultImputation = learner.capabilities.includes('missingValues') ? 'none' : 'mean';
  return {
    learner,
    encoding:
      learner.input === 'sequence'
        ? { shape: 'sequence' }
        : { shape: 'table', imputation: imputation ?? defaultImputation },
    async fit(task, patients) {
      const searchResult =
        grid && (await runSearch({ ...task, learner, options: learnerOptions, patients }, grid));
      return learner.fit(task, { ...learnerOptions, ...searchResult?.best });
    },
  };
}
