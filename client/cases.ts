// Writes every record that an audit will ask a `scores` model about: the real patients, then the test cases.

import { createWriteStream } from 'node:fs';
import { open, rm } from 'node:fs/promises';
import { pipeline } from 'node:stream/promises';
import { csvFormatRows } from 'd3-dsv';
import { openCohort } from '../activities/inputs.ts';
import { executeTasksLocally } from '../activities/runtime/execute-task.ts';
import type { RecordBatch } from '../lib/cohort/records.ts';
import { DagBuilder } from '../lib/dag/builder.ts';
import { compileDag } from '../lib/dag/compile.ts';
import { InputError } from '../lib/errors.ts';
import { type CaseFormat, createCaseFormat } from '../lib/importers/case-rows.ts';
import type { Cell } from '../lib/importers/frame.ts';
import type { Scorer } from '../lib/importers/importer.ts';
import { importers } from '../lib/importers/index.ts';
import { toDeployedBatch } from '../lib/importers/predictor.ts';
import { getScoreColumn } from '../lib/importers/score-column.ts';
import { CASE_ID_COLUMN, type ScoresOptions } from '../lib/importers/scores.ts';
import { selectEligibleRows } from '../lib/importers/validation.ts';
import { getArtifactPath } from '../lib/storage/artifacts.ts';
import { renamePath } from '../lib/storage/files.ts';
import { openWorkspace, type Workspace } from '../lib/storage/workspace.ts';
import { applyDeclaredInputs } from '../lib/study/declared-inputs.ts';
import { type StudyFile, withStudy } from '../lib/study/load.ts';
import { getModelName, isImported, type ModelOptions } from '../lib/study/model-options.ts';
import { applyRecordedScores } from '../lib/study/recorded-scores.ts';
import type { Study } from '../lib/study/schema.ts';
import { resolveQueries } from '../lib/study/snapshots.ts';
import { loadCaseSet } from '../lib/test-cases/case-set.ts';
import { generateCaseBatches, selectCasesForPredictor } from '../lib/test-cases/generate.ts';
import { addCohort, addSplit } from '../workflows/preprocessing.ts';
import { addTestCases } from '../workflows/test-cases.ts';

export interface CaseExportOptions {
  readonly workspace?: string;
  /** Default: `cases.csv`. */
  readonly out?: string;
  /** Needed if the study has several models of kind `scores`. */
  readonly model?: string;
}

export interface CaseExport {
  readonly out: string;
  /** The distinct records, each of which needs a score. */
  readonly caseCount: number;
  /** Where the study expects the scores, and in which column. */
  readonly returned: { readonly path: string; readonly column: string };
}

const BATCH_SIZE = 1024;

function selectModel(
  studies: readonly Study[],
  requestedName?: string,
): { study: Study; model: ScoresOptions }[] {
  const candidates = studies.flatMap((study) =>
    study.models.filter(({ kind }) => importers.find(kind)?.scoresOffline).map((model) => ({ study, model })),
  );
  const names = [...new Set(candidates.map(({ model }) => getModelName(model)))];
  const name = requestedName ?? (names.length === 1 ? names[0] : '');
  if (names.includes(name))
    return candidates.filter(({ model }) => getModelName(model) === name) as unknown as ReturnType<
      typeof selectModel
    >;
  throw new InputError(
    names.length > 0
      ? `Choose the model with --model: ${names.join(', ')}.`
      : 'The study has no model that is scored elsewhere. Add { kind: scores, path: scores.csv, threshold: …, independent: true }.',
  );
}

/** Executes the tasks that the audit will begin with, and yields the records that it will score. */
async function* generateRecordBatches(
  workspace: Workspace,
  study: Study,
  model: ScoresOptions,
): AsyncGenerator<[CaseFormat, RecordBatch]> {
  const dag = new DagBuilder({});
  const cohortNode = addCohort(dag, await applyDeclaredInputs(study));
  const split = addSplit(dag, study, cohortNode);
  const hasCases =
    addTestCases({ dag, study, cohort: cohortNode, split }, model as unknown as ModelOptions) !== undefined;
  const { tasks } = await compileDag(workspace, dag.nodes, async () => '');
  await executeTasksLocally(workspace, tasks);
  const [cohortDirectory, , casesDirectory] = tasks.map(({ key }) => getArtifactPath(workspace, key));

  const cohort = await openCohort(cohortDirectory);
  const format = await createCaseFormat(cohort.layout, model);
  const rows = selectEligibleRows(cohort, model);
  for (let start = 0; start < rows.length; start += BATCH_SIZE)
    yield [format, toDeployedBatch(cohort.batch(rows.subarray(start, start + BATCH_SIZE)), model)];
  if (!hasCases) return;
  const cases = selectCasesForPredictor(await loadCaseSet(casesDirectory), {
    inputs: format.variables,
  });
  for (const batch of generateCaseBatches(cases)) yield [format, toDeployedBatch(batch, model)];
}

/** Formula-like cells are rejected and not escaped, because a leading apostrophe would change the model's input. */
function formatCsvLines(rows: Cell[][]): string {
  if (
    rows.some((row) => row.some((cell) => typeof cell === 'string' && /^\s*([=@]|[+-].*[(|!])/s.test(cell)))
  )
    throw new InputError(
      "A column's name or category would run as a formula in a spreadsheet. Rename it, or give the column `codes`.",
    );
  return rows.length > 0 ? `${csvFormatRows(rows as string[][])}\n` : '';
}

/** Only an earlier export is replaced: the same file with scores added to it is not. */
async function assertReplaceable(path: string, header: string): Promise<void> {
  const file = await open(path).catch(() => undefined);
  const prefix = await file
    ?.read({ buffer: Buffer.alloc(Buffer.byteLength(header)) })
    .finally(() => file.close());
  if (prefix && prefix.buffer.toString() !== header)
    throw new InputError(
      `${path} holds something other than these cases' columns. Remove it, or choose another --out.`,
    );
}

/** Throws if the returned file of a `scores` model in `study` lacks any record that the audit will score. */
export async function assertScoresComplete(workspace: Workspace, study: Study): Promise<void> {
  for (const model of (await applyRecordedScores(study)).models.filter(isImported)) {
    const importer = importers.get(model.kind);
    if (!importer.scoresOffline || getScoreColumn(model)) continue;
    let scorer: Scorer | undefined;
    for await (const [, batch] of generateRecordBatches(
      workspace,
      study,
      model as unknown as ScoresOptions,
    )) {
      scorer ??= await importer.open(model, { layout: batch.layout });
      await scorer.score(batch);
    }
  }
}

export function exportCases(study: string | StudyFile, options: CaseExportOptions = {}): Promise<CaseExport> {
  return withStudy(study, (file) => writeCases(file, options));
}

async function writeCases(file: StudyFile, options: CaseExportOptions): Promise<CaseExport> {
  const { out = 'cases.csv' } = options;
  const workspace = await openWorkspace(options.workspace);
  const selectFrom = ({ variants }: StudyFile): ReturnType<typeof selectModel> =>
    selectModel(
      variants.flatMap(({ studies }) => studies),
      options.model,
    );
  // The table that will hold the returned scores may not exist yet.
  const modelName = getModelName(selectFrom(file)[0].model as unknown as ModelOptions);
  const selected = selectFrom(
    await resolveQueries(workspace, file, { skipsModel: (name) => name === modelName }),
  );
  const writtenIds = new Set<string>();

  async function* generateLines(): AsyncGenerator<string> {
    let header: string | undefined;
    for (const { study, model } of selected) {
      for await (const [format, batch] of generateRecordBatches(workspace, study, model)) {
        const cohortHeader = formatCsvLines([[CASE_ID_COLUMN, ...format.header]]);
        if (header === undefined) {
          header = cohortHeader;
          await assertReplaceable(out, header);
          yield header;
        }
        if (cohortHeader !== header)
          throw new InputError(
            "The study's cohorts give the model different columns. List them in its `columns`.",
          );
        const newCases = format
          .describeCases(batch)
          .filter(({ id }) => writtenIds.size < writtenIds.add(id).size);
        yield formatCsvLines(newCases.flatMap(({ id, getRows }) => getRows().map((row) => [id, ...row])));
      }
    }
  }

  const tempPath = `${out}.${process.pid}.partial`;
  try {
    await pipeline(generateLines, createWriteStream(tempPath, { mode: 0o600 }));
    await renamePath(tempPath, out);
  } catch (error) {
    const { code, path } = error as NodeJS.ErrnoException;
    throw path === tempPath ? new InputError(`Cannot write ${out} (${code}). Choose another --out.`) : error;
  } finally {
    await rm(tempPath, { force: true });
  }
  const [{ model }] = selected;
  return { out, caseCount: writtenIds.size, returned: { path: model.path.location, column: model.output } };
}
