import type { Stage } from '../lib/dag/activity.ts';
import { InputError } from '../lib/errors.ts';
import { containsResults } from '../lib/storage/results-directory.ts';
import { openWorkspace, type Workspace } from '../lib/storage/workspace.ts';
import { type Failure, readFailures } from '../lib/study/failures.ts';
import { computeResultsKey } from '../lib/study/gather-results.ts';
import { listLatestRuns } from '../lib/study/pipeline-run.ts';
import { type Progress, readProgress } from '../lib/study/progress.ts';
import { getRunWorkflowId } from '../lib/study/queues.ts';
import type { PipelineRun } from '../lib/study/run-file.ts';
import { isRunning, stopRun } from './run-control.ts';
import { joinServer, type Server } from './server.ts';

export interface RunStatus extends Progress {
  readonly id: string;
  readonly name: string;
  readonly out: string;
  readonly state: 'running' | 'finished' | 'failed' | 'stopped';
  readonly stages: readonly Stage[];
  readonly failures: readonly Failure[];
  /** Its page in Temporal's UI, while the server is up. */
  readonly link?: string;
}

async function withRuns<Result>(
  workspaceDirectory: string | undefined,
  idOrName: string | undefined,
  callback: (runs: PipelineRun[], server: Server | undefined, workspace: Workspace) => Promise<Result>,
): Promise<Result> {
  const workspace = await openWorkspace(workspaceDirectory);
  const allRuns = await listLatestRuns(workspace);
  const runs = allRuns.filter(
    ({ id, study }) => idOrName === undefined || id === idOrName || study.name === idOrName,
  );
  if (idOrName !== undefined && runs.length === 0) {
    throw new InputError(`This workspace has no run "${idOrName}". \`crashcart status\` lists them.`);
  }
  const server = await joinServer(workspace);
  return callback(runs, server, workspace).finally(() => server?.close());
}

/** Describes the latest run of each results directory, or those whose id or study name is `idOrName`. */
export function listRunStatuses(
  idOrName?: string,
  options: { workspace?: string } = {},
): Promise<RunStatus[]> {
  return withRuns(options.workspace, idOrName, async (runs, server, workspace) => {
    const statuses: RunStatus[] = [];
    for (const run of runs) {
      const { id, study, outputDirectory: out } = run;
      const isActive = server !== undefined && (await isRunning(server, id));
      const [progress, failures] = [await readProgress(workspace, run), await readFailures(workspace, id)];
      const finalState =
        failures.length > 0
          ? 'failed'
          : (await containsResults(out, computeResultsKey(run, [])))
            ? 'finished'
            : 'stopped';
      const page = `namespaces/${server?.namespace}/workflows/${getRunWorkflowId(workspace, id)}`;
      statuses.push({
        ...progress,
        ...(!isActive && { running: [], secondsLeft: undefined }),
        id,
        name: study.name,
        out,
        state: isActive ? 'running' : finalState,
        stages: isActive ? [...new Set(progress.running.map(({ task }) => task.stage))] : [],
        failures,
        link: server?.ui && `${server.ui}/${page}`,
      });
    }
    return statuses;
  });
}

/** Stops active runs, keeping their finished work, and returns their study names. */
export function cancelRuns(
  idOrName?: string,
  options: { workspace?: string; all?: boolean } = {},
): Promise<string[]> {
  return withRuns(options.workspace, idOrName, async (runs, server) => {
    if (!server) return [];
    const activeRuns: PipelineRun[] = [];
    for (const run of runs) if (await isRunning(server, run.id)) activeRuns.push(run);
    if (activeRuns.length > 1 && !options.all) {
      const runNames = activeRuns.map(({ id, study }) => `${study.name} (${id})`).join(', ');
      throw new InputError(`Several runs are active: ${runNames}. Give the id of one, or --all.`);
    }
    for (const { id } of activeRuns) await stopRun(server, id, 'cancelled');
    return activeRuns.map(({ study }) => study.name);
  });
}
