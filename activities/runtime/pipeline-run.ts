import { InputError } from '../../lib/errors.ts';
import { parseHash, type Workspace } from '../../lib/storage/workspace.ts';
import { clearFailures } from '../../lib/study/failures.ts';
import { recordRunStart } from '../../lib/study/progress.ts';
import {
  getNextBatch,
  listPendingPartitions,
  type PendingPartition,
  type StagePartition,
  type TaskBatch,
} from './pending-tasks.ts';
import { type Activities, redactActivityErrors } from './redact-errors.ts';
import { openRun } from './run-cache.ts';
import type { ActivityThreadPool } from './thread-pool.ts';

/**
 * Each ActivityDefinition is a Temporal activity under its own name. The payload holds only the run's id and the
 * task's key; the typed parameters stay in the workspace, because they can name patients' files.
 */
export type TaskActivities = Record<string, (task: { campaign: string; key: string }) => Promise<void>>;

export interface RunActivities {
  beginCampaign(input: { campaign: string }): Promise<PendingPartition[]>;
  listTasks(input: StagePartition & { campaign: string; from: number }): Promise<TaskBatch>;
  /** Returns the key of the results, if there are any. */
  publishResults(input: { campaign: string; copyToOutputDirectory: boolean }): Promise<string | null>;
}

/** Creates a worker's activities. Their arguments are hashes, validated before use, of things in the workspace. */
export function createRunActivities(workspace: Workspace, pool: ActivityThreadPool): Activities {
  const runTask: TaskActivities[string] = async ({ campaign: runId, key }) => {
    const { dag } = await openRun(workspace, runId);
    if (!dag.tasks.some((task) => task.key === key))
      throw new InputError(`Run ${runId} has no task with that key.`);
    await pool.runHandler('runTask', key, { runId, key });
  };
  const activities: RunActivities = {
    async beginCampaign({ campaign: runId }) {
      const run = await openRun(workspace, runId);
      await clearFailures(workspace, runId);
      await recordRunStart(workspace, run);
      return listPendingPartitions(workspace, run.dag);
    },
    listTasks: async ({ campaign: runId, from, ...partition }) =>
      getNextBatch(workspace, (await openRun(workspace, runId)).dag, partition, from),
    publishResults: ({ campaign: runId, copyToOutputDirectory }) =>
      pool.runHandler('publishRun', parseHash(runId), {
        runId,
        copyToOutputDirectory: copyToOutputDirectory === true,
      }),
  };
  // Temporal calls `default` for any activity that is not named here.
  return redactActivityErrors({ ...activities, default: runTask });
}
