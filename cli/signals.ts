import { exitStatus } from './exit-status.ts';

/** Returns a signal that aborts on the first SIGINT or SIGTERM, for a graceful shutdown. A second one exits immediately. */
export function createShutdownSignal(): AbortSignal {
  const controller = new AbortController();
  for (const signalName of ['SIGINT', 'SIGTERM']) {
    process.on(signalName, () =>
      controller.signal.aborted ? process.exit(exitStatus.otherError) : controller.abort(),
    );
  }
  return controller.signal;
}
