// Joins a file of scores to a cohort by record id. The scores become a static feature that trained models do not read.
import type { CohortBuilder } from '../cohort/builder.ts';
import type { Variable } from '../cohort/records.ts';
import { InputError } from '../errors.ts';
import { createUniqueName } from '../io/column.ts';
import { getNumberSql } from '../io/numbers.ts';
import type { FileOptions } from '../io/options.ts';
import { loadTable } from '../io/table.ts';
import { queryRows } from '../storage/database.ts';
import type { InputPath } from '../storage/input-path.ts';
import { recordDroppedRows } from './tabular/record-file.ts';

export interface ScoreFile {
  readonly variableName: string;
  readonly path: InputPath;
  readonly idColumn: string;
  readonly scoreColumn: string;
  readonly fileOptions: FileOptions;
}

/** Not a key of a study: it is derived from the study's `scores` models. */
export const getScoreFiles = (cohortOptions: object): readonly ScoreFile[] =>
  (cohortOptions as { scoreFiles?: ScoreFile[] }).scoreFiles ?? [];

const RECORD_IDS_SQL = '(SELECT record, coalesce(id, (record + 1)::VARCHAR) AS id FROM records)';
/** Removes the differences that a spreadsheet introduces into an id. */
const NORMALIZED_ID_SQL = "lower(regexp_replace(id, '^0+|\\.0$', '', 'g'))";

/** Appends the scores to `builder.staticFeatures`, and returns their variable. A record without a row has no score. */
export async function joinScoreFile(
  builder: CohortBuilder,
  { variableName, path, idColumn: idName, scoreColumn, fileOptions }: ScoreFile,
): Promise<Variable> {
  const table = await loadTable(builder.database, path.location, {
    ...fileOptions,
    tempDirectory: builder.tempDirectory,
    required: [idName, scoreColumn],
  });
  const [idColumn, scoresTable] = [table.getColumn(idName), createUniqueName('scores')];
  await builder.database.run(`
    CREATE TABLE ${scoresTable} AS
    SELECT row, ${await idColumn.getIdSql()} AS id, ${await getNumberSql(table.getColumn(scoreColumn))} AS score
    FROM ${table.from}`);
  async function rejectRows(condition: string, problem: string): Promise<void> {
    const cells = await queryRows<{ firstRow: number; rowCount: number }>(
      builder.database,
      `SELECT min(row) AS firstRow, count(*) AS rowCount FROM ${scoresTable} WHERE ${condition} HAVING rowCount > 0`,
    );
    if (cells.length > 0) throw idColumn.createError(problem, cells);
  }
  await rejectRows('id IS NULL AND score IS NOT NULL', 'the id is missing. Fill it in, or remove the row.');
  await rejectRows(
    `id IN (SELECT id FROM ${scoresTable} GROUP BY id HAVING count(DISTINCT score) > 1)`,
    'this id has several different scores. Keep one score for each record, or audit scores over time as a `score-log`.',
  );
  const isUnmatchedSql = `id NOT IN (SELECT id FROM ${RECORD_IDS_SQL})`;
  await rejectRows(
    `${isUnmatchedSql} AND ${NORMALIZED_ID_SQL} IN (SELECT ${NORMALIZED_ID_SQL} FROM ${RECORD_IDS_SQL} ANTI JOIN ${scoresTable} USING (id))`,
    'this id differs from a record id of the cohort only in letter case, leading zeros or a trailing ".0". Export the ids of both files as text.',
  );
  const unmatchedCount = await builder.countRows(`${scoresTable} WHERE id IS NULL OR ${isUnmatchedSql}`);
  if (unmatchedCount === table.rowCount) {
    throw new InputError(
      `No value of "${idName}" in ${table.file.header.fileName} is a record id of the cohort. Set the model's \`id\` to the column with the cohort's ids.`,
    );
  }
  recordDroppedRows(builder, variableName, table);
  builder.recordDropped(variableName, 'Id not in the cohort', unmatchedCount);
  const { from, values } = builder.staticFeatures;
  const recordScoresSql = `(SELECT record AS scored_record, score FROM ${RECORD_IDS_SQL} JOIN ${scoresTable} USING (id))`;
  builder.staticFeatures = {
    from,
    values: [...values, `(SELECT max(score) FROM ${recordScoresSql} WHERE scored_record = record)`],
  };
  return { name: variableName, input: false };
}
