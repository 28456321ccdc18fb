import assert from 'node:assert/strict';
import { mock } from 'node:test';
import { rollup, sum } from 'd3-array';
import { selectRows } from '#lib/features/features.ts';
import { learners } from '#lib/learners/index.ts';
import {
  assignFolds,
  evaluateFold,
  rankCandidates,
  runSearch,
} from '#lib/learners/search/cross-validation.ts';
import { resolveSearch } from '#lib/learners/search/grids.ts';
import { createFileCheckpoint } from '#lib/storage/checkpoint.ts';
import { assertClose, createTempDirectory } from '../support/helpers.ts';
import { createRange, simulateDataset } from './support.ts';

function createSearchTask(kind, train, overrides) {
  const learner = learners.get(kind);
  const patients = createRange(0, train.targets.length);
  return { learner, options: learner.options.parse({}), train, patients, seed: [1], ...overrides };
}
const searchGrid = (task, grid) => runSearch(task, resolveSearch(task.learner, { grid, folds: 3 }));

describe('grid search', () => {
  const interaction = simulateDataset(600, 4, ([a, b]) => 4 * a * b);

  it("has the papers' grids", () => {
    const formatGridSize = (kind, preset) => {
      const { candidates, folds } = resolveSearch(learners.get(kind), preset);
      return `${candidates.length} × ${folds}`;
    };
    const kinds = ['adaboost', 'random-forest', 'gradient-boosting', 'knn', 'naive-bayes', 'transformer'];
    assert.deepEqual(
      kinds.map((kind) => formatGridSize(kind, 'responsiveness-paper')),
      ['12 × 5', '108 × 5', '108 × 5', '20 × 5', '4 × 5', '243 × 5'],
    );
    assert.deepEqual(
      [formatGridSize('gradient-boosting', 'deployment-paper'), formatGridSize('lasso', true)],
      ['865 × 3', '11 × 3'],
    );
  });

  it('rejects a grid that is invalid for the kind', () => {
    const assertRejected = (kind, option, message) =>
      assert.throws(() => resolveSearch(learners.get(kind), option), { name: 'InputError', message });
    assertRejected('knn', { grid: { depth: [1] } }, /Its options are neighbours/);
    assertRejected('knn', { grid: { neighbours: [0] } }, /neighbours/);
    assertRejected('knn', 'deployment-paper', /no grid for knn/);
    assertRejected(
      'adaboost',
      { grid: { trees: createRange(1, 1000), depth: createRange(1, 20) } },
      /at most 5000/,
    );
  });

  it('assigns folds by patient, stratified by the event', () => {
    const patients = createRange(0, 90).map((rowIndex) => rowIndex % 30);
    const targets = Float64Array.from(patients, (_, rowIndex) => +(rowIndex < 6));
    const folds = assignFolds(patients, targets, 3, [1]);
    assert.ok(folds.every((fold, rowIndex) => fold === folds[rowIndex % 30]));
    const eventsByFold = rollup(
      createRange(0, 90),
      (rowIndices) => sum(rowIndices, (rowIndex) => targets[rowIndex]),
      (rowIndex) => folds[rowIndex],
    );
    assert.deepEqual([...eventsByFold.values()], [2, 2, 2]);
    assert.throws(() => assignFolds(patients, targets, 7, [1]), /fewer folds/);
  });

  it('finds no signal in noise, although patients repeat and events are resampled', async () => {
    const noise = simulateDataset(400, 10, () => -1.5);
    const patients = createRange(0, 800).map((rowIndex) => rowIndex % 400);
    const train = {
      features: selectRows(noise.features, patients),
      targets: Float64Array.from(patients, (rowIndex) => noise.targets[rowIndex]),
    };
    const { cvResults } = await searchGrid(createSearchTask('knn', train, { patients, imbalance: 'smote' }), {
      neighbours: [3],
    });
    assertClose(cvResults[0].auroc, 0.5, 0.08);
  });

  it('chooses the depth that an interaction needs', async () => {
    const { best } = await searchGrid(createSearchTask('gradient-boosting', interaction), {
      depth: [1, 4],
      trees: [2, 30],
    });
    assert.deepEqual(best, { depth: 4, trees: 30 });
  });

  for (const kind of ['gradient-boosting', 'random-forest', 'adaboost']) {
    it(`scores a small ${kind} from the first trees of a large one as a separate fit does`, async () => {
      const task = createSearchTask(kind, interaction);
      const [jointResult, separateResult] = [
        await searchGrid(task, { trees: [4, 12] }),
        await searchGrid(task, { trees: [4] }),
      ];
      assertClose(jointResult.cvResults[0].auroc, separateResult.cvResults[0].auroc, 1e-3);
    });
  }

  it('gives a reason for a candidate that cannot be fitted, and throws only if none can', async () => {
    const { best, cvResults } = await searchGrid(createSearchTask('knn', interaction), {
      neighbours: [900, 5],
    });
    assert.deepEqual([best, cvResults[0].auroc], [{ neighbours: 5 }, null]);
    assert.match(cvResults[0].reason, /fewer training records/);
    assert.throws(() => rankCandidates([{}], [[0.7], ['It diverged.']]), /It diverged/);
  });

  it('resumes a fold after the last finished candidate', async () => {
    const task = createSearchTask('logistic', interaction);
    const foldParameters = { families: [[{ c: 0.01 }], [{ c: 1 }], [{ c: 9 }]], folds: 3, fold: 1 };
    const checkpoint = createFileCheckpoint(createTempDirectory());
    const fit = mock.fn(task.learner.fit);
    fit.mock.mockImplementationOnce(() => assert.fail('killed'), 2);
    const spiedTask = { ...task, learner: { ...task.learner, fit } };
    await assert.rejects(evaluateFold(spiedTask, foldParameters, checkpoint), /killed/);
    assert.deepEqual(
      await evaluateFold(spiedTask, foldParameters, checkpoint),
      await evaluateFold(task, foldParameters),
    );
    assert.equal(fit.mock.callCount(), 4);
  });
});
