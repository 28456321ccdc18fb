import assert from 'node:assert/strict';
import { readdirSync, readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { mean, sum } from 'd3-array';
import * as fc from 'fast-check';
import {
  createAttributeVariable,
  findAttributeByAlias,
  findUnitConversion,
  getAttributes,
} from '#lib/cohort/attributes.ts';
import { checkCohortSize } from '#lib/cohort/limits.ts';
import { getSeries, packSeries } from '#lib/cohort/packed-series.ts';
import { splitCohort } from '#lib/cohort/split.ts';
import { cohortHistograms } from '#lib/cohort/tables.ts';
import { findAttribute, toClinicalValue, toStoredValue } from '#lib/cohort/variables.ts';
import { cohortOptions } from '#lib/data-sources/index.ts';
import { fitEncoder } from '#lib/features/encoders.ts';
import { computeAuroc } from '#lib/statistics/discrimination.ts';
import { appendColumns } from '#lib/storage/columns.ts';
import { withDatabase } from '#lib/storage/database.ts';
import { readTable } from '#lib/storage/tables.ts';
import { assertInputError, getStaticValues, readTestCohort } from '../../io/support.ts';
import { assertClose } from '../../support/helpers.ts';
import { listInputNames, readVariableCounts } from './support.ts';

describe('attributes', () => {
  it('have names that are unambiguous, and normal values inside nested ranges', () => {
    for (const [name, { label, aliases = [], valid, outlier = valid, normal }] of getAttributes()) {
      for (const alias of [name, label, ...aliases])
        assert.equal(findAttributeByAlias(alias.toUpperCase()), name);
      if (!valid) continue;
      const ascending = [outlier[0], valid[0], normal ?? valid[0], valid[1], outlier[1]];
      assert.deepEqual(
        ascending,
        ascending.toSorted((a, b) => a - b),
        name,
      );
    }
  });

  it('convert units', () => {
    const cases = [
      ['temperature', 'F', 98.6, 37],
      ['glucose', 'mmol/l', 5, 90.08],
      ['creatinine', 'µmol/L', 88.4, 1],
      ['height', 'cm', 170, 170],
    ];
    for (const [attribute, unit, value, expected] of cases) {
      const { scale, offset } = findUnitConversion(attribute, unit);
      assertClose(value * scale + offset, expected, 1e-3, attribute);
    }
    assert.equal(findUnitConversion('temperature', 'kg'), undefined);
  });

  it('store a coma score in the label style of a reference category, and never as intubation', () => {
    const verbal = createAttributeVariable('gcs-verbal', true);
    const unnumberedIndex = verbal.categories.findIndex(({ label }) => label === 'Oriented');
    const getStoredLabel = (score, referenceIndex) =>
      verbal.categories[toStoredValue(verbal, score, referenceIndex)].label;
    assert.deepEqual(
      [
        getStoredLabel(1),
        getStoredLabel(1, unnumberedIndex),
        getStoredLabel(3.8),
        getStoredLabel(9, unnumberedIndex),
      ],
      ['1 No Response', 'No Response', '4 Confused', 'Oriented'],
    );
    assert.equal(toClinicalValue(verbal, verbal.normal), 5);
  });
});

describe('packed series', () => {
  it('are in time order, with ties in input order', () =>
    withDatabase({}, (database) =>
      fc.assert(
        fc.asyncProperty(
          fc.array(fc.tuple(fc.nat(3), fc.nat(6)), { maxLength: 60, size: 'max' }),
          async (rows) => {
            await database.run('DROP TABLE IF EXISTS input_rows');
            await appendColumns(database, 'input_rows', [
              ['series', Int32Array.from(rows, ([series]) => series)],
              ['hour', Float64Array.from(rows, ([, hour]) => hour)],
              ['value', Float64Array.from(rows.keys())],
            ]);
            const packed = await packSeries(database, 'series', 'input_rows', 4);
            for (let series = 0; series < 4; series++) {
              const expected = [...rows.keys()]
                .filter((row) => rows[row][0] === series)
                .sort((a, b) => rows[a][1] - rows[b][1]);
              assert.deepEqual([...getSeries(packed, series).values], expected);
            }
          },
        ),
      ),
    ));
});

describe('splits', () => {
  const createCohort = (patients, labels, fixedSplits) => ({
    patients: Int32Array.from(patients),
    labels: Uint8Array.from(labels),
    outcome: 'death',
    fixedSplits,
  });
  const patients = Array.from({ length: 2000 }, (_, row) => row >> 1);
  const cohort = createCohort(
    patients,
    patients.map((patient, row) => patient % 10 === 0 && row % 2 === 1),
  );

  it('assign each patient to one split, and give each split its fraction of patients and of events', () => {
    const split = Object.values(splitCohort(cohort, {}, 1));
    assert.deepEqual(
      split.map((rows) => rows.length),
      [1400, 300, 300],
    );
    assert.deepEqual(
      split.map((rows) => sum(rows, (row) => cohort.labels[row])),
      [70, 15, 15],
    );
    assert.equal(
      sum(split, (rows) => new Set(rows.map((row) => patients[row])).size),
      1000,
    );
  });

  it('depend on the seed alone', () => {
    assert.deepEqual(splitCohort(cohort, {}, 1), splitCohort(cohort, {}, 1));
    assert.notDeepEqual(splitCohort(cohort, {}, 1), splitCohort(cohort, {}, 2));
  });

  it('reject predefined splits with a patient in common, unless `split` overrides them', () => {
    const overlappingCohort = { ...cohort, fixedSplits: Int32Array.from(patients, (_, row) => row % 3) };
    assert.throws(() => splitCohort(overlappingCohort, {}, 1), /one patient in different splits/);
    assert.equal(
      splitCohort(overlappingCohort, { split: { train: 0.8, validation: 0.1, test: 0.1 } }, 1).test.length,
      200,
    );
  });

  it('refuse a split with one class', () => {
    const rareEventCohort = createCohort(
      patients,
      patients.map((patient) => patient < 2),
    );
    assert.throws(() => splitCohort(rareEventCohort, {}, 1), {
      name: 'InputError',
      message: /train split has one class/,
    });
  });

  it('require fractions that add up to 1', () => {
    const split = { train: 0.8, validation: 0.15, test: 0.15 };
    assert.match(cohortOptions.safeParse({ format: 'synthetic-icu', split }).error.message, /add up to 1/);
  });
});

describe('limits', () => {
  it('name what is too large', () => {
    const createSchema = (staticFeatures) => ({ channels: [], staticFeatures, hours: 0 });
    const createNamedItems = (length) =>
      Array.from({ length }, (_, index) => ({ name: `v${index}`, label: `${index}` }));
    assert.throws(
      () => checkCohortSize(createSchema(createNamedItems(1)), 5_000_001),
      /5,000,001 records, and the limit is 5,000,000/,
    );
    assert.throws(() => checkCohortSize(createSchema(createNamedItems(5001)), 1), /5,001 variables/);
    assert.throws(() => checkCohortSize(createSchema(createNamedItems(300)), 1e6), /cells/);
    assert.throws(
      () => checkCohortSize(createSchema([{ name: 'note', categories: createNamedItems(2001) }]), 1),
      /"note" has 2,001 categories/,
    );
  });

  it('reject an oversized synthetic cohort before generating it', () =>
    assertInputError(
      readTestCohort({ format: 'synthetic-icu', size: 5_000_000 }),
      /observations, and the limit/,
    ));
});

describe('synthetic-icu', () => {
  let cohort;
  before(async () => {
    cohort = await readTestCohort({ format: 'synthetic-icu', size: 1500 });
  });

  it("has the paper's 48 × 76 grid and 714 statistics", () => {
    const batch = cohort.batch([0, 1, 2]);
    const grid = fitEncoder(batch, { shape: 'sequence' });
    assert.deepEqual([grid.timeStepCount, grid.columns.length], [48, 76]);
    assert.equal(fitEncoder(batch, { shape: 'table', imputation: 'mean' }).columns.length, 714);
  });

  it('samples deaths from true-risk, which cannot be a model input', async () => {
    const risks = getStaticValues(cohort.batch(), 'true-risk');
    assertClose(mean(cohort.labels), mean(risks), 0.025);
    assert.ok(computeAuroc(Float64Array.from(risks), cohort.labels) > 0.78);
    await assertInputError(
      readTestCohort({ format: 'synthetic-icu', features: ['true-risk'] }),
      /"true-risk".*Choose from/,
    );
  });

  it('has over 30% of records that survive with mean vital signs at NEWS2 0', () => {
    const bands = {
      'heart-rate': [51, 90],
      'respiratory-rate': [12, 20],
      'oxygen-saturation': [96, 100],
      'systolic-pressure': [111, 219],
      temperature: [36.1, 38],
    };
    const healthy = cohort.batch().records.filter(({ series }, row) =>
      Object.entries(bands).every(([attribute, [low, high]]) => {
        const average = mean(series[findAttribute(cohort.layout, attribute).index].values);
        return cohort.labels[row] === 0 && average >= low && average <= high;
      }),
    );
    assert.ok(healthy.length > 0.3 * cohort.size);
  });

  it('is described by tables that readExclusions for every record', async () => {
    const bins = await readTable(cohort.directory, cohortHistograms);
    for (const name of ['inspired-oxygen', 'gcs-total', 'sex']) {
      const { index, kind } = findAttribute(cohort.layout, name);
      const measured = cohort
        .batch()
        .records.map(({ series }) => kind === 'fact' || series[index].values.length > 0);
      const variableBins = bins.filter(({ variable }) => variable === name);
      assert.equal((await readVariableCounts(cohort, name)).measured, sum(measured));
      assert.equal(
        sum(variableBins, ({ records }) => records),
        sum(measured),
      );
      assert.equal(
        sum(variableBins, ({ events }) => events),
        sum(measured, (isMeasured, row) => isMeasured * cohort.labels[row]),
      );
    }
    assert.match((await cohort.readExclusions()).notes, /synthetic/);
  });

  it('is stored as the same bytes each time, and accepts extra features', async () => {
    const options = { format: 'synthetic-icu', size: 100, outcome: 'aki', features: ['lactate', 'age'] };
    const [first, second] = [await readTestCohort(options), await readTestCohort(options)];
    const readAllFiles = ({ directory }) =>
      readdirSync(directory, { recursive: true })
        .sort()
        .map((name) => join(directory, name))
        .filter((path) => statSync(path).isFile())
        .map((path) => readFileSync(path));
    assert.deepEqual(readAllFiles(first), readAllFiles(second));
    assert.deepEqual(listInputNames(first).slice(17), ['lactate', 'age']);
    const akiHours = first.outcomes.aki.hour.filter((_, row) => first.labels[row] === 1);
    assert.ok(akiHours.length > 0);
    for (const hour of akiHours) assert.ok(hour > 12, `AKI at hour ${hour} is not after the 12-hour window`);
  });
});
