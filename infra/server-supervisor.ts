// The process that owns a workspace's local server. Commands connect to it for a lease. It restarts the server if
// that exits, and stops it when the last lease ends. A killed command's lease ends when its socket closes.
import { once } from 'node:events';
import { type AddressInfo, createServer, type Socket } from 'node:net';
import { lock } from 'proper-lockfile';
import { removePath } from '../lib/storage/files.ts';
import { STALE_LOCK_MS } from '../lib/storage/lock.ts';
import { openWorkspace } from '../lib/storage/workspace.ts';
import { isProcessAlive, startServer, stopServer } from './server-process.ts';
import {
  getServerPath,
  type Handshake,
  LOOPBACK_ADDRESS,
  serverFile,
  supervisorFile,
} from './server-state.ts';

/** How long to wait for the command that spawned this process to connect. */
const FIRST_LEASE_TIMEOUT_MS = 10_000;
const HEALTH_CHECK_INTERVAL_MS = 250;

const [root, binary] = process.argv.slice(2);
const workspace = await openWorkspace(root);

// Two servers on one database both start, and then workflows hang.
const unlock = await lock(getServerPath(workspace, 'guard'), {
  realpath: false,
  stale: STALE_LOCK_MS,
  onCompromised: () => void shutDown(),
}).catch(() => process.exit(0));

let serverPromise = startServer(workspace, binary);
const leases = new Set<Socket>();
const listener = createServer({ allowHalfOpen: true }, grantLease).listen(0, LOOPBACK_ADDRESS);
let isShuttingDown = false;

async function shutDown(): Promise<void> {
  if (isShuttingDown) return;
  isShuttingDown = true;
  listener.close();
  try {
    const runningServer = await serverPromise;
    if (runningServer) await stopServer(runningServer);
    for (const { fileName } of [serverFile, supervisorFile])
      await removePath(getServerPath(workspace, fileName));
    await unlock();
  } finally {
    process.exit(0);
  }
}

async function grantLease(socket: Socket): Promise<void> {
  const aloneAt = leases.size === 0 ? Date.now() : undefined;
  leases.add(socket);
  const releaseLease = (): void => {
    leases.delete(socket);
    // The last command's socket stays open until the server has stopped, so that it can wait for that.
    if (leases.size === 0) void shutDown();
    else socket.destroy();
  };
  socket.on('end', releaseLease).on('error', releaseLease).resume();
  const handshake: Handshake = { root: workspace.root, server: await serverPromise, aloneAt };
  if (!isShuttingDown) socket.write(`${JSON.stringify(handshake)}\n`);
}

async function monitorServer(): Promise<void> {
  const runningServer = await serverPromise;
  if (runningServer && !isShuttingDown && !isProcessAlive(runningServer))
    serverPromise = startServer(workspace, binary, runningServer);
  // Commands know only the previous port. Ending their leases makes them reconnect, and report any further failure.
  if (!runningServer || (await serverPromise)?.port !== runningServer.port)
    return void setTimeout(shutDown, HEALTH_CHECK_INTERVAL_MS);
  setTimeout(monitorServer, HEALTH_CHECK_INTERVAL_MS);
}

await once(listener, 'listening');
await supervisorFile.write(getServerPath(workspace), {
  port: (listener.address() as AddressInfo).port,
  pid: process.pid,
});
for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, shutDown);
setTimeout(() => leases.size === 0 && shutDown(), FIRST_LEASE_TIMEOUT_MS);
await monitorServer();
