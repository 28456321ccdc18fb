// Progress is read from the workspace, so it works with any number of workers and with no server.

import { sum } from 'd3-array';
import { z } from 'zod';
import type { Task } from '../dag/compile.ts';
import { hasArtifact } from '../storage/artifacts.ts';
import { removePath } from '../storage/files.ts';
import { readHeartbeats, writeHeartbeat } from '../storage/heartbeats.ts';
import { defineJsonFile } from '../storage/json-file.ts';
import { getWorkspacePath, type Workspace } from '../storage/workspace.ts';
import { getRunPath } from './pipeline-run.ts';
import type { PipelineRun } from './run-file.ts';

export interface Progress {
  readonly finishedCount: number;
  readonly taskCount: number;
  /** The fraction of the estimated work that is done, from 0 to 1. */
  readonly fraction: number;
  readonly running: readonly { readonly task: Task; readonly fraction: number }[];
  /** Extrapolated from the rate since the run last started; undefined until there is a rate. */
  readonly secondsLeft?: number;
}

/** `time` is in milliseconds since 1970, and `share` is the fraction that was already done then. */
export const runStartFile = defineJsonFile(
  'start.json',
  1,
  z.strictObject({ time: z.number(), share: z.number() }),
);

export const writeTaskProgress = (workspace: Workspace, key: string, fraction: number): Promise<void> =>
  writeHeartbeat(workspace, 'progress', key, fraction.toFixed(4));

export const clearTaskProgress = (workspace: Workspace, key: string): Promise<void> =>
  removePath(getWorkspacePath(workspace, 'progress', key));

export async function readProgress(
  workspace: Workspace,
  { id, dag: { tasks } }: PipelineRun,
): Promise<Progress> {
  const heartbeats = await readHeartbeats(workspace, 'progress');
  const pendingTasks = tasks.filter(({ key }) => !hasArtifact(workspace, key));
  const running = pendingTasks
    .filter(({ key }) => heartbeats.has(key))
    .map((task) => ({ task, fraction: Number(heartbeats.get(task.key)) }));
  const remainingCost =
    sum(pendingTasks, ({ cost }) => cost) - sum(running, ({ task, fraction }) => task.cost * fraction);
  const fraction = 1 - remainingCost / sum(tasks, ({ cost }) => cost);

  const start = await runStartFile
    .read(getRunPath(workspace, id))
    .catch(() => ({ time: Date.now(), share: fraction }));
  const [gainedFraction, elapsedSeconds] = [fraction - start.share, (Date.now() - start.time) / 1000];
  const secondsLeft =
    running.length > 0 && gainedFraction > 0 && elapsedSeconds >= 2
      ? ((1 - fraction) * elapsedSeconds) / gainedFraction
      : undefined;
  return {
    finishedCount: tasks.length - pendingTasks.length,
    taskCount: tasks.length,
    fraction,
    running,
    secondsLeft,
  };
}

/** Records the start from which the remaining time is estimated. */
export async function recordRunStart(workspace: Workspace, run: PipelineRun): Promise<void> {
  const { fraction } = await readProgress(workspace, run);
  await runStartFile.write(getRunPath(workspace, run.id), { time: Date.now(), share: fraction });
}
