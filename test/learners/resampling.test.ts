import assert from 'node:assert/strict';
import { sum } from 'd3-array';
import * as fc from 'fast-check';
import { createDenseFeatures } from '#lib/features/features.ts';
import { rebalanceClasses } from '#lib/learners/imbalance.ts';
import { findNearestNeighbors } from '#lib/statistics/neighbors.ts';
import { createRandomStream } from '#lib/statistics/random.ts';
import { assertClose } from '../support/helpers.ts';
import { createFeatures, createRange, listRows, loadReferenceTable, referenceResults } from './support.ts';

const distances = {
  euclidean: (first, second) => Math.hypot(...first.map((value, index) => value - second[index])),
  manhattan: (first, second) => sum(first, (value, index) => Math.abs(value - second[index])),
};

describe('nearest neighbors', () => {
  it('match an exhaustive search, with ties, zeros and rows far from the origin', () => {
    const problemArbitrary = fc.record({
      rowCount: fc.integer({ min: 7, max: 150 }),
      width: fc.integer({ min: 1, max: 40 }),
      offset: fc.constantFrom(0, 0, 5000),
      zeroFraction: fc.constantFrom(0, 0.9),
      metric: fc.constantFrom('euclidean', 'manhattan'),
    });
    fc.assert(
      fc.property(problemArbitrary, ({ rowCount, width, offset, zeroFraction, metric }) => {
        const random = createRandomStream(rowCount, width);
        const drawRow = () =>
          createRange(0, width).map(
            () => offset + (random.uniform() < zeroFraction ? 0 : random.integer(9) - 4),
          );
        const [references, queries] = [createRange(0, rowCount).map(drawRow), createRange(0, 5).map(drawRow)];
        const actual = findNearestNeighbors(createFeatures(references), createFeatures(queries), {
          k: 7,
          metric,
        });
        const expected = queries.flatMap((query) =>
          references
            .map((reference, rowIndex) => ({
              rowIndex,
              distance: Math.fround(distances[metric](query, reference)),
            }))
            .sort((first, second) => first.distance - second.distance)
            .slice(0, 7),
        );
        assert.deepEqual(
          [...actual.rowIndices],
          expected.map(({ rowIndex }) => rowIndex),
        );
        assertClose(
          actual.distances,
          expected.map(({ distance }) => distance),
          1e-5,
        );
      }),
    );
  });
});

describe('class balancing', () => {
  const { train } = loadReferenceTable();
  const originalRows = listRows(train.features);
  const eventRows = originalRows.filter((_, rowIndex) => train.targets[rowIndex]);
  const rebalance = (method, dataset = train) => rebalanceClasses({ train: dataset, seed: [1] }, method);

  it('by weights gives each class half of the same total', () => {
    const { sampleWeights } = rebalance('class-weights');
    assertClose(
      [sum(sampleWeights), sum(sampleWeights, (weight, rowIndex) => weight * train.targets[rowIndex])],
      [200, 100],
    );
  });

  for (const [method, expectedRowCount] of [
    ['smote', 2 * (200 - eventRows.length)],
    ['adasyn', referenceResults.adasynRows],
  ]) {
    it(`by ${method} adds as many rows as imbalanced-learn, each between an event and one of its neighbors`, () => {
      const { features, targets } = rebalance(method);
      const balancedRows = listRows(features);
      assert.equal(balancedRows.length, expectedRowCount);
      assert.deepEqual(balancedRows.slice(0, 200), originalRows);
      assert.deepEqual([...targets], [...train.targets, ...createRange(200, expectedRowCount).map(() => 1)]);
      const segments = eventRows.flatMap((from) =>
        eventRows
          .toSorted((first, second) => distances.euclidean(from, first) - distances.euclidean(from, second))
          .slice(1, 6)
          .map((to) => [from, to]),
      );
      const computeNumericDistance = (first, second) => distances.euclidean(first.slice(0, 7), second);
      for (const row of balancedRows.slice(200)) {
        assert.ok(
          segments.some(
            ([from, to]) =>
              computeNumericDistance(from, row) + computeNumericDistance(row, to) <
              computeNumericDistance(from, to) + 1e-5,
          ),
        );
        assert.deepEqual(row.slice(7).toSorted(), [0, 0, 0, 0, 0, 0, 0, 1]);
        assert.ok(eventRows.every((event) => computeNumericDistance(event, row) > 0));
      }
    });
  }

  it('keeps sequence masks binary, and oversamples non-events when they are the minority', () => {
    const random = createRandomStream('sequences');
    const values = new Float32Array(40 * 6).map((_, index) =>
      index % 2 ? random.integer(2) : random.normal(),
    );
    const features = createDenseFeatures(values, [{ role: 'value' }, { role: 'mask' }], 3);
    const balanced = rebalance('smote', { features, targets: new Float64Array(40).fill(1, 10) });
    assert.deepEqual(
      [balanced.features.rowCount, balanced.features.timeStepCount, sum(balanced.targets)],
      [60, 3, 30],
    );
    assert.ok(
      listRows(balanced.features)
        .flat()
        .every((value, index) => index % 2 === 0 || value === 0 || value === 1),
    );
  });

  it('supports missing values, and rejects corrected labels and too few events', () => {
    const synthetic = listRows(rebalance('smote', loadReferenceTable({ missing: true }).train).features)
      .slice(200)
      .flat();
    assertClose(synthetic.filter(Number.isNaN).length / synthetic.length, (0.15 * 7) / 15, 0.03);
    assert.throws(
      () => rebalance('class-weights', { ...train, targets: train.targets.with(0, 1.5) }),
      /binary labels/,
    );
    const targets = new Float64Array(200).fill(1, 195);
    assert.throws(() => rebalance('smote', { ...train, targets }), /more than 5 training records/);
  });
});
