import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { getFixturePath } from '../support/helpers.ts';
import { assertInputError, getStaticValues, readTestCohort } from './support.ts';

const readWorkbookCohort = (writer, feature) =>
  readTestCohort(
    { format: 'table', path: 'a.xlsx', outcome: { column: 'died' }, features: [feature] },
    { 'a.xlsx': readFileSync(getFixturePath(`files/formulas-${writer}.xlsx`)) },
  );

describe("a workbook's formulas", () => {
  for (const writer of ['openpyxl', 'xlsxwriter']) {
    it(`are rejected if ${writer} stored no result`, () =>
      assertInputError(
        readWorkbookCohort(writer, 'doubled'),
        /"doubled", row 1 below the header and 1 more: this formula has no stored result/,
      ));

    it(`are ignored in a column that is not read (${writer})`, async () =>
      assert.deepEqual(getStaticValues((await readWorkbookCohort(writer, 'dose')).batch(), 'dose'), [0, 3]));
  }

  it('are read from their stored results', async () =>
    assert.deepEqual(
      getStaticValues((await readWorkbookCohort('calculated', 'doubled')).batch(), 'doubled'),
      [0, 6],
    ));
});
