// Leases on a workspace's local server: the first command starts it, later ones share it, and the last stops it.
import { type ChildProcess, spawn } from 'node:child_process';
import { connect, type Socket } from 'node:net';
import { createInterface } from 'node:readline';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { resolveModule } from '../lib/storage/package.ts';
import type { Workspace } from '../lib/storage/workspace.ts';
import { findServerBinary } from './server-binary.ts';
import { isProcessAlive } from './server-process.ts';
import { getServerPath, type Handshake, LOOPBACK_ADDRESS, supervisorFile } from './server-state.ts';

const POLL_INTERVAL_MS = 20;
/** A supervisor that cannot take the lock exits immediately. This interval limits how often another is spawned. */
const RESPAWN_INTERVAL_MS = 500;
const LEASE_TIMEOUT_MS = 200_000;

export interface ServerLease {
  readonly address: string;
  readonly uiUrl: string;
  /** Unix time in ms. Set if no other command held a lease then, which means that earlier runs have no worker. */
  readonly firstLeaseTime?: number;
  /** Resolves when the connection to the supervisor closes. */
  readonly disconnected: Promise<void>;
  /** Whether the server that was running when the lease began has exited, which explains a connection failure. */
  hasServerExited(): boolean;
  /** Resolves once the server has stopped, if this was the last lease. */
  release(): Promise<void>;
}

function readHandshake(socket: Socket): Promise<Handshake | undefined> {
  return new Promise<string>((resolve, reject) => {
    createInterface(socket).once('line', resolve).once('close', reject).on('error', reject);
    socket.setTimeout(LEASE_TIMEOUT_MS, reject);
  })
    .then(JSON.parse)
    .catch(() => undefined);
}

/** Returns a lease on the workspace's server, or undefined if none is running. Never starts a server. */
export async function joinLocalServer(workspace: Workspace): Promise<ServerLease | undefined> {
  const supervisor = await supervisorFile.read(getServerPath(workspace)).catch(() => undefined);
  if (!supervisor || !isProcessAlive(supervisor)) return undefined;
  const socket = connect(supervisor.port, LOOPBACK_ADDRESS).on('error', () => {});
  const disconnected = new Promise<void>((resolve) => socket.once('close', () => resolve()));
  const handshake = await readHandshake(socket);
  if (handshake?.root !== workspace.root) return void socket.destroy();
  const { server, aloneAt } = handshake;
  if (!server) {
    socket.destroy();
    throw new Error(
      `The local Temporal server did not start. Its messages are in ${getServerPath(workspace, 'server.log')}.`,
    );
  }
  const release = (): Promise<void> => {
    socket.end();
    return disconnected;
  };
  return {
    address: `${LOOPBACK_ADDRESS}:${server.port}`,
    uiUrl: `http://${LOOPBACK_ADDRESS}:${server.uiPort}`,
    firstLeaseTime: aloneAt,
    disconnected,
    hasServerExited: () => !isProcessAlive(server),
    release,
  };
}

function spawnSupervisor(workspace: Workspace, binary: string): ChildProcess {
  const script = fileURLToPath(resolveModule('./server-supervisor', import.meta.url));
  // Detached, so that it outlives a command whose whole process group is killed, and can stop the server.
  const supervisor = spawn(process.execPath, [script, workspace.root, binary], {
    detached: true,
    stdio: 'ignore',
    windowsHide: true,
  });
  supervisor.unref();
  return supervisor;
}

/** Returns a lease on the workspace's server. Installs and starts the server if necessary. */
export async function leaseLocalServer(
  workspace: Workspace,
  onNotice: (line: string) => void,
): Promise<ServerLease> {
  const existingLease = await joinLocalServer(workspace);
  if (existingLease) return existingLease;
  const binary = await findServerBinary(onNotice);
  let [supervisor, spawnTime] = [spawnSupervisor(workspace, binary), Date.now()];
  for (const deadline = Date.now() + LEASE_TIMEOUT_MS; Date.now() < deadline; await sleep(POLL_INTERVAL_MS)) {
    const lease = await joinLocalServer(workspace);
    if (lease) return lease;
    const hasExited = supervisor.exitCode !== null || supervisor.signalCode !== null;
    if (hasExited && Date.now() - spawnTime > RESPAWN_INTERVAL_MS)
      [supervisor, spawnTime] = [spawnSupervisor(workspace, binary), Date.now()];
  }
  throw new Error(
    "Could not reach this workspace's local Temporal server. If another host is using it, set TEMPORAL_ADDRESS on both to one server.",
  );
}
