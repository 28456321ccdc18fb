import type { LogEntry } from '@temporalio/worker';
import { serveWorkspace } from '../client/serve.ts';
import { createShutdownSignal } from './signals.ts';

/** The allowlist of log metadata. These fields hold only hashes, counts and crashcart's names, never patient data. */
const LOGGED_FIELDS = [
  'state',
  'taskQueue',
  'workflowId',
  'workflowType',
  'activityType',
  'attempt',
  'key',
  'seconds',
];

function printLogEntry({ level, message, meta = {} }: Pick<LogEntry, 'level' | 'message' | 'meta'>): void {
  const fields = Object.fromEntries(LOGGED_FIELDS.map((field) => [field, meta[field]]));
  console.error(JSON.stringify({ time: new Date().toISOString(), level, message, ...fields }));
}

export async function handleWorkerCommand(options: { workspace?: string; jobs?: number }): Promise<void> {
  const onNotice = (message: string): void => printLogEntry({ level: 'INFO', message });
  await serveWorkspace({ ...options, signal: createShutdownSignal(), log: printLogEntry, onNotice });
}
