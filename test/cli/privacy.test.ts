import assert from 'node:assert/strict';
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { openWorkspace } from '#lib/storage/workspace.ts';
import { getRunTaskQueue } from '#lib/study/queues.ts';
import { openServer } from '../../client/server.ts';
import {
  collectReplayErrors,
  fetchAllHistories,
  runCrashcart,
  startCrashcart,
  waitUntil,
} from '../support/cli.ts';
import { createTempDirectory } from '../support/helpers.ts';

const [ID, VALUE, FILE] = ['MRN-CANARY-7731', '83.4719', 'ward-seven-extract'];
const rows = Array.from({ length: 300 }, (_, row) => `p${row},${30 + ((row * 7) % 60)},${+(row % 4 === 0)}`);
const createExtract = (lastRow) => `id,weight,died\n${rows.join('\n')}\n${lastRow}\n`;
const createStudy = (path) =>
  JSON.stringify({
    name: 'canary',
    cohort: { format: 'table', path, id: 'id', outcome: { column: 'died', event: 1 }, features: ['weight'] },
    instances: 1,
    models: ['logistic'],
  });

/** All the text in a history, with its binary payloads decoded. */
const extractText = (value) =>
  value instanceof Uint8Array
    ? Buffer.from(value).toString()
    : typeof value === 'object'
      ? Object.values(value ?? {})
          .map(extractText)
          .join(' ')
      : String(value);

describe('what Temporal sees', () => {
  const directory = createTempDirectory({
    [`${FILE}.csv`]: createExtract(`${ID},${VALUE},1`),
    [`${FILE}-broken.csv`]: createExtract(`${ID},${VALUE},1\n${ID},"${VALUE},1,,`),
    'sound.json': createStudy(`${FILE}.csv`),
    'broken.json': createStudy(`${FILE}-broken.csv`),
  });
  let server;
  let worker;
  let runs;
  let histories;
  before(async () => {
    server = await openServer(await openWorkspace(join(directory, '.crashcart')));
    worker = startCrashcart(directory, ['worker']);
    const runStudy = (name) => runCrashcart(directory, 'run', `${name}.json`, '--out', name, '--jobs', '0');
    runs = [await runStudy('sound'), await runStudy('broken')];
    histories = await waitUntil(async () => {
      const allHistories = await fetchAllHistories(server);
      return (
        allHistories.filter(({ workflowId }) => workflowId.includes('-prepare-')).length === 2 && allHistories
      );
    });
  });
  after(async () => {
    worker.child.kill('SIGTERM');
    await worker.ended;
    await server.close();
  });

  it('never includes a retry of bad input', () => {
    assert.deepEqual(
      runs.map(({ status }) => status),
      [0, 2],
      runs[1].stderr,
    );
    const events = histories.flatMap(({ history }) => history.events);
    assert.equal(events.filter((event) => event.activityTaskFailedEventAttributes).length, 1);
    assert.ok(events.every((event) => (event.activityTaskStartedEventAttributes?.attempt ?? 1) === 1));
  });

  it('replays deterministically', async () => {
    assert.deepEqual(await collectReplayErrors(histories), []);
  });

  it('cannot make a worker touch a path or run a command that a payload names', async () => {
    const target = join(directory, 'touched');
    const payloads = [
      { campaign: '../../..', copyToOutputDirectory: true },
      { campaign: target, out: target, path: target, command: ['touch', target] },
      { campaign: 'f'.repeat(16), study: { models: [{ kind: 'command', command: ['touch', target] }] } },
    ];
    for (const [index, payload] of payloads.entries()) {
      const options = {
        workflowId: `by-hand-${index}`,
        taskQueue: getRunTaskQueue(server.workspace),
        args: [payload],
      };
      await assert.rejects(server.client.workflow.execute('runCampaign', options), (error) =>
        /holds no such run/.test(extractText([error.cause?.message, error.cause?.cause?.message])),
      );
    }
    assert.equal(existsSync(target), false);
  });

  it('holds no id, value or file name, and nor do the logs or the report', async () => {
    worker.child.kill('SIGTERM');
    const readText = (path) => readFileSync(join(directory, path), 'utf8');
    const outputs = {
      history: extractText(histories),
      "the worker's log": (await worker.ended).stderr,
      "the server's log": readText('.crashcart/server/server.log'),
      report: readText('sound/report.html'),
      summary: readText('sound/summary.json'),
    };
    assert.match(outputs.history, /trainModel[\s\S]*"campaign":"[0-9a-f]+"/);
    for (const [location, text] of Object.entries(outputs)) {
      for (const secret of [ID, VALUE, FILE])
        assert.ok(!text.includes(secret), `${secret} is in ${location}`);
    }
    for (const secret of [ID, VALUE]) assert.ok(!runs[1].stderr.includes(secret));
    assert.match(
      (await runCrashcart(directory, 'query', 'sound', 'SELECT record FROM predictions')).stdout,
      new RegExp(ID),
    );
  });
});
