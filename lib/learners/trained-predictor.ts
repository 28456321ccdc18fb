// A trained model with its encoder, calibrator and threshold. It is stored as one directory, which contains
// predictor.json, the encoder's files and model/.

import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { z } from 'zod';
import { InputError } from '../errors.ts';
import { loadEncoder } from '../features/encoders.ts';
import { type Calibrator, calibrateScores, calibratorSchema } from '../statistics/calibration.ts';
import { defineJsonFile } from '../storage/json-file.ts';
import { applySavedDerivedColumns } from './derived-columns.ts';
import { learners } from './index.ts';
import type { LoadOptions } from './learner.ts';
import type { Predictor } from './predictor.ts';
import { wrapWithUnrepairedRisk } from './priority.ts';
import { applySavedRepair } from './saved-repair.ts';

export interface AlertRule {
  /** Null if the scores are used as risks without calibration. */
  readonly calibrator: Calibrator | null;
  readonly threshold: number;
}

export const predictorFile = defineJsonFile(
  'predictor.json',
  1,
  z.strictObject({
    kind: z.string(),
    calibrator: calibratorSchema.nullable(),
    // Null if the validation rows had a single class, so that the tuned threshold was NaN.
    threshold: z.number().nullable(),
  }),
);

export const getModelDirectory = (directory: string): string => join(directory, 'model');

/** Under `repair: cases`, the directory of the predictor whose calibrated risk is stated. */
export const getUnrepairedDirectory = (directory: string): string => join(directory, 'unrepaired');

export function createTrainedPredictor(
  internals: NonNullable<Predictor['internals']>,
  { calibrator, threshold }: AlertRule,
): Predictor {
  const { encoder, model } = internals;
  return {
    inputs: [...encoder.layout.channels, ...encoder.layout.staticFeatures].map(({ name }) => name),
    threshold,
    internals,
    async predict(batch) {
      const score = model.predictProba(encoder.encode(batch));
      if (!score.every(Number.isFinite))
        throw new Error('`model.predictProba` returned a score that is NaN or infinite.');
      return { score, risk: calibrator ? calibrateScores(calibrator, score) : score };
    },
  };
}

/**
 * Loads a predictor that a study trained, with its encoder, calibrator, threshold and any repair.
 *
 * @param directory - One trained instance: `<results>/models/<model name>/<instance>`.
 * @param options - `python` is the interpreter for a Python model. Without it such a model is refused, because
 *   loading it runs its code.
 * @returns A predictor that scores raw records exactly as the study did.
 * @throws InputError if a stored file is damaged or has an unsupported format. The message names the file.
 * @example
 * ```ts
 * const predictor = await loadTrainedPredictor('results/models/lasso/1');
 * const { risk } = await predictor.predict(cohort.batch(split.test));
 * ```
 */
export async function loadTrainedPredictor(directory: string, options: LoadOptions = {}): Promise<Predictor> {
  if (!options.python && (await listExecutableModels(directory)).length > 0)
    throw new InputError(
      `${directory} holds a Python model, and loading it runs its code. If you trust its source, name an interpreter with --python, or with the \`python\` option.`,
    );
  return loadTrustedPredictor(directory, options);
}

/** Lists the model directories of a stored predictor whose loading runs stored code. */
export async function listExecutableModels(directory: string): Promise<string[]> {
  const { kind } = await predictorFile.read(directory);
  const unrepairedDirectory = getUnrepairedDirectory(directory);
  return [
    ...(learners.get(kind).runsStoredCode ? [getModelDirectory(directory)] : []),
    ...(existsSync(unrepairedDirectory) ? await listExecutableModels(unrepairedDirectory) : []),
  ];
}

/** Like `loadTrainedPredictor`, for an artifact of the workspace, whose stored code the study has asked to run. */
export async function loadTrustedPredictor(directory: string, options?: LoadOptions): Promise<Predictor> {
  const { kind, ...alertRule } = await predictorFile.read(directory);
  const [encoder, model] = [
    await loadEncoder(directory),
    await learners.get(kind).load(getModelDirectory(directory), options),
  ];
  const internals = { encoder, model: await applySavedDerivedColumns(getModelDirectory(directory), model) };
  const predictor = createTrainedPredictor(internals, alertRule as AlertRule);
  const unrepairedDirectory = getUnrepairedDirectory(directory);
  const unrepaired = existsSync(unrepairedDirectory)
    ? await loadTrustedPredictor(unrepairedDirectory, options)
    : undefined;
  const repaired = unrepaired
    ? wrapWithUnrepairedRisk(predictor, unrepaired)
    : await applySavedRepair(directory, predictor);
  const close = async (): Promise<void> => {
    model.close?.();
    await unrepaired?.close?.();
  };
  return { ...repaired, close };
}
