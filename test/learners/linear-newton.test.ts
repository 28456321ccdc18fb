import assert from 'node:assert/strict';
import { mock } from 'node:test';
import { sum } from 'd3-array';
import { fitLinearCoefficients } from '#lib/learners/linear/fit.ts';
import { createLogisticLoss } from '#lib/learners/linear/loss.ts';
import { createRandomStream } from '#lib/statistics/random.ts';
import { sigmoid } from '#lib/statistics/sigmoid.ts';
import { assertClose } from '../support/helpers.ts';
import { createFeatures, createRange, fitLearner } from './support.ts';

/** Two correlated numeric columns, a constant one, and two one-hot variables with rare categories. */
function simulateOneHotTable(rowCount) {
  const random = createRandomStream('one-hot-table');
  function drawOneHot(categoryCount) {
    const category = Math.floor(random.uniform() ** 2 * categoryCount);
    return createRange(0, categoryCount).map((index) => +(index === category));
  }
  const rows = createRange(0, rowCount).map(() => {
    const value = random.normal();
    return [value, 50 + value + 0.1 * random.normal(), 3, ...drawOneHot(12), ...drawOneHot(20)].map(
      Math.fround,
    );
  });
  const targets = Float64Array.from(rows, (row) => +(random.uniform() < sigmoid(row[0] - row[3] + row[16])));
  const sampleWeights = Float64Array.from(rows, (_, rowIndex) => rowIndex % 3);
  return { rows, train: { features: createFeatures(rows, 3), targets, sampleWeights } };
}

describe('linear models on one-hot columns', () => {
  const { rows, train } = simulateOneHotTable(1502);
  const rowsWithIntercept = rows.map((row) => [...row, 1]);
  const indices = createRange(0, rowsWithIntercept[0].length);
  const computeRisks = (coefficients) =>
    rowsWithIntercept.map((row) => sigmoid(sum(row, (value, index) => value * coefficients[index])));

  it('have the closed-form Hessian', () => {
    const coefficients = Float64Array.from(indices, (index) => (index === 1 ? 0 : Math.sin(index)));
    const curvatures = computeRisks(coefficients).map(
      (risk, rowIndex) => train.sampleWeights[rowIndex] * risk * (1 - risk),
    );
    const expected = indices.flatMap((first) =>
      indices.map((second) =>
        sum(rowsWithIntercept, (row, rowIndex) => curvatures[rowIndex] * row[first] * row[second]),
      ),
    );
    assertClose(createLogisticLoss({ train }).computeHessian(coefficients), expected, 1e-6);
  });

  for (const penalty of [
    { l1: 0, l2: 1 },
    { l1: 0, l2: 1e-9 },
    { l1: 0.1, l2: 0 },
    { l1: 5, l2: 0 },
  ]) {
    for (const isConstrained of [false, true]) {
      it(`reach the optimality conditions in few iterations, with ${JSON.stringify({ ...penalty, isConstrained })}`, async () => {
        const monotone = Int8Array.from(rows[0], (_, column) => (isConstrained ? (column % 3) - 1 : 0));
        const reportProgress = mock.fn();
        const fit = await fitLinearCoefficients({ train, monotone, reportProgress }, penalty);
        const coefficients = [...fit.coefficients, fit.intercept];
        const residuals = computeRisks(coefficients).map(
          (risk, rowIndex) => train.sampleWeights[rowIndex] * (risk - train.targets[rowIndex]),
        );
        assertClose([sum(residuals)], [0], 0.01);
        for (const [column, coefficient] of fit.coefficients.entries()) {
          const mean = sum(rows, (row) => row[column]) / rows.length;
          const derivative =
            sum(rows, (row, rowIndex) => (row[column] - mean) * residuals[rowIndex]) +
            penalty.l2 * coefficient;
          assert.ok(coefficient * monotone[column] >= 0, `column ${column} violates its constraint`);
          for (const direction of [-1, 1]) {
            if (coefficient === 0 && direction === -monotone[column]) continue;
            const slope = direction * (derivative + penalty.l1 * (Math.sign(coefficient) || direction));
            assert.ok(slope > -0.01, `column ${column} has slope ${slope} in direction ${direction}`);
          }
        }
        assert.ok(reportProgress.mock.callCount() <= 15);
      });
    }
  }

  for (const kind of ['logistic', 'naive-bayes']) {
    it(`${kind} ignores a missing value in a row of weight 0, and in an earlier call`, async () => {
      const features = createFeatures(rows.with(3, rows[3].with(0, Number.NaN)), 3);
      const model = await fitLearner(kind, { train: { ...train, features } });
      const expected = (await fitLearner(kind, { train })).predictProba(train.features).subarray(0, 3);
      assert.throws(() => model.predictProba(features), { name: 'InputError' });
      assertClose(model.predictProba(createFeatures(rows.slice(0, 3), 3)), expected, 0);
    });
  }
});
