// Recognizes the columns that hold a deployed model's scores. Clinical scores such as SOFA or GCS remain features.
import { filterNamesByPatterns, normalizeWords } from '../../io/header.ts';
import { parseNumberColumn } from '../../io/numbers.ts';
import type { FileTable } from '../../io/table.ts';
import { catchInputError, type InferredScoreColumn } from './inferred-config.ts';

/** Names that mean a model's output, whatever the range of its values. */
const modelOutputPattern =
  /\b(vendor|model|algorithm|ai|ml|epic|predicted|alert)\b.*\b(score|risk|output|index|prob|probability|prediction)\b|^(y )?(risk|score|risk score|pred|prediction|prob|proba|probability)$|deterioration (index|score)|\b(sepsis|readmission|mortality|deterioration) risk\b/;
/** Names that mean a model's output only if its values are probabilities. */
const probabilityPattern = /\b(score|risk|prob|proba|probability|pred|predicted|prediction)\b/;
/** With fewer distinct values, a column is a flag or a band. */
const MIN_DISTINCT_COUNT = 6;

export async function inferScoreColumns(
  table: FileTable,
  usedColumns: readonly unknown[],
): Promise<InferredScoreColumn[]> {
  async function inferScoreColumn(column: string): Promise<InferredScoreColumn[]> {
    const sql = await (await parseNumberColumn(table.getColumn(column))).getSql();
    const values = (await table.queryNumbers(sql)).filter((value) => !Number.isNaN(value));
    if (new Set(values).size < MIN_DISTINCT_COUNT) return [];
    if (values.every((value) => value >= 0 && value <= 1)) return [{ column, scale: 'probability' }];
    return modelOutputPattern.test(normalizeWords(column)) ? [{ column, scale: 'points' }] : [];
  }
  const names = filterNamesByPatterns(table.file.header.columns, modelOutputPattern, probabilityPattern);
  const results = await Array.fromAsync(
    names.filter((name) => !usedColumns.includes(name)),
    (name) => catchInputError(inferScoreColumn(name)),
  );
  return results.flatMap((result) => (Array.isArray(result) ? result : []));
}
