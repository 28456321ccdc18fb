// The entry point of each compute thread. Work here may block for hours; the main thread sends the heartbeats.

import type { Task } from '../../lib/dag/compile.ts';
import type { Workspace } from '../../lib/storage/workspace.ts';
import { describeFailure, type Failure } from '../../lib/study/failures.ts';
import { withRunPlugins } from '../../lib/study/plugins/load.ts';
import { executeTask } from './execute-task.ts';
import { openRun } from './run-cache.ts';
import { ThreadControlChannel } from './thread-control.ts';

export interface ThreadRequest {
  readonly workspace: Workspace;
  readonly runId: string;
  /** The buffer of a ThreadControlChannel. */
  readonly controlBuffer: SharedArrayBuffer;
}

/** Errors are returned, because their class would not survive being thrown to another thread. */
export type ThreadResponse<Value> = { readonly value: Value } | { readonly failure: Failure };

const captureFailure = <Value>(
  subject: Pick<Failure, 'key' | 'title'>,
  callback: () => Promise<Value>,
): Promise<ThreadResponse<Value>> =>
  callback().then(
    (value) => ({ value }),
    (error) => ({ failure: describeFailure(subject, error) }),
  );

export async function runTask(request: ThreadRequest & { key: string }): Promise<ThreadResponse<void>> {
  const { workspace, runId, controlBuffer, key } = request;
  const run = await openRun(workspace, runId);
  const task = run.dag.tasks.find((candidate) => candidate.key === key) as Task;
  const channel = new ThreadControlChannel(controlBuffer);
  return captureFailure(task, () =>
    withRunPlugins(run, () => channel.runCancellable((control) => executeTask(workspace, task, control))),
  );
}

export function publishRun(
  request: ThreadRequest & { copyToOutputDirectory: boolean },
): Promise<ThreadResponse<string | null>> {
  const { workspace, runId, copyToOutputDirectory } = request;
  return captureFailure({ key: 'results', title: 'publish the results' }, async () => {
    const { publishResults } = await import('./publish-results.ts');
    const run = await openRun(workspace, runId);
    return withRunPlugins(run, () => publishResults(workspace, run, copyToOutputDirectory));
  });
}
