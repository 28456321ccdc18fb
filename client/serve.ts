import { availableParallelism } from 'node:os';
import { openWorkspace } from '../lib/storage/workspace.ts';
import { registerWorker } from '../lib/study/workers.ts';
import { restoreSchedules } from './schedules.ts';
import { type SessionOptions, waitForAbort, withSession } from './session.ts';

export interface ServeOptions extends Partial<SessionOptions> {
  readonly workspace?: string;
  readonly signal: AbortSignal;
}

/** Runs a long-running worker for a workspace until `signal` aborts. */
export async function serveWorkspace(options: ServeOptions): Promise<void> {
  const workspace = await openWorkspace(options.workspace);
  const sessionOptions = { ...options, jobs: options.jobs || availableParallelism(), schedules: true };
  await using _registration = await registerWorker(workspace);
  await withSession(workspace, sessionOptions, async (server, sessionSignal) => {
    await restoreSchedules(server);
    await waitForAbort(options.signal, sessionSignal);
  });
}
