// Lists unfinished tasks for the workflows, as keys and activity names only.
import { cross } from 'd3-array';
import { type Stage, stages } from '../../lib/dag/activity.ts';
import { type Dag, getDependencies, type Task } from '../../lib/dag/compile.ts';
import { hasArtifact } from '../../lib/storage/artifacts.ts';
import type { Workspace } from '../../lib/storage/workspace.ts';

/** About 3,000 history events, well within Temporal's limits on history size and pending activities. */
const MAX_BATCH_SIZE = 500;
const LONG_TASK_SECONDS = 10;

/** A stage runs as two partitions, so that fast models are audited while slow ones still train. */
export interface StagePartition {
  readonly stage: Stage;
  /** Whether it holds the stage's long tasks and those that depend on any long task. */
  readonly slow: boolean;
}

export interface PendingPartition extends StagePartition {
  readonly key: string;
  /** The keys of the partitions that it depends on. */
  readonly needs: readonly string[];
}

interface PendingTask {
  readonly key: string;
  /** The activity's name. */
  readonly step: string;
  /** The keys of its unfinished dependencies, which are earlier tasks of the batch. */
  readonly needs: readonly string[];
  /** Temporal's priority, from 1 to 5, where 1 starts first. */
  readonly priority: number;
}

export interface TaskBatch {
  readonly tasks: readonly PendingTask[];
  /** The index in the DAG's tasks at which the next batch starts; null after the last batch. */
  readonly next: number | null;
}

const isLong = ({ cost }: Task): boolean => cost >= LONG_TASK_SECONDS;

function findSlowTaskKeys({ tasks }: Dag): Set<string> {
  const slowKeys = new Set<string>();
  for (const task of tasks)
    if (isLong(task) || getDependencies(task).some((key) => slowKeys.has(key))) slowKeys.add(task.key);
  return slowKeys;
}

const getPartitionKey = ({ stage, slow }: StagePartition): string => (slow ? `${stage}-slow` : stage);

/** Lists the partitions that have unfinished tasks, in topological order. */
export function listPendingPartitions(workspace: Workspace, dag: Dag): PendingPartition[] {
  const slowKeys = findSlowTaskKeys(dag);
  const pendingTasks = dag.tasks.filter(({ key }) => !hasArtifact(workspace, key));
  const partitionByTask = new Map(
    pendingTasks.map(({ key, stage }) => [key, getPartitionKey({ stage, slow: slowKeys.has(key) })]),
  );
  return cross(stages, [false, true], (stage, slow) => ({ stage, slow })).flatMap((partition) => {
    const key = getPartitionKey(partition);
    const tasks = pendingTasks.filter((task) => partitionByTask.get(task.key) === key);
    const dependencies = new Set(
      tasks.flatMap(getDependencies).flatMap((taskKey) => partitionByTask.get(taskKey) ?? []),
    );
    dependencies.delete(key);
    return tasks.length > 0 ? { ...partition, key, needs: [...dependencies] } : [];
  });
}

/** Returns a partition's next unfinished tasks from `startIndex`, except those that an earlier failure blocks. */
export function getNextBatch(
  workspace: Workspace,
  dag: Dag,
  { stage, slow }: StagePartition,
  startIndex: number,
): TaskBatch {
  const slowKeys = findSlowTaskKeys(dag);
  const batch = new Map<string, PendingTask>();
  for (const [index, task] of dag.tasks.entries().drop(startIndex)) {
    const isInPartition = task.stage === stage && slowKeys.has(task.key) === slow;
    if (!isInPartition || hasArtifact(workspace, task.key)) continue;
    if (batch.size === MAX_BATCH_SIZE) return { tasks: [...batch.values()], next: index };
    const needs = getDependencies(task).filter((key) => !hasArtifact(workspace, key));
    // Long tasks start first, so that none is left running alone at the end.
    const priority = isLong(task) ? 2 : 3;
    if (needs.every((key) => batch.has(key)))
      batch.set(task.key, { key: task.key, step: task.activityName, needs, priority });
  }
  return { tasks: [...batch.values()], next: null };
}
