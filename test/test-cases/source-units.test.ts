// Hospital-specific column names, units and short windows, tested with rules whose verdicts can be derived by hand.
import assert from 'node:assert/strict';
import { join } from 'node:path';
import { auditResponsiveness } from '#lib/audits/responsiveness/audit.ts';
import { wrapWithGuard } from '#lib/learners/guard.ts';
import { createGuard } from '#lib/repair/attributes.ts';
import { repairOption } from '#lib/repair/options.ts';
import { createRecordAccessor, getZones } from '#lib/test-cases/case-set.ts';
import { generateCases } from '#lib/test-cases/generate.ts';
import { findZone, loadZones } from '#lib/test-cases/zones.ts';
import { assertClose, createTempDirectory } from '../support/helpers.ts';
import {
  createRulePredictor,
  designCaseSet,
  findMetric,
  loadCancerCohort,
  loadIcuCohort,
  loadSplitCohort,
} from './support.ts';

const twoBaseRecords = { seeds: { count: 2 } };
const createCsvFile = (text) => join(createTempDirectory({ 'file.csv': text }), 'file.csv');

/** Lists each record of `caseSet`, with `readValues(attribute)` and whether it is a control. */
const listCaseRecords = (caseSet) =>
  Array.from(generateCases(caseSet), ({ record, specIndex, group }) => ({
    record,
    family: group.family,
    isControl: specIndex < 0,
    readValues: (attribute) => [...createRecordAccessor(caseSet).readSeries(record, attribute).values],
  }));

describe('a table with hospital-specific column names and units', () => {
  let data;
  before(async () => {
    const rows = Array.from({ length: 120 }, (_, rowIndex) =>
      [
        +(rowIndex % 4 === 0),
        60 + (rowIndex % 19),
        37,
        5.5,
        1.2,
        rowIndex % 5,
        ...([
          [1, 1, 1],
          [1, 1, ''],
        ][rowIndex] ?? [4, 6, 5]),
      ].join(),
    );
    data = await loadSplitCohort({
      format: 'table',
      path: createCsvFile(['died,hr,temp,glu,lac,marker,e,m,v', ...rows].join('\n')),
      outcome: { column: 'died' },
      features: ['hr', 'temp', 'glu', 'lac', 'marker', 'e', 'm', 'v'],
      attributes: {
        ...{ 'heart-rate': 'hr', temperature: 'temp', glucose: 'glu', lactate: 'lac' },
        ...{ 'gcs-eye': 'e', 'gcs-motor': 'm', 'gcs-verbal': 'v' },
      },
      columns: { glu: { unit: 'mmol/L' } },
    });
  });

  it("rejects zones under a column's name, or in its unit", async () => {
    const zones = [
      { name: 'normal', up_to: 14 },
      { name: 'high', critical: true },
    ];
    const attributeOptions = { normal: 6, range: [2, 40], resolution: 1, zones };
    await assert.rejects(
      designCaseSet(data, { attributes: { glu: attributeOptions } }),
      /"glu" is glucose.*in mg\/dL/,
    );
    await assert.rejects(
      designCaseSet(data, { attributes: { glucose: attributeOptions } }),
      /whatever its column's unit/,
    );
  });

  it("reads a labelled case in the column's unit, and leaves nothing abnormal in its control", async () => {
    const labelled = createCsvFile('case,critical,glu,lac,marker\nketoacidosis,yes,30,8,99');
    const [control, criticalCase] = listCaseRecords(
      await designCaseSet(data, { ...twoBaseRecords, suites: [], labelled }),
    );
    assertClose(criticalCase.readValues('glucose'), [540], 1);
    assert.deepEqual([criticalCase.readValues('lactate'), control.readValues('lactate')], [[8], [1.2]]);
    assert.ok(criticalCase.readValues('marker')[0] === 99 && control.readValues('marker')[0] < 5);
  });

  it("uses the column's unit when the column's name differs from its attribute only in punctuation", async () => {
    const rows = Array.from({ length: 80 }, (_, rowIndex) => `${+(rowIndex % 4 === 0)},1.${rowIndex % 9}`);
    const registry = await loadSplitCohort({
      format: 'table',
      path: createCsvFile(['died,tumour_size', ...rows].join('\n')),
      outcome: { column: 'died' },
      features: ['tumour_size'],
      attributes: { 'tumour-size': 'tumour_size' },
      columns: { tumour_size: { unit: 'cm' } },
    });
    const labelled = createCsvFile('case,critical,tumour_size\nlarge,yes,8');
    const [, large] = listCaseRecords(
      await designCaseSet(registry, { ...twoBaseRecords, suites: [], labelled }),
    );
    assert.deepEqual(large.readValues('tumour-size'), [80]);
  });

  it('triggers the guard from the GCS components alone', async () => {
    const guard = createGuard(repairOption.parse('guard'), loadZones(), data.cohort.layout);
    const { guard: guardAlerts } = await wrapWithGuard(
      createRulePredictor(data.cohort, 1, () => 0),
      guard,
    ).predict(data.cohort.batch([0, 1, 2]));
    assert.deepEqual([...guardAlerts], [1, 1, 0]);
  });

  it('counts the GCS once among the attributes that a model does not read', async () => {
    const countUntestedAttributes = async (excludedAttributes) => {
      const { metrics } = await auditResponsiveness(
        createRulePredictor(data.cohort, 1, () => 0, excludedAttributes),
        data,
        twoBaseRecords,
      );
      return findMetric(metrics, 'attributes-not-tested').value;
    };
    assert.equal(
      await countUntestedAttributes(['gcs-eye', 'gcs-motor', 'gcs-verbal']),
      (await countUntestedAttributes([])) + 1,
    );
  });
});

describe('a case that is labelled critical', () => {
  const isCritical = (caseSet, readValues, attribute) =>
    findZone(getZones(caseSet).get(attribute), readValues(attribute).at(-1)).critical;

  it('has a critical value when a six-vital set is restricted to two vital signs', async () => {
    const rows = Array.from(
      { length: 80 },
      (_, rowIndex) => `${+(rowIndex % 4 === 0)},${60 + (rowIndex % 19)},37`,
    );
    const data = await loadSplitCohort({
      format: 'table',
      path: createCsvFile(['died,hr,temp', ...rows].join('\n')),
      outcome: { column: 'died' },
      features: ['hr', 'temp'],
      attributes: { 'heart-rate': 'hr', temperature: 'temp' },
    });
    const caseSet = await designCaseSet(data, { ...twoBaseRecords, suites: ['multi'], multi: { draws: 50 } });
    const cases = listCaseRecords(caseSet).filter(
      ({ family, isControl }) => family.name === 'six-vitals-high' && !isControl,
    );
    assert.equal(cases.length, 100);
    assert.ok(
      cases.every(
        ({ readValues }) =>
          isCritical(caseSet, readValues, 'heart-rate') || isCritical(caseSet, readValues, 'temperature'),
      ),
    );
  });

  it('has a critical value at the end of a ramp in a short window', async () => {
    const longWindowSet = await designCaseSet(await loadIcuCohort(), { ...twoBaseRecords, suites: ['ramp'] });
    const caseSet = { ...longWindowSet, layout: { ...longWindowSet.layout, hours: 2 } };
    for (const { readValues, family, isControl } of listCaseRecords(caseSet))
      assert.equal(isCritical(caseSet, readValues, family.name), !isControl);
  });

  it('has the third pressure that the two specified pressures imply', async () => {
    const conditions = { low: { values: { 'systolic-pressure': [80, 90], 'mean-pressure': [50, 60] } } };
    const caseSet = await designCaseSet(await loadIcuCohort(), {
      ...twoBaseRecords,
      suites: [],
      custom: { shock: { conditions } },
    });
    for (const { readValues } of listCaseRecords(caseSet)) {
      const [systolic, mean, diastolic] = ['systolic', 'mean', 'diastolic'].map((name) =>
        readValues(`${name}-pressure`),
      );
      assert.ok(mean.every((value, hour) => diastolic[hour] < value && value < systolic[hour]));
    }
  });

  it("is staged by the TNM limits, regardless of the study's zones for tumour size", async () => {
    const zones = [
      { name: 'small', up_to: 60 },
      { name: 'large', critical: true },
    ];
    const attributes = { 'tumour-size': { normal: 10, range: [1, 150], resolution: 1, zones } };
    const caseSet = await designCaseSet(await loadCancerCohort(), {
      ...twoBaseRecords,
      suites: ['single'],
      attributes,
    });
    const index = caseSet.layout.staticFeatures.findIndex(({ name }) => name === 't-stage');
    const large = listCaseRecords(caseSet).filter(
      ({ family, readValues }) => family.name === 'tumour-size' && readValues(family.name)[0] > 50,
    );
    const stages = large.map(
      ({ record }) => caseSet.layout.staticFeatures[index].categories[record.staticFeatures[index]].label,
    );
    assert.deepEqual([...new Set(stages)], ['T3']);
  });
});

describe("the paper's noise", () => {
  let caseSet;
  before(async () => {
    caseSet = await designCaseSet(
      await loadIcuCohort(),
      { seeds: { rule: 'news2', count: 2 }, suites: ['single', 'multi'] },
      { paper: true },
    );
  });
  const listFamilyRecords = (name) =>
    listCaseRecords({ ...caseSet, families: caseSet.families.filter((family) => family.name === name) });

  it('leaves controls normal', () => {
    const controls = listFamilyRecords('six-vitals-high').filter(({ isControl }) => isControl);
    const rates = controls.flatMap(({ readValues }) => readValues('respiratory-rate'));
    assert.ok(rates.length > 0 && rates.every((rate) => rate >= 12 && rate <= 20));
  });

  it('is the same along a sweep, so that each step is a rise', () => {
    const finalValues = listFamilyRecords('heart-rate')
      .slice(20, 250)
      .map(({ readValues }) => readValues('heart-rate').at(-1));
    assertClose(
      finalValues.slice(1).map((value, index) => value - finalValues[index]),
      Array(229).fill(1),
      1e-9,
    );
  });
});
