import assert from 'node:assert/strict';
import { selectRows } from '#lib/features/features.ts';
import { createNonZeroScanner } from '#lib/learners/non-zero-scanner.ts';
import { createEnsembleScorer } from '#lib/learners/trees/ensemble.ts';
import { createRandomStream } from '#lib/statistics/random.ts';
import { createFeatures, createRange } from './support.ts';

const WIDTH = 5;
/** Thresholds and values share these levels, so that ties, signed zeros and subnormal numbers are compared. */
const LEVELS = [-3e38, -2, -1e-45, -0, 0, 1e-45, 0.5, 1, 3e38].map(Math.fround);

const drawElement = (random, values) => values[Math.floor(random.uniform() * values.length)];

function generateTree(random, maxDepth, splitProbability) {
  const tree = { left: [], right: [], column: [], threshold: [], missingLeft: [] };
  function addNode(depth) {
    const node = tree.left.push(-1) - 1;
    const isSplit = depth < maxDepth && random.uniform() < splitProbability;
    tree.right[node] = -1;
    tree.column[node] = drawElement(random, createRange(0, WIDTH));
    tree.threshold[node] = isSplit ? drawElement(random, LEVELS) : random.normal();
    tree.missingLeft[node] = drawElement(random, [0, 1]);
    if (isSplit) [tree.left[node], tree.right[node]] = [addNode(depth + 1), addNode(depth + 1)];
    return node;
  }
  addNode(0);
  return tree;
}

function findLeafValue({ left, right, column, threshold, missingLeft }, row) {
  let node = 0;
  while (left[node] !== -1) {
    const value = row[column[node]];
    node = (Number.isNaN(value) ? missingLeft[node] : value < threshold[node]) ? left[node] : right[node];
  }
  return Math.fround(threshold[node]);
}

describe('tree scoring', () => {
  const random = createRandomStream('tree-scoring');
  const trees = [0, 1, 4, 6, 10, 40].flatMap((maxDepth) =>
    createRange(0, 12).map((index) => generateTree(random, maxDepth, maxDepth > 10 ? 0.55 : 1 - index / 30)),
  );
  const scoreEnsemble = createEnsembleScorer({ width: WIDTH, base: 0, link: 'identity', trees });

  for (const rowCount of [1, 17, 1203]) {
    it(`equals a reference traversal of trees of any shape, for ${rowCount} rows`, () => {
      // Only the last rows have missing values, so that blocks with and without them are scored.
      const rows = createRange(0, rowCount).map((rowIndex) => {
        const values = [...LEVELS, -Infinity, Infinity, ...(rowIndex >= rowCount - 300 ? [Number.NaN] : [])];
        return createRange(0, WIDTH).map(() => drawElement(random, values));
      });
      const expected = rows.map((row) => trees.reduce((sum, tree) => sum + findLeafValue(tree, row), 0));
      const features = createFeatures(rows);
      assert.deepEqual([...scoreEnsemble(features)], expected);
      const reversed = selectRows(features, createRange(0, rowCount).reverse());
      assert.deepEqual([...scoreEnsemble({ ...features, row: reversed.row })], expected.toReversed());
    });
  }
});

describe('createNonZeroScanner', () => {
  it('finds every value that is not 0, at any width and density', () => {
    const random = createRandomStream('non-zeros');
    for (const width of [1, 63, 64, 65, 300]) {
      const { scanRow, columns } = createNonZeroScanner(width);
      for (const density of [1, 0.5, 0.05, 0]) {
        const row = Float32Array.from({ length: width }, () =>
          drawElement(random, random.uniform() < density ? [1, -2, 1e-45, Number.NaN] : [0, -0]),
        );
        const expected = createRange(0, width).filter((column) => row[column] !== 0);
        assert.deepEqual([...columns.subarray(0, scanRow(row))], expected);
      }
    }
  });
});
