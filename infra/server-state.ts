// The files and the handshake through which commands find the supervisor of a workspace's local server.
import { z } from 'zod';
import { defineJsonFile, type Stored } from '../lib/storage/json-file.ts';
import { getWorkspacePath, type Workspace } from '../lib/storage/workspace.ts';

export const LOOPBACK_ADDRESS = '127.0.0.1';

export const getServerPath = (workspace: Workspace, ...segments: string[]): string =>
  getWorkspacePath(workspace, 'server', ...segments);

const runningServer = z.strictObject({
  pid: z.int().positive(),
  port: z.int(),
  uiPort: z.int(),
  /** A namespace that identifies this server, because ports and process ids are reused. */
  marker: z.string(),
  /** Unix time in milliseconds. */
  startedAt: z.number(),
});
export type RunningServer = Stored<typeof runningServer>;

export const serverFile = defineJsonFile('server.json', 1, runningServer);

/** The supervisor's port and process id. An open connection to that port is a lease on the server. */
export const supervisorFile = defineJsonFile(
  'guard.json',
  1,
  z.strictObject({ port: z.int(), pid: z.int().positive() }),
);

/**
 * The JSON line that the supervisor sends on each connection, once the server is healthy or has failed to start.
 * Its keys are a wire format: the supervisor and the command can belong to different releases.
 */
export interface Handshake {
  /** The workspace's directory. It detects a port that another workspace's supervisor has since reused. */
  readonly root: string;
  /** Undefined if the server failed to start. */
  readonly server?: RunningServer;
  /** The connection's Unix time in milliseconds. Set only if no other command held a lease at that time. */
  readonly aloneAt?: number;
}
