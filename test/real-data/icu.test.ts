import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { gunzipSync } from 'node:zlib';
import { sum } from 'd3-array';
import { csvParse, csvParseRows } from 'd3-dsv';
import { loadCohort } from '#lib/cohort/load.ts';
import { splitCohort } from '#lib/cohort/split.ts';
import { cohortFlow } from '#lib/cohort/tables.ts';
import { cohortOptions, dataSources, listCohortFiles } from '#lib/data-sources/index.ts';
import { readCohort } from '#lib/data-sources/read-cohort.ts';
import { fitEncoder } from '#lib/features/encoders.ts';
import { readTable } from '#lib/storage/tables.ts';
import { getMeasurements, getOutcomesById, listInputNames } from '../data-sources/icu/support.ts';
import { assertClose, createTempDirectory, getRealDataPath } from '../support/helpers.ts';

async function readRealCohort(format, name, settings = {}) {
  const directory = createTempDirectory();
  await readCohort(cohortOptions.parse({ format, path: getRealDataPath(name), ...settings }), directory, {
    seed: 1,
  });
  return { ...(await loadCohort(directory)), flow: await readTable(directory, cohortFlow) };
}

const getSuggestedOptions = async (format, name) =>
  dataSources.get(format).suggestOptions(getRealDataPath(name));
const readGzippedText = (name) => gunzipSync(readFileSync(getRealDataPath(name))).toString();
const countEvents = ({ outcomes }, name) => sum(outcomes[name].occurred);

describe('the MIMIC-III demo', () => {
  let benchmark;
  before(async () => {
    benchmark = await readRealCohort('mimic3-benchmark', 'mimic3-benchmark-demo', { clean: false });
  });

  /** Compares unscaled features with the benchmark's `file`, whose rows start with `keyColumnCount` key columns. */
  function assertMatchesBenchmark(encoding, file, keyColumnCount) {
    const features = fitEncoder(benchmark.batch(), encoding).encode(benchmark.batch());
    const [, ...lines] = csvParseRows(readGzippedText(`mimic3-benchmark-demo/expected/${file}.csv.gz`));
    assert.equal(lines.length, 57 * features.timeStepCount);
    for (const line of lines) {
      const row = features.row(benchmark.ids.indexOf(line[0].replace('_timeseries.csv', '')));
      const rowOffset = keyColumnCount > 1 ? Number(line[1]) * features.columns.length : 0;
      assert.equal(line.length, keyColumnCount + features.columns.length);
      features.columns.forEach(({ name, centre, scale }, column) => {
        const expected = Number.parseFloat(line[keyColumnCount + column]);
        const tolerance = 1e-6 * (1 + Math.abs(expected || 0) + Math.abs(centre));
        assertClose(row[rowOffset + column] * scale + centre, expected, tolerance, name);
      });
    }
  }

  it("gives the benchmark's grid", () => assertMatchesBenchmark({ shape: 'sequence' }, 'discretized', 2));

  it("gives the benchmark's 714 features", () =>
    assertMatchesBenchmark({ shape: 'table', imputation: 'none' }, 'features', 1));

  it("keeps the benchmark's splits", () => {
    const counts = Object.values(splitCohort(benchmark, {}, 1)).map((rows) => [
      rows.length,
      sum(rows, (row) => benchmark.labels[row]),
    ]);
    assert.deepEqual(counts, [
      [41, 10],
      [5, 2],
      [11, 5],
    ]);
  });

  it("gives the benchmark's stays, labels and vital signs from the raw tables", async () => {
    const raw = await readRealCohort('mimic3', 'mimic-iii-demo', { clean: false, extraction: 'published' });
    assert.deepEqual(
      raw.flow.map(({ records }) => records),
      [136, 136, 126, 115, 114, 57, 57, 57, 57],
    );
    // The benchmark identifies a stay by patient and episode, so stays are matched by patient and vital signs.
    const subjects = new Map(
      csvParse(readGzippedText('mimic-iii-demo/ICUSTAYS.csv.gz')).map((stay) => [
        stay.icustay_id,
        stay.subject_id,
      ]),
    );
    const serializeStays = (cohort, getSubjectId) =>
      cohort.ids.map((id, row) => {
        const vitals = ['systolic-pressure', 'temperature'].map((attribute) =>
          getMeasurements(cohort, id, attribute)
            .filter(([hour]) => hour <= 48)
            .map(([hour, value]) => `${hour.toFixed(4)} ${value.toFixed(1)}`),
        );
        return JSON.stringify([getSubjectId(id), cohort.labels[row], vitals]);
      });
    assert.deepEqual(
      serializeStays(raw, (id) => subjects.get(id)).sort(),
      serializeStays(benchmark, (id) => id.split('_')[0]).sort(),
    );
  });
});

describe('the MIMIC-IV demo', () => {
  it('loses its first-day saturations under 80% that are venous blood gases', async () => {
    const countLowSaturations = async (extraction) => {
      const cohort = await readRealCohort('mimic4', 'mimic-iv-demo', {
        ...(await getSuggestedOptions('mimic4', 'mimic-iv-demo')),
        ...{ selection: 'first-stay', window: 24, extraction },
      });
      return cohort.ids
        .flatMap((id) => getMeasurements(cohort, id, 'oxygen-saturation'))
        .filter(([hour, value]) => hour <= 24 && value < 80).length;
    };
    assert.deepEqual(
      [await countLowSaturations('published'), await countLowSaturations('corrected')],
      [28, 2],
    );
  });
});

describe('PhysioNet 2012', () => {
  it('has 8,000 stays, 13 inputs and the published deaths', async () => {
    const cohort = await readRealCohort('physionet-2012', 'physionet-2012');
    assert.deepEqual(
      [cohort.size, listInputNames(cohort).length, countEvents(cohort, 'hospital-death')],
      [8000, 13, 1122],
    );
    assert.equal(countEvents(cohort, 'five-day-death'), 387);
    assert.equal(cohort.outcomes['five-day-death'].occurred.filter(Number.isNaN).length, 55);
  });

  it('has 1,901 stays with AKI by creatinine, 1,621 of them after hour 12', async () => {
    const { flow } = await readRealCohort('physionet-2012', 'physionet-2012', {
      outcome: 'aki',
      aki: { urine: false },
    });
    assert.deepEqual([flow[0].events, flow.at(-1).events], [1901, 1621]);
  });
});

describe('the demos that lack a table', () => {
  const demos = { mimic4: 'mimic-iv-demo', eicu: 'eicu-demo', meds: 'mimic-iv-demo-meds' };

  it('name it, and the setting that supplies it', async () => {
    const expectedErrors = {
      mimic4: /chartevents.*tables: /,
      eicu: /nurseCharting, lab.*tables: /,
      meds: /data\/train.*tables: /,
    };
    for (const [format, name] of Object.entries(demos))
      await assert.rejects(
        listCohortFiles(cohortOptions.parse({ format, path: getRealDataPath(name) })),
        expectedErrors[format],
      );
  });

  it('give the same stays, outcomes and vital signs from MIMIC-IV and from its MEDS copy', async () => {
    const [tables, meds] = [
      await readRealCohort('mimic4', demos.mimic4, {
        ...(await getSuggestedOptions('mimic4', demos.mimic4)),
        selection: 'first-stay',
      }),
      await readRealCohort('meds', demos.meds, {
        ...(await getSuggestedOptions('meds', demos.meds)),
        selection: 'first-stay',
      }),
    ];
    assert.deepEqual([tables.flow[0].events, meds.flow[0].events], [20, 20]);
    const serializeStays = (cohort) => {
      const [death, aki] = ['hospital-death', 'aki'].map((name) => getOutcomesById(cohort, name));
      const getEarlyHeartRates = (id) =>
        getMeasurements(cohort, id, 'heart-rate').filter(([hour]) => hour <= 48);
      return cohort.ids.map((id) => JSON.stringify([death[id], aki[id], getEarlyHeartRates(id)])).sort();
    };
    assert.deepEqual(serializeStays(meds), serializeStays(tables));
  });

  it('give an eICU cohort from the monitor tables and the subset of lab', async () => {
    const cohort = await readRealCohort('eicu', demos.eicu, await getSuggestedOptions('eicu', demos.eicu));
    assert.deepEqual([cohort.flow[0].records, cohort.flow[0].events], [2520, 217]);
    assert.deepEqual([cohort.size, countEvents(cohort, 'hospital-death')], [432, 48]);
    assert.ok(
      listInputNames(cohort).includes('systolic-pressure') && !listInputNames(cohort).includes('heart-rate'),
    );
  });
});
