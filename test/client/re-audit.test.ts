import assert from 'node:assert/strict';
import { once } from 'node:events';
import { readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { createRandomStream } from '#lib/statistics/random.ts';
import { listAudits } from '#lib/study/audit-series.ts';
import { queryResults } from '#lib/study/query.ts';
import {
  readServerProcesses,
  runCrashcart,
  runStudyCommand,
  startCrashcart,
  waitUntil,
} from '../support/cli.ts';
import { createTempDirectory } from '../support/helpers.ts';

const DAY = 86_400_000;
const today = Math.floor(Date.now() / DAY) * DAY;
const formatDate = (daysAgo) => new Date(today - daysAgo * DAY).toISOString().slice(0, 10);

/** Six admissions a day from 400 days ago. From `brokenSince` days ago, the marker no longer predicts death. */
function createExtract({ until: last = 0, brokenSince = -1 }) {
  const lines = ['id,admitted,marker,died'];
  for (let daysAgo = 400; daysAgo >= last; daysAgo--) {
    const random = createRandomStream('extract', daysAgo);
    for (let bed = 0; bed < 6; bed++) {
      const [severity, noise, draw] = [random.normal(), random.normal(), random.uniform()];
      const marker = daysAgo <= brokenSince ? noise + 2 : severity;
      lines.push(
        `MRN-${daysAgo}-${bed},${formatDate(daysAgo)},${marker.toFixed(4)},${+(draw < 1 / (1 + Math.exp(1 - 2 * severity)))}`,
      );
    }
  }
  return `${lines.join('\n')}\n`;
}

describe('re-audits', () => {
  const calls = [];
  const webhook = createServer(async (request, response) => {
    calls.push(JSON.parse(await text(request)));
    response.end();
  });
  const directory = createTempDirectory({ 'rows.csv': createExtract({ until: 250 }) });
  const writeExtract = (options) => writeFileSync(join(directory, 'rows.csv'), createExtract(options));
  const runAudit = (daysAgo) =>
    runCrashcart(directory, 'run', 'study.json', '--as-of', formatDate(daysAgo), '--out', 'by-hand');
  const takeAlertKinds = () => calls.splice(0).map(({ alerts }) => alerts.map(({ kind }) => kind));

  before(async () => {
    await once(webhook.listen(0, '127.0.0.1'), 'listening');
    const study = {
      name: 'ward',
      cohort: {
        format: 'table',
        path: 'rows.csv',
        id: 'id',
        time: 'admitted',
        outcome: { column: 'died', event: 1 },
        features: ['marker'],
      },
      instances: 1,
      models: ['logistic'],
      evaluation: { resamples: 200 },
      re_audit: {
        window: '100d',
        follow_up: '10d',
        stale_after: '20d',
        false_alarm_rate: 0.01,
        webhook: `http://127.0.0.1:${webhook.address().port}/hook`,
      },
      policy: [
        { metric: 'auroc', change_from: 'baseline', min: -0.1 },
        { metric: 'input-drift', max: 0.25 },
      ],
    };
    writeFileSync(join(directory, 'study.json'), JSON.stringify(study));
  });
  after(() => webhook.close());

  it('refuse to train', async () => {
    const { status, stderr } = await runCrashcart(
      directory,
      'schedule',
      'create',
      'study.json',
      '--cron',
      '0 6 1 * *',
    );
    assert.equal(status, 2);
    assert.match(stderr, /never trains.*Run the study once/);
  });

  it("audit the frozen model on the window's patients, but for those who trained it or may be undecided", async () => {
    assert.equal((await runCrashcart(directory, 'run', 'study.json')).status, 0);
    writeExtract({});
    const { status, stdout, stderr } = await runAudit(200);
    assert.equal(status, 0, stderr);
    assert.match(stdout, /report\.html\n.*trend\.html\n$/);

    const queryRecordIds = async (out, split) =>
      (await queryResults(join(directory, out), `SELECT record FROM predictions WHERE ${split}`)).rows.map(
        ({ record }) => record,
      );
    const trainedOn = new Set(await queryRecordIds('results/ward', "split <> 'test'"));
    const inWindow = Array.from({ length: 600 }, (_, row) => `MRN-${309 - Math.floor(row / 6)}-${row % 6}`);
    assert.deepEqual(
      await queryRecordIds(`by-hand/${formatDate(200)}`, 'true'),
      inWindow.filter((id) => !trainedOn.has(id)),
    );
    const readPredictor = (out) =>
      readFileSync(join(directory, out, 'models/logistic/1/predictor.json'), 'utf8');
    assert.equal(readPredictor(`by-hand/${formatDate(200)}`), readPredictor('results/ward'));
    assert.deepEqual(calls, []);
  });

  it('refuse an earlier re-audit as the frozen run, since it does not say who trained its models', async () => {
    const study = JSON.parse(readFileSync(join(directory, 'study.json'), 'utf8'));
    const re_audit = { frozen: `by-hand/${formatDate(200)}` };
    writeFileSync(join(directory, 'chained.json'), JSON.stringify({ ...study, re_audit }));
    const { status, stderr } = await runCrashcart(
      directory,
      'run',
      'chained.json',
      '--as-of',
      formatDate(190),
      '--out',
      'chained',
    );
    assert.equal(status, 2);
    assert.match(stderr, /do not say which records trained/);
  });

  it("keep an imported model's guard, and watch the columns that only it reads", async () => {
    const lines = Array.from({ length: 200 }, (_, row) => `${row % 50},${row % 4 ? 80 : 150},${row % 2}`);
    const study = {
      cohort: {
        format: 'table',
        path: 'rows.csv',
        outcome: { column: 'died' },
        features: ['age'],
        attributes: { 'heart-rate': 'pulse' },
      },
      models: [
        {
          kind: 'formula',
          equation: 'pulse / 1000',
          scale: 'probability',
          threshold: 0.5,
          independent: true,
          repair: 'guard',
        },
      ],
      evaluation: { resamples: 200 },
    };
    const files = { 'rows.csv': ['age,pulse,died', ...lines].join('\n') };
    const { out } = await runStudyCommand(study, { files, args: ['--as-of', formatDate(0)] });
    const { models, inputs } = JSON.parse(readFileSync(join(out, formatDate(0), 'summary.json'), 'utf8'));
    assert.equal(models[0].metrics['alert-rate'].value, 0.25);
    assert.ok(inputs.some(({ variable }) => variable === 'pulse'));
  });

  it('call the webhook when data stops arriving, and when an audit fails', async () => {
    writeExtract({ until: 130 });
    assert.equal((await runAudit(100)).status, 0);
    assert.deepEqual(takeAlertKinds(), [['data-stopped']]);
    rmSync(join(directory, 'rows.csv'));
    assert.equal((await runAudit(90)).status, 2);
    assert.deepEqual(takeAlertKinds(), [['audit-failed']]);
    assert.match(
      readFileSync(join(directory, 'by-hand/trend.html'), 'utf8'),
      /3 audits[\s\S]*Did not finish/,
    );
  });

  it('fire on a schedule across a restart of the server, and flag a degradation in the changed data', async function () {
    this.timeout(240_000);
    writeExtract({});
    const created = await runCrashcart(
      directory,
      'schedule',
      'create',
      'study.json',
      '--cron',
      '@every 2s',
      '--time-zone',
      'Europe/London',
    );
    assert.match(created.stdout, /ward: active[\s\S]*No worker is running/, created.stderr);
    const seriesDirectory = join(directory, 'results/ward-audits');
    const withWorker = async (condition) => {
      const worker = startCrashcart(directory, ['worker']);
      try {
        await waitUntil(condition);
        return readServerProcesses(directory).server;
      } finally {
        worker.child.kill('SIGTERM');
        await worker.ended;
      }
    };
    const firstServer = await withWorker(() => readdirSync(seriesDirectory).includes('trend.html'));
    assert.deepEqual(calls, []);
    writeExtract({ brokenSince: 120 });
    const findPolicyFailure = () =>
      calls.flatMap(({ alerts }) => alerts).find(({ kind }) => kind === 'policy-failed');
    assert.notEqual(await withWorker(findPolicyFailure), firstServer);

    assert.deepEqual(
      findPolicyFailure().policy.map(({ metric }) => metric),
      ['auroc', 'input-drift'],
    );
    assert.ok((await listAudits(seriesDirectory)).length >= 2);
    assert.match(readFileSync(join(directory, 'results/index.html'), 'utf8'), /logistic.* UTC.* UTC/s);
    const trend = readFileSync(join(seriesDirectory, 'trend.html'), 'utf8');
    assert.match(trend, /The data files have changed[\s\S]*Fell/);
    const markers = createExtract({ brokenSince: 120 })
      .split('\n')
      .slice(-200, -1)
      .map((line) => line.split(',')[2]);
    assert.doesNotMatch(trend + JSON.stringify(calls), /MRN-|rows\.csv/);
    assert.ok(markers.every((marker) => !JSON.stringify(calls).includes(`:${marker},`)));
  });

  it('can be paused, resumed and deleted, and refuse a bad time zone', async () => {
    const runScheduleCommand = (...args) => runCrashcart(directory, 'schedule', ...args);
    assert.match((await runScheduleCommand('pause', 'ward')).stdout, /ward: paused/);
    assert.match((await runScheduleCommand('resume', 'ward')).stdout, /ward: active[\s\S]*next/);
    assert.equal(
      (
        await runScheduleCommand(
          'create',
          'study.json',
          '--name',
          'b',
          '--cron',
          '0 6 1 * *',
          '--time-zone',
          'Mars/Olympus',
        )
      ).status,
      2,
    );
    await runScheduleCommand('delete', 'ward');
    assert.match((await runScheduleCommand('list')).stdout, /no schedules/);
  });
});
