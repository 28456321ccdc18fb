import assert from 'node:assert/strict';
import { writeReport } from '#lib/report/report.ts';
import { createMetricRows, createReport, readReport } from './support.ts';

/** 60 events, of which the model misses 3, among 500 test patients. */
const testMetrics = {
  auroc: 0.81,
  threshold: 0.2,
  sensitivity: 57 / 60,
  specificity: 0.75,
  precision: 57 / 167,
  'alert-rate': 167 / 500,
};
const zone = { suite: 'single', attribute: 'systolic-pressure', zone: 'critical-low', seeds: 100 };
const createSexRows = (subgroup, position, records, events) =>
  createMetricRows({ auroc: 0.7 + position / 100 }, { grouping: 'sex', subgroup, position, records, events });

const auditTables = {
  cohort_flow: [
    { position: 0, step: 'Records in the source', records: 907, events: 120 },
    { position: 1, step: 'Younger than 18', records: 507, events: 64 },
    { position: 2, step: 'Outcome not known', records: 500, events: 60 },
  ],
  predictions: Array.from({ length: 500 }, (_, rowIndex) => ({
    record: `SECRET-${rowIndex}`,
    label: Number(rowIndex < 60),
    risk: 0.4321987,
  })),
  performance: createMetricRows(testMetrics),
  subgroup_performance: [
    ...createSexRows('F', 1, 300, 35),
    ...createSexRows('M', 2, 180, 21),
    ...createSexRows('X', 3, 20, 4),
  ],
  zone_support: [
    {
      ...zone,
      unit: 'mmHg',
      low: 50,
      high: 90,
      critical: true,
      patients: 44,
      events: 6,
      support: 'supported',
    },
    { ...zone, zone: 'normal', unit: 'mmHg', low: 91, high: 200, critical: false, patients: 900, events: 90 },
  ],
  responsiveness_metrics: [
    ...createMetricRows({ 'critical-caught': 0.04, 'critical-alerted': 0.04 }, zone),
    ...createMetricRows(
      { 'critical-caught': 0.3 },
      { suite: 'all', attribute: 'all', zone: 'all', seeds: 100 },
    ),
  ],
  responsiveness_curves: [60, 120].flatMap((x) => [
    { ...zone, shape: 'sustained', x, mean_risk: 0.1, mean_priority: 0.1 },
    {
      ...zone,
      attribute: 'temperature',
      shape: 'sustained',
      x,
      y: x,
      seeds: 1,
      mean_risk: 0.7654,
      mean_priority: 0.7654,
    },
  ]),
  policy: [
    { rule: 1, scope: '', metric: 'critical-caught', min: 0.9, value: 0.3, passed: false },
    { rule: 2, scope: '', metric: 'sensitivity', min: 0.8, value: 57 / 60, passed: true, records: 500 },
  ],
};

describe('the report', () => {
  let report;
  before(async () => {
    const model = { name: 'vendor', kind: 'http', url: 'https://SECRET.example', path: 'SECRET', retries: 3 };
    report = await createReport(auditTables, {
      models: [model],
      cohort: { format: 'table', path: 'SECRET.csv' },
    });
  });

  it('opens with the verdict, the worst findings and what to do', () => {
    assert.match(report.getText('.verdict'), /^Policy failed: 1 of 2 checks not met/);
    const summary = report.getText('#summary');
    assert.match(summary, /Critical cases caught for vendor is 30%; the policy requires at least 90%/);
    assert.match(
      summary,
      /did not alert for 96 of 100 healthy patients when their systolic pressure was set to 90 mmHg or below/,
    );
    assert.match(summary, /What to do.*repair: guard/);
  });

  it('links each finding to evidence, and gives each chart a caption and exports', () => {
    const links = [...report.document.querySelectorAll('a[href^="#"]')].map((link) =>
      link.getAttribute('href'),
    );
    assert.ok(links.includes('#zone-grid'));
    for (const link of links) assert.equal(report.document.querySelectorAll(link).length, 1, link);
    const charts = [...report.document.querySelectorAll('figure:not(.table)')];
    assert.ok(charts.length >= 3);
    for (const chart of charts)
      assert.equal(chart.querySelectorAll('figcaption, button.export, a[download]').length, 3);
  });

  it('suppresses small counts, and values from which they can be derived', () => {
    assert.deepEqual(report.getTableRows('cohort-flow'), [
      ['Records in the source', '', '907', '120'],
      ['Younger than 18', 'hidden', 'hidden', 'hidden'],
      ['Outcome not known', '1–10', '500', '60'],
    ]);
    assert.deepEqual(report.getTableRows('performance-table'), [
      ['vendor', '0.810', '≥83%', '75%', 'hidden', 'hidden', '0.2'],
    ]);
    assert.equal(report.getTableRows('policy-table')[1][3], '≥83%');
    assert.deepEqual(report.getTableRows('zone-support')[0].slice(1, 3), ['44', '≤23%']);
    assert.deepEqual(
      report.getTableRows('subgroups-table-model-1').map((row) => row[2]),
      ['35', 'hidden', 'hidden'],
    );
    assert.doesNotMatch(report.getText('main') + report.exports.join(), /\b95%(?! interval)|0\.95|0\.73/);
  });

  it("contains no record id, path, URL or single base record's value", () => {
    assert.doesNotMatch(report.source + report.exports.join(), /SECRET|0\.432|0\.765/);
    assert.match(report.getText('#model-card'), /kind: http · retries: 3.*For the committee to complete/);
  });

  it('gives a reason for each undefined cell', async () => {
    const comparison = { other: 'ours', records: 500, events: 60 };
    const { getText } = await createReport({
      ...auditTables,
      comparisons: [
        { ...comparison, metric: 'brier', reason: 'A score is in points.' },
        { ...comparison, metric: 'auroc' },
      ],
    });
    assert.match(
      getText('#comparisons figcaption'),
      /Where undefined: .*too few or absent.*Where undefined: A score is in points/,
    );
  });

  it('has the same bytes each time', async () => {
    await writeReport(report.resultsDirectory);
    assert.equal(readReport(report.resultsDirectory).source, report.source);
  });

  it('does not pass when a task failed', async () => {
    const missing = [
      { stage: 'train', title: 'train lstm 1', artifact: 'a', reason: 'error', model: 'lstm' },
    ];
    const { getText, getTableRows } = await createReport({
      ...auditTables,
      policy: auditTables.policy.slice(1),
      missing,
    });
    assert.match(getText('.verdict'), /^The audit is incomplete/);
    assert.deepEqual(getTableRows('missing-steps'), [['train lstm 1', 'lstm', 'train', 'It failed']]);
  });

  it('compares every cohort and variant of a matrix, and lists findings for those that it does not render', async () => {
    const variants = [1, 2, 3, 4, 5, 6].map((seed) => `seed=${seed}`);
    const repeatForVariants = (createRows) =>
      variants.flatMap((variant, variantIndex) =>
        createRows(variantIndex).map((row) => ({ ...row, variant })),
      );
    const { document, getText, getTableRows } = await createReport({
      cohort_flow: repeatForVariants(() => auditTables.cohort_flow),
      performance: repeatForVariants((variantIndex) => createMetricRows({ auroc: 0.9 - variantIndex / 20 })),
    });
    assert.deepEqual(
      getTableRows('comparison-table').map(([name, , auroc]) => [name, auroc]),
      variants.map((name, variantIndex) => [name, (0.9 - variantIndex / 20).toFixed(3)]),
    );
    assert.match(getText('.findings'), /seed=6: vendor barely tells/);
    assert.equal(document.querySelector('.findings a').getAttribute('href'), '#comparison');
    const ids = [...document.querySelectorAll('[id]')].map(({ id }) => id);
    assert.equal(new Set(ids).size, ids.length);
  });
});
