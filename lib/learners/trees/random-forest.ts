import { z } from 'zod';
import { getRowWidth } from '../../features/features.ts';
import { createRandomStream } from '../../statistics/random.ts';
import { computeSignedWeights, createCheckpointCallback } from '../fitting.ts';
import type { Learner } from '../learner.ts';
import { createBinnedTable } from './binned-table.ts';
import { precomputeBins } from './bins.ts';
import { createTreeBuilder } from './builder.ts';
import type { Tree } from './ensemble.ts';
import { createTreeModel, loadTreeModel } from './model.ts';
import { createSampledSearch } from './split-search.ts';

const options = z.strictObject({
  trees: z.int().min(1).max(10_000).default(300).describe('The number of trees.'),
  depth: z.int().min(1).nullable().default(null).describe('The maximum depth of a tree; null for no limit.'),
  min_split: z
    .int()
    .min(2)
    .default(10)
    .describe('The minimum number of distinct rows in a node that is split.'),
  min_leaf: z.int().min(1).default(4).describe('The minimum number of distinct rows in a leaf.'),
});

/** Breiman's random forest, as in scikit-learn: bootstrap samples, Gini impurity and √width columns sampled per node. */
export const randomForest: Learner<typeof options> = {
  name: 'random-forest',
  version: 1,
  options,
  input: 'table',
  capabilities: ['weights'],
  async fit(task, settings) {
    const signedWeights = computeSignedWeights(task.train);
    const width = getRowWidth(task.train.features);
    const table = createBinnedTable(task);
    const search = createSampledSearch(
      table,
      Math.floor(Math.sqrt(width)),
      settings.min_split,
      settings.min_leaf,
    );
    const growTree = createTreeBuilder(table, search, {
      maxDepth: settings.depth ?? Number.POSITIVE_INFINITY,
      transformLeafValue: (value) => (1 + value) / 2 / settings.trees,
    });
    const kernelWeights = table.allocateRowArray(signedWeights);
    const columnIndices = [...table.columns.keys()];
    const trees = (await task.checkpoint?.load<Tree[]>()) ?? [];
    const reportIteration = createCheckpointCallback(task);
    while (trees.length < settings.trees) {
      table.exports.setSeed(createRandomStream(...task.seed, 'tree', trees.length).bits());
      table.exports.drawBootstrapSample(
        kernelWeights.address,
        table.residuals.address,
        table.weights.address,
      );
      trees.push(growTree(columnIndices));
      await reportIteration(trees.length / settings.trees, () => trees);
    }
    return createTreeModel({ width, base: 0, link: 'identity', trees });
  },
  load: loadTreeModel,
  precomputeFeatures: precomputeBins,
};
