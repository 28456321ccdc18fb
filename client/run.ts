import { availableParallelism } from 'node:os';
import { getResultsDatabasePath } from '../lib/dag/manifest.ts';
import { countFailedRules } from '../lib/policy/verdict.ts';
import { getArtifactPath, hasArtifact, verifyChecksums } from '../lib/storage/artifacts.ts';
import { replaceResults } from '../lib/storage/results-directory.ts';
import { openWorkspace, type Workspace } from '../lib/storage/workspace.ts';
import { type Failure, readFailures } from '../lib/study/failures.ts';
import { computeResultsKey } from '../lib/study/gather-results.ts';
import { loadStudy, type StudyFile } from '../lib/study/load.ts';
import { endAudit, storeRun } from '../lib/study/pipeline-run.ts';
import { type Progress, readProgress } from '../lib/study/progress.ts';
import type { PipelineRun } from '../lib/study/run-file.ts';
import { resolveQueries } from '../lib/study/snapshots.ts';
import { planRun } from '../workflows/study.ts';
import { getDefaultResultsDirectory } from './directories.ts';
import { followRun, RunStoppedError } from './follow.ts';
import { stopConflictingRuns } from './run-control.ts';
import { joinServer } from './server.ts';

const PROGRESS_INTERVAL_MS = 250;

export interface RunOptions {
  /** Default: `CRASHCART_WORKSPACE`, or `.crashcart`. */
  readonly workspace?: string;
  /** The results directory. Default: `results/<name>`. */
  readonly out?: string;
  /** How many activities compute at once here. Default: one for each core. With 0, other workers do all the work. */
  readonly jobs?: number;
  /** Stops the run. Finished work is kept. */
  readonly signal?: AbortSignal;
  readonly onProgress?: (progress: Progress) => void;
  readonly onNotice?: (line: string) => void;
}

export interface RunOutcome {
  readonly runId: string;
  /** The results directory; undefined if failures left nothing to report. */
  readonly out?: string;
  readonly failures: readonly Failure[];
  /** How many of the policy's checks failed. */
  readonly policyFailures: number;
}

/** Plans a study and stores it in the workspace, ready for workers. */
export async function prepareRun(
  study: string | StudyFile,
  options: RunOptions,
): Promise<{ workspace: Workspace; run: PipelineRun }> {
  const file = typeof study === 'string' ? await loadStudy(study) : study;
  const workspace = await openWorkspace(options.workspace);
  const outputDirectory = options.out ?? getDefaultResultsDirectory(file.name);
  const resolvedFile = await resolveQueries(workspace, file, { ...options, outputDirectory }).catch(
    (error) => {
      throw options.signal?.aborted ? new RunStoppedError() : error;
    },
  );
  const run = await planRun(workspace, resolvedFile, outputDirectory);
  for (const key of await storeRun(workspace, run))
    options.onNotice?.(`Artifact ${key} was damaged, and will be recomputed.`);
  return { workspace, run };
}

async function executeRun(
  workspace: Workspace,
  run: PipelineRun,
  options: RunOptions,
): Promise<string | null> {
  const { jobs = availableParallelism(), signal, onProgress, onNotice } = options;
  const reportProgress = async (): Promise<void> => onProgress?.(await readProgress(workspace, run));
  await reportProgress();
  const timer = setInterval(() => reportProgress().catch(() => {}), PROGRESS_INTERVAL_MS);
  try {
    return await followRun(workspace, run, { jobs, signal, onNotice });
  } finally {
    clearInterval(timer);
    await reportProgress();
  }
}

/**
 * Runs a study to its end and fills the results directory, as `crashcart run` does. It resumes from whatever the
 * workspace holds, and starts a local Temporal server unless one is configured.
 *
 * @param study The path of a study file, or the result of `parseStudy`.
 * @returns The results directory, the failed tasks and the number of failed policy checks.
 * @example
 * const { out, failures } = await runStudy('study.yaml', { jobs: 4 });
 */
export async function runStudy(study: string | StudyFile, options: RunOptions = {}): Promise<RunOutcome> {
  const { workspace, run } = await prepareRun(study, options);
  const completeKey = computeResultsKey(run, []);
  const isDone =
    run.dag.tasks.every(({ key }) => hasArtifact(workspace, key)) &&
    (await verifyChecksums(getArtifactPath(workspace, completeKey), completeKey));
  const server = isDone ? await joinServer(workspace) : undefined;
  if (server) await stopConflictingRuns(server, run).finally(server.close);
  if (isDone) await endAudit(workspace, run.outputDirectory);
  const key = isDone ? completeKey : await executeRun(workspace, run, options);
  if (key) await replaceResults(getArtifactPath(workspace, key), key, run.outputDirectory);
  const failures = key === completeKey ? [] : await listFailures(workspace, run);
  const hasVerdict = key === completeKey && run.study.policy.length > 0;
  const policyFailures = hasVerdict
    ? await countFailedRules(getResultsDatabasePath(getArtifactPath(workspace, completeKey)))
    : 0;
  return { runId: run.id, out: key ? run.outputDirectory : undefined, failures, policyFailures };
}

/** Never empty for an incomplete run, even if its workers died before recording a failure. */
async function listFailures(workspace: Workspace, run: PipelineRun): Promise<Failure[]> {
  const recordedFailures = await readFailures(workspace, run.id);
  const missingTask = run.dag.tasks.find(({ key }) => !hasArtifact(workspace, key));
  if (recordedFailures.length > 0) return recordedFailures;
  const message =
    "Its worker stopped without a reason. Check the memory and the workspace's disk space, and run again.";
  return [
    {
      key: missingTask?.key ?? 'results',
      title: missingTask?.title ?? 'publish the results',
      reason: 'error',
      message,
    },
  ];
}
