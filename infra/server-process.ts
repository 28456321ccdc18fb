// Starts, adopts and stops the Temporal development server of one workspace.

import { execFile, spawn } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { closeSync, existsSync, openSync } from 'node:fs';
import { mkdir, writeFile } from 'node:fs/promises';
import { connect as connectHttp2 } from 'node:http2';
import { connect } from 'node:net';
import { resolve } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';
import getPort, { clearLockedPorts } from 'get-port';
import { removePath } from '../lib/storage/files.ts';
import type { Workspace } from '../lib/storage/workspace.ts';
import { getServerPath, LOOPBACK_ADDRESS, type RunningServer, serverFile } from './server-state.ts';

const POLL_INTERVAL_MS = 25;
const HEALTH_CHECK_TIMEOUT_MS = 2000;
const STARTUP_TIMEOUT_MS = 60_000;

const dynamicConfig = {
  'frontend.enableServerVersionCheck': false,
  // Priorities hold only within a partition of a task queue.
  'matching.numTaskqueueReadPartitions': 1,
  'matching.numTaskqueueWritePartitions': 1,
};

export function isProcessAlive({ pid }: { pid: number }): boolean {
  try {
    return process.kill(pid, 0);
  } catch {
    return false;
  }
}

function isListening(port: number): Promise<boolean> {
  const socket = connect(port, LOOPBACK_ADDRESS);
  return once(socket, 'connect')
    .then(
      () => true,
      () => false,
    )
    .finally(() => socket.destroy());
}

/** Makes the gRPC call `DescribeNamespace` directly, because loading Temporal's client takes half as long as the server's boot. */
async function isServingNamespace({ port, marker }: RunningServer): Promise<boolean> {
  // A gRPC frame with a protobuf message whose field 1 is `marker`, which is ASCII and shorter than 126 bytes.
  const frame = Buffer.from([0, 0, 0, 0, marker.length + 2, 0x0a, marker.length, ...Buffer.from(marker)]);
  const session = connectHttp2(`http://${LOOPBACK_ADDRESS}:${port}`).on('error', () => {});
  try {
    const request = session.request({
      ':method': 'POST',
      ':path': '/temporal.api.workflowservice.v1.WorkflowService/DescribeNamespace',
      'content-type': 'application/grpc',
      te: 'trailers',
    });
    return await new Promise<boolean>((resolve) => {
      // A failed call has no trailers, since its status is in the headers.
      request.on('trailers', (trailers) => resolve(trailers['grpc-status'] === '0'));
      for (const event of ['error', 'close', 'timeout']) request.on(event, () => resolve(false));
      request.setTimeout(HEALTH_CHECK_TIMEOUT_MS);
      request.resume().end(frame);
    });
  } finally {
    session.destroy();
  }
}

async function waitUntilHealthy(server: RunningServer, timeoutMs: number): Promise<boolean> {
  for (
    const deadline = Date.now() + timeoutMs;
    isProcessAlive(server) && Date.now() < deadline;
    await sleep(POLL_INTERVAL_MS)
  ) {
    if (await isServingNamespace(server)) return true;
  }
  return false;
}

/** Sends SIGKILL: the database is journaled, so nothing is lost, and a graceful shutdown takes a second longer. */
export async function stopServer(server: { pid: number }): Promise<void> {
  if (isProcessAlive(server)) process.kill(server.pid, 'SIGKILL');
  for (const deadline = Date.now() + 2000; isProcessAlive(server) && Date.now() < deadline;) await sleep(5);
}

/** The server's `argv0`, which identifies its workspace in a process list. */
const getProcessName = (workspace: Workspace): string => getServerPath(workspace, 'temporal');

/** Stops servers whose supervisor was killed before it wrote server.json. Does nothing if `ps` is unavailable. */
async function stopUntrackedServers(workspace: Workspace): Promise<void> {
  const processList = await promisify(execFile)('ps', ['-e', '-ww', '-o', 'pid=,args=']).catch(
    () => undefined,
  );
  for (const line of processList?.stdout.split('\n') ?? []) {
    if (line.includes(` ${getProcessName(workspace)} server start-dev `))
      await stopServer({ pid: Number.parseInt(line, 10) });
  }
}

async function spawnServer(
  workspace: Workspace,
  binary: string,
  previousServer?: RunningServer,
): Promise<RunningServer | undefined> {
  // Reusing the ports lets connected workers reconnect automatically. Without this call, get-port rejects any
  // port that it returned in the last 30 seconds.
  clearLockedPorts();
  const port = await getPort({ host: LOOPBACK_ADDRESS, port: previousServer?.port });
  const uiPort = await getPort({ host: LOOPBACK_ADDRESS, port: previousServer?.uiPort });
  const marker = previousServer?.marker ?? `crashcart-${randomUUID()}`;
  const args = [
    ...['server', 'start-dev', '--ip', LOOPBACK_ADDRESS, '--port', String(port), '--ui-port', String(uiPort)],
    ...['--namespace', marker, '--db-filename', 'database/temporal.db', '--log-level', 'error'],
    ...Object.entries(dynamicConfig).flatMap(([key, value]) => ['--dynamic-config-value', `${key}=${value}`]),
  ];
  const logDescriptor = openSync(getServerPath(workspace, 'server.log'), 'w');
  const { pid } = spawn(resolve(binary), args, {
    argv0: getProcessName(workspace),
    // The database's path is relative, because the server would truncate one with a `?` or a `#` as it does a URL.
    cwd: getServerPath(workspace),
    stdio: ['ignore', logDescriptor, logDescriptor],
    windowsHide: true,
  }).on('error', () => {});
  closeSync(logDescriptor);
  if (pid === undefined) return undefined;
  const server = { pid, port, uiPort, marker, startedAt: Date.now() };
  await serverFile.write(getServerPath(workspace), server);
  if (await waitUntilHealthy(server, STARTUP_TIMEOUT_MS)) return server;
  await stopServer(server);
  return undefined;
}

/** Adopts a healthy server that outlived its supervisor, or starts a new one. The caller holds the server lock. */
export async function startServer(
  workspace: Workspace,
  binary: string,
  previousServer?: RunningServer,
): Promise<RunningServer | undefined> {
  const orphanedServer = await serverFile.read(getServerPath(workspace)).catch(() => undefined);
  // On a busy machine the server may be slow to respond, and a second one must not start on the same database.
  // If server.json is older than the startup timeout and its port is closed, another program has reused the pid.
  const isAdoptable =
    orphanedServer &&
    (Date.now() - orphanedServer.startedAt < STARTUP_TIMEOUT_MS || (await isListening(orphanedServer.port)));
  if (isAdoptable && (await waitUntilHealthy(orphanedServer, STARTUP_TIMEOUT_MS))) return orphanedServer;
  await stopUntrackedServers(workspace);

  const bootMarkerPath = getServerPath(workspace, 'database', 'booted');
  for (const attempt of [1, 2, 3]) {
    // A database whose first start was interrupted never boots. One that fails twice is also deleted: it holds only
    // workflow histories, and completed work is stored in artifacts.
    if (!existsSync(bootMarkerPath) || attempt === 3) await removePath(getServerPath(workspace, 'database'));
    await mkdir(getServerPath(workspace, 'database'), { recursive: true });
    const server = await spawnServer(workspace, binary, previousServer);
    if (!server) continue;
    await writeFile(bootMarkerPath, '');
    return server;
  }
  return undefined;
}
