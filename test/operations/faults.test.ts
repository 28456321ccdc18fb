// Kills the client, the workers, the server and its supervisor at seeded random times. KILLS sets the number of kills.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { createRandomStream } from '#lib/statistics/random.ts';
import {
  dumpResults,
  readServerProcesses,
  runStudyCommand,
  startCrashcart,
  waitUntil,
} from '../support/cli.ts';
import { createTempDirectory } from '../support/helpers.ts';

const killCount = Number(process.env.KILLS ?? 8);

const study = {
  name: 'test',
  cohort: { format: 'synthetic-icu', size: 1500 },
  instances: 2,
  models: ['logistic', 'gradient-boosting', { kind: 'lstm', epochs: 25 * killCount }],
  responsiveness: {},
  deployment: { scenarios: ['retraining'], model: 'logistic', replicates: 2 },
};

describe('a run whose processes are killed', () => {
  it(`produces an uninterrupted run's results, bit for bit, after ${killCount} kills`, async function () {
    this.timeout(300_000 + 30_000 * killCount);
    const expectedResults = await dumpResults((await runStudyCommand(study)).out);

    const directory = createTempDirectory({ 'study.json': JSON.stringify(study) });
    const commands = {
      client: ['run', 'study.json', '--out', 'out', '--jobs', '1'],
      worker: ['worker', '--jobs', '1'],
    };
    const running = {
      client: startCrashcart(directory, commands.client),
      worker: startCrashcart(directory, commands.worker),
    };
    const random = createRandomStream('faults', killCount);
    const killTargets = random.shuffle(
      Array.from(
        { length: killCount },
        (_, killIndex) => ['client', 'worker', 'server', 'supervisor'][killIndex % 4],
      ),
    );
    try {
      for (const [killIndex, target] of killTargets.entries()) {
        await sleep(500 + 5000 * random.uniform());
        if (running.client.child.exitCode !== null)
          assert.fail(`The client exited after ${killIndex} kills: ${(await running.client.ended).stderr}`);
        if (target in running) {
          running[target].child.kill('SIGKILL');
          await running[target].ended;
          running[target] = startCrashcart(directory, commands[target]);
        } else await waitUntil(() => process.kill(readServerProcesses(directory)[target], 'SIGKILL'));
      }
      const { status, stderr } = await running.client.ended;
      assert.equal(status, 0, stderr);
    } finally {
      for (const { child } of Object.values(running)) child.kill('SIGTERM');
      await running.worker.ended;
    }
    assert.deepEqual(await dumpResults(join(directory, 'out')), expectedResults);
    await waitUntil(
      () => !execFileSync('ps', ['-e', '-ww', '-o', 'args'], { encoding: 'utf8' }).includes(directory),
    );
  });
});
