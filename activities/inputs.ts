// Opens the artifacts that many activities read.
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { z } from 'zod';
import { createWindowCohort, windowsFile } from '../lib/audits/hourly/training-windows.ts';
import type { Cohort, Split } from '../lib/cohort/cohort.ts';
import { loadCohort } from '../lib/cohort/load.ts';
import { readFeatureTable } from '../lib/features/feature-table.ts';
import type { Features } from '../lib/features/features.ts';
import { hasStoredImport, openImport } from '../lib/importers/stored-import.ts';
import type { Predictor } from '../lib/learners/predictor.ts';
import { applySavedRepair } from '../lib/learners/saved-repair.ts';
import { loadTrustedPredictor } from '../lib/learners/trained-predictor.ts';
import { defineJsonFile } from '../lib/storage/json-file.ts';

type Loader<Value> = (directory: string) => Promise<Value>;

/** Artifacts are immutable, and a thread's next task usually reads the same one. */
function memoizeLast<Value>(load: Loader<Value>): Loader<Value> {
  let cache: { directory: string; value: Value } | undefined;
  return async (directory) => {
    if (cache?.directory === directory) return cache.value;
    // Releases the previous value before loading the next.
    cache = undefined;
    cache = { directory, value: await load(directory) };
    return cache.value;
  };
}

export const openCohort: Loader<Cohort> = memoizeLast(async (directory) => {
  const cohort = await loadCohort(directory);
  return existsSync(join(directory, windowsFile.fileName))
    ? createWindowCohort(cohort, await windowsFile.read(directory))
    : cohort;
});

export const openFeatures: Loader<Features> = memoizeLast(readFeatureTable);

const rowIndices = z.array(z.int());

export const splitFile = defineJsonFile(
  'split.json',
  1,
  z.strictObject({ train: rowIndices, validation: rowIndices, test: rowIndices }),
  {
    encode: ({ train, validation, test }: Split) => ({
      train: [...train],
      validation: [...validation],
      test: [...test],
    }),
    decode: ({ train, validation, test }): Split => ({
      train: Int32Array.from(train),
      validation: Int32Array.from(validation),
      test: Int32Array.from(test),
    }),
  },
);

/** The rows of a split that an artifact does not use. */
export const NO_ROWS = new Int32Array();

export async function openCohortAndSplit(inputs: {
  cohort: string;
  split: string;
}): Promise<{ cohort: Cohort; split: Split }> {
  return { cohort: await openCohort(inputs.cohort), split: await splitFile.read(inputs.split) };
}

/** Opens predictors' artifacts and calls `callback`, then confirms that no model changed meanwhile and closes them. */
export async function withPredictors<Result>(
  directories: readonly string[],
  signal: AbortSignal,
  callback: (predictors: Predictor[]) => Promise<Result>,
): Promise<Result> {
  await using stack = new AsyncDisposableStack();
  const predictors: Predictor[] = [];
  for (const directory of directories) {
    const predictor = hasStoredImport(directory)
      ? await applySavedRepair(directory, await openImport(directory, signal))
      : await loadTrustedPredictor(directory);
    stack.defer(() => predictor.close?.());
    predictors.push(predictor);
  }
  const result = await callback(predictors);
  for (const predictor of predictors) await predictor.confirm?.();
  return result;
}

export const withPredictor = <Result>(
  directory: string,
  signal: AbortSignal,
  callback: (predictor: Predictor) => Promise<Result>,
): Promise<Result> => withPredictors([directory], signal, ([predictor]) => callback(predictor));
