import { sum } from 'd3-array';
import { z } from 'zod';
import { getRowWidth } from '../../features/features.ts';
import { computeSignedWeights, createCheckpointCallback, toLogit } from '../fitting.ts';
import type { Learner } from '../learner.ts';
import { createBinnedTable } from './binned-table.ts';
import { precomputeBins } from './bins.ts';
import { createTreeBuilder } from './builder.ts';
import type { Tree } from './ensemble.ts';
import { createTreeModel, loadTreeModel } from './model.ts';
import { createHistogramSearch } from './split-search.ts';

const options = z.strictObject({
  trees: z.int().min(1).max(10_000).default(200).describe('The maximum number of boosting rounds.'),
  depth: z.int().min(1).max(30).default(1).describe('The maximum depth of a tree.'),
  learning_rate: z.number().gt(0).max(2).default(0.1).describe("Multiplies each tree's weight in the vote."),
});

/** Stored in checkpoints, so its keys must not change. */
interface BoostingState {
  /** Each leaf value is a vote of ±1. */
  readonly trees: Tree[];
  /** Each tree's weight in the vote. */
  readonly says: number[];
  /** The sample weights, with a mean absolute value of 1, negated for rows without the event. */
  readonly signed: Float64Array;
}

/** Computes the fraction of the total weight that `votes` misclassifies. */
function computeWeightedError(signedWeights: Float64Array, votes: Float32Array): number {
  let doubledError = 0;
  for (let rowIndex = 0; rowIndex < signedWeights.length; rowIndex++)
    doubledError += Math.abs(signedWeights[rowIndex]) - signedWeights[rowIndex] * votes[rowIndex];
  return doubledError / 2 / signedWeights.length;
}

function upweightMisclassified(
  signedWeights: Float64Array,
  votes: Float32Array,
  error: number,
  treeWeight: number,
): void {
  const factor = Math.exp(treeWeight);
  const normalizer = 1 / (1 - error + error * factor);
  for (let rowIndex = 0; rowIndex < signedWeights.length; rowIndex++)
    signedWeights[rowIndex] *=
      signedWeights[rowIndex] * votes[rowIndex] < 0 ? factor * normalizer : normalizer;
}

/** Scales the leaf values so that the sigmoid of their sum is scikit-learn's probability. */
function applyTreeWeights({ trees, says: treeWeights }: BoostingState): Tree[] {
  const totalWeight = sum(treeWeights);
  return trees.map((tree, treeIndex) => ({
    ...tree,
    threshold: tree.threshold.map((vote, node) =>
      tree.left[node] === -1 ? Math.fround((2 * vote * treeWeights[treeIndex]) / totalWeight) : vote,
    ),
  }));
}

/** Discrete AdaBoost (SAMME) on Gini trees, as in scikit-learn. */
export const adaboost: Learner<typeof options> = {
  name: 'adaboost',
  version: 1,
  options,
  input: 'table',
  capabilities: ['weights'],
  async fit(task, { trees: maxTreeCount, depth, learning_rate }) {
    const state = (await task.checkpoint?.load<BoostingState>()) ?? {
      trees: [],
      says: [],
      signed: computeSignedWeights(task.train),
    };
    const { trees, says: treeWeights, signed: signedWeights } = state;
    const table = createBinnedTable(task);
    const growTree = createTreeBuilder(table, createHistogramSearch(table), {
      maxDepth: depth,
      transformLeafValue: (value) => (value > 0 ? 1 : -1),
    });
    const votes = table.allocateRowArray();
    const columnIndices = [...table.columns.keys()];
    const reportIteration = createCheckpointCallback(task);
    while (trees.length < maxTreeCount) {
      table.residuals.view.set(signedWeights);
      for (let rowIndex = 0, { view } = table.weights; rowIndex < signedWeights.length; rowIndex++)
        view[rowIndex] = Math.abs(signedWeights[rowIndex]);
      votes.view.fill(0);
      const tree = growTree(columnIndices, votes);
      const error = computeWeightedError(signedWeights, votes.view);
      if (error >= 0.5) break;
      const treeWeight = error > 0 ? -learning_rate * toLogit(error) : 1;
      trees.push(tree);
      treeWeights.push(treeWeight);
      if (error === 0) break;
      upweightMisclassified(signedWeights, votes.view, error, treeWeight);
      await reportIteration(trees.length / maxTreeCount, () => state);
    }
    return createTreeModel({
      width: getRowWidth(task.train.features),
      base: 0,
      link: 'logistic',
      trees: applyTreeWeights(state),
    });
  },
  load: loadTreeModel,
  precomputeFeatures: precomputeBins,
};
