import type { Workspace } from '../../lib/storage/workspace.ts';
import { loadRun } from '../../lib/study/pipeline-run.ts';
import type { PipelineRun } from '../../lib/study/run-file.ts';

const MAX_CACHE_SIZE = 8;
const cache = new Map<string, PipelineRun>();

/** A run's id is the hash of its content, so a cached run is never stale. */
export async function openRun(workspace: Workspace, runId: string): Promise<PipelineRun> {
  const cacheKey = `${workspace.root}\n${runId}`;
  const run = cache.get(cacheKey) ?? (await loadRun(workspace, runId));
  if (cache.size >= MAX_CACHE_SIZE && !cache.has(cacheKey)) cache.clear();
  cache.set(cacheKey, run);
  return run;
}
