// Starts, finds and stops runs on the server.
import type { WorkflowHandle } from '@temporalio/client';
import { loadRun } from '../lib/study/pipeline-run.ts';
import { getRunTaskQueue, getRunWorkflowId } from '../lib/study/queues.ts';
import type { PipelineRun } from '../lib/study/run-file.ts';
import type { runCampaign } from '../workflows/runtime/pipeline-run.ts';
import type { Server } from './server.ts';

export type RunHandle = WorkflowHandle<typeof runCampaign>;

const getRunHandle = ({ client, workspace }: Server, runId: string): RunHandle =>
  client.workflow.getHandle(getRunWorkflowId(workspace, runId));

const isNotFound = (error: Error): boolean => error.name === 'WorkflowNotFoundError';

export const isRunning = (server: Server, runId: string): Promise<boolean> =>
  getRunHandle(server, runId)
    .describe()
    .then(
      ({ status }) => status.name === 'RUNNING',
      (error) => (isNotFound(error) ? false : Promise.reject(error)),
    );

/** Stops a run, and returns whether it was running. Termination needs no worker, unlike cancellation. */
export const stopRun = (server: Server, runId: string, reason: string): Promise<boolean> =>
  getRunHandle(server, runId)
    .terminate(reason)
    .then(
      () => true,
      (error) => (isNotFound(error) ? false : Promise.reject(error)),
    );

/**
 * Stops older runs for the same results directory, which would overwrite this one's results, and runs whose
 * command was killed, which would otherwise occupy this command's worker.
 */
export async function stopConflictingRuns(server: Server, run: PipelineRun): Promise<void> {
  const { client, workspace, lease } = server;
  const query = `TaskQueue = '${getRunTaskQueue(workspace)}' AND WorkflowType = 'runCampaign' AND ExecutionStatus = 'Running'`;
  for await (const { workflowId, startTime, memo } of client.workflow.list({ query })) {
    const runId = workflowId.slice(workflowId.lastIndexOf('-') + 1);
    const otherRun = await loadRun(workspace, runId).catch(() => undefined);
    if (!otherRun) continue;
    if (runId !== run.id && otherRun.outputDirectory === run.outputDirectory)
      await stopRun(server, runId, 'superseded');
    else if (memo?.followed && startTime.getTime() < (lease?.firstLeaseTime ?? 0))
      await stopRun(server, runId, 'abandoned');
  }
}

/** Starts a run, or joins it if it is running. A worker copies a `detached` run's results to the output directory. */
export async function startRun(server: Server, run: PipelineRun, detached = false): Promise<RunHandle> {
  await stopConflictingRuns(server, run);
  return server.client.workflow.start<typeof runCampaign>('runCampaign', {
    workflowId: getRunWorkflowId(server.workspace, run.id),
    workflowIdConflictPolicy: 'USE_EXISTING',
    taskQueue: getRunTaskQueue(server.workspace),
    args: [{ campaign: run.id, copyToOutputDirectory: detached }],
    memo: { followed: !detached },
  });
}
