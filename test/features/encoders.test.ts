import assert from 'node:assert/strict';
import * as fc from 'fast-check';
import { alignBatch, listUnmatchedVariables } from '#lib/cohort/align.ts';
import { fitEncoder, loadEncoder } from '#lib/features/encoders.ts';
import { getFeatureTablePath, readFeatureTable, writeFeatureTable } from '#lib/features/feature-table.ts';
import { getParquetScanSql, queryRows, withDatabase } from '#lib/storage/database.ts';
import { assertClose, createTempDirectory } from '../support/helpers.ts';

const sequence = { shape: 'sequence' };
const table = { shape: 'table', imputation: 'mean' };
const unimputed = { shape: 'table', imputation: 'none' };

const eyeCategories = [
  { label: 'To Pain', score: 2 },
  { label: 'Spontaneously', score: 4 },
  { label: '4 Spontaneously', score: 4 },
];
const layout = {
  hours: 4,
  channels: [
    { name: 'pulse', attribute: 'heart-rate', normal: 86, input: true },
    { name: 'creatinine', input: false },
    { name: 'eye', categories: eyeCategories, normal: 2, input: true },
  ],
  staticFeatures: [
    { name: 'age', input: true },
    { name: 'ward', categories: [{ label: 'A' }, { label: "St Mary's" }, { label: 'C' }], input: true },
    { name: 'stay', input: false },
  ],
};
const createSeries = (points) => ({
  hours: Float64Array.from(points, ([hour]) => hour),
  values: Float64Array.from(points, ([, value]) => value),
});
const createRecord = (pulse, eyes, age, ward) => ({
  series: [createSeries(pulse), createSeries([[1, 9]]), createSeries(eyes)],
  staticFeatures: Float64Array.of(age, ward, 7),
});
// biome-ignore format: points read better on one line
const records = [
  createRecord([[-1, 200], [0, 60], [1, 70], [1.01, 80], [4, 110], [4.5, 250]], [[2.5, 0]], 40, 0),
  createRecord([], [], Number.NaN, 1),
  createRecord([[3, 90]], [[0, 1]], 60, Number.NaN),
];
const batch = { layout, records };

/** One column of one row, step by step, in clinical units. */
function getClinicalValues(features, row, name) {
  const { timeStepCount, columns } = features;
  const columnIndex = columns.findIndex((column) => column.name === name);
  const values = features.row(row);
  return Array.from(
    { length: timeStepCount },
    (_, step) =>
      values[step * columns.length + columnIndex] * columns[columnIndex].scale + columns[columnIndex].centre,
  );
}
const listRows = (features) => Array.from({ length: features.rowCount }, (_, row) => [...features.row(row)]);

describe('the hourly grid', () => {
  const features = fitEncoder(batch, sequence).encode(batch);

  it('has values, then masks, then static features, for inputs only', () => {
    assert.equal(
      features.columns.map(({ name }) => name).join(),
      "pulse,eye=To Pain,eye=Spontaneously,eye=4 Spontaneously,pulse|mask,eye|mask,age,ward=A,ward=St Mary's",
    );
  });

  it('keeps the last value of each hour, carries it forward and ignores what lies outside the window', () => {
    assertClose(getClinicalValues(features, 0, 'pulse'), [70, 80, 80, 110], 1e-4);
    assertClose(getClinicalValues(features, 0, 'pulse|mask'), [1, 1, 0, 1]);
  });

  it('starts from the normal value and repeats static features', () => {
    assertClose(getClinicalValues(features, 2, 'pulse'), [86, 86, 90, 90], 1e-4);
    assertClose(getClinicalValues(features, 0, 'eye=4 Spontaneously'), [1, 1, 0, 0]);
    assertClose(getClinicalValues(features, 0, 'eye=To Pain'), [0, 0, 1, 1]);
    assertClose(getClinicalValues(features, 1, 'age'), [50, 50, 50, 50]);
  });

  it('scales by the mean and sample deviation of all hours', () => {
    const hours = [70, 80, 80, 110, 86, 86, 86, 86, 86, 86, 90, 90];
    const mean = hours.reduce((sum, value) => sum + value) / 12;
    const variance = hours.reduce((sum, value) => sum + (value - mean) ** 2, 0) / 11;
    assertClose([features.columns[0].centre, features.columns[0].scale], [mean, Math.sqrt(variance)]);
  });

  it('refuses a cohort without channels', () => {
    const staticOnlyBatch = { layout: { ...layout, channels: [] }, records };
    assert.throws(() => fitEncoder(staticOnlyBatch, sequence), /InputError: A sequence model needs/);
  });
});

describe('window statistics', () => {
  const points = fc.array(fc.tuple(fc.integer({ min: 0, max: 40 }), fc.integer({ min: 30, max: 200 })), {
    minLength: 1,
  });
  const windows = {
    all: [0, 1],
    'first-10%': [0, 0.1],
    'first-25%': [0, 0.25],
    'first-50%': [0, 0.5],
    'last-10%': [0.9, 1],
    'last-25%': [0.75, 1],
    'last-50%': [0.5, 1],
  };

  it('include the first and latest values with `recency`, and agree with the full set', () => {
    const [fullEncoder, encoder] = [table, { ...table, recency: true }].map((encoding) =>
      fitEncoder(batch, encoding),
    );
    assert.equal(encoder.columns.filter(({ variable }) => variable === 'pulse').length, 13);
    fc.assert(
      fc.property(points, (samples) => {
        const pulse = samples.map(([tenths, value]) => [tenths / 10, value]).sort((a, b) => a[0] - b[0]);
        const sampleBatch = {
          layout,
          records: [createRecord([...pulse, [layout.hours + 1, 999]], [], 1, 0)],
        };
        const values = pulse.map(([, value]) => value);
        const latest = values.slice(-3).sort((a, b) => a - b);
        const expected = {
          first: values[0],
          last: values.at(-1),
          'last-3|median': (latest[(latest.length - 1) >> 1] + latest[latest.length >> 1]) / 2,
          change: values.at(-1) - values[0],
          'hours-since-last': layout.hours - pulse.at(-1)[0],
        };
        for (const name of ['all|sd', 'last-25%|mean'])
          [expected[name]] = getClinicalValues(fullEncoder.encode(sampleBatch), 0, `pulse|${name}`);
        for (const [name, value] of Object.entries(expected))
          assertClose(getClinicalValues(encoder.encode(sampleBatch), 0, `pulse|${name}`), [value], 1e-3);
      }),
    );
  });

  it('equal their definitions', () => {
    const encoder = fitEncoder(batch, table);
    fc.assert(
      fc.property(points, (samples) => {
        const pulse = samples.map(([tenths, value]) => [tenths / 10, value]).sort((a, b) => a[0] - b[0]);
        const features = encoder.encode({ layout, records: [createRecord(pulse, [], 1, 0)] });
        const getHourAtFraction = (fraction) => pulse[0][0] + fraction * (pulse.at(-1)[0] - pulse[0][0]);
        for (const [window, [from, to]] of Object.entries(windows)) {
          const values = pulse
            .filter(([hour]) => hour > getHourAtFraction(from) - 1e-6 && hour < getHourAtFraction(to) + 1e-6)
            .map(([, value]) => value);
          const mean = values.reduce((sum, value) => sum + value) / values.length;
          const computeCentralMoment = (power) =>
            values.reduce((sum, value) => sum + (value - mean) ** power, 0) / values.length;
          const skew =
            computeCentralMoment(2) === 0 ? 0 : computeCentralMoment(3) / computeCentralMoment(2) ** 1.5;
          const expected = {
            min: Math.min(...values),
            max: Math.max(...values),
            mean,
            sd: Math.sqrt(computeCentralMoment(2)),
            skew,
            count: values.length,
          };
          for (const [statistic, value] of Object.entries(expected)) {
            assertClose(
              getClinicalValues(features, 0, `pulse|${window}|${statistic}`),
              [value],
              1e-4,
              statistic,
            );
          }
        }
      }),
    );
  });

  it('use the scores of categories, and give the training mean or NaN for missing values', () => {
    const imputed = fitEncoder(batch, table).encode(batch);
    assertClose(
      [0, 1, 2].flatMap((row) => getClinicalValues(imputed, row, 'eye|all|mean')),
      [2, 3, 4],
      1e-6,
    );
    const raw = fitEncoder(batch, unimputed).encode(batch);
    assertClose(
      ['eye|all|count', 'age'].flatMap((name) => getClinicalValues(raw, 1, name)),
      [Number.NaN, Number.NaN],
    );
  });

  it('leave constant and empty columns unscaled', () => {
    const training = { layout, records: [0, 1, 2].map(() => createRecord([[1, 0.1]], [], Number.NaN, 0)) };
    const encoder = fitEncoder(training, table);
    assert.ok(encoder.columns.every(({ scale }) => scale === 1));
    assert.ok(listRows(encoder.encode(batch)).flat().every(Number.isFinite));
  });
});

for (const encoding of [sequence, table, unimputed]) {
  describe(`an encoder for ${JSON.stringify(encoding)}`, () => {
    const encoder = fitEncoder(batch, encoding);

    it('encodes a record independently of its batch and of the rows read before it', () => {
      const recordIndex = fc.integer({ min: 0, max: 2 });
      fc.assert(
        fc.property(fc.array(fc.tuple(recordIndex, recordIndex, recordIndex)), (indexTriples) => {
          const cases = indexTriples.map(([pulse, eyes, staticIndex]) => ({
            series: records[pulse].series.with(2, records[eyes].series[2]),
            staticFeatures: records[staticIndex].staticFeatures,
          }));
          const singleRecordRows = cases.flatMap((record) =>
            listRows(encoder.encode({ layout, records: [record] })),
          );
          assert.deepEqual(listRows(encoder.encode({ layout, records: cases })), singleRecordRows);
        }),
      );
    });

    it('is the same after saving, and its features are the same after storing', async () => {
      const directory = createTempDirectory();
      await encoder.save(directory);
      await writeFeatureTable(directory, (await loadEncoder(directory)).encode(batch), ['007', "o'b", 'c']);
      const stored = await readFeatureTable(directory);
      assert.deepEqual(stored.columns, encoder.columns);
      assert.deepEqual(listRows(stored), listRows(encoder.encode(batch)));
      const sql = `SELECT DISTINCT record, ward FROM ${getParquetScanSql(getFeatureTablePath(directory))} ORDER BY ward`;
      assert.deepEqual(await withDatabase({}, (database) => queryRows(database, sql)), [
        { record: '007', ward: 'A' },
        { record: "o'b", ward: "St Mary's" },
        { record: 'c', ward: null },
      ]);
    });
  });
}

describe('records in another layout', () => {
  const otherSchema = {
    hours: 4,
    channels: [
      { name: 'eye', input: true },
      { name: 'HR', attribute: 'heart-rate', input: true },
    ],
    staticFeatures: [{ name: 'ward', categories: [{ label: 'new' }, { label: 'a' }], input: true }],
  };
  const commonSeries = [
    createSeries([
      [0, 3],
      [2, 4],
    ]),
    createSeries([[1, 140]]),
  ];
  const otherBatch = {
    layout: otherSchema,
    records: [0, 1].map((ward) => ({ series: commonSeries, staticFeatures: Float64Array.of(ward) })),
  };

  it('are matched by name, attribute, label and score', () => {
    const [unseen, seen] = alignBatch(otherBatch, layout).records;
    assert.deepEqual(seen.series, [createSeries([[1, 140]]), createSeries([]), createSeries([[2, 1]])]);
    assert.equal(seen.series[2], unseen.series[2]);
    assertClose([seen.staticFeatures[1], unseen.staticFeatures[1]], [0, Number.NaN]);
    assert.deepEqual(listUnmatchedVariables(otherSchema, layout), ['creatinine', 'age', 'stay']);
  });

  it('are encoded as if aligned first', () => {
    const encoder = fitEncoder(batch, sequence);
    assert.deepEqual(
      listRows(encoder.encode(otherBatch)),
      listRows(encoder.encode(alignBatch(otherBatch, layout))),
    );
  });

  it('are refused if nothing matches', () => {
    const unmatchedBatch = {
      layout: { hours: 0, channels: [], staticFeatures: [{ name: 'x', input: true }] },
      records: [],
    };
    assert.throws(() => fitEncoder(batch, table).encode(unmatchedBatch), /none of the variables/);
  });
});
