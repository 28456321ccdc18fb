import { bisectRight, groups, range, sort } from 'd3-array';
import { z } from 'zod';
import type { Cohort } from '../cohort/cohort.ts';
import { InputError } from '../errors.ts';
import { findColumn, readColumn } from '../importers/columns.ts';

const groupingSchema = z.strictObject({
  column: z.string().describe('A column or attribute of the cohort.'),
  cuts: z
    .array(z.number())
    .min(1)
    .refine(
      (cuts) => cuts.every((cut, index) => index === 0 || cut > cuts[index - 1]),
      'List the cuts in rising order',
    )
    .optional()
    .describe('The lower bound of each band except the first. Default for age: 45, 65 and 80.'),
});
export type ColumnGrouping = z.output<typeof groupingSchema>;

const columnGroupingOptions = z.union([
  z
    .string()
    .transform((column): ColumnGrouping => ({ column }))
    .describe('The name of a categorical column, or of the age column.'),
  groupingSchema,
]);

export const groupingOptions = z.union([
  ...columnGroupingOptions.options,
  z.array(columnGroupingOptions).min(2).max(4).describe('The intersection of several, such as `[sex, age]`.'),
]);
export type Grouping = z.output<typeof groupingOptions>;

/** Joins the columns of an intersection, and their values in the name of one of its subgroups. */
export const INTERSECTION_SEPARATOR = ' × ';

export const getGroupingName = (grouping: Grouping): string =>
  [grouping]
    .flat()
    .map(({ column }) => column)
    .join(INTERSECTION_SEPARATOR);

const AGE_CUTS = [45, 65, 80];
const MAX_SUBGROUP_COUNT = 100;
/** A numeric column with more distinct values than this is treated as a measurement, which requires `cuts`. */
const MAX_CODE_COUNT = 20;

export interface Subgroup {
  readonly grouping: string;
  readonly subgroup: string;
  /** The subgroup's index in its grouping, from 1. Stored, and a column of the subgroup tables. */
  readonly position: number;
  /** Cohort rows, ascending. */
  readonly rows: readonly number[];
  /** Whether it is a band or a value of a numeric column, so that adjacent subgroups are similar. */
  readonly isOrdered?: boolean;
}

function formatBandName(cuts: readonly number[], band: number): string {
  if (band === 0) return `under ${cuts[0]}`;
  return band === cuts.length ? `${cuts[band - 1]} and over` : `${cuts[band - 1]} to under ${cuts[band]}`;
}

/** Returns the non-empty subgroups of one grouping. Records with a missing value form the last subgroup. */
function partitionCohort(cohort: Cohort, { column: name, cuts: configuredCuts }: ColumnGrouping): Subgroup[] {
  const throwGroupingError = (problem: string): never => {
    throw new InputError(`Subgroups by \`${name}\`: ${problem}`);
  };
  const column = findColumn(cohort.layout, name, `The study has subgroups by \`${name}\``);
  const { values, labels } = readColumn(cohort.batch(), column);
  if (labels && configuredCuts) throwGroupingError('it holds categories, so remove its `cuts`.');
  const cuts = configuredCuts ?? (!labels && column.variable.attribute === 'age' ? AGE_CUTS : undefined);
  const getGroupKey = (value: number): number =>
    Number.isNaN(value) ? Number.POSITIVE_INFINITY : cuts ? bisectRight(cuts, value) : value;
  const rowGroups = sort(
    groups(values.keys(), (row) => getGroupKey(values[row])),
    ([key]) => key,
  );
  if (!labels && !cuts && rowGroups.length > MAX_CODE_COUNT)
    throwGroupingError(`it has many values, so give bands, as in \`{ column: ${name}, cuts: [10, 20] }\`.`);
  if (rowGroups.length > MAX_SUBGROUP_COUNT)
    throwGroupingError(
      `it has ${rowGroups.length} values, and the limit is ${MAX_SUBGROUP_COUNT}. Merge some.`,
    );
  const missingLabel = labels?.includes('missing') ? 'missing (no value)' : 'missing';
  return rowGroups.map(([key, rows], index) => ({
    grouping: name,
    subgroup:
      key === Number.POSITIVE_INFINITY
        ? missingLabel
        : cuts
          ? formatBandName(cuts, key)
          : (labels?.[key] ?? String(key)),
    position: index + 1,
    rows,
    isOrdered: !labels && Number.isFinite(key),
  }));
}

/** Returns the non-empty intersections of the subgroups of `groupings`. */
function intersectGroupings(cohort: Cohort, groupings: ColumnGrouping[]): Subgroup[] {
  const grouping = getGroupingName(groupings);
  let cells = [{ names: [] as string[], rows: range(cohort.size) }];
  for (const subgroups of groupings.map((columnGrouping) => partitionCohort(cohort, columnGrouping))) {
    const subgroupIndices = new Int32Array(cohort.size);
    for (const [index, { rows }] of subgroups.entries()) for (const row of rows) subgroupIndices[row] = index;
    cells = cells.flatMap(({ names, rows: cellRows }) =>
      sort(
        groups(cellRows, (row) => subgroupIndices[row]),
        ([index]) => index,
      ).map(([index, rows]) => ({
        names: [...names, subgroups[index].subgroup],
        rows,
      })),
    );
  }
  if (cells.length > MAX_SUBGROUP_COUNT)
    throw new InputError(
      `Subgroups by \`${grouping}\`: there are ${cells.length}, and the limit is ${MAX_SUBGROUP_COUNT}. Intersect fewer columns.`,
    );
  return cells.map(({ names, rows }, index) => ({
    grouping,
    subgroup: names.join(INTERSECTION_SEPARATOR),
    position: index + 1,
    rows,
  }));
}

/** `includeDefaults` adds sex and age, if the cohort has those attributes and `groupings` does not name them. */
export function listSubgroups(
  cohort: Cohort,
  groupings: readonly Grouping[],
  includeDefaults: boolean,
): Subgroup[] {
  const groupedColumns = new Set<string | undefined>(groupings.map(getGroupingName));
  if (groupedColumns.size < groupings.length)
    throw new InputError('`evaluation.subgroups` lists a column twice. List it once.');
  const defaultFeatures = cohort.layout.staticFeatures.filter(
    ({ name, attribute }) =>
      includeDefaults &&
      (attribute === 'sex' || attribute === 'age') &&
      !groupedColumns.has(name) &&
      !groupedColumns.has(attribute),
  );
  return [...groupings, ...defaultFeatures.map(({ name }) => ({ column: name }))].flatMap((grouping) =>
    Array.isArray(grouping) ? intersectGroupings(cohort, grouping) : partitionCohort(cohort, grouping),
  );
}
