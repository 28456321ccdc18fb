import { executeChild, workflowInfo } from '@temporalio/workflow';
import type { Stage } from '../../lib/dag/activity.ts';
import { beginCampaign, publishResults } from './activities.ts';
import { executeGraph } from './execute-graph.ts';
import type { StageWorkflow } from './execute-stage.ts';
import type * as stages from './stages.ts';

const stageWorkflows: Record<Stage, keyof typeof stages> = {
  prepare: 'prepareCohort',
  train: 'trainModels',
  cases: 'prepareCases',
  evaluate: 'evaluateModels',
  responsiveness: 'auditResponsiveness',
  retraining: 'simulateRetraining',
  'future-model': 'simulateFutureModel',
  concurrent: 'simulateConcurrentModels',
};

export interface RunInput {
  /** The id of a run that is stored in the workspace. */
  readonly campaign: string;
  /** Whether a worker copies the results to the output directory, because no command is waiting to. */
  readonly copyToOutputDirectory: boolean;
}

/** Executes a run's unfinished tasks, then publishes. Returns the key of the results, if there are any. */
export async function runCampaign({ campaign, copyToOutputDirectory }: RunInput): Promise<string | null> {
  const { workflowId, runId } = workflowInfo();
  await executeGraph(await beginCampaign({ campaign }), async ({ key, stage, slow }) => {
    await executeChild<StageWorkflow>(stageWorkflows[stage], {
      // The stages of a run that was stopped a moment ago may not have closed yet.
      workflowId: `${workflowId}-${key}-${runId.slice(-8)}`,
      args: [{ campaign, slow, from: 0 }],
    });
    return true;
  });
  return publishResults({ campaign, copyToOutputDirectory });
}
