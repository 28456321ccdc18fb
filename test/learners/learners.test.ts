import assert from 'node:assert/strict';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { mock } from 'node:test';
import { mean } from 'd3-array';
import * as fc from 'fast-check';
import { selectRows } from '#lib/features/features.ts';
import { learners } from '#lib/learners/index.ts';
import { createEnsembleScorer } from '#lib/learners/trees/ensemble.ts';
import { serializeXgboost } from '#lib/learners/trees/xgboost-json.ts';
import { computeAuroc } from '#lib/statistics/discrimination.ts';
import { createFileCheckpoint } from '#lib/storage/checkpoint.ts';
import { assertClose, createTempDirectory } from '../support/helpers.ts';
import {
  createFeatures,
  createRange,
  fitLearner,
  listRows,
  loadReferenceTable,
  simulateDataset,
} from './support.ts';

const tableKinds = [
  'logistic',
  'lasso',
  'gradient-boosting',
  'random-forest',
  'adaboost',
  'naive-bayes',
  'knn',
];

async function readSavedJson(model, fileName) {
  const directory = createTempDirectory();
  await model.save(directory);
  return JSON.parse(readFileSync(join(directory, fileName), 'utf8'));
}
const readSavedTrees = async (model) =>
  (await readSavedJson(model, 'xgboost.json')).learner.gradient_booster.model.trees;

describe('table learners', () => {
  const { features, train } = loadReferenceTable();

  for (const kind of tableKinds) {
    it(`${kind} rejects a single class, negative weights and the wrong column count`, async () => {
      const assertRejected = (overrides) =>
        assert.rejects(fitLearner(kind, { train: { ...train, ...overrides } }), { name: 'InputError' });
      await assertRejected({ targets: new Float64Array(200) });
      await assertRejected({ sampleWeights: new Float64Array(200).fill(1).fill(-1, 199) });
      const model = await fitLearner(kind, { train });
      assert.throws(() => model.predictProba(createFeatures([[1, 2]])), /takes 15 columns/);
    });
  }

  for (const [kind, options, interruptedCall = 7, minSavedCalls = 5] of [
    // The first resumes with a quasi-Newton step, and the second with a Newton step.
    ['lasso', {}, 0, 1],
    ['lasso', {}, 4, 5],
    ['gradient-boosting', { trees: 12, row_share: 0.7, column_share: 0.5 }],
    ['random-forest', { trees: 12 }],
    ['adaboost', { trees: 12 }],
  ]) {
    it(`${kind} resumes from checkpoint ${interruptedCall} with bit-identical results`, async () => {
      let now = 0;
      const clock = mock.method(Date, 'now', () => (now += 60_000));
      try {
        const checkpoint = createFileCheckpoint(createTempDirectory());
        const [uninterruptedProgress, interruptedProgress, resumedProgress] = [
          mock.fn(),
          mock.fn(),
          mock.fn(),
        ];
        interruptedProgress.mock.mockImplementationOnce(() => assert.fail('killed'), interruptedCall);
        const expected = await fitLearner(kind, { train, reportProgress: uninterruptedProgress }, options);
        await assert.rejects(
          fitLearner(kind, { train, checkpoint, reportProgress: interruptedProgress }, options),
          /killed/,
        );
        const resumed = await fitLearner(
          kind,
          { train, checkpoint, reportProgress: resumedProgress },
          options,
        );
        assertClose(resumed.predictProba(features), expected.predictProba(features), 0);
        assert.ok(resumedProgress.mock.callCount() <= uninterruptedProgress.mock.callCount() - minSavedCalls);
      } finally {
        clock.mock.restore();
      }
    });
  }

  for (const kind of ['logistic', 'gradient-boosting']) {
    it(`${kind} recovers the untreated risk from corrected labels`, async () => {
      const { features, targets, risks } = simulateDataset(8000, 3, ([a, b]) => a - b - 2);
      // Half of the events at high risk are averted, and the rest count double.
      const corrected = targets.map((target, rowIndex) =>
        risks[rowIndex] > 0.2 ? target * 2 * (rowIndex % 2) : target,
      );
      const fitAndScore = async (labels) =>
        (await fitLearner(kind, { train: { features, targets: labels } })).predictProba(features);
      const computeMeanAbsoluteError = (scores) =>
        mean(scores, (score, rowIndex) => Math.abs(score - risks[rowIndex]));
      const [scores, untreated] = [await fitAndScore(corrected), await fitAndScore(targets)];
      assertClose(mean(scores) / mean(risks), 1, 0.06);
      assert.ok(computeMeanAbsoluteError(scores) < computeMeanAbsoluteError(untreated) + 0.02);
    });
  }

  for (const [kind, fileName, corruptText] of [
    ['logistic', 'linear.json', (text) => text.replace('"intercept"', '"bias"')],
    ['knn', 'knn.json', (text) => text.replace('"euclidean"', '"cosine"')],
    ['naive-bayes', 'naive-bayes.json', (text) => text.replace('"withEvent"', '"with"')],
    ['adaboost', 'xgboost.json', (text) => text.slice(0, 100)],
    ['adaboost', 'xgboost.json', (text) => text.replace('"default_left":[', '"default_left":[0,')],
    ['gradient-boosting', 'xgboost.json', (text) => text.replace('"split_conditions"', '"conditions"')],
    ['random-forest', 'xgboost.json', (text) => text.replace('"base_score":"', '"base_score":"x')],
  ]) {
    it(`${kind} names a damaged ${fileName} in the error`, async () => {
      const directory = createTempDirectory();
      const path = join(directory, fileName);
      await (await fitLearner(kind, { train })).save(directory);
      writeFileSync(path, corruptText(readFileSync(path, 'utf8')));
      const message = new RegExp(`^${RegExp.escape(path)} is damaged`);
      await assert.rejects(learners.get(kind).load(directory), { name: 'InputError', message });
    });
  }
});

describe('linear models', () => {
  it('stay finite when targets outside 0 to 1 can be separated', async () => {
    const train = {
      features: createFeatures([[-1], [-1], [1], [1]]),
      targets: Float64Array.of(-0.5, -0.5, 1.5, 1.5),
    };
    assertClose(
      (await fitLearner('lasso', { train }, { c: 100 })).predictProba(train.features),
      [0, 0, 1, 1],
      1e-4,
    );
  });

  it('with an active monotone constraint, equal the fit without that column', async () => {
    const train = simulateDataset(400, 3, ([a, b, c]) => a + b - c);
    const reducedFeatures = createFeatures(listRows(train.features).map((row) => row.slice(1)));
    const constrained = await fitLearner('logistic', { train, monotone: Int8Array.of(-1, 1, -1) });
    const reducedModel = await fitLearner('logistic', { train: { ...train, features: reducedFeatures } });
    assertClose(constrained.predictProba(train.features), reducedModel.predictProba(reducedFeatures), 1e-4);
  });

  it('give exact zeros under the lasso', async () => {
    const model = await fitLearner('lasso', { train: simulateDataset(500, 8, ([a]) => 2 * a) }, { c: 0.02 });
    assert.deepEqual(
      (await readSavedJson(model, 'linear.json')).coefficients.map(Math.sign),
      [1, 0, 0, 0, 0, 0, 0, 0],
    );
  });

  it("use the paper's C on window statistics", async () => {
    const { features, targets } = simulateDataset(200, 2, ([a]) => a);
    const train = {
      targets,
      features: { ...features, columns: features.columns.map((column) => ({ ...column, role: 'skew' })) },
    };
    const [defaultModel, paperModel] = [
      await fitLearner('logistic', { train }),
      await fitLearner('logistic', { train }, { c: 0.001 }),
    ];
    assertClose(defaultModel.predictProba(features), paperModel.predictProba(features), 0);
  });
});

describe('trees', () => {
  it('are identical whether or not one-hot columns are bundled', async () => {
    // 300 categories require two slots, and the last column conflicts with them.
    const { features, targets } = simulateDataset(1500, 1, ([a]) => 2 * Math.sin(9 * a));
    const rows = listRows(features).map(([a], rowIndex) => [
      ...createRange(0, 300).map((index) => +(index === Math.round(150 + 45 * a))),
      rowIndex % 2,
    ]);
    const sampleWeights = targets.map((_, rowIndex) => 1 + rowIndex / 1500);
    const scores = [];
    for (const features of [createFeatures(rows, 0), createFeatures(rows)]) {
      const model = await fitLearner(
        'gradient-boosting',
        { train: { features, targets, sampleWeights } },
        { trees: 8 },
      );
      scores.push(model.predictProba(features));
    }
    assertClose(scores[0], scores[1], 0);
    assert.ok(computeAuroc(scores[0], targets) > 0.6);
  });

  it('precompute bins from the training rows only', async () => {
    const { features, targets } = simulateDataset(900, 20, ([a, b]) => a * b);
    const trainingRows = createRange(0, 600);
    const altered = createFeatures(
      listRows(features).map((row, index) => (index < 600 ? row : row.map((value) => value * 50))),
    );
    const fitAndScore = async (source) => {
      const train = { features: selectRows(source, trainingRows), targets: targets.slice(0, 600) };
      return (await fitLearner('gradient-boosting', { train }, { trees: 5 })).predictProba(features);
    };
    const precomputed = learners.get('gradient-boosting').precomputeFeatures(altered, trainingRows);
    assertClose(
      await fitAndScore(selectRows(precomputed, createRange(0, 900))),
      await fitAndScore(features),
      0,
    );
  });

  it('find the same best split as an exhaustive search, among many rows and columns', async () => {
    const source = simulateDataset(5000, 70, (row) => row[69] / 2);
    const rows = listRows(source.features).map((row) => row.map((value) => Math.round(value * 2)));
    const train = { features: createFeatures(rows), targets: source.targets };
    const [stump] = await readSavedTrees(
      await fitLearner('gradient-boosting', { train }, { trees: 1, depth: 1 }),
    );
    const eventRate = mean(train.targets);
    const computeChildScore = (childTargets) =>
      ((mean(childTargets) - eventRate) ** 2 * childTargets.length ** 2) /
      (childTargets.length * eventRate * (1 - eventRate) + 1);
    const computeGain = (cut) =>
      computeChildScore(train.targets.filter((_, rowIndex) => rows[rowIndex][69] < cut)) +
      computeChildScore(train.targets.filter((_, rowIndex) => rows[rowIndex][69] >= cut));
    assert.equal(stump.split_indices[0], 69);
    assertClose(stump.loss_changes[0], Math.max(...createRange(-3, 4).map(computeGain)), 0.01);
  });

  it('never violate monotone constraints', async () => {
    const train = simulateDataset(1000, 3, ([a, b, c]) => 2 * Math.sin(3 * a) + b * c);
    const model = await fitLearner(
      'gradient-boosting',
      { train, monotone: Int8Array.of(1, -1, 0) },
      { trees: 30, depth: 6, row_share: 0.8 },
    );
    const value = fc.double({ min: -4, max: 4, noNaN: true });
    const step = fc.double({ min: 0, max: 1, noNaN: true });
    fc.assert(
      fc.property(value, value, value, step, step, (a, b, c, increase, decrease) => {
        const [before, after] = model.predictProba(
          createFeatures([
            [a, b, c],
            [a + increase, b - decrease, c],
          ]),
        );
        return after >= before;
      }),
      { numRuns: 500 },
    );
  });

  it('in a forest respect min_leaf, and average to the true risk', async () => {
    const train = simulateDataset(2000, 4, ([a]) => (a > 0 ? 1 : -2));
    const model = await fitLearner('random-forest', { train }, { trees: 40, min_leaf: 30 });
    const scores = model.predictProba(train.features);
    assert.ok(mean(scores, (score, rowIndex) => Math.abs(score - train.risks[rowIndex])) < 0.05);
    for (const tree of await readSavedTrees(model)) {
      assert.equal(tree.sum_hessian[0], 2000);
      assert.ok(Math.min(...tree.sum_hessian) >= 30);
    }
  });

  it('score as a reference traversal does, for any value', () => {
    const float = fc.oneof(fc.float(), fc.constantFrom(0, -0, 1, Number.NaN));
    const finite = fc.oneof(fc.float({ noNaN: true, noDefaultInfinity: true }), fc.constantFrom(0, -0, 1));
    fc.assert(
      fc.property(fc.array(float, { minLength: 1 }), finite, fc.boolean(), (values, cut, missingLeft) => {
        const tree = {
          left: [2, -1, -1],
          right: [1, -1, -1],
          column: [0, 0, 0],
          threshold: [cut, 7, 3],
          missingLeft: [+missingLeft, 0, 0],
        };
        const scoreEnsemble = createEnsembleScorer({ width: 1, base: 1, link: 'identity', trees: [tree] });
        const expected = values.map((value) => ((Number.isNaN(value) ? missingLeft : value < cut) ? 4 : 8));
        assertClose(scoreEnsemble(createFeatures(values.map((value) => [value]))), expected, 0);
      }),
      { numRuns: 200 },
    );
  });

  it('are saved with no integer literal where XGBoost requires a float', () => {
    const numbers = [3, 2.9999999999, 1e-7];
    const tree = {
      left: [1, -1, -1],
      right: [2, -1, -1],
      column: [0, 0, 0],
      missingLeft: [0, 0, 0],
      threshold: numbers,
      cover: numbers,
      gain: numbers,
    };
    const text = serializeXgboost({ width: 1, base: 0, link: 'logistic', trees: [tree] });
    for (const key of ['split_conditions', 'sum_hessian', 'loss_changes'])
      assert.ok(text.includes(`"${key}":[3e+0,3e+0,1e-7]`), key);
  });

  it('are rejected when they have a cycle, a missing node or an undeclared column', () => {
    const tree = {
      left: [1, -1, -1],
      right: [2, -1, -1],
      column: [0, 0, 0],
      threshold: [0, 0, 0],
      missingLeft: [0, 0, 0],
    };
    for (const corruption of [{ left: [0, -1, -1] }, { right: [9, -1, -1] }, { column: [1, 0, 0] }]) {
      const ensemble = { width: 1, base: 0, link: 'identity', trees: [{ ...tree, ...corruption }] };
      assert.throws(() => createEnsembleScorer(ensemble), { name: 'InputError' });
    }
  });
});
