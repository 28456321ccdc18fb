import assert from 'node:assert/strict';
import { join } from 'node:path';
import { rollup, sum } from 'd3-array';
import { getAttributes } from '#lib/cohort/attributes.ts';
import { computeNews2 } from '#lib/cohort/news2.ts';
import { createRecordAccessor, getZones, loadCaseSet, saveCaseSet } from '#lib/test-cases/case-set.ts';
import {
  countCases,
  generateCaseBatches,
  generateCases,
  selectCasesForPredictor,
} from '#lib/test-cases/generate.ts';
import { getResponsivenessSchema } from '#lib/test-cases/options.ts';
import { scoreCases } from '#lib/test-cases/score.ts';
import { findZone, loadLaboratoryZones, loadZones } from '#lib/test-cases/zones.ts';
import { assertClose, createTempDirectory } from '../support/helpers.ts';
import {
  computeMean,
  computeRecordNews2,
  createRulePredictor,
  designCaseSet,
  loadCancerCohort,
  loadIcuCohort,
  loadSplitCohort,
  news2Vitals,
} from './support.ts';

const twoBaseRecords = { seeds: { count: 2 } };
const countCasesByFamily = ({ families }) =>
  rollup(
    families,
    ([{ caseSpecs }]) => caseSpecs.length,
    ({ suite, name }) => `${suite} ${name}`,
  );

describe('zones', () => {
  it('score NEWS2 at the edges of its bands', () => {
    const pointsByAttribute = {
      'heart-rate': { 40: 3, 41: 1, 50: 1, 51: 0, 90: 0, 91: 1, 110: 1, 111: 2, 130.4: 2, 131: 3 },
      temperature: { 35: 3, 35.1: 1, 36: 1, 36.1: 0, 38: 0, 38.05: 1, 39: 1, 39.1: 2 },
      'systolic-pressure': { 90: 3, 91: 2, 101: 1, 111: 0, 219: 0, 220: 3 },
      'respiratory-rate': { 8: 3, 9: 1, 12: 0, 21: 2, 25: 3 },
      'oxygen-saturation': { 91: 3, 92: 2, 94: 1, 96: 0, NaN: 0 },
    };
    for (const [name, points] of Object.entries(pointsByAttribute))
      for (const value in points)
        assert.equal(computeNews2({ [name]: Number(value) }), points[value], `${name} ${value}`);
  });

  it('each cite a source, and lie within the valid range of cleaning', () => {
    for (const site of ['breast', 'lung']) {
      for (const { name, range, zones } of [...loadZones({ site }).values(), ...loadLaboratoryZones()]) {
        const [low, high] = getAttributes().get(name).valid;
        assert.ok(low <= range[0] && range[1] <= high, name);
        for (const { source } of zones) assert.ok(source.length > 40, `${name}: ${source}`);
      }
    }
  });

  it('are rejected if they are out of order, or if the normal value is critical', () => {
    const getParseError = (zones, normal = 1) =>
      getResponsivenessSchema().safeParse({
        attributes: { lactate: { normal, range: [0, 20], resolution: 1, zones } },
      }).error?.message;
    assert.match(
      getParseError([{ name: 'a', up_to: 4 }, { name: 'b', up_to: 2 }, { name: 'c' }]),
      /lowest up/,
    );
    assert.match(getParseError([{ name: 'a' }, { name: 'b' }]), /up_to/);
    assert.match(getParseError([{ name: 'a', up_to: 5.9 }, { name: 'b' }]), /`resolution` of which/);
    assert.match(
      getParseError(
        [
          { name: 'a', up_to: 4 },
          { name: 'b', critical: true },
        ],
        9,
      ),
      /outside the critical/,
    );
  });
});

describe('base records', () => {
  it('are test survivors whose vitals average a NEWS2 of zero', async () => {
    const data = await loadIcuCohort();
    const caseSet = await designCaseSet(data, { suites: ['single'] });
    const accessor = createRecordAccessor(caseSet);
    assert.ok(caseSet.baseRecords.length >= 12);
    for (const { id, record } of caseSet.baseRecords) {
      const rowIndex = data.cohort.ids.indexOf(id);
      assert.ok(data.split.test.includes(rowIndex) && data.cohort.labels[rowIndex] === 0);
      assert.equal(
        computeRecordNews2((name) => accessor.readSeries(record, name).values, news2Vitals, computeMean),
        0,
      );
    }
  });

  it('name the strictest criterion when too few qualify', async () => {
    await assert.rejects(
      designCaseSet(await loadIcuCohort(), { seeds: { rule: 'paper', bounds: { 'heart-rate': [1, 2] } } }),
      {
        name: 'InputError',
        message: /5 are needed. The criterion "mean heart-rate from 1 to 2" removed the most/,
      },
    );
    const emptySet = await designCaseSet(await loadIcuCohort(), {
      seeds: { rule: 'survivors', bounds: { 'heart-rate': [1, 2] } },
    });
    assert.deepEqual(emptySet.families, []);
    assert.match(emptySet.notTested[0].reason, /heart-rate from 1 to 2/);
  });
});

describe('test cases', () => {
  it('are coherent, stay in their zone in every hour, and have a control measured at the same times', async () => {
    const caseSet = await designCaseSet(await loadIcuCohort(), {
      ...twoBaseRecords,
      suites: ['single', 'multi', 'gcs', 'ramp', 'laboratory'],
    });
    const [accessor, zones] = [createRecordAccessor(caseSet), getZones(caseSet)];
    let control;
    for (const { record, group, specIndex, id } of generateCases(caseSet)) {
      const { family, baseRecord } = group;
      const readValues = (name) => accessor.readSeries(record, name).values;
      if (specIndex < 0) control = record;
      record.series.forEach((series, channelIndex) => {
        if (series === baseRecord.record.series[channelIndex])
          assert.equal(control.series[channelIndex], series);
        assert.deepEqual(series.hours, control.series[channelIndex].hours);
        assert.ok(series.values.every(Number.isFinite), id);
      });
      if (Object.keys(family.control).some((name) => name.endsWith('pressure'))) {
        const [systolic, diastolic] = [readValues('systolic-pressure'), readValues('diastolic-pressure')];
        assert.ok(diastolic.every((value, hour) => value > 0 && value < systolic[hour]));
        assertClose(
          readValues('mean-pressure'),
          systolic.map((value, hour) => (value + 2 * diastolic[hour]) / 3),
        );
      }
      if (family.suite === 'gcs')
        assert.equal(
          readValues('gcs-total')[0],
          sum(['eye', 'motor', 'verbal'], (part) => readValues(`gcs-${part}`)[0]),
        );
      assert.ok(readValues('oxygen-saturation').every((value) => value <= 100));
      if (family.suite !== 'single') continue;
      const expectedZone = family.caseSpecs[specIndex]?.zone ?? 'normal';
      assert.ok(
        readValues(family.name).every(
          (value) => findZone(zones.get(family.name), value).name === expectedZone,
        ),
      );
    }
    const gcsCaseCounts = [...countCasesByFamily(caseSet)]
      .filter(([name]) => name.startsWith('gcs'))
      .map(([, size]) => size);
    assert.deepEqual(gcsCaseCounts, [120, 24, 20, 30]);
  });

  it('keep stage and examined nodes consistent with tumour size and positive nodes', async () => {
    const caseSet = await designCaseSet(await loadCancerCohort(), twoBaseRecords);
    const accessor = createRecordAccessor(caseSet);
    const getLabel = (record, name) => {
      const index = caseSet.layout.staticFeatures.findIndex((feature) => feature.name === name);
      return caseSet.layout.staticFeatures[index].categories[record.staticFeatures[index]].label;
    };
    const stages = new Map();
    for (const { record, group, specIndex } of generateCases(caseSet)) {
      const [positive, examined] = ['positive-nodes', 'examined-nodes'].map(
        (name) => accessor.readSeries(record, name).values[0],
      );
      assert.ok(!(positive > examined));
      if (group.family.name !== 'tumour-size + positive-nodes' || specIndex < 0) continue;
      const { zone } = group.family.caseSpecs[specIndex];
      assert.equal(
        `${getLabel(record, 't-stage')} + ${getLabel(record, 'n-stage')}`,
        zone.replace('T0', 'T1'),
      );
      stages.set(zone, getLabel(record, 'stage'));
    }
    const expected = {
      'T1 + N0': 'IA',
      'T2 + N1': 'IIB',
      'T3 + N0': 'IIB',
      'T3 + N1': 'IIIA',
      'T1 + N3': 'IIIC',
    };
    for (const [zone, stage] of Object.entries(expected)) assert.equal(stages.get(zone), stage);
  });

  it('are the same after saving, in any batch size and whatever other suites run', async () => {
    const caseSet = await designCaseSet(await loadIcuCohort(), {
      ...twoBaseRecords,
      suites: ['single', 'ramp'],
    });
    const directory = createTempDirectory();
    await saveCaseSet(
      directory,
      await designCaseSet(await loadIcuCohort(), { ...twoBaseRecords, suites: ['ramp'] }),
    );
    const loadedCases = [...generateCaseBatches(await loadCaseSet(directory), 7)].flatMap(
      ({ cases }) => cases,
    );
    const loadedRecordsById = new Map(loadedCases.map(({ id, record }) => [id, record]));
    const allCases = [...generateCases(caseSet)];
    assert.equal(new Set(allCases.map(({ id }) => id)).size, countCases(caseSet));
    const ramps = allCases.filter(({ group }) => group.family.suite === 'ramp');
    assert.equal(ramps.length, loadedRecordsById.size);
    for (const { id, record } of ramps) assert.deepEqual(loadedRecordsById.get(id), record);
    const reseeded = await designCaseSet(
      await loadIcuCohort(),
      { ...twoBaseRecords, suites: ['ramp'] },
      { seed: 2 },
    );
    assert.ok(!loadedRecordsById.has(generateCases(reseeded).next().value.id));
  });

  it('can be listed in advance, exactly as they will be scored', async () => {
    const data = await loadIcuCohort();
    const [caseSet, model, scoredIds] = [
      await designCaseSet(data, twoBaseRecords),
      createRulePredictor(data.cohort, 1, () => 0, ['ph']),
      [],
    ];
    await scoreCases(caseSet, {
      ...model,
      predict: (batch) => scoredIds.push(...batch.ids) && model.predict(batch),
    });
    assert.deepEqual(
      scoredIds,
      Array.from(generateCases(selectCasesForPredictor(caseSet, model)), ({ id }) => id),
    );
  });

  it("follow the paper's grids and noise under its protocol", async () => {
    const caseSet = await designCaseSet(
      await loadIcuCohort(),
      { seeds: { rule: 'survivors', count: 100 } },
      { paper: true },
    );
    const counts = {
      'single diastolic-pressure': 250,
      'single glucose': 580,
      'single oxygen-saturation': 101,
      'multi systolic-pressure + diastolic-pressure': 3500,
      'multi temperature + ph': 900,
    };
    for (const [name, count] of Object.entries(counts))
      assert.equal(countCasesByFamily(caseSet).get(name), count, name);
    assert.equal(caseSet.testSetCount, 5);
    const family = caseSet.families.find(({ name }) => name === 'glucose');
    const accessor = createRecordAccessor(caseSet);
    const errors = [
      ...generateCases({
        ...caseSet,
        families: [{ ...family, caseSpecs: family.caseSpecs.slice(100, 120) }],
      }),
    ]
      .filter(({ specIndex }) => specIndex >= 0)
      .flatMap(({ record, specIndex }) =>
        [...accessor.readSeries(record, 'glucose').values].map((value) => value - 120 - specIndex),
      );
    assert.ok(errors.every((error) => Math.abs(error) <= 24));
    assertClose(Math.sqrt(computeMean(errors.map((error) => error ** 2))), 0.2839 * 48, 0.25);
    assert.equal(
      countCasesByFamily(await designCaseSet(await loadCancerCohort(), {}, { paper: true })).get(
        'single tumour-size',
      ),
      4297,
    );
  });
});

describe('custom cases', () => {
  const zones = [
    { name: 'normal', up_to: 4 },
    { name: 'high', critical: true },
  ];
  const lactate = { normal: 1, range: [0.5, 15], resolution: 0.1, zones };

  it('define attributes, conditions and suites without code, also for a plain table', async () => {
    const rows = Array.from(
      { length: 80 },
      (_, rowIndex) =>
        `${rowIndex},${rowIndex % 4 ? 'home' : 'died'},${60 + (rowIndex % 19)},1.${rowIndex % 9}`,
    );
    const data = await loadSplitCohort({
      format: 'table',
      path: join(
        createTempDirectory({ 'ward.csv': ['id,status,pulse,lac', ...rows].join('\n') }),
        'ward.csv',
      ),
      id: 'id',
      outcome: { column: 'status', event: 'died' },
      features: ['pulse', 'lac'],
      attributes: { 'heart-rate': 'pulse', lactate: 'lac' },
    });
    const conditions = { 'lactic shock': { values: { lactate: [5, 9], 'heart-rate': 140 } } };
    const caseSet = await designCaseSet(data, {
      attributes: { lactate },
      custom: { labs: { attributes: ['lactate'], conditions } },
    });
    const { baseRecordResults, notTested } = await scoreCases(
      caseSet,
      createRulePredictor(data.cohort, 4.05, (readValues) => readValues('lactate')[0]),
    );
    const matchFamily = (suite, attribute) => (row) => row.suite === suite && row.attribute === attribute;
    const getCaughtFraction = (...family) =>
      computeMean(
        baseRecordResults
          .filter(matchFamily(...family))
          .flatMap((row) => (row.critical ? row.caught / row.cases : [])),
      );
    assert.deepEqual(
      [
        getCaughtFraction('labs', 'lactate'),
        getCaughtFraction('labs', 'lactic shock'),
        getCaughtFraction('single', 'heart-rate'),
      ],
      [1, 1, 0],
    );
    assert.match(notTested.find(matchFamily('single', 'glucose')).reason, /cohort has no glucose/);
    assert.match(notTested.find(matchFamily('ramp', 'heart-rate')).reason, /no course over time/);
    await assert.rejects(
      designCaseSet(data, { custom: { labs: { attributes: ['lactat'] } } }),
      /"lactat" has no zones/,
    );
  });

  it('come from a file that clinicians labelled', async () => {
    const data = await loadIcuCohort();
    const createLabeledSection = (text) => ({
      ...twoBaseRecords,
      suites: [],
      labelled: join(createTempDirectory({ 'cases.csv': text }), 'cases.csv'),
    });
    const file =
      'case,critical,hour,Heart Rate,temperature\ncrash,yes,47,150,\ncrash,yes,2,80,\nwarm,no,,,37.8\n';
    const caseSet = await designCaseSet(data, createLabeledSection(file));
    const [control, crash, , warm] = Array.from(generateCases(caseSet), ({ record }) => record);
    const readValues = (record, name) =>
      Object.values(createRecordAccessor(caseSet).readSeries(record, name)).map((part) => part.join());
    const { hours, values } = createRecordAccessor(caseSet).readSeries(
      caseSet.baseRecords[0].record,
      'heart-rate',
    );
    const keepEarlier = (readings) => readings.filter((_, index) => hours[index] < 2);
    const expectedHours = [...keepEarlier(hours), 2, 47].join();
    assert.deepEqual(readValues(crash, 'heart-rate'), [
      expectedHours,
      [...keepEarlier(values), 80, 150].join(),
    ]);
    assert.deepEqual(readValues(control, 'heart-rate'), [
      expectedHours,
      [...keepEarlier(values), 72, 72].join(),
    ]);
    assert.equal(readValues(warm, 'temperature')[1], Array(48).fill(37.8).join());
    assert.deepEqual(
      caseSet.families.map(({ caseSpecs }) => caseSpecs[0].critical),
      [true, false],
    );

    const exported =
      'Case;Critical;Hour;Heart Rate;Temperature\r\ncrash;Yes;47;150;NA\r\nCrash ;;2;80;\r\n;;;;\r\nwarm;No;;;37,8\r\n';
    assert.deepEqual((await designCaseSet(data, createLabeledSection(exported))).families, caseSet.families);

    const errorsByFileText = {
      'case,critical,pulsee\na,yes,150': /"pulsee": this is no attribute/,
      'case,critical,heart-rate\na,maybe,150': /row 1 .*yes or no/,
      'case,critical,heart-rate\na,yes,fast': /row 1 .*not a number/,
      'case,critical,temperature\na,yes,103': /from 14.2 to 47\. Check its unit/,
      'case,critical,hour,heart-rate\na,yes,60,150': /from 0 to 48/,
    };
    for (const [text, message] of Object.entries(errorsByFileText))
      await assert.rejects(designCaseSet(data, createLabeledSection(text)), { name: 'InputError', message });
  });
});
