// Cross-validation: a study with `split.folds` has one variant for each fold, and a table of their means.
import { groups, range } from 'd3-array';
import { InputError } from '../errors.ts';
import { type Database, quoteLiteral } from '../storage/database.ts';
import { formatVariantName } from './matrix.ts';
import type { Study } from './schema.ts';

type Settings = Readonly<Record<string, unknown>>;

/** Returns the number of folds to run, or undefined if the study has one split or selects one fold. */
const getFoldCount = ({ cohort: { split } }: Study): number | undefined =>
  split && 'folds' in split && split.fold === undefined ? split.folds : undefined;

/** Replaces a cross-validated variant by one for each fold, with the setting `fold`. */
export function expandFolds<Variant extends { name: string; settings: Settings; studies: readonly Study[] }>(
  variant: Variant,
): Variant[] {
  const [foldCount, ...otherCounts] = new Set(variant.studies.map(getFoldCount));
  if (otherCounts.length > 0)
    throw new InputError('Give every cohort of `matrix.cohorts` the same `split.folds`, or none of them.');
  if (foldCount === undefined) return [variant];
  return range(1, foldCount + 1).map((fold) => {
    const settings = { ...variant.settings, fold };
    const studies = variant.studies.map((study) => ({
      ...study,
      cohort: { ...study.cohort, split: { ...study.cohort.split, fold } },
    }));
    return { ...variant, name: formatVariantName(settings), settings, studies };
  });
}

/** Groups the items whose `settings` have a `fold`, by the name of their variant without that setting. */
export const groupFolds = <Item extends { settings: Settings }>(items: readonly Item[]): [string, Item[]][] =>
  groups(
    items.filter(({ settings }) => 'fold' in settings),
    ({ settings: { fold: _, ...settings } }) => formatVariantName(settings),
  );

/** Fills the table `cross_validation` from the table `performance`. */
export async function recordFoldMeans(
  database: Database,
  variants: readonly { variant: string; settings: Settings }[],
): Promise<void> {
  for (const [name, folds] of groupFolds(variants)) {
    const aggregates = Object.entries({ mean: 'avg', sd: 'stddev_samp', lowest: 'min', highest: 'max' }).map(
      ([column, aggregate]) =>
        `CASE WHEN count(value) = ${folds.length} THEN ${aggregate}(value ORDER BY variant) END AS ${column}`,
    );
    await database.run(`
      INSERT INTO cross_validation BY NAME
      SELECT cohort, ${quoteLiteral(name)} AS variant, model, metric, ${folds.length} AS folds, ${aggregates}
      FROM (
        SELECT cohort, variant, model, metric,
          CASE WHEN count(*) FILTER (isfinite(value)) = count(*) THEN avg(value ORDER BY instance) END AS value
        FROM performance WHERE split = 'test' AND variant IN (${folds.map(({ variant }) => quoteLiteral(variant))})
        GROUP BY cohort, variant, model, metric)
      GROUP BY cohort, model, metric ORDER BY cohort, model, metric`);
  }
}
