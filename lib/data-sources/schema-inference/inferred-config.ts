import { InputError } from '../../errors.ts';
import type { FileOptions } from '../../io/options.ts';

/** Settings that the user specified, which override inference. */
export interface InferenceHints {
  /** The outcome's column. */
  readonly outcome?: string;
  /** The value in that column that means the adverse event. */
  readonly event?: string;
  readonly files?: FileOptions;
}

/** A column with a deployed model's scores. */
export interface InferredScoreColumn {
  readonly column: string;
  readonly scale: 'probability' | 'points';
}

/** The `cohort` section of a starter study. File paths are InputPath objects. */
export interface InferredCohortConfig {
  readonly settings: Record<string, unknown>;
  /** YAML comments for the user to review, by key of `settings`. */
  readonly comments: Record<string, string[]>;
  /** The files of a directory that the study does not read, each as `name: reason`. */
  readonly ignoredFiles?: readonly string[];
  /** Whether the cohort has measurements over time. */
  readonly hasTimeSeries: boolean;
  /** The attributes that models read, for formats in which the study lists them. */
  readonly attributes?: readonly string[];
  readonly scoreColumns?: readonly InferredScoreColumn[];
}

/** Resolves to the result of `promise`, or to its InputError. Other errors are rethrown. */
export const catchInputError = <Result>(promise: Promise<Result>): Promise<Result | InputError> =>
  promise.catch((error) => (error instanceof InputError ? error : Promise.reject(error)));
