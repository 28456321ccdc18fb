import { Context } from '@temporalio/activity';
import { Piscina } from 'piscina';
import { resolveModule } from '../../lib/storage/package.ts';
import type { Workspace } from '../../lib/storage/workspace.ts';
import { recordFailure } from '../../lib/study/failures.ts';
import { clearTaskProgress, writeTaskProgress } from '../../lib/study/progress.ts';
import { createNonRetryableFailure } from './redact-errors.ts';
import type * as thread from './thread.ts';
import { ThreadControlChannel } from './thread-control.ts';

const HEARTBEAT_INTERVAL_MS = 1000;

type HandlerName = keyof typeof thread;
type HandlerInput<Name extends HandlerName> = Omit<
  Parameters<(typeof thread)[Name]>[0],
  'workspace' | 'controlBuffer'
>;
type HandlerOutput<Name extends HandlerName> = Extract<
  Awaited<ReturnType<(typeof thread)[Name]>>,
  { value: unknown }
>['value'];

/** The threads in which activities compute, so that the main thread stays free to send heartbeats. */
export class ActivityThreadPool {
  private readonly workspace: Workspace;
  private readonly pool: Piscina;

  constructor(workspace: Workspace, threadCount: number) {
    this.workspace = workspace;
    this.pool = new Piscina({
      filename: resolveModule('./thread', import.meta.url).href,
      minThreads: Math.min(threadCount, 2),
      maxThreads: threadCount,
      idleTimeout: 60_000,
      // Keeps a thread's event loop running between tasks, which a model's child process or socket needs.
      atomics: 'disabled',
    });
  }

  /** Calls a function of thread.ts for the current activity. `key` identifies the work in progress reports. */
  async runHandler<Name extends HandlerName>(
    name: Name,
    key: string,
    input: HandlerInput<Name>,
  ): Promise<HandlerOutput<Name>> {
    const { workspace } = this;
    const { heartbeat, cancellationSignal, cancelled, log } = Context.current();
    const startTime = performance.now();
    const channel = new ThreadControlChannel();
    cancellationSignal.addEventListener('abort', () => channel.requestCancellation());
    await using stack = new AsyncDisposableStack();
    stack.defer(() => clearTaskProgress(workspace, key));
    stack.use(
      setInterval(() => {
        heartbeat(channel.progressFraction);
        void writeTaskProgress(workspace, key, channel.progressFraction);
      }, HEARTBEAT_INTERVAL_MS),
    );
    await writeTaskProgress(workspace, key, 0);
    const response: thread.ThreadResponse<HandlerOutput<Name>> = await this.pool.run(
      { ...input, workspace, controlBuffer: channel.buffer },
      { name },
    );
    if ('value' in response) {
      log.info('Step finished', { key, seconds: Math.round(performance.now() - startTime) / 1000 });
      return response.value;
    }
    // After a worker's shutdown, Temporal retries on another worker, from the last checkpoint.
    if (cancellationSignal.aborted) return await cancelled;
    await recordFailure(workspace, input.runId, response.failure);
    throw createNonRetryableFailure(
      response.failure.reason,
      `${key} failed. \`crashcart status\` shows why.`,
    );
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.pool.close();
  }
}
