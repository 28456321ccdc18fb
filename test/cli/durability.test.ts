import assert from 'node:assert/strict';
import { readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { isProcessAlive } from '../../infra/server-process.ts';
import {
  dumpResults,
  readServerProcesses,
  runCrashcart,
  runStudyCommand,
  startCrashcart,
  waitUntil,
} from '../support/cli.ts';
import { createTempDirectory } from '../support/helpers.ts';

const study = {
  name: 'test',
  cohort: { format: 'synthetic-icu', size: 600 },
  instances: 2,
  models: ['logistic', { kind: 'lstm', epochs: 40 }],
};
const command = ['run', 'study.json', '--out', 'out'];
const createStudyDirectory = (changes = {}) =>
  createTempDirectory({ 'study.json': JSON.stringify({ ...study, ...changes }) });

const waitForCheckpoint = (directory) => {
  const checkpoints = join(directory, '.crashcart/checkpoints');
  return waitUntil(() =>
    readdirSync(checkpoints).some((key) => readdirSync(join(checkpoints, key)).includes('checkpoint')),
  );
};

describe('an interrupted run', () => {
  let expectedResults;
  before(async () => {
    expectedResults = await dumpResults((await runStudyCommand(study, { args: ['--jobs', '1'] })).out);
  });
  const assertSameResults = async (directory, out = 'out') =>
    assert.deepEqual(await dumpResults(join(directory, out)), expectedResults);

  it('resumes after kill -9 to the same bits with other --jobs, and leaves no server behind', async () => {
    const directory = createStudyDirectory();
    const { child, ended } = startCrashcart(directory, [...command, '--jobs', '2']);
    await waitForCheckpoint(directory);
    const { server, supervisor } = readServerProcesses(directory);
    child.kill('SIGKILL');
    await ended;
    await waitUntil(() => !isProcessAlive({ pid: server }) && !isProcessAlive({ pid: supervisor }));
    assert.match((await runCrashcart(directory, 'status')).stdout, /: stopped/);

    const resumed = await runCrashcart(directory, ...command, '--jobs', '2');
    assert.equal(resumed.status, 0, resumed.stderr);
    assert.doesNotMatch(resumed.stderr, /^0%/);
    await assertSameResults(directory);
    assert.throws(() => readServerProcesses(directory), /ENOENT/);
  });

  it('continues after the server is killed, and then its supervisor', async () => {
    const directory = createStudyDirectory();
    const { ended } = startCrashcart(directory, command);
    await waitForCheckpoint(directory);
    const original = readServerProcesses(directory);
    process.kill(original.server, 'SIGKILL');
    const restarted = await waitUntil(
      () => readServerProcesses(directory).server !== original.server && readServerProcesses(directory),
    );
    assert.equal(restarted.port, original.port);
    process.kill(restarted.supervisor, 'SIGKILL');
    const { status, stderr } = await ended;
    assert.equal(status, 0, stderr);
    await assertSameResults(directory);
    await waitUntil(() => !isProcessAlive({ pid: restarted.server }));
  });

  it('stops a server of which a killed supervisor left no record', async () => {
    const directory = createStudyDirectory({ instances: 1, models: ['naive-bayes'] });
    const worker = startCrashcart(directory, ['worker']);
    const { server, supervisor } = await waitUntil(() => readServerProcesses(directory));
    process.kill(supervisor, 'SIGKILL');
    worker.child.kill('SIGKILL');
    rmSync(join(directory, '.crashcart/server/server.json'));
    assert.equal((await runCrashcart(directory, ...command)).status, 0);
    await waitUntil(() => !isProcessAlive({ pid: server }));
  });

  it('shares its workspace with a second run, and both finish correctly', async () => {
    const directory = createStudyDirectory();
    const runs = await Promise.all(
      ['out', 'other'].map((out) =>
        runCrashcart(directory, 'run', 'study.json', '--out', out, '--jobs', '1'),
      ),
    );
    assert.deepEqual(
      runs.map(({ status }) => status),
      [0, 0],
      runs.map(({ stderr }) => stderr).join(),
    );
    for (const out of ['out', 'other']) await assertSameResults(directory, out);
  });
});

describe('a detached run', () => {
  const readStatus = async (directory) =>
    JSON.parse((await runCrashcart(directory, 'status', '--json')).stdout)[0];

  it('can be followed and cancelled, and keeps its finished work', async () => {
    const directory = createStudyDirectory({ models: [{ kind: 'lstm', epochs: 10_000 }] });
    const { stdout } = await runCrashcart(directory, ...command, '--detach');
    const status = await waitUntil(async () => {
      const current = await readStatus(directory);
      return current.secondsLeft && current.stages.includes('train') && current;
    });
    assert.equal(`${status.id}\n`, stdout);
    assert.equal((await fetch(status.link)).status, 200);

    const { server } = readServerProcesses(directory);
    assert.match((await runCrashcart(directory, 'cancel')).stdout, /Stopped test/);
    await waitUntil(() => !isProcessAlive({ pid: server }));
    const { state, finished } = await readStatus(directory);
    assert.equal(state, 'stopped');
    // Short tasks can finish between the status query and the cancellation.
    assert.ok(status.finished > 0 && finished >= status.finished);
  });

  it('is stopped by a later run for its directory, even one with nothing to compute', async () => {
    const directory = createStudyDirectory({ instances: 1, models: ['naive-bayes'] });
    assert.equal((await runCrashcart(directory, ...command)).status, 0);
    const endlessStudy = { ...study, models: [{ kind: 'lstm', epochs: 10_000 }] };
    writeFileSync(join(directory, 'mistake.json'), JSON.stringify(endlessStudy));
    await runCrashcart(directory, 'run', 'mistake.json', '--out', 'out', '--detach');
    const { server } = readServerProcesses(directory);
    assert.equal((await runCrashcart(directory, ...command)).status, 0);
    await waitUntil(() => !isProcessAlive({ pid: server }));
  });

  it('is executed by a long-running worker, which logs in JSON and shuts down gracefully', async () => {
    const directory = createStudyDirectory({ instances: 1, models: ['naive-bayes'] });
    assert.match(
      (await runCrashcart(directory, ...command, '--detach', '--jobs', '0')).stderr,
      /No worker is running/,
    );
    const worker = startCrashcart(directory, ['worker']);
    try {
      await waitUntil(() => JSON.parse(readFileSync(join(directory, 'out/summary.json'), 'utf8')).complete);
    } finally {
      worker.child.kill('SIGTERM');
    }
    const { status, stderr } = await worker.ended;
    assert.equal(status, 0);
    const entries = stderr
      .trim()
      .split('\n')
      .map((line) => JSON.parse(line));
    assert.ok(
      entries.some(
        ({ message, activityType }) => message === 'Step finished' && activityType === 'trainModel',
      ),
    );
  });
});
