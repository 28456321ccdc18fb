// The folds of a cross-validated study and their means, for the report and summary.json.
import { deviation, groups, mean } from 'd3-array';
import type { Measure } from '../rendering/measure.ts';
import type { Results } from '../rendering/results.ts';
import { filterRows, listDistinct } from '../rendering/section.ts';
import { groupFolds } from '../study/cross-validation.ts';
import { variantsTable } from '../study/tables.ts';
import { readModelMeasures } from './contributions.ts';

export interface Fold {
  readonly cohort: string;
  readonly settings: Readonly<Record<string, unknown>>;
  readonly measures: readonly (Measure & { prefix?: string })[];
}

/** All folds of one model. `variant` is their variant's name without the setting `fold`. */
export interface ModelFolds {
  readonly cohort: string;
  readonly variant: string;
  readonly model: string;
  /** Their `measures` are those of `model`. */
  readonly folds: readonly Fold[];
}

/** Both are NaN if a fold's value is undefined or suppressed, since subtraction would reveal a suppressed value. */
export function computeFoldMean(measures: readonly (Measure | undefined)[]): { mean: number; sd: number } {
  const values = measures.map((measure) => (measure?.hidden ? Number.NaN : (measure?.value ?? Number.NaN)));
  return values.every(Number.isFinite)
    ? { mean: mean(values) as number, sd: deviation(values) as number }
    : { mean: Number.NaN, sd: Number.NaN };
}

/** The settings have a `fold` if the variant is one fold of a cross-validated study. */
export async function readVariantSettings(results: Results): Promise<Fold['settings']> {
  const [variant] = await results.queryTable<{ settings: string }>(
    variantsTable,
    'SELECT settings, $cohort FROM variants WHERE variant = $variant',
  );
  return JSON.parse(variant?.settings ?? '{}');
}

async function readFolds(scopes: readonly Results[]): Promise<Fold[]> {
  const folds = [];
  for (const results of scopes) {
    const settings = await readVariantSettings(results);
    if ('fold' in settings)
      folds.push({ cohort: results.scope.cohort, settings, measures: await readModelMeasures(results) });
  }
  return folds;
}

/** Returns an empty list if the study is not cross-validated. */
export async function readModelFolds(scopes: readonly Results[]): Promise<ModelFolds[]> {
  return groups(await readFolds(scopes), ({ cohort }) => cohort).flatMap(([cohort, cohortFolds]) =>
    groupFolds(cohortFolds).flatMap(([variant, folds]) =>
      listDistinct(
        folds.flatMap(({ measures }) => measures),
        'model',
      ).map((model) => ({
        cohort,
        variant,
        model,
        folds: folds.map((fold) => ({ ...fold, measures: filterRows(fold.measures, { model }) })),
      })),
    ),
  );
}
