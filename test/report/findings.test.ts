// Injected faults that the summary chapter must report.
import assert from 'node:assert/strict';
import { createMetricRows, createReport } from './support.ts';

const cohort_flow = [{ position: 0, step: 'Records in the source', records: 1000, events: 200 }];
const createCohortReport = (tables, ...args) => createReport({ cohort_flow, ...tables }, ...args);
const createPredictions = (events, commonColumns = {}) =>
  Array.from({ length: 1000 }, (_, rowIndex) => ({
    ...commonColumns,
    record: `r${rowIndex}`,
    label: Number(rowIndex < events),
  }));

const createPerformanceTables = (metrics) => ({
  predictions: createPredictions(200),
  performance: createMetricRows({ auroc: 0.8, ...metrics }),
});
const createOverallRows = (metrics, suite = 'all') =>
  createMetricRows(metrics, { suite, attribute: 'all', zone: 'all', seeds: 100 });
const createZoneRows = (zoneRef, caught, alerted = caught) =>
  createMetricRows({ 'critical-caught': caught, 'critical-alerted': alerted }, { ...zoneRef, seeds: 100 });
const tachycardia = { suite: 'single', attribute: 'heart-rate', zone: 'critical-high' };
const coma = { suite: 'gcs', attribute: 'gcs', zone: 'severe' };
const zone_support = [
  { ...tachycardia, unit: '/min', low: 131, high: 200, critical: true, patients: 50, events: 20 },
];
const createUntestedRows = (reason) => [{ suite: 'single', attribute: 'systolic-pressure', reason }];

const prediction = { every: 1, horizon: 12, silence: 4 };
const createHourlyTables = (metrics, commonColumns = {}) => ({
  alert_curve: [{ ...commonColumns, scorer: 'model', point: 1, deployed: true, stays: 1000, events: 200 }],
  predictions: createPredictions(200, commonColumns),
  performance: createMetricRows({ 'event-sensitivity': 0.8, ...metrics }, commonColumns),
});

const createArmRow = (metric, mean, change) => ({
  ...{ scenario: 'retraining', outcome: 'death', mitigation: 'none', rate: 0.5, round: 2, replicates: 4 },
  ...{
    period: 'prospective',
    truth: 'untreated',
    metric,
    mean,
    change,
    change_low: change && change - 0.02,
    change_high: change && change + 0.02,
  },
});

const faults = {
  'a model that never alerts': [
    createPerformanceTables({ sensitivity: 0, specificity: 1 }),
    /^Serious.*alerts for almost none/,
  ],
  'a model that always alerts': [
    createPerformanceTables({ sensitivity: 1, specificity: 0 }),
    /^Serious.*alerts for almost all/,
  ],
  'a model with its sign reversed': [
    createPerformanceTables({ auroc: 0.19 }),
    /^Serious.*ranks patients backwards.*event_class/,
  ],
  'an hourly score no better than chance': [
    createHourlyTables({ 'auroc-per-prediction': 0.45 }),
    /^Serious.*AUROC is 0.45/,
  ],
  'alerts in normal stretches': [
    {
      observed_episodes: [{ ...tachycardia, episodes: 500, stays: 300, alerted: 500 }],
      responsiveness_metrics: createOverallRows({ 'controls-alerted': 1 }, 'observed'),
    },
    /^Use with caution: healthy patients set off alerts/,
  ],
  'risk that falls in coma, beside vitals that are caught': [
    {
      zone_support,
      responsiveness_metrics: [
        ...createOverallRows({ 'critical-caught': 0.92 }),
        ...createZoneRows(tachycardia, 1),
        ...createZoneRows(coma, 0.05),
      ],
      responsiveness_verdicts: [{ ...coma, verdict: 'reversed' }],
    },
    /^Serious.*safer in the cases “GCS: severe”.*did not alert for 95 of 100/,
  ],
  'alerts on cases and controls alike': [
    {
      responsiveness_metrics: [
        ...createOverallRows({ 'critical-caught': 0, 'critical-alerted': 1 }),
        ...createZoneRows(tachycardia, 0, 1),
      ],
    },
    /^Serious concerns: healthy patients set off alerts.*alerted on all of the critical cases, but for 100% of them it alerted on the healthy control too/,
  ],
  'missed cases apart from those whose control alerts': [
    {
      responsiveness_metrics: [
        ...createOverallRows({ 'critical-caught': 0.4, 'critical-alerted': 0.61 }),
        ...createZoneRows(tachycardia, 0.4, 0.61),
      ],
    },
    /^Serious concerns: some critical.*missed 39% of the critical cases, and for 21% of them it alerted on the healthy control too/,
  ],
  'a lack of base records before a lack of attributes': [
    {
      not_tested: [
        { suite: 'gcs', attribute: 'gcs', reason: 'The cohort has no gcs-total.' },
        ...createUntestedRows('No test patient qualifies as a seed.'),
      ],
    },
    /could not be tested on any critical case\. No test patient qualifies/,
  ],
  'missed cases before findings on 12 events': [
    {
      predictions: createPredictions(12),
      performance: createMetricRows({ auroc: 0.02, sensitivity: 0, specificity: 0.9 }),
      policy: [{ rule: 1, scope: '', metric: 'sensitivity', min: 0.6, value: 0, passed: false }],
      responsiveness_metrics: [
        ...createOverallRows({ 'critical-caught': 0.03, 'critical-alerted': 0.03 }),
        ...createZoneRows(tachycardia, 0.03),
      ],
    },
    /found that most critical cases are missed.*Main findingsSerious vendor missed 97%/,
  ],
  'a vital that the model does not read': [
    {
      responsiveness_metrics: [
        ...createOverallRows({ 'critical-caught': 1 }),
        ...createZoneRows(tachycardia, 1),
      ],
      not_tested: createUntestedRows('The model does not read systolic-pressure.'),
    },
    /^Use with caution.*does not read systolic pressure/,
  ],
  'an audit that tested nothing': [
    { not_tested: createUntestedRows('The cohort lacks it.') },
    /^Use with caution: responsiveness could not be tested/,
  ],
  'a scenario without an estimate': [
    { deployment_intervals: [{ ...createArmRow('specificity', null, null), reason: 'Too few events.' }] },
    /^Use with caution: a scenario gave no answer.*Too few events/,
  ],
  'retraining that halves risks at a steady specificity': [
    {
      deployment_intervals: [
        createArmRow('specificity', 0.62, 0.03),
        createArmRow('predicted-observed', 0.53, -0.56),
      ],
    },
    /^Use with caution.*understates risk.*from 109% to 53%/,
  ],
  'retraining on the harm that alerts caused': [
    {
      deployment_intervals: [
        createArmRow('specificity', 0.62, 0.03),
        createArmRow('predicted-observed', 1.44, 0.4),
      ],
    },
    /^Use with caution.*overstates risk.*rises from 104% to 144%/,
  ],
  'a rule that is missed by less than the rounding': [
    { policy: [{ rule: 1, scope: '', metric: 'sensitivity', min: 0.6, value: 0.5975, passed: false }] },
    /is 59.75%; the policy requires at least 60%/,
  ],
};

describe('the summary chapter', () => {
  for (const [fault, [tables, expectedText]] of Object.entries(faults)) {
    it(`reports ${fault}`, async () => {
      const { getText } = await createCohortReport(tables, { prediction });
      assert.match(getText('#summary').replace(/^Summary ?/, ''), expectedText);
    });
  }

  for (const [modelOptions, expectedRepairs] of [
    [{ kind: 'formula' }, ['guard', 'offset']],
    [{ kind: 'formula', repair: { method: 'guard' } }, ['offset']],
    [{ kind: 'naive-bayes' }, ['guard', 'offset']],
    [{ kind: 'logistic' }, ['guard', 'monotone', 'offset']],
  ]) {
    it(`advises only ${expectedRepairs.join(', ')} for ${JSON.stringify(modelOptions)}`, async () => {
      const { getText } = await createCohortReport(
        {
          responsiveness_metrics: [
            ...createOverallRows({ 'critical-caught': 0.1 }),
            ...createZoneRows(coma, 0.1),
          ],
          responsiveness_verdicts: [{ ...coma, verdict: 'reversed' }],
        },
        { models: [{ name: 'vendor', ...modelOptions }] },
      );
      assert.deepEqual(
        getText('.actions')
          .match(/(?<=repair: )[a-z]+/g)
          .sort(),
        expectedRepairs,
      );
    });
  }

  it("does not grade a repair's cost as good", async () => {
    const labels = { method: 'cases', threshold: 'own', name: '', records: 1000, events: 200 };
    const { getText } = await createCohortReport({
      repair_comparison: [
        {
          ...labels,
          scope: 'unused',
          metric: 'critical-caught',
          before: 0.2,
          after: 0.8,
          difference: 0.6,
          lower: 0.5,
        },
        { ...labels, scope: 'patients', metric: 'auroc', before: 0.8, after: 0.7, difference: -0.1 },
      ],
    });
    assert.match(
      getText('.findings'),
      /^Good [^.]*from 20% to 80%\. EvidenceNote [^.]*AUROC from 0\.800 to 0\.700/,
    );
  });

  it("reports a variant's metrics with that variant's settings", async () => {
    const variants = { long: { prediction: { ...prediction, horizon: 24 } } };
    const { getText } = await createCohortReport(
      createHourlyTables({}, { variant: 'long' }),
      { prediction },
      variants,
    );
    assert.match(getText('#summary'), /in the 24 hours before 80% of events/);
  });
});

describe('the performance charts', () => {
  it('compare each model with alerting on all patients in its test set', async () => {
    const point = { threshold: 0.2, true_alerts: 100, false_alerts: 100, net_benefit: 0.07, alert_all: 0 };
    const { getText } = await createCohortReport({
      ...createPerformanceTables({}),
      predictions: [...createPredictions(200), ...createPredictions(400, { model: 'ours' })],
      decision_curve: [point, { ...point, model: 'ours', alert_all: 0.25 }],
    });
    assert.match(getText('#decision-curve'), /patients of vendor.*patients of ours/);
  });

  it("do not average one instance's calibration bins with another's", async () => {
    const createBin = (instance, mean_risk) => ({
      instance,
      bin: 1,
      records: 1000,
      events: 200,
      observed: 0.2,
      mean_risk,
    });
    const { exports } = await createCohortReport({
      ...createPerformanceTables({}),
      calibration: [createBin(1, 0.1), createBin(2, 0.5)],
    });
    assert.match(exports.join('\n'), /vendor,0\.1,0\.2/);
  });
});
