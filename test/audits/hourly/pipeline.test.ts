import assert from 'node:assert/strict';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { csvFormat } from 'd3-dsv';
import { createRandomStream } from '#lib/statistics/random.ts';
import { parseStudy } from '#lib/study/load.ts';
import { readReport } from '../../report/support.ts';
import { runCrashcart, runStudyCommand } from '../../support/cli.ts';
import { assertClose } from '../../support/helpers.ts';

/** Heart rate rises for ten hours before an event. Other stays have a transient spike, and four have an event at admission. */
function generateWardFiles(size) {
  const random = createRandomStream('ward');
  const [stays, vitals, log] = [[], [], []];
  for (let stay = 0; stay < size; stay++) {
    const [id, end] = [`SECRET-${stay}`, 24 + random.integer(12)];
    const event = stay < 4 ? 0.5 : stay % 3 === 0 ? end - 0.5 : undefined;
    stays.push({
      id,
      sex: stay % 2 ? 'F' : 'M',
      crashed: Number(event !== undefined),
      event_hour: event,
      end,
    });
    for (let hour = 0; hour <= end; hour++) {
      const rate = Math.round(
        72 +
          5 * random.normal() +
          (event ? 5 * Math.max(0, 10 - event + hour) : hour === 16 && stay % 3 === 1 ? 80 : 0),
      );
      vitals.push({ id, hour, rate: Math.min(rate, 170) });
      if (stay !== 10) log.push({ record: id, time: hour, score: rate });
    }
  }
  log.push({ record: 'SECRET-stranger', time: 1, score: 200 });
  return { 'stays.csv': csvFormat(stays), 'vitals.csv': csvFormat(vitals), 'log.csv': csvFormat(log) };
}

const study = {
  cohort: {
    format: 'events',
    path: 'stays.csv',
    measurements: { path: 'vitals.csv', time: 'hour' },
    id: 'id',
    end: 'end',
    outcome: { column: 'crashed', time: 'event_hour' },
    features: ['rate', 'sex'],
    attributes: { 'heart-rate': 'rate', sex: 'sex' },
    window: 6,
  },
  prediction: { every: '1h', horizon: '12h', silence: '4h', windows: 1500 },
  instances: 1,
  models: [
    'logistic',
    { name: 'vendor', kind: 'score-log', path: 'log.csv', threshold: 100, independent: true },
  ],
  policy: [
    { metric: 'event-sensitivity', min: 0.9, model: 'vendor', subgroup: 'sex' },
    { metric: 'critical-caught', min: 0.9, model: 'vendor' },
    { metric: 'alerts-per-100-patient-days', max: 10, model: 'vendor' },
  ],
};

describe('an hourly run', () => {
  let run;
  const queryMetrics = async (model) =>
    Object.fromEntries(
      (await run.query(`SELECT metric, value FROM performance WHERE model = '${model}'`)).map(
        ({ metric, value }) => [metric, value],
      ),
    );
  before(async () => {
    run = await runStudyCommand(study, { files: generateWardFiles(240), status: 1 });
  });

  it('trains on windows and catches the planted events', async () => {
    const metrics = await queryMetrics('logistic');
    assert.ok(
      metrics['auroc-per-prediction'] > 0.8 && metrics['event-sensitivity'] > 0.9,
      JSON.stringify(metrics),
    );
  });

  it('counts the stays that are not in the log, and the log rows that are not in the cohort', async () => {
    const counts = await run.query("SELECT item, count FROM hourly_counts WHERE model = 'vendor'");
    const getCount = (item) => counts.find((row) => row.item === item)?.count;
    assert.deepEqual(
      ['stays-audited', 'stays-not-in-log', 'log-rows-not-in-cohort'].map(getCount),
      [239, 1, 1],
    );
  });

  it('applies policies and subgroups to the log and to its observed episodes', async () => {
    assert.deepEqual(await run.query('SELECT rule, scope, passed FROM policy ORDER BY ALL'), [
      { rule: 1, scope: 'sex = F', passed: true },
      { rule: 1, scope: 'sex = M', passed: true },
      { rule: 2, scope: '', passed: true },
      { rule: 3, scope: '', passed: false },
    ]);
    assert.deepEqual(
      await run.query("SELECT suite, zone, cases, caught FROM responsiveness WHERE model = 'vendor'"),
      [{ suite: 'observed', zone: 'critical-high', cases: 78, caught: 78 }],
    );
  });

  it('reports the results without record ids', () => {
    const { source, getText } = readReport(run.out);
    assert.match(getText('#hourly'), /What a ward would feel/);
    assert.match(getText('#observed'), /Heart rate ≥ 131/);
    assert.doesNotMatch(source + run.stderr, /SECRET/);
  });

  it('is re-audited with its model frozen, and its trend page has the hourly metrics', async () => {
    const reAuditStudy = { ...study, name: 'test', re_audit: { frozen: 'out' } };
    writeFileSync(join(run.directory, 'later.json'), JSON.stringify(reAuditStudy));
    const { status, stderr } = await runCrashcart(
      run.directory,
      'run',
      'later.json',
      '--as-of',
      '2026-03-31',
      '--out',
      'audits',
    );
    assert.equal(status, 1, stderr);
    const readAuditFile = (path) => readFileSync(join(run.directory, 'audits', path), 'utf8');
    const { metrics } = JSON.parse(readAuditFile('2026-03-31/summary.json')).models.find(
      ({ model }) => model === 'logistic',
    );
    // Only the test stays are new to the frozen model.
    assertClose(
      metrics['auroc-per-prediction'].value,
      (await queryMetrics('logistic'))['auroc-per-prediction'],
    );
    assert.match(readAuditFile('trend.html'), /Alerts through the stay by audit/);
  });

  it("computes the model's metrics again from its exported log", async () => {
    const modelMetrics = await queryMetrics('logistic');
    writeFileSync(
      join(run.directory, 'exported.csv'),
      csvFormat(await run.query('SELECT record, time, score FROM hourly_scores')),
    );
    const models = [
      {
        name: 'exported',
        kind: 'score-log',
        path: 'exported.csv',
        threshold: modelMetrics.threshold,
        independent: true,
      },
    ];
    writeFileSync(
      join(run.directory, 'again.json'),
      JSON.stringify({ ...study, name: 'again', models, policy: [] }),
    );
    const secondRun = await runCrashcart(run.directory, 'run', 'again.json', '--out', 'out');
    assert.equal(secondRun.status, 0, secondRun.stderr);
    const logMetrics = await queryMetrics('exported');
    assert.equal(Object.keys(logMetrics).length, 11);
    for (const metric of Object.keys(modelMetrics))
      assertClose(logMetrics[metric], modelMetrics[metric], 0, metric);
  });

  it('rejects a log without `prediction`, and scenarios with it', () => {
    const { prediction, ...studyWithoutPrediction } = { ...study, name: 'bad' };
    assert.throws(() => parseStudy(studyWithoutPrediction, '.'), /A log is audited through the stay/);
    assert.throws(
      () => parseStudy({ ...studyWithoutPrediction, prediction, deployment: {} }, '.'),
      /cannot run under `prediction`/,
    );
    const evaluation = { confidence: 0.99 };
    assert.throws(() => parseStudy({ ...studyWithoutPrediction, prediction, evaluation }, '.'), /are 95%/);
  });
});
