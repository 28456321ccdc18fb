import { mkdir } from 'node:fs/promises';
import type { ActivityContext } from '../../lib/dag/activity.ts';
import { getDependencies, type Task } from '../../lib/dag/compile.ts';
import { InputError } from '../../lib/errors.ts';
import {
  assertArtifactsValid,
  discardCorruptArtifacts,
  getArtifactPath,
  storeArtifact,
} from '../../lib/storage/artifacts.ts';
import { createFileCheckpoint } from '../../lib/storage/checkpoint.ts';
import { hashInputFiles } from '../../lib/storage/input-files.ts';
import { getWorkspacePath, type Workspace } from '../../lib/storage/workspace.ts';
import { loadActivities } from '../index.ts';

type TaskControl = Pick<ActivityContext, 'reportProgress' | 'signal'>;

/** For a task that runs outside Temporal, where nothing reads its progress or cancels it. */
export const createIdleControl = (): TaskControl => ({
  reportProgress() {},
  signal: new AbortController().signal,
});

/** Whether the user's files that a task reads are unchanged since the DAG was compiled. */
export const hasSameSources = async (workspace: Workspace, { sources }: Task): Promise<boolean> =>
  !sources || (await hashInputFiles(workspace, sources.files).catch(() => undefined)) === sources.hash;

async function assertSameSources(workspace: Workspace, task: Task): Promise<void> {
  if (await hasSameSources(workspace, task)) return;
  throw new InputError(
    'An input file changed during the run, or this worker cannot read it. Run again once the file is complete and readable.',
  );
}

function resolveInputDirectories(workspace: Workspace, { inputs }: Task): ActivityContext['inputs'] {
  const getPath = (key: string): string => getArtifactPath(workspace, key);
  return Object.fromEntries(
    Object.entries(inputs).map(([name, keys]) => [
      name,
      typeof keys === 'string' ? getPath(keys) : keys.map(getPath),
    ]),
  );
}

/** Runs a task's activity on its stored input artifacts, without storing the output. */
export async function computeTask(
  workspace: Workspace,
  task: Task,
  context: Omit<ActivityContext, 'params' | 'inputs'>,
): Promise<void> {
  const activity = (await loadActivities()).get(task.activityName);
  if (!activity) throw new Error(`This release has no activity ${task.activityName}.`);
  await assertArtifactsValid(workspace, getDependencies(task));
  // Checked before, so that no checkpoint comes from other data, and after, so that no artifact does.
  await assertSameSources(workspace, task);
  await activity.run({ ...context, params: task.params, inputs: resolveInputDirectories(workspace, task) });
  await assertSameSources(workspace, task);
}

/** Computes a task and stores its artifact, unless the artifact exists. */
export function executeTask(workspace: Workspace, task: Task, control = createIdleControl()): Promise<void> {
  return storeArtifact(workspace, task.key, async (directories) => {
    const checkpointDirectory = getWorkspacePath(workspace, 'checkpoints', task.key);
    await mkdir(checkpointDirectory, { recursive: true });
    const checkpoint = createFileCheckpoint(checkpointDirectory);
    await computeTask(workspace, task, { ...directories, ...control, checkpoint });
  });
}

/** Executes `tasks` in order in this process, recomputing any whose stored artifact is corrupt. */
export async function executeTasksLocally(workspace: Workspace, tasks: readonly Task[]): Promise<void> {
  await discardCorruptArtifacts(
    workspace,
    tasks.map(({ key }) => key),
  );
  for (const task of tasks) await executeTask(workspace, task);
}
