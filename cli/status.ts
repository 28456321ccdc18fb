import { listRunStatuses, type RunStatus } from '../client/status.ts';
import { renameKeys } from '../lib/storage/json-file.ts';
import { formatProgressSummary, formatRunningTasks } from './progress.ts';
import { formatDetails } from './text-table.ts';

function formatRunStatus(status: RunStatus): string {
  const { name, id, state, stages, out, failures, link } = status;
  const lastFailure = failures.at(-1);
  const runningTasks = formatRunningTasks(status).join(', ');
  const idleReason = status.finishedCount === status.taskCount ? 'publishing' : 'waiting for a worker';
  return formatDetails(`${name} (${id}): ${state}`, {
    progress: formatProgressSummary(status),
    stage: stages.join(', '),
    now: state === 'running' && !runningTasks ? idleReason : runningTasks,
    results: out,
    'last error': lastFailure && `could not ${lastFailure.title}: ${lastFailure.message}`,
    temporal: link,
  });
}

/** Returns the object that `--json` prints. Users' scripts depend on its keys. */
function convertToJsonStatus({ running, ...status }: RunStatus): object {
  return {
    ...renameKeys(status, { finishedCount: 'finished', taskCount: 'total', fraction: 'share' }),
    running: running.map(({ task, fraction }) => ({ title: task.title, share: fraction })),
  };
}

export async function handleStatusCommand(
  runIdOrName: string | undefined,
  options: { workspace?: string; json?: boolean },
): Promise<void> {
  const statuses = await listRunStatuses(runIdOrName, options);
  if (options.json) console.log(JSON.stringify(statuses.map(convertToJsonStatus)));
  else console.log(statuses.map(formatRunStatus).join('\n\n') || 'This workspace has no runs.');
}
