import { setTimeout as sleep } from 'node:timers/promises';
import type { Workspace } from '../lib/storage/workspace.ts';
import type { PipelineRun } from '../lib/study/run-file.ts';
import { type RunHandle, startRun, stopRun } from './run-control.ts';
import type { Server } from './server.ts';
import { type SessionOptions, waitForAbort, withSession } from './session.ts';

/** The run was stopped on purpose. */
export class RunStoppedError extends Error {
  override readonly name = 'RunStoppedError';
  override readonly message = 'The run was stopped. Finished work is kept: run it again to resume.';
}

export interface FollowOptions extends SessionOptions {
  /** Stops the run. */
  readonly signal?: AbortSignal;
  /** The run outlives this process, and a worker copies its results to the output directory. */
  readonly detached?: boolean;
  readonly onStarted?: () => void;
}

const RETRY_DELAY_MS = 500;

/** Starts the run's workflow and waits for it, through any outage of the server. */
async function waitForResults(
  server: Server,
  run: PipelineRun,
  options: FollowOptions,
  sessionSignal: AbortSignal,
): Promise<string | null> {
  const temporal = await import('@temporalio/client');
  for (
    let handle: RunHandle | undefined;
    ;
    await sleep(RETRY_DELAY_MS, undefined, { signal: sessionSignal })
  ) {
    try {
      if (!handle) {
        handle = await startRun(server, run, options.detached);
        options.onStarted?.();
      }
      return await server.client.withAbortSignal(sessionSignal, handle.result.bind(handle));
    } catch (error) {
      const { cause } = error as Error;
      if (cause instanceof temporal.TerminatedFailure || cause instanceof temporal.CancelledFailure)
        throw new RunStoppedError();
      // Why it failed is recorded in the workspace.
      if (error instanceof temporal.WorkflowFailedError) return null;
      // A server that lost its database has forgotten the workflow, but the artifacts are still there.
      if (error instanceof temporal.WorkflowNotFoundError) handle = undefined;
      else if (!isOutage(cause)) throw error;
    }
  }
}

/** gRPC's UNAVAILABLE, DEADLINE_EXCEEDED and RESOURCE_EXHAUSTED. A rejection, such as of an API key, has another code. */
const isOutage = (cause: unknown): boolean => [14, 4, 8].includes((cause as { code: number })?.code);

/** Executes a stored run on Temporal. Returns the key of its results, if there are any. */
export function followRun(
  workspace: Workspace,
  run: PipelineRun,
  options: FollowOptions,
): Promise<string | null> {
  return withSession(workspace, options, (server, sessionSignal) => {
    const interrupted = waitForAbort(options.signal ?? new AbortController().signal, sessionSignal).then(
      async () => {
        await stopRun(server, run.id, 'interrupted');
        throw new RunStoppedError();
      },
    );
    return Promise.race([waitForResults(server, run, options, sessionSignal), interrupted]);
  });
}
