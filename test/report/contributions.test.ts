import assert from 'node:assert/strict';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { mock } from 'node:test';
import { z } from 'zod';
import { audits } from '#lib/audits/index.ts';
import { readSummary, writeSummary } from '#lib/report/summary-file.ts';
import { createMetricRows, createReport } from './support.ts';

const tables = {
  cohort_flow: [{ position: 0, step: 'Records in the source', records: 1000, events: 200 }],
  performance: createMetricRows({ auroc: 0.6 }),
};

const finding = { tone: 'bad', weight: 5, text: 'It is slow.', evidenceId: 'latency' };
const latencyReport = {
  sections: [
    {
      order: 50,
      load: async () => ({ id: 'latency', title: 'Latency', findings: [finding], render: () => 'Timings' }),
    },
  ],
  measureSources: [
    {
      order: 50,
      prefix: 'timely',
      readOverall: async () => createMetricRows({ seconds: 3, auroc: 0.55 }, { model: 'vendor' }),
    },
  ],
  modelCardFields: [{ order: 50, label: 'Speed', metrics: ['seconds'] }],
  methodNotes: [
    { order: 50, sectionIds: ['latency'], method: 'Calls were timed.', limitation: 'One machine.' },
  ],
  summaryParts: [
    { order: 50, fields: { latency: z.number().optional() }, read: async () => ({ latency: 3 }) },
  ],
};

describe('a new audit', () => {
  let report;
  before(async () => {
    // The registry has no removal, so a stub keeps the audit out of other tests.
    const entries = [
      ...audits.list(),
      {
        name: 'latency',
        tables: [],
        metricSources: [],
        options: z.strictObject({}),
        loadReport: async () => latencyReport,
      },
    ];
    mock.method(audits, 'list', () => entries);
    report = await createReport(tables);
  });
  after(() => mock.restoreAll());

  it('gets its section at its `order`, and its finding in the summary chapter', () => {
    const sectionIds = [...report.document.querySelectorAll('section')].map(({ id }) => id);
    assert.deepEqual(sectionIds, ['summary', 'cohort', 'latency', 'performance', 'model-card', 'method']);
    assert.match(report.getText('.findings'), /^Serious It is slow/);
  });

  it('adds to the model card and the method chapter', () => {
    assert.match(report.getText('#model-card'), /Speed ?Seconds: 3/);
    assert.match(report.getText('#method'), /One machine.*Calls were timed/);
  });

  it('adds keys and metrics to summary.json, which are validated on reading', async () => {
    await writeSummary(report.resultsDirectory);
    const { latency, models } = await readSummary(report.resultsDirectory);
    assert.equal(latency, 3);
    assert.deepEqual(models[0].metrics, {
      auroc: { value: 0.6 },
      seconds: { value: 3 },
      'timely-auroc': { value: 0.55 },
    });

    const path = join(report.resultsDirectory, 'summary.json');
    writeFileSync(path, readFileSync(path, 'utf8').replace('"latency":3', '"latency":"3"'));
    await assert.rejects(readSummary(report.resultsDirectory), /summary\.json is damaged: `latency`/);
  });
});

describe('corrected performance', () => {
  it('supersedes the findings on recorded outcomes', async () => {
    const corrected_performance = [
      'auroc',
      'sensitivity',
      'specificity',
      'precision',
      'event-rate',
      'predicted-observed',
    ].map((metric) => ({ method: 'corrected', metric, value: 0.9 }));
    assert.match((await createReport(tables)).getText('#summary'), /barely tells/);
    assert.doesNotMatch(
      (await createReport({ ...tables, corrected_performance })).getText('#summary'),
      /barely tells/,
    );
  });
});
