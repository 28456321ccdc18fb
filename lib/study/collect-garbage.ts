import { existsSync } from 'node:fs';
import { readdir, stat } from 'node:fs/promises';
import { join } from 'node:path';
import { discardArtifact } from '../storage/artifacts.ts';
import { listFiles, removePath } from '../storage/files.ts';
import { readHeartbeats } from '../storage/heartbeats.ts';
import { getWorkspacePath, type Workspace, type WorkspaceSubdirectory } from '../storage/workspace.ts';
import { readFailures } from './failures.ts';
import { computeResultsKey, findMissingResults } from './gather-results.ts';
import { listLatestRuns, withRunsLocked } from './pipeline-run.ts';
import { recordPublishedDirectory } from './published-directories.ts';
import type { PipelineRun } from './run-file.ts';

/** Anything this new may belong to a command that is still running, such as `check`. */
const GRACE_PERIOD_MS = 60_000;

export interface GarbageCollectionResult {
  readonly artifactCount: number;
  readonly byteCount: number;
}

async function measureSize(path: string): Promise<number> {
  const files = await listFiles(path).catch(() => ['']);
  const sizes = await Promise.all(
    files.map((file) =>
      stat(join(path, file)).then(
        ({ size }) => size,
        () => 0,
      ),
    ),
  );
  return sizes.reduce((total, size) => total + size, 0);
}

/** A run's artifacts are retained until its results are published and, unless `all`, their directory is deleted. */
async function listRetainedKeys(
  workspace: Workspace,
  run: PipelineRun & { storedAt: number },
  all: boolean,
): Promise<string[]> {
  const resultsKey = computeResultsKey(
    run,
    findMissingResults(workspace, run, await readFailures(workspace, run.id)),
  );
  const resultsStats = await stat(getWorkspacePath(workspace, 'artifacts', resultsKey)).catch(
    () => undefined,
  );
  const isFinished =
    resultsStats && Date.now() - Math.max(resultsStats.mtimeMs, run.storedAt) > GRACE_PERIOD_MS;
  return isFinished && (all || !existsSync(run.outputDirectory))
    ? []
    : [run.id, resultsKey, ...(run.snapshots?.keys ?? []), ...run.dag.tasks.map(({ key }) => key)];
}

/**
 * Removes the artifacts that no results directory's latest run uses, and what killed attempts left. Results
 * directories are self-contained, so this can only cost recomputation.
 */
export function collectGarbage(
  workspace: Workspace,
  { all = false, dryRun = false } = {},
): Promise<GarbageCollectionResult> {
  return withRunsLocked(workspace, async () => {
    const retainedKeys = new Set<string>();
    for (const run of await listLatestRuns(workspace)) {
      if (!dryRun && existsSync(run.outputDirectory))
        await recordPublishedDirectory(workspace, run.outputDirectory);
      for (const key of await listRetainedKeys(workspace, run, all)) retainedKeys.add(key);
    }
    const runningTasks = await readHeartbeats(workspace, 'progress');
    const reclaimed = { artifactCount: 0, byteCount: 0 };
    for (const subdirectory of [
      'campaigns',
      'artifacts',
      'checkpoints',
      'attempts',
      'progress',
      'workers',
    ] satisfies WorkspaceSubdirectory[]) {
      for (const name of await readdir(getWorkspacePath(workspace, subdirectory))) {
        const [key] = name.split('.');
        const path = getWorkspacePath(workspace, subdirectory, name);
        const modifiedTime = await stat(path).then(
          ({ mtimeMs }) => mtimeMs,
          () => Date.now(),
        );
        const isRetained = runningTasks.has(key) || (subdirectory !== 'attempts' && retainedKeys.has(key));
        if (isRetained || Date.now() - modifiedTime < GRACE_PERIOD_MS) continue;
        reclaimed.byteCount += await measureSize(path);
        if (subdirectory === 'artifacts') reclaimed.artifactCount++;
        if (!dryRun)
          await (subdirectory === 'artifacts' ? discardArtifact(workspace, key) : removePath(path));
      }
    }
    return reclaimed;
  });
}
