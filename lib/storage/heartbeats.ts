// Heartbeat files, which a running process rewrites periodically so that others can read its status without a
// server.
import { readdir, readFile, stat } from 'node:fs/promises';
import { writeFileAtomic } from './files.ts';
import { getWorkspacePath, type Workspace } from './workspace.ts';

/** Heartbeats are rewritten every 1 to 2 seconds, so one of this age belongs to a process that has exited. */
const STALE_HEARTBEAT_MS = 10_000;

type HeartbeatKind = 'progress' | 'workers';

/** Heartbeats are informational, so write errors are ignored. */
export const writeHeartbeat = (
  workspace: Workspace,
  kind: HeartbeatKind,
  name: string,
  text: string,
): Promise<void> => writeFileAtomic(getWorkspacePath(workspace, kind, name), text).catch(() => {});

/** Returns the text of each heartbeat that is not stale, by name. */
export async function readHeartbeats(
  workspace: Workspace,
  kind: HeartbeatKind,
): Promise<Map<string, string>> {
  const heartbeats = new Map<string, string>();
  for (const name of await readdir(getWorkspacePath(workspace, kind))) {
    const file = getWorkspacePath(workspace, kind, name);
    const modifiedTimeMs = await stat(file).then(
      ({ mtimeMs }) => mtimeMs,
      () => 0,
    );
    if (name.endsWith('.tmp') || Date.now() - modifiedTimeMs > STALE_HEARTBEAT_MS) continue;
    heartbeats.set(name, await readFile(file, 'utf8').catch(() => ''));
  }
  return heartbeats;
}
