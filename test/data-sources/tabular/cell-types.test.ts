import assert from 'node:assert/strict';
import { join } from 'node:path';
import { range } from 'd3-array';
import { cohortVariables } from '#lib/cohort/tables.ts';
import { readUnlabeledRecords } from '#lib/data-sources/tabular/unlabeled.ts';
import { readTable } from '#lib/storage/tables.ts';
import { assertInputError, getStaticValues, readTestCohort } from '../../io/support.ts';
import { createTempDirectory } from '../../support/helpers.ts';

const tableOptions = { format: 'table', path: 'a.csv', outcome: { column: 'died' }, features: ['x'] };
const formatCsv = (cells) => `x;died\n${cells.map((cell, row) => `${cell};${row % 2}`).join('\n')}\n`;
const readColumnCohort = (cells, options) =>
  readTestCohort({ ...tableOptions, ...options }, { 'a.csv': formatCsv(cells) });
const readCells = async (cells, options) =>
  getStaticValues((await readColumnCohort(cells, options)).batch(), 'x');
const repeatCells = (cells, count) => range(count).flatMap(() => cells);

describe('results at a detection limit', () => {
  for (const [description, cells, expected, options] of [
    ['are most of a column', ['<0.01', '<0.010', '< 0.01', '0.4', '>2'], [0.01, 0.01, 0.01, 0.4, 2]],
    ['have a decimal comma', ['<0,5', '≥90', '12,5', '<=0,5'], [0.5, 90, 12.5, 0.5]],
    ['are spelt in words', ['Less than 5', '7', 'greater than 60'], [5, 7, 60]],
    [
      'are all of an attribute',
      ['<0.01 ng/mL', '<0.01 ng/mL'],
      [0.01, 0.01],
      { attributes: { 'troponin-t': 'x' } },
    ],
    [
      'are mapped by `values`',
      ['<0.01', '0.3', '>2'],
      [0.005, 0.3, 2],
      { columns: { x: { values: { '<0.01': 0.005 } } } },
    ],
  ])
    it(`are numbers if they ${description}`, async () =>
      assert.deepEqual(await readCells(cells, options), expected));

  for (const cells of [
    ['<65', '>=65'],
    ['>7', '>8', 'Norm'],
    ['<=20', '20-50', '>50', '0'],
    ['0', '<5', '>=5'],
  ])
    it(`are not confused with the bands ${cells.join(', ')}`, async () =>
      assert.deepEqual(await readCells(cells), cells));

  it('are counted, and read as numbers in a file to score', async () => {
    const { directory, layout } = await readColumnCohort(['<0.01', '0.2', '>2', '0.5']);
    assert.equal((await readTable(directory, cohortVariables))[0].at_limit, 2);
    const path = join(createTempDirectory({ 'new.csv': formatCsv(['<0.02']) }), 'new.csv');
    assert.deepEqual(getStaticValues((await readUnlabeledRecords(path, layout)).batch, 'x'), [0.02]);
  });

  it('are not accepted as follow-up times', () =>
    assertInputError(
      readTestCohort(
        { ...tableOptions, outcome: { column: 'died', time: 'hours' } },
        { 'a.csv': 'x,died,hours\n1,0,>48\n2,1,3\n3,0,7\n' },
      ),
      /"hours"/,
    ));
});

describe('codes with leading zeros', () => {
  it('are categories', async () => {
    for (const cells of [
      ['042', '0042', '42', '5849'],
      ['038.9', '38.9', 'V45', '250.1'],
    ])
      assert.deepEqual(await readCells(cells), cells);
  });

  it('need `type` if they could be padded numbers', async () => {
    const cells = ['02139', '94110', '00501'];
    await assertInputError(readCells(cells), /"x", row 1 .* leading zero .*type: category/);
    assert.deepEqual(await readCells(cells, { columns: { x: { type: 'category' } } }), cells);
    assert.deepEqual(await readCells(cells, { columns: { x: { type: 'number' } } }), [2139, 94110, 501]);
  });

  it('are numbers in an attribute', async () =>
    assert.deepEqual(await readCells(['065', '101'], { attributes: { age: 'x' } }), [65, 101]));
});

describe("a spreadsheet's cells in a CSV file", () => {
  it('reads error cells as missing', async () =>
    assert.deepEqual(await readCells(['#DIV/0!', '#VALUE!', '#¿NOMBRE?', '#NV', 'Err:502', '3']), [
      null,
      null,
      null,
      null,
      null,
      3,
    ]));

  it('rejects a cell that was too narrow to show its number', () =>
    assertInputError(readCells(['####', '1', '2', '3']), /text in a column of numbers/));

  it('takes units from a row under the header', async () => {
    const cohort = await readTestCohort(
      { ...tableOptions, id: 'id', features: ['x', 'wbc'], attributes: { weight: 'x' } },
      { 'a.csv': 'id,x,wbc,died\n,[lb],10^9/L,\na,100,7,0\nb,200,9,1\n' },
    );
    assert.deepEqual(getStaticValues(cohort.batch(), 'x'), [45.3592, 90.7184]);
    assert.equal((await cohort.readExclusions()).dropped['Row of units'], 1);
  });

  it('keeps a first record whose numbers are all missing', async () => {
    const cohort = await readTestCohort(
      { ...tableOptions, outcome: { column: 'died', event: 'y' } },
      { 'a.csv': 'x,sex,died\nn/a,m,y\n4,f,n\n5,m,y\n' },
    );
    assert.equal(cohort.size, 3);
  });
});

describe('the check for mixed units', () => {
  for (const [attribute, cells, unit] of [
    ['oxygen-saturation', [95, 97, 91, 0.88], 'fraction'],
    ['creatinine', [1, 0.9, 1.2, 300], 'µmol/L'],
    ['inspired-oxygen', [0.21, 0.4, 0.5, 60], '%'],
    ['height', [162, 175, 181, 1.68], 'm'],
    ['calcium', [8.6, 9.1, 9.8, 2.3], 'mmol/L'],
    ['oxygen-tension', [80, 95, 120, 12.4], 'kPa'],
    ['bilirubin', [0.4, 0.7, 1.1, 14], 'µmol/L'],
    ['fibrinogen', [250, 310, 420, 3.1], 'g/L'],
  ])
    it(`finds ${unit} among values of ${attribute}`, () =>
      assertInputError(
        readCells(repeatCells(cells, 10), { attributes: { [attribute]: 'x' } }),
        new RegExp(`"x", row 4 below the header and 9 more: some values of ${attribute} look like ${unit} `),
      ));

  it('is not bypassed by `unreadable: skip` if cleaning would keep the values', () =>
    assertInputError(
      readCells(repeatCells([95, 0.88, 97], 10), {
        attributes: { 'oxygen-saturation': 'x' },
        unreadable: 'skip',
      }),
      /look like fraction/,
    ));

  it('accepts a skewed distribution, and a second cluster in the declared unit', async () => {
    const lactates = range(200).map((index) => Number((0.8 + 20 * (index / 200) ** 5).toFixed(1)));
    assert.deepEqual(await readCells(lactates, { attributes: { lactate: 'x' } }), lactates);
    const bilirubins = repeatCells([0.4, 0.7, 14], 10);
    assert.deepEqual(
      await readCells(bilirubins, { attributes: { bilirubin: 'x' }, columns: { x: { unit: 'mg/dL' } } }),
      bilirubins,
    );
  });
});
