// Tests whether a column is read as numbers or as categories, and which values an imported model then receives.
import assert from 'node:assert/strict';
import { range } from 'd3-array';
import { createCommandModel, predictRisks } from '../importers/support.ts';
import { assertClose } from '../support/helpers.ts';
import { assertInputError, getStaticValues, readTestCohort } from './support.ts';

const readColumnCohort = (cells, settings = {}) =>
  readTestCohort(
    {
      format: 'table',
      path: 'a.csv',
      outcome: { column: 'died' },
      features: ['x'],
      columns: { x: settings },
    },
    { 'a.csv': ['died,x', ...cells.map((cell, row) => `${row % 2},${cell}`)].join('\n') },
  );
const readValues = async (cells, settings) =>
  getStaticValues((await readColumnCohort(cells, settings)).batch(), 'x');

describe('a numeric column in which one text is the most frequent value', () => {
  const cells = [...range(5, 25), ...Array(30).fill('<5')];

  it('is numeric if `values` maps that text to a number', async () => {
    const values = { '<5': 2.5 };
    assert.deepEqual(await readValues(cells, { values }), [...range(5, 25), ...Array(30).fill(2.5)]);
    assert.deepEqual(await readValues([7, '<5', '<5'], { values }), [7, 2.5, 2.5]);
  });

  it('is rejected if that text is a word, and not read as categories', () =>
    assertInputError(
      readColumnCohort(cells.map((cell) => (cell === '<5' ? 'trace' : cell))),
      /text in a column of numbers/,
    ));
});

describe('a column of codes', () => {
  it('distinguishes 250, 250.0 and 250.00 if it also contains 250.1', async () => {
    const codes = ['250', '250.0', '250.00', '250.1', '250.10', 'V58'];
    assert.deepEqual(await readValues(codes, { type: 'category' }), codes);
  });

  it('reads 1.0 as 1 if all codes are integers', async () =>
    assert.deepEqual(await readValues(['1', '1.0', '2.0', '1'], { type: 'category' }), ['1', '1', '2', '1']));
});

describe('the input of an imported model', () => {
  it('is boolean for a column that pandas would read as boolean', async () => {
    const batch = (await readColumnCohort(['True', 'False', '', 'True'])).batch();
    const model = createCommandModel('say(data.map(([x]) => (x === true ? 0.9 : x === false ? 0.1 : 0.5)))');
    assertClose(await predictRisks(model, batch), [0.9, 0.1, 0.5, 0.9]);
  });

  const predictFromCreatinine = async (valueAndUnit) => {
    const cohort = await readTestCohort(
      {
        format: 'events',
        path: 'a.csv',
        id: 'id',
        outcome: { column: 'died' },
        measurements: { path: 'b.csv', time: 'hour', variable: 'test', value: 'value', unit: 'unit' },
        features: ['Cr'],
        attributes: { creatinine: 'Cr' },
      },
      {
        'a.csv': 'id,died\n1,0\n2,1',
        'b.csv': `id,hour,test,value,unit\n1,1,Cr,72,umol/L\n2,1,Cr,${valueAndUnit}`,
      },
    );
    return predictRisks({ kind: 'formula', scale: 'points', equation: 'Cr' }, cohort.batch());
  };

  it("is in the unit of a long file's rows", async () =>
    assertClose(await predictFromCreatinine('180,µmol/l'), [72, 180], 1e-6));

  it('is rejected if those rows have different units', () =>
    assertInputError(predictFromCreatinine('2,mg/dL'), /several units/));

  it("may be 0 under an equation's logarithm", async () => {
    const model = { kind: 'formula', scale: 'logit', equation: 'ln(x)' };
    assertClose(await predictRisks(model, (await readColumnCohort([0, 1])).batch()), [0, 0.5]);
  });
});
