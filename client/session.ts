import { setMaxListeners } from 'node:events';
import type { Workspace } from '../lib/storage/workspace.ts';
import type { WorkerSettings } from '../worker.ts';
import { openServer, type Server } from './server.ts';

export interface SessionOptions extends Omit<WorkerSettings, 'signal'> {
  readonly onNotice?: (line: string) => void;
}

/** `sessionSignal` aborts when the connection closes. */
type SessionCallback<Result> = (server: Server, sessionSignal: AbortSignal) => Promise<Result>;

const SERVER_LOST = Symbol('the local server or its supervisor exited');
const waitForever = (): Promise<never> => new Promise(() => {});

export const waitForAbort = (signal: AbortSignal, cleanupSignal?: AbortSignal): Promise<unknown> =>
  signal.aborted
    ? Promise.resolve()
    : new Promise((resolve) => signal.addEventListener('abort', resolve, { signal: cleanupSignal }));

async function runSession<Result>(
  server: Server,
  options: SessionOptions,
  callback: SessionCallback<Result>,
): Promise<Result | typeof SERVER_LOST> {
  const session = new AbortController();
  // The SDK adds a listener for each long poll, and a long run has many.
  setMaxListeners(0, session.signal);
  const settings = { ...options, signal: session.signal };
  const worker =
    options.jobs > 0
      ? import('../worker.ts').then(({ runWorker }) => runWorker(server, settings))
      : undefined;
  try {
    return await Promise.race([
      callback(server, session.signal),
      worker?.then(waitForever, (error): typeof SERVER_LOST | Promise<never> =>
        server.lease?.hasServerExited() ? SERVER_LOST : Promise.reject(error),
      ) ?? waitForever(),
      server.lease?.disconnected.then((): typeof SERVER_LOST => SERVER_LOST) ?? waitForever(),
    ]);
  } finally {
    session.abort();
    await worker?.catch(() => {});
  }
}

/** Calls `callback` with a server, while a worker runs in this process. It starts again if the local server is lost. */
export async function withSession<Result>(
  workspace: Workspace,
  options: SessionOptions,
  callback: SessionCallback<Result>,
): Promise<Result> {
  for (;;) {
    // The worker's code loads while the server boots.
    const [server] = await Promise.all([
      openServer(workspace, options.onNotice),
      options.jobs > 0 && import('../worker.ts'),
    ]);
    const outcome = await runSession(server, options, callback).finally(() => server.close());
    if (outcome !== SERVER_LOST) return outcome;
    options.onNotice?.('The local server went away. Starting it again.');
  }
}
