// Repairs in a complete study, with each task executed in this process.
import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { mean } from 'd3-array';
import { computeAuroc } from '#lib/statistics/discrimination.ts';
import { parseStudy } from '#lib/study/load.ts';
import { predictFile } from '#lib/study/predict.ts';
import { queryResults } from '#lib/study/query.ts';
import { executeTask } from '../../activities/runtime/execute-task.ts';
import { publishResults } from '../../activities/runtime/publish-results.ts';
import { prepareRun } from '../../client/run.ts';
import { assertClose, createTempDirectory } from '../support/helpers.ts';

const boosting = { kind: 'gradient-boosting', trees: 20, threshold: { alert_rate: 0.2 } };
const vendor = { kind: 'formula', scale: 'logit', equation: '-5 + age / 25', independent: true };
const study = {
  name: 'test',
  cohort: {
    format: 'synthetic-icu',
    size: 1000,
    features: 'all',
    split: { train: 0.4, validation: 0.3, test: 0.3 },
  },
  instances: 1,
  evaluation: { resamples: 200, compare: [] },
  models: [
    { ...boosting, name: 'plain' },
    { ...boosting, name: 'offset', repair: 'offset' },
    { ...boosting, name: 'cases', repair: { method: 'cases', probe: false } },
    { ...vendor, name: 'vendor', threshold: { alert_rate: 0.3 }, repair: 'offset' },
  ],
};

describe('a study with repairs and an alert rate', () => {
  const directory = createTempDirectory({ 'study.json': JSON.stringify(study) });
  const options = { workspace: join(directory, 'workspace'), out: join(directory, 'out') };
  const queryRows = async (sql) => (await queryResults(options.out, sql)).rows;
  const readPredictions = (model, split) =>
    queryRows(`FROM predictions WHERE model = '${model}' AND split = '${split}' ORDER BY record`);
  const readMetric = async (model, metric) =>
    (
      await queryRows(`FROM performance WHERE model = '${model}' AND split = 'test' AND metric = '${metric}'`)
    )[0].value;

  before(async () => {
    const { workspace, run } = await prepareRun(parseStudy(study, directory), options);
    for (const task of run.dag.tasks) await executeTask(workspace, task);
    await publishResults(workspace, run, true);
  });

  for (const model of ['offset', 'cases']) {
    it(`alerts and ranks by priority under ${model}, and states the unrepaired risk`, async () => {
      const [rows, plainRows] = [
        await readPredictions(model, 'test'),
        await readPredictions('plain', 'test'),
      ];
      assert.deepEqual(
        rows.map(({ risk }) => risk),
        plainRows.map(({ risk }) => risk),
      );
      assert.ok(rows.some(({ risk, priority }) => priority > 2 * risk));
      const threshold = await readMetric(model, 'threshold');
      const computeAlertRate = (splitRows) =>
        mean(splitRows, ({ priority }) => Number(priority >= threshold));
      assertClose(computeAlertRate(await readPredictions(model, 'validation')), 0.2, 0.01);
      const auroc = computeAuroc(
        rows.map(({ priority }) => priority),
        rows.map(({ label }) => label),
      );
      const intervals = await queryRows(
        `FROM performance_intervals WHERE model = '${model}' AND metric IN ('alert-rate', 'auroc') ORDER BY metric`,
      );
      assertClose(
        intervals.map(({ value }) => value),
        [computeAlertRate(rows), auroc],
      );

      const { records } = await predictFile(options.out, join(directory, 'study.json'), { model });
      const recordsById = new Map(records.map((record) => [record.record, record]));
      for (const { record, risk, priority } of rows) {
        const predicted = recordsById.get(record);
        assert.deepEqual(
          [predicted.risk, predicted.priority, predicted.alert],
          [risk, priority, priority >= threshold],
        );
      }
    });
  }

  it('fits the threshold and offset of an imported model on records that do not evaluate it', async () => {
    const testRecords = new Set((await readPredictions('vendor', 'test')).map(({ record }) => record));
    const validationRows = await readPredictions('plain', 'validation');
    assert.equal(testRecords.size + validationRows.length, 1000);
    assert.ok(validationRows.every(({ record }) => !testRecords.has(record)));
    const [point] = await queryRows("FROM repair_frontier WHERE model = 'vendor' AND chosen");
    assert.equal(point.records, validationRows.length);
    assertClose(point.alert_rate, 0.29, 0.02);
  });

  it('reports the frontier, and that an offset responds by construction', () => {
    const report = readFileSync(join(options.out, 'report.html'), 'utf8');
    assert.match(report, /Real events caught against critical patients alerted/);
    assert.match(report, /responds to its own zones by construction/);
  });
});
