import assert from 'node:assert/strict';
import * as fc from 'fast-check';
import { assertClose } from '../support/helpers.ts';
import { assertInputError, createTableBatch, predictRisks, timeSeriesBatch, withModel } from './support.ts';

const patients = createTableBatch([
  { age: '70', sex: 'F', 'size (mm)': '20', albumin: '' },
  { age: '40', sex: 'M', 'size (mm)': '5', albumin: '30' },
]);
const evaluateFormula = (equation, options, batch = patients) =>
  predictRisks({ kind: 'formula', scale: 'points', equation, ...options }, batch);

describe('a formula', () => {
  const equations = [
    ['2 + 3 * age - 4 / 8', [211.5, 121.5]],
    ['-age^2 + 2^3^2 + 2^-1', [-4387.5, -1087.5]],
    ['0.5·age + 2 * (not age > 50)', [35, 22]],
    ['age - 10 - 5', [55, 25]],
    ['−1.5e1 + 0.5 × age', [20, 5]],
    ['2 * (65 <= age < 75) + (sex == "F") + 4 * (\'F\' != sex)', [3, 4]],
    ['not age > 50 and sex = "M" or age > 99', [0, 1]],
    ['ln(`size (mm)` / 5) + max(age - 60, 0)', [Math.log(4) + 10, 0]],
    ['if(missing(albumin), 1, albumin) + missing(sex)', [1, 30]],
    ['albumin < 35', [0, 1], { missing: { albumin: 40 } }],
    ['sex', [7, 9], { codes: { sex: { F: 7, M: 9 } } }],
  ];
  for (const [equation, expected, options] of equations)
    it(`computes ${equation}`, async () => assertClose(await evaluateFormula(equation, options), expected));

  it('turns a linear predictor into a risk, and a percentage too', async () => {
    assertClose(await evaluateFormula('(age - 40) / 30', { scale: 'logit' }), [Math.E / (1 + Math.E), 0.5]);
    const entry = { kind: 'formula', scale: 'percent', equation: 'age', threshold: 70 };
    await withModel(entry, patients, async (model) => {
      assert.deepEqual([...(await model.predict(patients)).risk], [model.threshold, 0.4]);
    });
  });

  it("reads a channel's latest value, or a summary, inside the window", async () => {
    const shortWindowBatch = { ...timeSeriesBatch, layout: { ...timeSeriesBatch.layout, hours: 4 } };
    const expected = timeSeriesBatch.records.map(
      ({ series: [{ values }] }) => values[3] - Math.max(...values.subarray(0, 4)),
    );
    assertClose(await evaluateFormula('heart-rate - heart-rate|max', {}, shortWindowBatch), expected);
  });

  const invalidCases = [
    ['process.exit(1)', /calls `process.exit`/],
    ['constructor("return 1")', /calls `constructor`/],
    ['age; 1', /`;` at character 4/],
    ['-4·2 + 0·035 × age', /`4·2` could be a decimal/],
    ['0.5 * not age + 1', /around the `not`/],
    ['not age * 0.5 + 1', /around the `not`/],
    ['2 age', /needs an operator/],
    ['(age', /ends, where it needs `\)`/],
    ['log(age)', /ln, log10/],
    ['aeg', /Did you mean "age"/],
    ['sex == "f"', /not one of its categories/],
    ['albumin < 35', /NaN/],
    ['1 / (age - 40)', /infinity/],
    [`${'('.repeat(5000)}1`, /levels of brackets/],
  ];
  for (const [equation, message] of invalidCases)
    it(`rejects ${equation.slice(0, 30)}`, () => assertInputError(evaluateFormula(equation), message));

  it('returns finite numbers or throws an InputError for any text', () => {
    const tokenArbitrary = fc.constantFrom(
      'age',
      'sex',
      '"F"',
      '1',
      '(',
      ')',
      ',',
      '-',
      '^',
      '==',
      '<',
      'and',
      'not',
      'max',
      'missing',
      '`',
      '.',
    );
    return fc.assert(
      fc.asyncProperty(fc.array(tokenArbitrary, { maxLength: 7 }), (tokens) =>
        evaluateFormula(tokens.join(' ')).then(
          (scores) => scores.every(Number.isFinite),
          (error) => error.name === 'InputError',
        ),
      ),
      { numRuns: 1000 },
    );
  });
});

describe('NEWS2', () => {
  it('sums the points for the latest values, in clinical units', async () => {
    const fahrenheit = { unit: 'F', scale: 5 / 9, offset: -160 / 9 };
    const channels = [
      { name: 'pulse', attribute: 'heart-rate' },
      { name: 'temp', attribute: 'temperature', source: fahrenheit },
      { name: 'resp', attribute: 'respiratory-rate' },
      ...['eye', 'motor', 'verbal'].map((component) => ({ name: component, attribute: `gcs-${component}` })),
    ];
    const createStay = (...measurements) => ({
      staticFeatures: new Float64Array(),
      series: measurements.map((values) => ({
        hours: Float64Array.from(values.keys()),
        values: Float64Array.from(values),
      })),
    });
    const records = [
      createStay([140, 70], [37], [], [4], [6], [5]),
      createStay([70, 115], [39.1], [25], [3], [6], [5]),
    ];
    assertClose(
      await predictRisks({ kind: 'news2' }, { layout: { channels, staticFeatures: [], hours: 2 }, records }),
      [0, 2 + 2 + 3 + 3],
    );
  });

  it('uses the later of the GCS total and its components, even if a component is missing', async () => {
    const channels = ['total', 'eye', 'motor', 'verbal'].map((component) => ({
      name: component,
      attribute: `gcs-${component}`,
    }));
    const createStay = (...measurements) => ({
      staticFeatures: new Float64Array(),
      series: measurements.map((measurement) => ({
        hours: Float64Array.from(measurement.slice(0, 1)),
        values: Float64Array.from(measurement.slice(1)),
      })),
    });
    // biome-ignore format: a table of [hour, value]
    const records = [
      createStay([1, 15], [40, 1], [40, 1], [40, 1]),
      createStay([], [40, 1], [40, 1], []),
      createStay([41, 15], [40, 1], [40, 1], [40, 1]),
      createStay([1, 8], [40, 4], [], []),
      createStay([1, 8], [40, 4], [40, 6], [40, 5]),
    ];
    const batch = { layout: { channels, staticFeatures: [], hours: 48 }, records };
    assertClose(await predictRisks({ kind: 'news2' }, batch), [3, 3, 0, 3, 0]);
  });

  it('is rejected where the cohort has no vital sign', () =>
    assertInputError(predictRisks({ kind: 'news2' }, patients), /has none/));
});
