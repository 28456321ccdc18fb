import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import type { Features } from '../../features/features.ts';
import { readJson } from '../../storage/json-file.ts';
import type { Model } from '../learner.ts';
import { createEnsembleScorer, type Ensemble } from './ensemble.ts';
import { parseXgboost, serializeXgboost, storedXgboostSchema } from './xgboost-json.ts';

const MODEL_FILE_NAME = 'xgboost.json';

/** The ensemble of each model that `createTreeModel` returned. */
export const ensemblesByModel = new WeakMap<Model, Ensemble>();

export function createTreeModel(ensemble: Ensemble): Model {
  const scoreEnsemble = createEnsembleScorer(ensemble);
  // Rounding error can make the mean of a forest's leaf values slightly exceed 1.
  const scoreAndClip = (features: Features): Float64Array =>
    scoreEnsemble(features).map((score) => Math.min(score, 1));
  const model: Model = {
    predictProba: ensemble.link === 'identity' ? scoreAndClip : scoreEnsemble,
    stagedDecisionFunction: (features, treeCount) =>
      createEnsembleScorer({ ...ensemble, trees: ensemble.trees.slice(0, treeCount) })(features),
    save: (directory) => writeFile(join(directory, MODEL_FILE_NAME), serializeXgboost(ensemble)),
  };
  ensemblesByModel.set(model, ensemble);
  return model;
}

export const loadTreeModel = async (directory: string): Promise<Model> =>
  createTreeModel(parseXgboost(await readJson(join(directory, MODEL_FILE_NAME), storedXgboostSchema)));
