// Makes the cohort's reader load the scores that a study's models have already given to its records.
import { existsSync } from 'node:fs';
import type { ScoreFile } from '../data-sources/score-files.ts';
import { InputError } from '../errors.ts';
import type { ImportedModel } from '../importers/index.ts';
import { getScoreColumn, scoreColumnImporter } from '../importers/score-column.ts';
import { CASE_ID_COLUMN, type ScoresOptions, scoresImporter } from '../importers/scores.ts';
import { plainFileOptions } from '../io/options.ts';
import { openFile } from '../io/scan.ts';
import { withDatabase } from '../storage/database.ts';
import { getModelName, type ModelOptions } from './model-options.ts';
import type { Study } from './schema.ts';

/** Returns the file of a `scores` model if it is keyed by record id, and undefined if it holds exported cases. */
async function findScoreFile(model: ModelOptions, cohort: Study['cohort']): Promise<ScoreFile | undefined> {
  if (model.kind !== scoresImporter.name) return undefined;
  const { path, id, output } = model as unknown as ScoresOptions;
  const cohortId = 'id' in cohort ? cohort.id : undefined;
  if (id && !cohortId && cohort.format === 'table')
    throw new InputError(
      `Model "${getModelName(model)}" has scores by record id, so the cohort requires \`id\`. Set it to the column with those ids.`,
    );
  const idColumn = id ?? cohortId;
  if (!idColumn) return undefined;
  const fileOptions = {
    ...Object.fromEntries(Object.entries(model).filter(([key]) => key in plainFileOptions)),
    missing: 'missing' in cohort ? cohort.missing : undefined,
  };
  if (!id) {
    if (!existsSync(path.location)) return undefined;
    const { header } = await withDatabase({}, (database) => openFile(database, path.location, fileOptions));
    if (header.hasColumn(CASE_ID_COLUMN) || !header.hasColumn(idColumn)) return undefined;
  }
  return {
    variableName: `score of ${getModelName(model)}`,
    path,
    idColumn,
    scoreColumn: output,
    fileOptions,
  };
}

/** Returns `study` with each recorded score as a variable of its cohort, which the model's `column` names. */
export async function applyRecordedScores(study: Study): Promise<Study> {
  let { cohort } = study;
  const files = await Array.fromAsync(study.models, (model) => findScoreFile(model, cohort));
  const models = study.models.map((model, index) =>
    files[index] ? { ...(model as ImportedModel), column: files[index].variableName } : model,
  );
  const repairedModel = models.find((model) => getScoreColumn(model) && model.repair);
  if (repairedModel)
    throw new InputError(
      `Model "${getModelName(repairedModel)}" has only recorded scores, so a \`repair\` cannot be verified on test cases. Remove \`repair\`, or import the model itself.`,
    );
  if (cohort.format === 'table' || cohort.format === 'events') {
    if (cohort.features.length === 0 && (study.deployment || !models.every(getScoreColumn)))
      throw new InputError(
        "The cohort's `features` are required, unless every model is a score column. List the variables that models read.",
      );
    const scoreColumns = models.flatMap((model) =>
      model.kind === scoreColumnImporter.name ? (model.column as string) : [],
    );
    cohort = { ...cohort, keep: [...cohort.keep, ...scoreColumns] };
  }
  const scoreFiles = files.filter((file) => file !== undefined);
  return { ...study, models, cohort: scoreFiles.length > 0 ? Object.assign({ scoreFiles }, cohort) : cohort };
}
