import { z } from 'zod';
import { getRowWidth } from '../../features/features.ts';
import { createRandomStream } from '../../statistics/random.ts';
import { computeEventRate, createCheckpointCallback, getSampleWeights } from '../fitting.ts';
import type { Learner, RankedPairs } from '../learner.ts';
import { type BinnedTable, createBinnedTable } from './binned-table.ts';
import { precomputeBins } from './bins.ts';
import { createTreeBuilder } from './builder.ts';
import { createEnsembleScorer, type Tree } from './ensemble.ts';
import { createTreeModel, ensemblesByModel, loadTreeModel } from './model.ts';
import { createHistogramSearch } from './split-search.ts';
import { computeStorableBaseMargin } from './xgboost-json.ts';

const fractionSchema = z.number().gt(0).max(1);

const options = z.strictObject({
  trees: z
    .int()
    .min(1)
    .max(10_000)
    .default(100)
    .describe(
      'The number of boosting rounds. On a cohort with time series, a model without `trees`, `learning_rate` or `search` has other defaults, which the page on models lists.',
    ),
  depth: z.int().min(1).max(30).default(4).describe('The maximum depth of a tree.'),
  learning_rate: fractionSchema
    .default(0.1)
    .describe("The shrinkage factor that multiplies each tree's leaf values."),
  row_share: fractionSchema
    .default(1)
    .describe("The fraction of rows sampled for each tree (XGBoost's subsample)."),
  column_share: fractionSchema
    .default(1)
    .describe("The fraction of columns sampled for each tree (XGBoost's colsample_bytree)."),
  min_child_weight: z
    .number()
    .min(0)
    .default(1)
    .describe('The minimum sum of the Hessian, risk × (1 − risk), in a leaf.'),
  gamma: z.number().min(0).default(0).describe('The minimum gain of a split.'),
  lambda: z.number().min(0).default(1).describe('The L2 penalty on leaf values.'),
  alpha: z.number().min(0).default(0).describe('The L1 penalty on leaf values.'),
});

/** A study's defaults for the summaries of time series, which are many, correlated and often missing. */
export const timeSeriesBoostingOptions = {
  trees: 400,
  learning_rate: 0.035,
  row_share: 0.7,
  column_share: 0.2,
  lambda: 10,
};

/** A target outside 0 to 1 keeps a non-zero gradient as its Hessian tends to 0, so Newton steps must be bounded. */
const MAX_SOFT_TARGET_STEP = 2;
/** Much larger than any useful step. It keeps the leaf values finite when there are no penalties. */
const MAX_STEP = 1000;

function createPairLossUpdater(table: BinnedTable, marginsAddress: number, pairs: RankedPairs): () => void {
  const [higher, lower] = [pairs.higher, pairs.lower].map((rowIndices) => {
    const block = table.allocate(Int32Array, rowIndices.length);
    block.view.set(rowIndices);
    return block.address;
  });
  const { exports, residuals, weights } = table;
  return () =>
    exports.addPairResiduals(
      marginsAddress,
      higher,
      lower,
      pairs.higher.length,
      pairs.weight,
      residuals.address,
      weights.address,
    );
}

/** XGBoost's histogram algorithm on the logistic loss. */
export const gradientBoosting: Learner<typeof options> = {
  name: 'gradient-boosting',
  version: 1,
  options,
  input: 'table',
  capabilities: ['weights', 'softTargets', 'pairs', 'monotone', 'missingValues'],
  async fit(task, settings) {
    const { features, targets } = task.train;
    const eventRate = computeEventRate(task.train);
    const initialEnsemble = task.initialModel && ensemblesByModel.get(task.initialModel);
    const base = initialEnsemble?.base ?? computeStorableBaseMargin(eventRate);
    const table = createBinnedTable(task);
    const growTree = createTreeBuilder(table, createHistogramSearch(table), {
      maxDepth: settings.depth,
      l1: settings.alpha,
      l2: settings.lambda,
      minGain: settings.gamma,
      minChildWeight: settings.min_child_weight,
      rowFraction: settings.row_share,
      maxLeafValue: targets.some((target) => target < 0 || target > 1) ? MAX_SOFT_TARGET_STEP : MAX_STEP,
      transformLeafValue: (value) => value * settings.learning_rate,
    });
    const savedState = await task.checkpoint?.load<{ trees: Tree[]; margins: Float32Array }>();
    const trees = savedState?.trees ?? [];
    const margins = table.allocateRowArray(
      savedState?.margins ??
        (initialEnsemble
          ? createEnsembleScorer({ ...initialEnsemble, link: 'identity' })(features)
          : new Float32Array(features.rowCount).fill(base)),
    );
    const [targetsAddress, sampleWeightsAddress] = [targets, getSampleWeights(task.train)].map(
      (values) => table.allocateRowArray(values).address,
    );
    const addPairLoss = task.pairs && createPairLossUpdater(table, margins.address, task.pairs);
    const columnIndices = [...table.columns.keys()];
    const sampledColumnCount = Math.max(1, Math.floor(settings.column_share * columnIndices.length));
    const reportIteration = createCheckpointCallback(task);
    while (trees.length < settings.trees) {
      const random = createRandomStream(...task.seed, 'tree', trees.length);
      table.exports.setSeed(random.bits());
      table.exports.computeLogisticResiduals(
        margins.address,
        targetsAddress,
        sampleWeightsAddress,
        table.residuals.address,
        table.weights.address,
      );
      addPairLoss?.();
      const sampledColumns =
        sampledColumnCount < columnIndices.length
          ? random
              .shuffle([...columnIndices])
              .slice(0, sampledColumnCount)
              .sort((a, b) => a - b)
          : columnIndices;
      trees.push(growTree(sampledColumns, margins));
      await reportIteration(trees.length / settings.trees, () => ({ trees, margins: margins.view.slice() }));
    }
    return createTreeModel({
      width: getRowWidth(features),
      base,
      link: 'logistic',
      trees: [...(initialEnsemble?.trees ?? []), ...trees],
    });
  },
  load: loadTreeModel,
  precomputeFeatures: precomputeBins,
};
