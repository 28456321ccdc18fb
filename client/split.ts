// Exports a study's split, so that a model can be trained on it elsewhere.
import { readFile, writeFile } from 'node:fs/promises';
import { openCohortAndSplit } from '../activities/inputs.ts';
import { executeTasksLocally } from '../activities/runtime/execute-task.ts';
import { formatSplitCsv } from '../lib/cohort/split-csv.ts';
import { DagBuilder } from '../lib/dag/builder.ts';
import { compileDag } from '../lib/dag/compile.ts';
import { InputError } from '../lib/errors.ts';
import { getArtifactPath } from '../lib/storage/artifacts.ts';
import { openWorkspace, type Workspace } from '../lib/storage/workspace.ts';
import { type StudyFile, withStudy } from '../lib/study/load.ts';
import { resolveQueries } from '../lib/study/snapshots.ts';
import { addCohort, addSplit } from '../workflows/preprocessing.ts';

export interface SplitExportOptions {
  readonly workspace?: string;
  /** Default: `split.csv`. */
  readonly out?: string;
}

async function computeSplitCsv(workspace: Workspace, file: StudyFile): Promise<string> {
  const { variants } = await resolveQueries(workspace, file, { skipsModel: () => true });
  const dag = new DagBuilder({});
  for (const study of variants.flatMap(({ studies }) => studies))
    addSplit(dag, study, addCohort(dag, study), { isExported: true });
  const { tasks } = await compileDag(workspace, dag.nodes, async () => '');
  if (tasks.length > 2)
    throw new InputError(
      'The study has several splits. Give it one cohort and one `seed` and, with `split.folds`, one `split.fold`.',
    );
  await executeTasksLocally(workspace, tasks);
  const [cohortDirectory, splitDirectory] = tasks.map(({ key }) => getArtifactPath(workspace, key));
  const { cohort, split } = await openCohortAndSplit({ cohort: cohortDirectory, split: splitDirectory });
  return formatSplitCsv(cohort, split);
}

/**
 * Writes each record's `id`, `patient` number, `split` and `outcome` as CSV, as `crashcart split` does. It trains nothing.
 *
 * @param study The path of a study file, or the result of `parseStudy`.
 * @returns The path of the file, which holds patient data.
 * @throws InputError if `out` exists with other content, since it may record what a model was trained on.
 * @example
 * await exportSplit('study.yaml', { out: 'split.csv' });
 */
export async function exportSplit(
  study: string | StudyFile,
  { out = 'split.csv', workspace }: SplitExportOptions = {},
): Promise<string> {
  const csv = await withStudy(study, async (file) => computeSplitCsv(await openWorkspace(workspace), file));
  if ((await readFile(out, 'utf8').catch(() => undefined)) === csv) return out;
  await writeFile(out, csv, { flag: 'wx', mode: 0o600 }).catch(({ code }) => {
    const cause = code === 'EEXIST' ? `${out} exists with other content` : `Cannot write ${out} (${code})`;
    throw new InputError(`${cause}. Choose another --out.`);
  });
  return out;
}
