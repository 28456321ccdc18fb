import { fork } from 'node:child_process';
import { once } from 'node:events';
import { availableParallelism } from 'node:os';
import { resolveModule } from '../lib/storage/package.ts';
import type { StudyFile } from '../lib/study/load.ts';
import { getRunTaskQueue } from '../lib/study/queues.ts';
import { listActiveTaskQueues } from '../lib/study/workers.ts';
import { prepareRun, type RunOptions } from './run.ts';
import { startRun } from './run-control.ts';
import { withSession } from './session.ts';

/** Starts a run and returns its id once it is running. A local background worker takes part unless `jobs` is 0. */
export async function detachStudy(study: string | StudyFile, options: RunOptions = {}): Promise<string> {
  const { jobs = availableParallelism(), onNotice } = options;
  const { workspace, run } = await prepareRun(study, options);
  if (jobs === 0) {
    await withSession(workspace, { jobs, onNotice }, (server) => startRun(server, run, true));
    if (!(await listActiveTaskQueues(workspace)).includes(getRunTaskQueue(workspace)))
      onNotice?.('No worker is running, so it will wait. Start `crashcart worker`.');
    return run.id;
  }
  const args = [workspace.root, run.id, String(jobs)];
  const child = fork(resolveModule('./background', import.meta.url), args, {
    detached: true,
    stdio: 'ignore',
    execArgv: [],
  });
  const exited = once(child, 'exit').then(() => [
    { error: 'The background worker exited before the run began.' },
  ]);
  const [{ error }] = await Promise.race([once(child, 'message'), exited]);
  if (child.connected) child.disconnect();
  child.unref();
  if (error) throw new Error(error);
  return run.id;
}
