import assert from 'node:assert/strict';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { study, writeScoreLog } from '../fixtures/hourly/study.ts';
import { runCrashcart, runStudyCommand } from '../support/cli.ts';
import { assertClose, readFixture } from '../support/helpers.ts';

describe('an hourly audit of PhysioNet 2019', function () {
  this.timeout(900_000);
  let run;
  let modelMetrics;
  let curve;
  const queryMetrics = async () =>
    Object.fromEntries(
      (await run.query('SELECT metric, value FROM performance')).map(({ metric, value }) => [metric, value]),
    );

  before(async () => {
    run = await runStudyCommand(study);
    modelMetrics = await queryMetrics();
    curve = await run.query('FROM alert_curve ORDER BY point');
    await writeScoreLog(run);
  });

  it("reads the publisher's stays, and trains a model that beats NEWS2", async () => {
    assert.deepEqual(await run.query('SELECT records, events FROM cohort_outcomes'), [
      { records: 20_336, events: 1790 },
    ]);
    assert.ok(
      modelMetrics['auroc-per-prediction'] > 0.7 && modelMetrics['event-sensitivity-over-news2'] > 0,
      JSON.stringify(modelMetrics),
    );
  });

  it('agrees with pandas at every threshold, for the model and for NEWS2', () => {
    const expected = readFixture('hourly/pandas.json');
    const selectCurvePoints = (name) => curve.filter(({ scorer }) => scorer === name);
    assertClose(
      selectCurvePoints('model').map(({ threshold }) => threshold),
      expected.thresholds,
      1e-9,
      "The model's scores differ from those that pandas audited (see test/fixtures/hourly/make.ts): thresholds",
    );
    for (const metric of ['auroc-per-prediction', 'auroc-per-stay'])
      assertClose(modelMetrics[metric], expected.model[metric], 1e-9, metric);
    for (const scorer of ['model', 'news2']) {
      for (const metric of ['event-sensitivity', 'lead-time', 'alerts-per-100-patient-days']) {
        const actual = selectCurvePoints(scorer).map(
          (point) => point[metric.replaceAll('-', '_')] ?? Number.NaN,
        );
        assertClose(
          actual,
          expected[scorer].curve.map((point) => point[metric] ?? Number.NaN),
          1e-9,
          `${scorer} ${metric}`,
        );
      }
    }
  });

  it('computes the same metrics from the exported log', async () => {
    const models = [
      { kind: 'score-log', path: 'log.csv', threshold: modelMetrics.threshold, independent: true },
    ];
    writeFileSync(join(run.directory, 'log.json'), JSON.stringify({ ...study, models }));
    const secondRun = await runCrashcart(run.directory, 'run', 'log.json', '--out', 'out');
    assert.equal(secondRun.status, 0, secondRun.stderr);
    assert.deepEqual(await queryMetrics(), modelMetrics);
  });
});
