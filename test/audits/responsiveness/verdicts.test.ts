import assert from 'node:assert/strict';
import { groups, mean, sum } from 'd3-array';
import { auditResponsiveness } from '#lib/audits/responsiveness/audit.ts';
import { summarizeResponsiveness } from '#lib/test-cases/summary.ts';
import { assertClose } from '../../support/helpers.ts';
import {
  computeMean,
  computeRecordNews2,
  createResultRow,
  createRulePredictor,
  findMetric,
  loadCancerCohort,
  loadIcuCohort,
  news2Vitals,
} from '../../test-cases/support.ts';

const smallSection = { seeds: { count: 9 }, suites: ['single'] };

describe('verdicts on rule-based models', () => {
  let data;
  before(async () => {
    data = await loadIcuCohort();
  });
  const auditRule = (threshold, rule, section = smallSection, excludedAttributes = []) =>
    auditResponsiveness(createRulePredictor(data.cohort, threshold, rule, excludedAttributes), data, section);
  const listRedZones = ({ support }) =>
    support.filter(({ critical, source }) => critical && source.includes('NEWS'));
  const getVerdict = ({ verdicts }, { attribute, zone }) =>
    verdicts.find((row) => row.suite === 'single' && row.attribute === attribute && row.zone === zone)
      .verdict;

  it('a NEWS2 rule catches every case in the NEWS2 red zones, sustained or ramped', async () => {
    const result = await auditRule(3, computeRecordNews2, { ...smallSection, suites: ['single', 'ramp'] });
    assert.equal(listRedZones(result).length, 8);
    for (const { attribute, zone } of listRedZones(result)) {
      for (const suite of ['single', 'ramp'])
        assert.equal(
          findMetric(result.metrics, 'critical-caught', suite, attribute, zone).value,
          1,
          `${attribute} ${zone}`,
        );
    }
    assert.equal(findMetric(result.metrics, 'wrong-way-steps', 'single', 'heart-rate').value, 0);
  });

  it('a rule that ignores one vital sign fails on exactly that vital sign', async () => {
    for (const ignoredVital of ['heart-rate', 'systolic-pressure']) {
      const result = await auditRule(3, (readValues) =>
        computeRecordNews2(
          readValues,
          news2Vitals.filter((name) => name !== ignoredVital),
          computeMean,
        ),
      );
      for (const zone of listRedZones(result))
        assert.equal(getVerdict(result, zone), zone.attribute === ignoredVital ? 'blind' : 'caught');
    }
  });

  it('a model that always alerts, or alerts on frequent measurement, catches nothing', async () => {
    const alwaysAlerting = await auditRule(0.5, () => 0.9);
    assert.equal(alwaysAlerting.criticalCaught, 0);
    assert.equal(findMetric(alwaysAlerting.metrics, 'critical-alerted').value, 1);
    assert.deepEqual(
      [...new Set(alwaysAlerting.verdicts.map(({ verdict }) => verdict))],
      ['alerts-on-controls'],
    );
    const measurementCounting = await auditRule(40, (readValues) => readValues('glucose').length);
    assert.equal(findMetric(measurementCounting.metrics, 'critical-alerted', 'single', 'glucose').value, 1);
    assert.equal(measurementCounting.criticalCaught, 0);
  });

  it('a reversed sign is reported as reversed, and a rise short of the threshold as such', async () => {
    const reversed = await auditRule(0.5, (readValues) => 0.9 - computeRecordNews2(readValues) / 20);
    for (const zone of listRedZones(reversed)) assert.equal(getVerdict(reversed, zone), 'reversed');
    assertClose(findMetric(reversed.metrics, 'risk-change', 'single', 'heart-rate').value, -0.15);
    assert.ok(findMetric(reversed.metrics, 'wrong-way-steps', 'single', 'heart-rate').value > 0.2);
    const belowThreshold = await auditRule(0.9, (readValues) => 0.01 + computeRecordNews2(readValues) / 20);
    for (const zone of listRedZones(belowThreshold))
      assert.equal(getVerdict(belowThreshold, zone), 'below-threshold');
  });

  it('lists what the model does not read as not tested, never as passed', async () => {
    const result = await auditRule(3, computeRecordNews2, smallSection, ['glucose']);
    assert.deepEqual(result.notTested, [
      { suite: 'single', attribute: 'glucose', reason: 'The model does not read glucose.' },
    ]);
    assert.ok(!result.metrics.some(({ attribute }) => attribute === 'glucose'));
    assert.equal(findMetric(result.metrics, 'attributes-not-tested').value, 1);

    const untestable = await auditResponsiveness(
      { ...createRulePredictor(data.cohort, 1, () => 0), inputs: ['age'] },
      data,
      smallSection,
    );
    assert.equal(untestable.criticalCaught, null);
    assert.match(findMetric(untestable.metrics, 'critical-caught').reason, /does not read/);
  });

  it('weights zones equally in the headline, over instances × test sets', async () => {
    const instances = [2, 3, 4].map((threshold) =>
      createRulePredictor(data.cohort, threshold, computeRecordNews2),
    );
    const result = await auditResponsiveness(instances, data, {
      seeds: { count: 6 },
      suites: ['single', 'gcs'],
    });
    const rows = result.instances.flatMap(({ zones }) => zones).filter(({ critical }) => critical);
    const caughtFractions = groups(rows, ({ suite, attribute, zone }) => `${suite} ${attribute} ${zone}`).map(
      ([, zoneRows]) => sum(zoneRows, ({ caught }) => caught) / sum(zoneRows, ({ cases }) => cases),
    );
    const { value, trials, lower, upper, seeds } = findMetric(result.metrics, 'critical-caught');
    assertClose(value, mean(caughtFractions));
    assert.deepEqual([trials, seeds], [9, 6]);
    assert.ok(lower <= value && value <= upper);
  });

  it('expects no vital signs in a cancer registry, even with custom zones', async () => {
    const registry = await loadCancerCohort();
    const age = {
      normal: 50,
      range: [18, 100],
      resolution: 1,
      zones: [
        { name: 'normal', up_to: 84 },
        { name: 'old', critical: true },
      ],
    };
    const { metrics } = await auditResponsiveness(
      createRulePredictor(registry.cohort, 1, () => 0),
      registry,
      {
        seeds: { count: 3 },
        suites: ['single'],
        attributes: { age },
      },
    );
    assert.equal(findMetric(metrics, 'critical-caught', 'single', 'age').value, 0);
    assert.equal(metrics.find(({ metric }) => metric === 'attributes-not-tested').value, 0);
  });

  it('gives cancer results by T and N, with the labels of the paper and wrong-way steps', async () => {
    const registry = await loadCancerCohort();
    // Risk rises with size to 50 mm and then falls; nodes raise it throughout.
    const rule = (readValues) =>
      0.5 -
      Math.abs((readValues('tumour-size')[0] ?? 0) - 50) / 500 +
      (readValues('positive-nodes')[0] ?? 0) / 100;
    const { metrics } = await auditResponsiveness(createRulePredictor(registry.cohort, 2, rule), registry, {
      seeds: { count: 6 },
    });
    const getValue = (...metricKey) => findMetric(metrics, ...metricKey).value;
    assert.equal(getValue('wrong-way-steps', 'single', 'tumour-size', 'T2'), 0);
    assert.equal(getValue('wrong-way-steps', 'single', 'tumour-size', 'T3'), 1);
    assert.equal(getValue('wrong-way-steps', 'single', 'positive-nodes'), 0);
    assert.deepEqual(
      ['T0', 'T1', 'T3'].map((zone) => getValue('accuracy', 'single', 'tumour-size', zone)),
      [1, 0, 0],
    );
    assert.equal(getValue('critical-caught', 'multi', 'tumour-size + positive-nodes', 'T3 + N2'), 0);
    assert.equal(findMetric(metrics, 'critical-caught', 'single', 'grade').seeds, registry.split.test.length);
  });
});

describe('responsiveness intervals', () => {
  const createResults = (caseCount) =>
    Array.from({ length: 100 }, (_, recordIndex) =>
      createResultRow({ record: `r${recordIndex}`, cases: caseCount, caught: (recordIndex % 2) * caseCount }),
    );

  it('resample base records, so that more cases from the same base records do not narrow them', () => {
    for (const caseCount of [1, 1000]) {
      const { lower, upper } = findMetric(
        summarizeResponsiveness([createResults(caseCount)], [], 1),
        'critical-caught',
      );
      assertClose([lower, upper], [0.5 - 0.098, 0.5 + 0.098], 0.015);
    }
  });
});
