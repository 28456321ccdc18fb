import { join } from 'node:path';
import { z } from 'zod';
import { InputError } from '../errors.ts';
import { type Features, selectRows } from '../features/features.ts';
import { loadPackedRows, type PackedRows, packRows } from '../features/packed-rows.ts';
import { findNearestNeighbors } from '../statistics/neighbors.ts';
import { defineJsonFile, type Stored } from '../storage/json-file.ts';
import { assertRowWidth, computeEventRate, getSampleWeights } from './fitting.ts';
import type { Learner, Model } from './learner.ts';

const options = z.strictObject({
  neighbours: z
    .int()
    .min(1)
    .max(1000)
    .default(11)
    .describe('The number of nearest training records that vote.'),
  votes: z
    .enum(['uniform', 'distance'])
    .default('distance')
    .describe('Whether neighbours are weighted equally, or by the inverse of their distance.'),
  metric: z.enum(['euclidean', 'manhattan']).default('euclidean').describe('The distance metric.'),
});

const knnSchema = z.strictObject({
  neighbours: z.int().min(1),
  votes: options.shape.votes.unwrap(),
  metric: options.shape.metric.unwrap(),
  targets: z.array(z.number()),
  weights: z.array(z.number()),
});

/** The options, and the target and sample weight of each training row. */
export const knnFile = defineJsonFile('knn.json', 1, knnSchema);
const ROWS_FILE_NAME = 'training-rows.bin';

function createKnnModel(parameters: Stored<typeof knnSchema>, references: PackedRows): Model {
  const { neighbours: k, votes, metric, targets, weights } = parameters;
  function predictProba(features: Features): Float64Array {
    assertRowWidth(features, references.width);
    const { rowIndices, distances } = findNearestNeighbors(references, features, { k, metric });
    return new Float64Array(features.rowCount).map((_, queryIndex) => {
      // With `votes: distance`, neighbors at distance 0 have infinite weight, so only they vote.
      const hasExactMatch = distances[queryIndex * k] === 0;
      let eventVotes = 0;
      let totalVotes = 0;
      for (let index = queryIndex * k; index < (queryIndex + 1) * k; index++) {
        const distanceWeight = hasExactMatch ? +(distances[index] === 0) : 1 / distances[index];
        const vote = weights[rowIndices[index]] * (votes === 'uniform' ? 1 : distanceWeight);
        eventVotes += vote * targets[rowIndices[index]];
        totalVotes += vote;
      }
      return eventVotes / totalVotes;
    });
  }
  async function save(directory: string): Promise<void> {
    await knnFile.write(directory, parameters);
    await references.save(join(directory, ROWS_FILE_NAME));
  }
  return { predictProba, save };
}

/** k-nearest neighbors, as in scikit-learn. A row's sample weight multiplies its vote. */
export const knn: Learner<typeof options> = {
  name: 'knn',
  version: 1,
  options,
  input: 'table',
  capabilities: ['weights'],
  async fit({ train, reportProgress }, settings) {
    reportProgress?.(0);
    computeEventRate(train);
    const weights = getSampleWeights(train);
    const weightedRows = [...weights.keys()].filter((rowIndex) => weights[rowIndex] > 0);
    if (weightedRows.length < settings.neighbours) {
      throw new InputError(
        'knn has fewer training records than `neighbours`. Lower it, or use more records.',
      );
    }
    const parameters = {
      ...settings,
      targets: weightedRows.map((rowIndex) => train.targets[rowIndex]),
      weights: weightedRows.map((rowIndex) => weights[rowIndex]),
    };
    return createKnnModel(parameters, packRows(selectRows(train.features, weightedRows)));
  },
  load: async (directory) =>
    createKnnModel(await knnFile.read(directory), await loadPackedRows(join(directory, ROWS_FILE_NAME))),
};
