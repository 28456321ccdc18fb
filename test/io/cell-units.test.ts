// Units that are written after the number in each cell.

import assert from 'node:assert/strict';
import { range } from 'd3-array';
import { assertInputError, readTestCohort } from './support.ts';

const readColumn = (formatCell) =>
  readTestCohort(
    { format: 'table', path: 'a.csv', outcome: { column: 'died' }, features: ['x'] },
    {
      'a.csv': ['x,died', ...range(40).map((row) => `${formatCell(row)},${Number(row % 3 === 0)}`)].join(
        '\n',
      ),
    },
  );

describe('a column with two units in its cells', () => {
  it('is rejected if it has many distinct numbers', () =>
    assertInputError(
      readColumn((row) => (row % 2 ? `${60 + row} kg` : `${130 + row} lb`)),
      /a.csv, "x".*same unit/,
    ));

  it('is categorical if it has few', async () => {
    const { layout } = await readColumn((row) => ['500 mg', '1 g', '2 g'][row % 3]);
    assert.equal(layout.staticFeatures[0].categories.length, 3);
  });
});
