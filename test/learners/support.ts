import { createDenseFeatures, selectRows } from '#lib/features/features.ts';
import { learners } from '#lib/learners/index.ts';
import { createRandomStream } from '#lib/statistics/random.ts';
import { sigmoid } from '#lib/statistics/sigmoid.ts';
import { readFixture } from '../support/helpers.ts';

export const referenceResults = readFixture('models/peers.json');

export const createRange = (start, end) => Array.from({ length: end - start }, (_, index) => start + index);

/** Creates features from arrays of numbers. Columns from index `firstCategory` onward are one-hot. */
export function createFeatures(rows, firstCategory = Number.POSITIVE_INFINITY) {
  const columns = rows[0].map((_, index) => ({
    name: `x${index}`,
    variable: `x${Math.min(index, firstCategory)}`,
    role: index < firstCategory ? 'value' : 'category',
  }));
  return createDenseFeatures(Float32Array.from(rows.flat()), columns);
}

export const listRows = (features) =>
  createRange(0, features.rowCount).map((rowIndex) => [...features.row(rowIndex)]);

/** Loads the 240 rows behind the scikit-learn and XGBoost reference results. The first 200 are the training rows. */
export function loadReferenceTable({ missing: hasMissingValues = false } = {}) {
  const missingIndices = new Set(hasMissingValues ? referenceResults.gaps : []);
  const rows = referenceResults.numbers.map((numbers, rowIndex) => [
    ...numbers.map((value, column) => (missingIndices.has(rowIndex * 7 + column) ? Number.NaN : value)),
    ...createRange(0, 8).map((category) => +(category === referenceResults.category[rowIndex])),
  ]);
  const features = createFeatures(rows, 7);
  return {
    features,
    train: {
      features: selectRows(features, createRange(0, 200)),
      targets: Float64Array.from(referenceResults.targets),
    },
  };
}

/** Simulates standard normal columns, and outcomes with log odds `computeLogit(row)`. */
export function simulateDataset(rowCount, width, computeLogit, seed = 1) {
  const random = createRandomStream('simulate', seed);
  const rows = createRange(0, rowCount).map(() => createRange(0, width).map(() => random.normal()));
  const risks = rows.map((row) => sigmoid(computeLogit(row)));
  return {
    features: createFeatures(rows),
    targets: Float64Array.from(risks, (risk) => +(random.uniform() < risk)),
    risks,
  };
}

export function fitLearner(kind, task, options = {}) {
  const learner = learners.get(kind);
  return learner.fit({ seed: [1], ...task }, learner.options.parse(options));
}
