// A pipeline run is a compiled study, stored in the workspace. Temporal carries only its id, so a worker takes
// paths and commands from the workspace and never from a payload.

import { randomUUID } from 'node:crypto';
import { existsSync, statSync } from 'node:fs';
import { mkdir, readdir, readFile, writeFile } from 'node:fs/promises';
import { basename, dirname, join, relative } from 'node:path';
import { audits } from '../audits/index.ts';
import type { Dag } from '../dag/compile.ts';
import { InputError } from '../errors.ts';
import { markExpiredExceptions } from '../policy/exceptions.ts';
import { getRaisedVersions } from '../registry.ts';
import { discardCorruptArtifacts } from '../storage/artifacts.ts';
import { removePath } from '../storage/files.ts';
import { hashValue } from '../storage/hash.ts';
import { withLock } from '../storage/lock.ts';
import { packageJson } from '../storage/package.ts';
import { assertDirectoryReplaceable, assertDirectoryWritable } from '../storage/results-directory.ts';
import { getWorkspacePath, parseHash, relocatePath, type Workspace } from '../storage/workspace.ts';
import type { StudyFile } from './load.ts';
import { decodeRun, encodeRun, type PipelineRun, type RunVariant, runFile } from './run-file.ts';

export const getRunPath = (workspace: Workspace, runId: string, ...names: string[]): string =>
  getWorkspacePath(workspace, 'campaigns', parseHash(runId), ...names);

const getAuditIdPath = (workspace: Workspace, outputDirectory: string): string =>
  getWorkspacePath(workspace, 'audits', hashValue(relative(workspace.root, outputDirectory)));

/** Returns a random id that lasts until a run for `outputDirectory` ends, successfully or not. */
export async function getAuditId(workspace: Workspace, outputDirectory: string): Promise<string> {
  const path = getAuditIdPath(workspace, outputDirectory);
  if (!existsSync(path)) await writeFile(path, randomUUID());
  return readFile(path, 'utf8');
}

export const endAudit = (workspace: Workspace, outputDirectory: string): Promise<void> =>
  removePath(getAuditIdPath(workspace, outputDirectory));

/** Creates a run, whose id is the hash of its content. */
export function createRun(
  file: StudyFile,
  compiled: { outputDirectory: string; variants: readonly RunVariant[]; dag: Dag },
): PipelineRun {
  const [study] = file.variants[0].studies;
  const content = {
    release: packageJson.version,
    study: { ...study, policy: markExpiredExceptions(study.policy, file.reAudit?.asOf) },
    studyDirectory: file.directory,
    reAudit: file.reAudit,
    auditVersions: getRaisedVersions(audits.list()),
    ...compiled,
  };
  return { id: hashValue(content).slice(0, 16), ...content };
}

/** The lock is held while a run claims artifacts and while `gc` selects artifacts to remove, to prevent a race. */
export const withRunsLocked = <Result>(
  workspace: Workspace,
  callback: () => Promise<Result>,
): Promise<Result> => withLock(getWorkspacePath(workspace, 'campaigns'), callback);

/** Stores a run for workers to execute. Returns the keys of the corrupt artifacts that it will recompute. */
export async function storeRun(workspace: Workspace, run: PipelineRun): Promise<string[]> {
  await assertDirectoryWritable(run.outputDirectory);
  await assertDirectoryReplaceable(run.outputDirectory);
  await withRunsLocked(workspace, async () => {
    const directory = getRunPath(workspace, run.id);
    await mkdir(directory, { recursive: true });
    await runFile.write(directory, { root: workspace.root, campaign: encodeRun(run) });
  });
  return discardCorruptArtifacts(
    workspace,
    run.dag.tasks.map(({ key }) => key),
  );
}

export async function loadRun(workspace: Workspace, runId: string): Promise<PipelineRun> {
  const directory = getRunPath(workspace, runId);
  if (!existsSync(directory)) throw new InputError(`This workspace holds no run ${runId}.`);
  const { root, campaign } = await runFile.read(directory);
  const relocate = (path: string): string => relocatePath(workspace, root, path);
  const run = decodeRun(campaign, relocate);
  const tasks = run.dag.tasks.map(({ sources, ...task }) => ({
    ...task,
    sources: sources && { ...sources, files: sources.files.map(relocate) },
  }));
  return {
    ...run,
    studyDirectory: relocate(run.studyDirectory),
    // The results directory itself may not exist yet.
    outputDirectory: join(relocate(dirname(run.outputDirectory)), basename(run.outputDirectory)),
    dag: { ...run.dag, tasks },
  };
}

/** Lists the most recently stored run of each results directory, oldest first. */
export async function listLatestRuns(workspace: Workspace): Promise<(PipelineRun & { storedAt: number })[]> {
  const runs = [];
  for (const runId of await readdir(getWorkspacePath(workspace, 'campaigns'))) {
    const stats = statSync(getWorkspacePath(workspace, 'campaigns', runId, runFile.fileName), {
      throwIfNoEntry: false,
    });
    if (stats) runs.push({ ...(await loadRun(workspace, runId)), storedAt: stats.mtimeMs });
  }
  runs.sort((a, b) => a.storedAt - b.storedAt);
  return [...new Map(runs.map((run) => [run.outputDirectory, run])).values()];
}
