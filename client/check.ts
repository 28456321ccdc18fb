import { loadActivities } from '../activities/index.ts';
import { readCohortActivity } from '../activities/preprocessing.ts';
import { executeTasksLocally } from '../activities/runtime/execute-task.ts';
import { cohortDropped, cohortFlow, cohortNotes, cohortVariables } from '../lib/cohort/tables.ts';
import type { Task } from '../lib/dag/compile.ts';
import { getArtifactPath, hasArtifact } from '../lib/storage/artifacts.ts';
import { readTable, type TableRow } from '../lib/storage/tables.ts';
import { openWorkspace } from '../lib/storage/workspace.ts';
import { type StudyFile, withStudy } from '../lib/study/load.ts';
import { resolveQueries } from '../lib/study/snapshots.ts';
import { planRun } from '../workflows/study.ts';
import { assertScoresComplete } from './cases.ts';
import { getDefaultResultsDirectory } from './directories.ts';
import { checkPolicyPrecision, type PolicyCheck } from './policy-precision.ts';
import type { RunOptions } from './run.ts';

export interface CohortCheck {
  readonly name: string;
  readonly flow: TableRow<typeof cohortFlow>[];
  readonly variables: TableRow<typeof cohortVariables>[];
  readonly dropped: TableRow<typeof cohortDropped>[];
  readonly notes: TableRow<typeof cohortNotes>[];
}

/** The cohorts that a study selects, and the tasks that a run would execute. */
export interface StudyCheck {
  readonly cohorts: readonly CohortCheck[];
  /** For each rule on real patients, and each model, whether the test split has enough events. */
  readonly policy: readonly PolicyCheck[];
  readonly tasks: readonly (Task & { readonly cached: boolean })[];
}

/**
 * Validates a study and its data without a server, as `crashcart check` does. What it reads is stored in the
 * workspace, so the next run starts from it.
 *
 * @param study The path of a study file, or the result of `parseStudy`.
 * @returns Each cohort's flow, variables and notes, and the DAG's tasks.
 * @throws InputError for the first invalid setting or input.
 * @example
 * const { cohorts } = await checkStudy('study.yaml');
 * console.table(cohorts[0].flow);
 */
export function checkStudy(
  study: string | StudyFile,
  options: Pick<RunOptions, 'workspace'> = {},
): Promise<StudyCheck> {
  return withStudy(study, (file) => checkStudyFile(file, options));
}

async function checkStudyFile(
  studyFile: StudyFile,
  options: Pick<RunOptions, 'workspace'>,
): Promise<StudyCheck> {
  const workspace = await openWorkspace(options.workspace);
  const file = await resolveQueries(workspace, studyFile);
  const run = await planRun(workspace, file, getDefaultResultsDirectory(file.name));
  const { tasks } = run.dag;
  const activities = await loadActivities();
  await executeTasksLocally(
    workspace,
    tasks.filter(({ activityName }) => activities.get(activityName)?.validatesInput),
  );
  for (const variantStudy of file.variants.flatMap(({ studies }) => studies))
    await assertScoresComplete(workspace, variantStudy);

  const readTasks = tasks.filter(({ activityName }) => activityName === readCohortActivity.name);
  const cohorts = await Array.fromAsync(readTasks, async ({ key, title }) => {
    const directory = getArtifactPath(workspace, key);
    return {
      name: title.replace('read ', ''),
      flow: await readTable(directory, cohortFlow),
      variables: await readTable(directory, cohortVariables),
      dropped: await readTable(directory, cohortDropped),
      notes: await readTable(directory, cohortNotes),
    };
  });
  const policy = await checkPolicyPrecision(workspace, run);
  return {
    cohorts,
    policy,
    tasks: tasks.map((task) => ({ ...task, cached: hasArtifact(workspace, task.key) })),
  };
}
