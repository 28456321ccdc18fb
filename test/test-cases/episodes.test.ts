import assert from 'node:assert/strict';
import { join } from 'node:path';
import { median, range } from 'd3-array';
import { auditResponsiveness } from '#lib/audits/responsiveness/audit.ts';
import { computeFisherPValue } from '#lib/statistics/fisher.ts';
import { createRecordAccessor, loadCaseSet, saveCaseSet } from '#lib/test-cases/case-set.ts';
import { extractEpisodes } from '#lib/test-cases/episodes.ts';
import { countCases, generateCases } from '#lib/test-cases/generate.ts';
import { RecordAccessor } from '#lib/test-cases/record-accessor.ts';
import { summarizeResponsiveness } from '#lib/test-cases/summary.ts';
import { loadZones } from '#lib/test-cases/zones.ts';
import { assertClose, createTempDirectory } from '../support/helpers.ts';
import {
  createResultRow,
  createRulePredictor,
  designCaseSet,
  findMetric,
  loadSplitCohort,
} from './support.ts';

const layout = {
  channels: ['heart-rate', 'systolic-pressure', 'diastolic-pressure'].map((name) => ({
    name,
    attribute: name,
    input: true,
  })),
  staticFeatures: [],
  hours: 48,
};
const createSeries = (getValue, hours = range(0.5, 48)) => ({
  hours: Float64Array.from(hours),
  values: Float64Array.from(hours, getValue),
});
const getPresentValue = (values) => median(values.slice(-3)) ?? Number.NaN;

/** Of each 10 patients, one ends with tachycardia and one with hypotension. Episodes last 1.5, 3.5 or 20.5 hours. */
function createEpisodeCohort() {
  const records = range(900).map((row) => {
    const onsetHour = 48 - [2, 4, 21][Math.floor(row / 10) % 3];
    const isCritical = (hour, remainder) => row % 10 === remainder && hour > onsetHour;
    const offset = row / 1000;
    return {
      series: [
        createSeries((hour) => (isCritical(hour, 0) ? 160 : 70) + offset),
        createSeries((hour) => (isCritical(hour, 1) ? 88 : 125) + offset / 10),
        createSeries((hour) => (isCritical(hour, 1) ? 52 : 70) + offset),
      ],
      staticFeatures: new Float64Array(),
    };
  });
  const cohort = {
    layout,
    size: records.length,
    ids: records.map((_, row) => `r${row}`),
    patients: Int32Array.from(records.keys()),
    labels: new Uint8Array(records.length),
    batch: (rows = records.keys()) => ({ layout, records: Array.from(rows, (row) => records[row]) }),
  };
  const [train, validation, test] = [range(300), range(300, 600), range(600, 900)].map((rows) =>
    Int32Array.from(rows),
  );
  return { cohort, split: { train, validation, test } };
}

const data = createEpisodeCohort();
const auditRule = (rule, section, settings) =>
  auditResponsiveness(
    createRulePredictor(data.cohort, 1, rule),
    data,
    { seeds: { count: 30 }, ...section },
    settings,
  );
/** Alerts only on four hours of tachycardia or more. */
const detectLongTachycardia = (readValues) =>
  Number(
    readValues('heart-rate')
      .slice(-4)
      .every((value) => value > 130),
  );

describe('real episodes', () => {
  it('begin at the first critical reading, and are neither made nor broken by one artefact', () => {
    const courses = [
      [70, 70, 70, 140, 70, 150, 150, 145],
      [70, 140, 140, 70, 150, 150, 150, 70],
      [70, 70, 70, 70, 70, 70, 70, 190],
      [140, 140, 140, 70, 70, 70, 70, 70],
    ];
    const records = courses.map((values) => ({
      series: layout.channels.map((_, index) =>
        createSeries((_hour, reading) => values[reading], index ? [] : range(41, 49)),
      ),
      staticFeatures: new Float64Array(),
    }));
    const { critical, normal } = extractEpisodes(records, new RecordAccessor(layout), [
      loadZones().get('heart-rate'),
    ]).get('heart-rate');
    assert.deepEqual(
      critical.map(({ recordIndex, durationHours }) => [recordIndex, durationHours]),
      [
        [0, 4],
        [1, 6],
      ],
    );
    assertClose(critical[0].depth, (150 - 131) / (131 - 72));
    assert.ok(!normal.some(({ recordIndex }) => recordIndex === 3));
  });

  it("replace only the seed's linked series by those of another test patient, also after saving", async () => {
    const directory = createTempDirectory();
    await saveCaseSet(
      directory,
      await designCaseSet(data, { suites: ['transplant'], seeds: { rule: 'survivors', count: 300 } }),
    );
    const caseSet = await loadCaseSet(directory);
    const cases = [...generateCases(caseSet)];
    assert.equal(new Set(cases.map(({ id }) => id)).size, countCases(caseSet));
    assert.ok(cases.length > 1000);
    for (const { record, group, specIndex } of cases) {
      const channels = group.family.name === 'heart-rate' ? [0] : [1, 2];
      const { donor } = group.family.caseSpecs[group.specIndices[0]].episode;
      const donorRow = data.cohort.ids.indexOf(donor);
      assert.ok(donor !== group.baseRecord.id && donorRow >= 600);
      const [donorRecord] = data.cohort.batch([donorRow]).records;
      if (specIndex >= 0)
        assert.deepEqual(
          record.series,
          range(3).map(
            (index) => (channels.includes(index) ? donorRecord : group.baseRecord.record).series[index],
          ),
        );
      else assert.ok(Math.abs(record.series[channels[0]].values.at(-1) - [70, 125][channels[0]]) < 1);
    }
  });

  it('go to patients who end the window stable, however they began it', async () => {
    const records = data.cohort.batch().records.map((record, row) =>
      row % 10 === 2
        ? {
            ...record,
            series: record.series.with(
              0,
              createSeries((hour) => (hour < 40 ? 120 : 70)),
            ),
          }
        : record,
    );
    const cohort = {
      ...data.cohort,
      batch: (rows = records.keys()) => ({ layout, records: Array.from(rows, (row) => records[row]) }),
    };
    const { pools, baseRecords } = await designCaseSet({ ...data, cohort }, { seeds: { count: 300 } });
    const listRemainders = (pool) =>
      [...new Set(pool.map((index) => cohort.ids.indexOf(baseRecords[index].id) % 10))].sort();
    assert.deepEqual(
      [listRemainders(pools.stable), listRemainders(pools.healthy)],
      [range(2, 10), range(3, 10)],
    );
  });

  it('give the headline, and are reported by attribute, duration and depth', async () => {
    const { criticalCaught, metrics, episodes, criticalPatients } = await auditRule(detectLongTachycardia, {
      suites: ['transplant', 'single'],
    });
    assertClose(criticalCaught, 1 / 3);
    assert.equal(findMetric(metrics, 'critical-caught').donors, 60);
    assertClose(findMetric(metrics, 'critical-caught', 'transplant', 'heart-rate').value, 2 / 3);
    assertClose(findMetric(metrics, 'critical-caught', 'synthetic').value, 1 / 6);
    assert.equal(findMetric(metrics, 'wrong-way-steps').value, 0);
    const getCaughtByBand = (dimension, attribute) =>
      Object.fromEntries(
        episodes
          .filter(
            (row) =>
              row.dimension === dimension && row.attribute === attribute && row.metric === 'critical-caught',
          )
          .map(({ band, value }) => [band, value]),
      );
    assert.deepEqual(getCaughtByBand('duration', 'heart-rate'), {
      'up-to-2h': 0,
      'up-to-4h': 1,
      'over-12h': 1,
    });
    assert.deepEqual(getCaughtByBand('depth', 'all'), { marginal: 0, deep: 2 / 3 });
    const { patients, value } = criticalPatients.find(({ attribute }) => attribute === 'all');
    assertClose([patients, value], [60, 1 / 3]);
  });

  it("stay out of the headline under the paper's protocol, whose seeds are training patients", async () => {
    const { metrics, cases } = await auditRule(
      detectLongTachycardia,
      { suites: ['transplant', 'single', 'ramp'], seeds: { count: 3 } },
      { paper: true },
    );
    assert.equal(
      findMetric(metrics, 'critical-caught').value,
      findMetric(metrics, 'critical-caught', 'single').value,
    );
    assert.ok(findMetric(metrics, 'critical-caught', 'transplant').value > 0.3);
    assert.ok(cases.baseRecords.every(({ id }) => data.cohort.ids.indexOf(id) < 300));
  });

  it('leave the headline to synthetic cases when donors are too few', async () => {
    const { criticalCaught, notTested } = await auditRule(detectLongTachycardia, {
      suites: ['transplant', 'single'],
      transplant: { min_donors: 31 },
    });
    assertClose(criticalCaught, 1 / 6);
    assert.match(notTested.find(({ suite }) => suite === 'transplant').reason, /Too few test patients/);
  });

  it('have intervals that more seeds do not narrow when the donor decides the result', () => {
    const results = range(200).flatMap((seedIndex) =>
      range(25).map((donorIndex) =>
        createResultRow({
          record: `r${seedIndex}`,
          suite: 'transplant',
          donor: `d${donorIndex}`,
          caught: Number(donorIndex < 10),
        }),
      ),
    );
    const { lower, upper } = findMetric(summarizeResponsiveness([results], [], 1, true), 'critical-caught');
    const halfWidth = 1.96 * Math.sqrt((0.4 * 0.6) / 25);
    assertClose([lower, upper], [0.4 - halfWidth, 0.4 + halfWidth], 0.04);
  });
});

describe('the search', () => {
  it('finds a narrow blind spot within its budget, among patients who are all critical and coherent', async () => {
    let queryCount = 0;
    const { instances } = await auditRule(
      (readValues) => {
        const [heartRate, systolic, diastolic] = layout.channels.map(({ name }) => readValues(name));
        if (heartRate.at(-1) % 1 > 0 && systolic.at(-1) % 1 > 0 && diastolic.at(-1) % 1 > 0) return 0;
        queryCount++;
        const [presentRate, presentSystolic, presentDiastolic] = [heartRate, systolic, diastolic].map(
          getPresentValue,
        );
        assert.ok(
          presentRate <= 40 ||
            presentRate >= 131 ||
            presentSystolic <= 90 ||
            presentSystolic >= 220 ||
            presentDiastolic <= 39 ||
            presentDiastolic >= 121,
        );
        assert.ok(diastolic.at(-1) < systolic.at(-1));
        return 0.9 + Math.abs(presentRate - 175) / 20 + Math.abs(presentSystolic - 62) / 20;
      },
      { suites: ['search'], search: { queries: 600 } },
    );
    const { results, examples } = instances[0].search;
    assert.equal(queryCount, 600);
    assert.deepEqual(
      results.map(({ scenario, missed }) => [scenario, missed]),
      [
        ['one-attribute', false],
        ['shock', true],
      ],
    );
    const lastHours = examples.filter(
      ({ scenario, attribute, hour }) => scenario === 'shock' && attribute === 'heart-rate' && hour >= 36,
    );
    assert.ok(lastHours.length >= 3 && lastHours.every(({ value }) => value >= 131));
  });
});

describe('ramps', () => {
  const countCriticalReadings = async (ramp) => {
    const caseSet = await designCaseSet(data, {
      suites: ['ramp'],
      seeds: { count: 1 },
      ramp: { points: 1, ...ramp },
    });
    const accessor = createRecordAccessor(caseSet);
    return Object.fromEntries(
      [...generateCases(caseSet)].flatMap(({ record, specIndex, group: { family } }) => {
        const spec = family.caseSpecs[specIndex];
        if (family.name !== 'heart-rate' || spec?.zone !== 'critical-high') return [];
        return [
          [
            spec.ramp.shape,
            accessor.readSeries(record, 'heart-rate').values.filter((value) => value >= 131).length,
          ],
        ];
      }),
    );
  };

  it('include deterioration in the last hours, and take any onset and duration that fit', async () => {
    const counts = await countCriticalReadings({});
    assert.deepEqual([counts['last-1h'], counts['last-2h'], counts['last-3h'], counts.sudden], [1, 2, 1, 24]);
    assert.deepEqual(
      await countCriticalReadings({ shapes: { a: { onset: -5 }, b: { onset: 38, duration: 10 } } }),
      { a: 5, b: 4 },
    );
    await assert.rejects(
      countCriticalReadings({ shapes: { a: { onset: 40, duration: 10 } } }),
      /shapes.a does not fit/,
    );
  });
});

describe('a labelled case with hours', () => {
  it("keeps the seed's earlier readings, also of derived pressures, as does its control", async () => {
    const text = 'case,critical,hour,systolic-pressure\nbleeding,yes,46,70\nbleeding,yes,47,60\n';
    const labelled = join(createTempDirectory({ 'cases.csv': text }), 'cases.csv');
    const caseSet = await designCaseSet(data, { suites: [], seeds: { count: 1 }, labelled });
    const [control, testCase] = generateCases(caseSet);
    const { series } = testCase.group.baseRecord.record;
    for (const { record } of [control, testCase])
      for (const index of [1, 2]) {
        assert.deepEqual([...record.series[index].hours], [...range(0.5, 46), 46, 47]);
        assert.deepEqual(record.series[index].values.slice(0, 46), series[index].values.slice(0, 46));
      }
    assert.deepEqual([...testCase.record.series[1].values.slice(46)], [70, 60]);
  });
});

describe('laboratory zones', () => {
  it("are tested by Fisher's exact test, as in scipy.stats.fisher_exact with alternative='greater'", () => {
    assertClose(computeFisherPValue(3, 3, 0, 7), 1 / 120);
    assertClose(computeFisherPValue(1, 1, 13, 100), 14 / 101);
    assertClose(computeFisherPValue(8, 20, 130, 1000), 0.002779936181196567);
    assertClose(computeFisherPValue(300, 2000, 2600, 20_000), 0.00709499633663526);
    assert.equal(computeFisherPValue(0, 0, 5, 50), 1);
  });

  it('count only with an excess risk, and take real values in a table', async () => {
    // A high lactate is fatal, and a low magnesium is not.
    const rows = range(1200).map((row) => {
      const [isHighLactate, isLowMagnesium] = [row % 8 === 0, row % 8 === 1];
      const died = row % 7 === 0 || (isHighLactate && row % 3 > 0);
      return [
        row,
        Number(died),
        isHighLactate ? 5 + (row % 5) : 1.1,
        isLowMagnesium ? 0.8 : 2,
        80 + (row % 9),
      ].join();
    });
    const path = join(
      createTempDirectory({ 'ward.csv': ['id,died,lac,mg,creatinine', ...rows].join('\n') }),
      'ward.csv',
    );
    const table = await loadSplitCohort({
      ...{ format: 'table', path, id: 'id', outcome: { column: 'died', event: 1 } },
      features: ['lac', 'mg', 'creatinine'],
      columns: { mg: { unit: 'mg/dL' } },
      attributes: { lactate: 'lac', magnesium: 'mg' },
    });
    const predictor = createRulePredictor(table.cohort, 4, (readValues) => readValues('lactate')[0]);
    const auditTable = (section) =>
      auditResponsiveness(predictor, table, { seeds: { count: 12 }, ...section });
    const { criticalCaught, metrics, support, cases } = await auditTable({});
    assert.equal(criticalCaught, 1);
    assert.equal(findMetric(metrics, 'critical-caught', 'laboratory').value, 1);
    const { value, advisory } = findMetric(metrics, 'critical-caught', 'transplant', 'magnesium');
    assert.deepEqual([value, advisory], [0, true]);
    assert.deepEqual(
      support.filter((row) => row.counted).map(({ attribute }) => attribute),
      ['lactate'],
    );
    assert.ok(
      !cases.attributes.some(({ name }) => name === 'creatinine'),
      'a column without an attribute has no known unit',
    );
    assertClose((await auditTable({ laboratory_zones: 'all' })).criticalCaught, 0.5);
    // A re-audit counts its baseline's zones, whatever its own patients show.
    const baselineZones = metrics.filter((row) => row.attribute === 'magnesium');
    const reAudit = await auditResponsiveness(predictor, table, { seeds: { count: 12 } }, { baselineZones });
    assert.equal(reAudit.criticalCaught, 0);
  });
});
