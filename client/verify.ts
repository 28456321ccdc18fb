import { existsSync } from 'node:fs';
import { readdir } from 'node:fs/promises';
import { join } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import { groups } from 'd3-array';
import { computeTask, createIdleControl, hasSameSources } from '../activities/runtime/execute-task.ts';
import { getDependencies, type Task } from '../lib/dag/compile.ts';
import { manifestFile } from '../lib/dag/manifest.ts';
import { InputError } from '../lib/errors.ts';
import {
  artifactManifestFile,
  checksumArtifact,
  discardCorruptArtifacts,
  getArtifactPath,
  hasArtifact,
  verifyChecksums,
  withAttempt,
} from '../lib/storage/artifacts.ts';
import { createFileCheckpoint } from '../lib/storage/checkpoint.ts';
import { packageJson } from '../lib/storage/package.ts';
import { getWorkspacePath, openWorkspace, type Workspace } from '../lib/storage/workspace.ts';
import { listLatestRuns } from '../lib/study/pipeline-run.ts';
import { withRunPlugins } from '../lib/study/plugins/load.ts';
import { listPublishedDirectories } from '../lib/study/published-directories.ts';
import type { PipelineRun } from '../lib/study/run-file.ts';

export interface Verification {
  readonly artifactCount: number;
  /** The keys of artifacts whose checksums failed. They have been discarded, and the next run recomputes them. */
  readonly damaged: readonly string[];
  /** How many results directories the workspace has published. */
  readonly directoryCount: number;
  /** Those whose files are not as they were published. */
  readonly altered: readonly string[];
  readonly recomputed: readonly { readonly title: string; readonly identical: boolean }[];
}

function isReproducible(workspace: Workspace, task: Task): Promise<boolean> {
  return withAttempt(workspace, task.key, async (attempt) => {
    const checkpoint = createFileCheckpoint(attempt.tempDirectory);
    await computeTask(workspace, task, { ...attempt, ...createIdleControl(), checkpoint });
    const { files } = await artifactManifestFile.read(getArtifactPath(workspace, task.key));
    return isDeepStrictEqual(await checksumArtifact(attempt.outputDirectory), files);
  });
}

/** Takes one task of each activity, then a second of each, and so on. Keys are hashes, so their order is random. */
function sampleTasks(tasks: readonly Task[], sampleSize: number): Task[] {
  const byKey = [...new Map(tasks.map((task) => [task.key, task])).values()].sort((a, b) =>
    a.key < b.key ? -1 : 1,
  );
  return groups(byKey, ({ activityName }) => activityName)
    .flatMap(([, activityTasks]) => activityTasks.map((task, rank) => ({ task, turn: rank })))
    .sort((a, b) => a.turn - b.turn)
    .slice(0, sampleSize)
    .map(({ task }) => task);
}

/** Verifies the checksums of every artifact and results directory, and recomputes a sample of the artifacts. */
export async function verifyWorkspace({
  workspace: workspaceDirectory,
  sample = 5,
}: {
  workspace?: string;
  sample?: number;
} = {}): Promise<Verification> {
  const workspace = await openWorkspace(workspaceDirectory);
  const keys = await readdir(getWorkspacePath(workspace, 'artifacts'));
  const damaged = await discardCorruptArtifacts(workspace, keys);

  let directoryCount = 0;
  const altered = [];
  const runs = await listLatestRuns(workspace);
  const directories = new Set([
    ...runs.map((run) => run.outputDirectory),
    ...(await listPublishedDirectories(workspace)),
  ]);
  for (const outputDirectory of directories) {
    const manifest = await artifactManifestFile.read(outputDirectory).catch(() => undefined);
    const isPublished = [artifactManifestFile, manifestFile].some(({ fileName }) =>
      existsSync(join(outputDirectory, fileName)),
    );
    if (isPublished) directoryCount++;
    if (isPublished && !(manifest && (await verifyChecksums(outputDirectory, manifest.key))))
      altered.push(outputDirectory);
  }
  if (keys.length + directoryCount === 0)
    throw new InputError(
      `There is nothing to verify: ${workspace.root} holds no artifact and has no results directory. Run a study, or set --workspace.`,
    );
  const runByTask = new Map<Task, PipelineRun>();
  for (const run of runs) {
    const hasSameCode =
      run.release === packageJson.version && (await withRunPlugins(run, async () => true).catch(() => false));
    for (const task of hasSameCode ? run.dag.tasks : []) {
      const isStored = [task.key, ...getDependencies(task)].every((key) => hasArtifact(workspace, key));
      if (isStored && !task.volatile && (await hasSameSources(workspace, task))) runByTask.set(task, run);
    }
  }
  const recomputed = [];
  for (const task of sampleTasks(runByTask.keys().toArray(), sample)) {
    const identical = await withRunPlugins(runByTask.get(task) as PipelineRun, () =>
      isReproducible(workspace, task),
    );
    recomputed.push({ title: task.title, identical });
  }
  return { artifactCount: keys.length, damaged, directoryCount, altered, recomputed };
}
