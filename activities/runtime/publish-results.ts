import type { Stage } from '../../lib/dag/activity.ts';
import type { Task } from '../../lib/dag/compile.ts';
import { recordAuditFailures } from '../../lib/policy/audit-failures.ts';
import { writeReport } from '../../lib/report/report.ts';
import { writeSummary } from '../../lib/report/summary-file.ts';
import {
  assertArtifactsValid,
  discardCorruptArtifacts,
  getArtifactPath,
  hasArtifact,
  storeArtifact,
} from '../../lib/storage/artifacts.ts';
import { replaceResults } from '../../lib/storage/results-directory.ts';
import { makeDirectoryPrivate, type Workspace } from '../../lib/storage/workspace.ts';
import { readFailures } from '../../lib/study/failures.ts';
import { computeResultsKey, findMissingResults, gatherResults } from '../../lib/study/gather-results.ts';
import { endAudit, listLatestRuns } from '../../lib/study/pipeline-run.ts';
import type { PipelineRun } from '../../lib/study/run-file.ts';
import { loadActivities } from '../index.ts';

const PREPARATORY_STAGES: readonly Stage[] = ['prepare', 'train', 'cases'];

/**
 * Stores the run's results as an artifact and returns its key, also when some are missing. Returns null if
 * failures left nothing to report, so that earlier results are not replaced by an empty directory.
 */
export async function publishResults(
  workspace: Workspace,
  run: PipelineRun,
  copyToOutputDirectory: boolean,
): Promise<string | null> {
  await endAudit(workspace, run.outputDirectory);
  const missingResults = findMissingResults(workspace, run, await readFailures(workspace, run.id));
  const finishedTasks = run.dag.tasks.filter(({ key }) => hasArtifact(workspace, key));
  const activities = await loadActivities();
  const evaluatesModel = ({ stage, activityName }: Task): boolean =>
    !PREPARATORY_STAGES.includes(stage) && !activities.get(activityName)?.isModelIndependent;
  if (missingResults.length > 0 && !finishedTasks.some(evaluatesModel)) {
    const findingFlags = await Array.fromAsync(finishedTasks, ({ key, activityName }) =>
      activities.get(activityName)?.hasFindings?.(getArtifactPath(workspace, key)),
    );
    if (!findingFlags.includes(true)) return null;
  }

  const key = computeResultsKey(run, missingResults);
  await discardCorruptArtifacts(workspace, [key]);
  await storeArtifact(workspace, key, async (directories) => {
    await assertArtifactsValid(
      workspace,
      finishedTasks.map((task) => task.key),
    );
    await makeDirectoryPrivate(directories.outputDirectory);
    await gatherResults(workspace, run, missingResults, directories);
    await recordAuditFailures(directories.outputDirectory, run.study.name);
    await writeSummary(directories.outputDirectory);
    await writeReport(directories.outputDirectory);
  });
  // A run that a later one has replaced may still resume, after its server was down.
  if (copyToOutputDirectory && (await listLatestRuns(workspace)).some(({ id }) => id === run.id))
    await replaceResults(getArtifactPath(workspace, key), key, run.outputDirectory);
  return key;
}
