// Passes what a study's imported models declare about their inputs to the reader of its cohort.

import type { DeclaredInput } from '../cohort/declared-inputs.ts';
import { MISSING_CATEGORY_SPELLINGS } from '../importers/categories.ts';
import { type ImportedModel, importers } from '../importers/index.ts';
import { getScoreColumn } from '../importers/score-column.ts';
import { isImported } from './model-options.ts';
import { applyRecordedScores } from './recorded-scores.ts';
import type { Study } from './schema.ts';

async function declareModelInputs(
  model: ImportedModel,
  features: readonly string[],
): Promise<DeclaredInput[]> {
  const codes = (model.codes ?? {}) as Record<string, Record<string, number>>;
  const codedInputs = Object.entries(codes)
    .map(
      ([name, codeByText]): DeclaredInput => ({
        name,
        type: 'category',
        categories: Object.keys(codeByText),
      }),
    )
    // `codes` can also recode plain numbers.
    .filter(({ categories }) => categories?.some((text) => String(Number(text)) !== text));
  const inputs = [
    ...codedInputs,
    ...((await importers.get(model.kind).declareInputs?.(model, features)) ?? []),
  ];
  return inputs.map(({ name, type, categories }) => ({
    name: name.replace(/\|(last|first|min|max|mean)$/, ''),
    type,
    categories: categories?.filter((text) => !MISSING_CATEGORY_SPELLINGS.includes(text)),
  }));
}

/** Returns `study` with `declaredInputs` in its cohort's options, if the cohort is read from the user's own columns. */
export async function applyDeclaredInputs(parsedStudy: Study): Promise<Study> {
  const study = await applyRecordedScores(parsedStudy);
  const { cohort, models } = study;
  if (cohort.format !== 'table' && cohort.format !== 'events') return study;
  // In `events`, the order of a model's default columns is known only after reading the files.
  const features = cohort.format === 'table' ? cohort.features : [];
  const inputs = await Promise.all(
    models.filter(isImported).map((model) => declareModelInputs(model, features)),
  );
  // Numeric inputs rarely change how a column is read, and are not worth invalidating a trained model's artifacts.
  const declaredInputs = inputs.flat().filter(({ type }) => type === 'category' || models.every(isImported));
  for (const name of models.map(getScoreColumn)) if (name) declaredInputs.push({ name, type: 'number' });
  return declaredInputs.length > 0 ? { ...study, cohort: Object.assign({ declaredInputs }, cohort) } : study;
}
