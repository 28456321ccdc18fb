// A model that is scored externally: `crashcart cases` exports the rows, and the user supplies a file of scores.

import { existsSync } from 'node:fs';
import { basename } from 'node:path';
import { z } from 'zod';
import { InputError } from '../errors.ts';
import { getNumberSql } from '../io/numbers.ts';
import { plainFileOptions } from '../io/options.ts';
import { loadTable } from '../io/table.ts';
import { withDatabase } from '../storage/database.ts';
import { tablePathSchema } from '../storage/input-path.ts';
import { createCaseFormat } from './case-rows.ts';
import { auditOptions, defineImporter } from './importer.ts';
import { inputOptions } from './inputs.ts';
import { createColumnScorer, getScoreColumn } from './score-column.ts';

export const CASE_ID_COLUMN = 'case_id';

const options = auditOptions.omit({ reference: true }).extend({
  ...inputOptions.omit({ scaling: true }).shape,
  input: z
    .enum([...inputOptions.shape.input.unwrap().options, 'measurements'])
    .optional()
    .describe(
      'The format of the exported cases. Default: `measurements` for a time-series cohort, otherwise `columns`.',
    ),
  path: tablePathSchema.describe(
    `The file of scores, keyed by the cohort's record id or by the \`${CASE_ID_COLUMN}\` of each exported case.`,
  ),
  id: z
    .string()
    .optional()
    .describe(
      `The column with the cohort's record ids. Default: the cohort's \`id\`, unless the file has \`${CASE_ID_COLUMN}\`.`,
    ),
  output: z.string().default('score').describe('The column of scores in the returned file.'),
  ...plainFileOptions,
});
export type ScoresOptions = z.output<typeof options>;

function readScores({
  path,
  output,
  missing,
  ...fileOptions
}: ScoresOptions): Promise<Map<string | null, number>> {
  return withDatabase({}, async (database) => {
    const table = await loadTable(database, path.location, {
      ...fileOptions,
      required: [CASE_ID_COLUMN, output],
    });
    const [idColumn, scoreColumn] = [table.getColumn(CASE_ID_COLUMN), table.getColumn(output)];
    const ids = await table.queryStrings(await idColumn.getIdSql());
    const scores = await table.queryNumbers(await getNumberSql(scoreColumn));
    const scoreById = new Map<string | null, number>();
    for (const [rowIndex, id] of ids.entries()) {
      const cell = [{ firstRow: rowIndex, rowCount: 1 }];
      if (id === null)
        throw idColumn.createError('the case id is empty. Return each id as it was exported.', cell);
      if (scoreById.has(id))
        throw idColumn.createError('this case id is repeated. Return one score for each case.', cell);
      if (Number.isNaN(scores[rowIndex]))
        throw scoreColumn.createError('the score is empty or NaN. Every case needs one.', cell);
      scoreById.set(id, scores[rowIndex]);
    }
    return scoreById;
  });
}

export const scoresImporter = defineImporter({
  name: 'scores',
  version: 1,
  scoresOffline: true,
  options,
  async listFiles({ path }) {
    if (existsSync(path.location)) return [];
    throw new InputError(
      `${path.location} does not exist yet. \`crashcart cases <study>\` writes the cases; save their scores there.`,
    );
  },
  async open(settings, { layout }) {
    const scoreColumn = getScoreColumn({ ...settings, kind: 'scores' });
    if (scoreColumn) return createColumnScorer(layout, scoreColumn);
    const [format, scoreById] = [await createCaseFormat(layout, settings), await readScores(settings)];
    const getScore = ({ id }: { id: string }): number => {
      const score = scoreById.get(id);
      if (score !== undefined) return score;
      throw new InputError(
        `${basename(settings.path.location)} is missing case ids that the audit needs. Return a score for every exported ` +
          "case. If the study or its data have changed since, run `crashcart cases` again. If the file is keyed by record id, set the model's `id` to that column.",
      );
    };
    return {
      inputs: format.variables,
      fixedCases: true,
      score: async (batch) => Float64Array.from(format.describeCases(batch), getScore),
    };
  },
});
