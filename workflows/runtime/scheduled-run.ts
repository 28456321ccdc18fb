import { condition, continueAsNew, executeChild, proxyActivities } from '@temporalio/workflow';
import type { ScheduleActivities } from '../../activities/runtime/scheduled-run.ts';
import { longRunningActivityOptions } from './activities.ts';
import type { runCampaign } from './pipeline-run.ts';

const { planAudit, hasWorker } = proxyActivities<ScheduleActivities>(longRunningActivityOptions);

// A webhook that is down is tried again for about an hour.
const { concludeAudit } = proxyActivities<ScheduleActivities>({
  ...longRunningActivityOptions,
  retry: { initialInterval: '2 seconds', maximumInterval: '10 minutes', maximumAttempts: 14 },
});

/** One run of a schedule. Its task queue names no release, and its child runs on the release's own queue. */
export async function reAudit({ schedule }: { schedule: string }): Promise<void> {
  const scheduledRun = await planAudit({ schedule });
  let results: string | null | undefined = null;
  if (scheduledRun.campaign) {
    const { id, workflowId, taskQueue } = scheduledRun.campaign;
    results = undefined;
    void executeChild<typeof runCampaign>('runCampaign', {
      workflowId,
      taskQueue,
      args: [{ campaign: id, copyToOutputDirectory: true }],
    })
      .catch(() => null)
      .then((key) => {
        results = key;
      });
    while (!(await condition(() => results !== undefined, '10 minutes'))) {
      // After an upgrade no worker will ever finish it, and all later scheduled runs would be skipped.
      if (!(await hasWorker({ taskQueue }))) await continueAsNew<typeof reAudit>({ schedule });
    }
  }
  await concludeAudit({ schedule, firing: scheduledRun, results: results ?? null });
}
