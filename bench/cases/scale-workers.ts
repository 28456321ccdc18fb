// A run with many parallel trainings, on one external worker and on two, each pinned to a core.
import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { sum } from 'd3-array';
import { openServer } from '../../client/server.ts';
import { openWorkspace } from '../../lib/storage/workspace.ts';
import { startCommand, timeCommand } from '../command.ts';
import type { Benchmark } from '../harness.ts';

/** About four minutes on one core. In a longer run, orchestration takes a smaller fraction of the time. */
const EPOCHS = Number(process.env.EPOCHS ?? 400);
const WORKER_START_MS = 4000;

const study = {
  name: 'wide',
  cohort: { format: 'synthetic-icu', size: 2000 },
  instances: 12,
  models: [{ kind: 'lstm', epochs: EPOCHS }],
};

/** Returns the duration of the run, and the total duration of its activities according to the workers' logs. */
async function timeRun(
  cores: readonly number[],
  tempDirectory: string,
): Promise<{ seconds: number; activitySeconds: number }> {
  const workspaceName = `workers-${cores.length}`;
  const workspaceArgs = ['--workspace', workspaceName];
  // The server starts here, so that it is not pinned to a worker's core.
  const server = await openServer(await openWorkspace(join(tempDirectory, workspaceName)));
  const workers = cores.map((core) =>
    startCommand(tempDirectory, ['worker', '--jobs', '1', ...workspaceArgs], core),
  );
  let seconds: number;
  try {
    await sleep(WORKER_START_MS);
    seconds = await timeCommand(tempDirectory, ['run', 'study.json', '--jobs', '0', ...workspaceArgs]);
  } finally {
    for (const worker of workers) worker.kill();
    await Promise.all(workers);
    await server.close();
  }
  const logLines = (await Promise.all(workers)).flatMap(({ stderr }) => stderr);
  return { seconds, activitySeconds: sum(logLines, (line) => JSON.parse(line).seconds) };
}

export default (async function* (tempDirectory) {
  await writeFile(join(tempDirectory, 'study.json'), JSON.stringify(study));
  const [oneWorker, twoWorkers] = [await timeRun([0], tempDirectory), await timeRun([0, 1], tempDirectory)];
  const formatIdlePercent = (busyFraction: number): string => `${(100 * (1 - busyFraction)).toFixed(1)}%`;
  yield {
    job: `12 LSTMs of ${EPOCHS} epochs, on two workers`,
    seconds: twoWorkers.seconds,
    peer: 'one worker',
    peerSeconds: oneWorker.seconds,
    note: `Time outside any activity: ${formatIdlePercent(oneWorker.activitySeconds / oneWorker.seconds)} with one worker, ${formatIdlePercent(twoWorkers.activitySeconds / 2 / twoWorkers.seconds)} with two`,
  };
} satisfies Benchmark);
