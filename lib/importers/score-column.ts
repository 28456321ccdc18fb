// A model known only by the score that it gave each real record.
import { z } from 'zod';
import type { RecordSchema } from '../cohort/records.ts';
import { InputError } from '../errors.ts';
import { normalizeColumnName } from '../io/header.ts';
import { findColumn, readColumn } from './columns.ts';
import { auditOptions, defineImporter, type Scorer } from './importer.ts';

/** Creates a Scorer that returns the static feature `name`, which is NaN for a record without a score. */
export function createColumnScorer(layout: RecordSchema, name: string): Scorer {
  const variable = [...layout.staticFeatures, ...layout.channels].find(
    (candidate) => normalizeColumnName(candidate.name) === normalizeColumnName(name),
  );
  const column = findColumn(layout, variable?.name ?? name);
  if (column.summary)
    throw new InputError(
      `"${name}" is a time series, and \`column\` requires one score for each record. Audit scores over time as a \`score-log\`.`,
    );
  if (column.variable.categories)
    throw new InputError(
      `The score column "${name}" is categorical. Set \`columns: { ${name}: { type: number } }\` on the cohort, with \`values\` for any text.`,
    );
  return {
    inputs: [column.variable.name],
    fixedCases: true,
    hasRecordedScores: true,
    score: async (batch) => readColumn(batch, column).values,
  };
}

export const scoreColumnImporter = defineImporter({
  name: 'column',
  version: 1,
  options: auditOptions.omit({ reference: true, clean: true, unmeasured: true }).extend({
    column: z
      .string()
      .min(1)
      .describe("The column of the cohort's file with each record's score. An empty cell means no score."),
  }),
  open: async ({ column }, { layout }) => createColumnScorer(layout, column),
});

/** Returns the variable with a model's recorded scores. `applyRecordedScores` sets it for `scores` keyed by record id. */
export const getScoreColumn = (model: {
  readonly kind: string;
  readonly column?: unknown;
}): string | undefined =>
  model.kind === 'column' || model.kind === 'scores' ? (model.column as string | undefined) : undefined;
