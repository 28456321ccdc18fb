import assert from 'node:assert/strict';
import { createBinnedTable } from '#lib/learners/trees/binned-table.ts';
import { createRandomStream } from '#lib/statistics/random.ts';
import { assertClose } from '../support/helpers.ts';
import { createFeatures, createRange, fitLearner } from './support.ts';

describe('sparse histograms', () => {
  const random = createRandomStream('sparse-histogram');
  // The most frequent bins are the missing bin, a middle bin and the last bin. Some rows have only those.
  const rows = createRange(0, 1501).map(() =>
    [Number.NaN, 0, 9, 0, 0].map((frequentValue) =>
      random.uniform() < 0.6 ? frequentValue : random.normal(),
    ),
  );
  const targets = Float64Array.from(rows, ([a, b, c]) => +((a || 0) + b - c / 9 + random.normal() > 0));
  // Copies of a column add no new split, but exceed the sparse form's limit on the number of bins.
  const [sparseFeatures, denseFeatures] = [0, 16].map((copyCount) =>
    createFeatures(rows.map((row) => [...row, ...Array(copyCount).fill(row[4])])),
  );

  it('are used only if the bins fit in the cache', () => {
    const isSparse = [sparseFeatures, denseFeatures].map((features) => {
      const table = createBinnedTable({ train: { features, targets } });
      return table.fillHistogram === table.exports.fillSparseHistogram;
    });
    assert.deepEqual(isSparse, [true, false]);
  });

  it('give the same trees as dense histograms', async () => {
    const scores = [];
    for (const features of [sparseFeatures, denseFeatures]) {
      const model = await fitLearner(
        'gradient-boosting',
        { train: { features, targets } },
        { trees: 10, row_share: 0.8 },
      );
      scores.push(model.predictProba(features));
    }
    assertClose(scores[0], scores[1], 0);
  });
});
