// The process that `run --detach` starts: a worker that exits when its run ends.
import { getErrorMessage } from '../lib/errors.ts';
import { openWorkspace } from '../lib/storage/workspace.ts';
import { loadRun } from '../lib/study/pipeline-run.ts';
import { followRun } from './follow.ts';

const [root, runId, jobs] = process.argv.slice(2);
const notifyParent = (message: { error?: string }): unknown =>
  process.connected && process.send?.(message, () => {});

try {
  const workspace = await openWorkspace(root);
  await followRun(workspace, await loadRun(workspace, runId), {
    jobs: Number(jobs),
    detached: true,
    onStarted: () => notifyParent({}),
  });
} catch (error) {
  notifyParent({ error: getErrorMessage(error) });
}
