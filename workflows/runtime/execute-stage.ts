import { continueAsNew, isCancellation } from '@temporalio/workflow';
import type { Stage } from '../../lib/dag/activity.ts';
import { listTasks, taskActivities } from './activities.ts';
import { executeGraph } from './execute-graph.ts';

export interface StageInput {
  /** The id of a run that is stored in the workspace. */
  readonly campaign: string;
  /** Which of the stage's two partitions to execute. */
  readonly slow: boolean;
  /** The index in the DAG's tasks at which to start. */
  readonly from: number;
}

export type StageWorkflow = (input: StageInput) => Promise<void>;

/** Executes a partition's unfinished tasks, one batch per history. A failed task stops only its dependents. */
export async function executeStage(stage: Stage, { campaign, slow, from }: StageInput): Promise<void> {
  const { tasks, next } = await listTasks({ campaign, stage, slow, from });
  await executeGraph(tasks, async ({ key, step, priority }, dependenciesSucceeded) => {
    if (!dependenciesSucceeded) return false;
    try {
      await taskActivities[step].executeWithOptions({ priority: { priorityKey: priority } }, [
        { campaign, key },
      ]);
      return true;
    } catch (error) {
      if (isCancellation(error)) throw error;
      return false;
    }
  });
  if (next !== null) await continueAsNew<StageWorkflow>({ campaign, slow, from: next });
}
