import {
  ActivityCancellationType,
  type ActivityOptions,
  proxyActivities,
  proxyLocalActivities,
} from '@temporalio/workflow';
import type { RunActivities, TaskActivities } from '../../activities/runtime/pipeline-run.ts';

/**
 * Activity errors are non-retryable, because the same input would fail again. Only a `heartbeatTimeout`, which
 * reveals a lost worker, causes a retry, and the retry resumes from the last checkpoint.
 */
export const longRunningActivityOptions: ActivityOptions = {
  startToCloseTimeout: '30 days',
  heartbeatTimeout: '10 seconds',
  retry: { initialInterval: '200 milliseconds', maximumInterval: '2 seconds', maximumAttempts: 100 },
  cancellationType: ActivityCancellationType.WAIT_CANCELLATION_COMPLETED,
};

export const taskActivities = proxyActivities<TaskActivities>(longRunningActivityOptions);

export const { publishResults } = proxyActivities<RunActivities>(longRunningActivityOptions);

/** These only inspect the workspace. As local activities, they do not queue behind hours of training. */
export const { beginCampaign, listTasks } = proxyLocalActivities<RunActivities>({
  startToCloseTimeout: '1 minute',
  retry: { maximumAttempts: 5 },
});
