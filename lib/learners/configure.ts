// Resolves a model's entry to its learner, whose input and capabilities can depend on the entry's options.
import { InputError } from '../errors.ts';
import { listReferencedFiles } from '../storage/input-files.ts';
import { learners } from './index.ts';
import type { Learner } from './learner.ts';
import { selectLearnerOptions } from './model-options.ts';

type Options = Readonly<Record<string, unknown>>;

/** Returns the learner called `kind`, configured for the parsed `options`. Keys that it does not have are ignored. */
export function configureLearner(kind: string, options: Options): Learner {
  const learner = learners.get(kind);
  return learner.configure?.(selectLearnerOptions(learner, options)) ?? learner;
}

/** Returns the configured learner of a study's model, or undefined if the model is imported. */
export const findModelLearner = (model: Options & { readonly kind: string }): Learner | undefined =>
  learners.find(model.kind) && configureLearner(model.kind, model);

/** Like `configureLearner`, for a running task. Throws if this worker's `engine` is not the one in the task's key. */
export function openTaskLearner(task: { kind: string; options?: Options; engine?: string }): Learner {
  const { kind, options = {}, engine } = task;
  const learner = configureLearner(kind, options);
  const workerEngine = learner.configure && learner.resolveEngine?.(options);
  if (workerEngine === undefined || workerEngine === engine) return learner;
  throw new InputError(
    `The run was planned with ${engine}, but this worker has ${workerEngine}. Install the same versions on every worker, and run again.`,
  );
}

/** Creates the `listFiles` of a task that fits `learner`. `otherParams` are its parameters other than `options`. */
export function createFileLister(
  { listFiles }: Learner,
  options: Options,
  otherParams?: unknown,
): (() => Promise<string[]>) | undefined {
  return listFiles && (async () => [...listFiles(options), ...(await listReferencedFiles(otherParams))]);
}
