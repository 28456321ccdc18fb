// Tracks live long-running workers through heartbeat files, because Temporal lists a poller for minutes after it exits.
import { randomUUID } from 'node:crypto';
import { removePath } from '../storage/files.ts';
import { readHeartbeats, writeHeartbeat } from '../storage/heartbeats.ts';
import { getWorkspacePath, type Workspace } from '../storage/workspace.ts';
import { getRunTaskQueue } from './queues.ts';

const HEARTBEAT_INTERVAL_MS = 2000;

/** Lists this process as a live worker until the result is disposed. */
export async function registerWorker(workspace: Workspace): Promise<AsyncDisposable> {
  const workerId = randomUUID();
  const sendHeartbeat = (): Promise<void> =>
    writeHeartbeat(workspace, 'workers', workerId, getRunTaskQueue(workspace));
  await sendHeartbeat();
  const registration = new AsyncDisposableStack();
  registration.defer(() => removePath(getWorkspacePath(workspace, 'workers', workerId)));
  registration.use(setInterval(sendHeartbeat, HEARTBEAT_INTERVAL_MS));
  return registration;
}

/** Lists the task queue of each live worker. */
export const listActiveTaskQueues = async (workspace: Workspace): Promise<string[]> =>
  (await readHeartbeats(workspace, 'workers')).values().toArray();
