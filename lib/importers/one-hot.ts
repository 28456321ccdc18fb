// Derives inputs that are named as `pd.get_dummies` and `OneHotEncoder` name them, such as `sex_F` or `cat__sex_F`.
import { greatest } from 'd3-array';
import type { RecordSchema, Variable } from '../cohort/records.ts';
import { InputError } from '../errors.ts';
import type { ColumnValues, RawColumn } from './columns.ts';

export interface OneHotColumn extends RawColumn {
  /** The key of the category for which the input is 1. */
  readonly category: string;
  /** The keys of all categories of `variable` for which the model has an input. */
  readonly modelCategories: readonly string[];
}

const MISSING_KEY = 'nan';

/** LightGBM writes a space as an underscore, and pandas writes 2.0 in a column with missing values. */
const getCategoryKey = (text: string): string =>
  text
    .trim()
    .replaceAll(' ', '_')
    .replace(/^(-?\d+)\.0$/, '$1')
    .replace(/^(true|false)$/i, (word) => word.toLowerCase())
    .replace(/^(NaN|<NA>)$/, MISSING_KEY);

const listCategoryKeys = ({ categories = [] }: Variable): string[] =>
  categories.map(({ label, spelling }) => getCategoryKey(spelling ?? label));

/** Splits `name` into a static feature and a category, after any `ColumnTransformer` prefix. */
function parseOneHotName(
  { staticFeatures }: RecordSchema,
  name: string,
): Omit<OneHotColumn, 'modelCategories'> | undefined {
  const keys = [name, name.replace(/^.+?__/, '')].map((text) => text.replaceAll(' ', '_'));
  const candidates = staticFeatures.flatMap((variable) => {
    const prefix = `${variable.name.replaceAll(' ', '_')}_`;
    const suffix = keys.find((key) => key.startsWith(prefix))?.slice(prefix.length);
    return suffix ? { name, variable, category: getCategoryKey(suffix) } : [];
  });
  const matches = candidates.filter(({ variable, category }) =>
    listCategoryKeys(variable).includes(category),
  );
  return greatest(matches.length > 0 ? matches : candidates, ({ variable }) => variable.name.length);
}

/** Throws if an input of one variable would be 0 in every record because its category could be spelled differently. */
function assertCategoriesMatch(columns: readonly OneHotColumn[], unmeasuredNames: readonly string[]): void {
  const [{ variable, modelCategories }] = columns;
  const cohortKeys = listCategoryKeys(variable);
  const unmatched = columns.find(
    ({ name, category }) =>
      !cohortKeys.includes(category) &&
      category !== MISSING_KEY &&
      !unmeasuredNames.includes(name) &&
      !unmeasuredNames.includes(variable.name),
  );
  if (!unmatched) return;
  if (unmatched.category === 'infrequent_sklearn')
    throw new InputError(
      `The model reads \`${unmatched.name}\`, but its file does not list the infrequent categories. Import the whole pipeline as \`onnx\` or \`command\`.`,
    );
  // `drop_first` omits the category that sorts first.
  const otherKeys = cohortKeys.filter((key) => !modelCategories.includes(key));
  const isAbsentCategory =
    otherKeys.length < cohortKeys.length &&
    otherKeys.length <= 1 &&
    otherKeys.every((key) =>
      modelCategories.every((category) => key.localeCompare(category, 'en', { numeric: true }) < 0),
    );
  if (isAbsentCategory) return;
  throw new InputError(
    `The model reads \`${unmatched.name}\`, which the cohort does not have. If it is a column, add it to the cohort's \`features\` or \`keep\`. ` +
      `If it is a one-hot encoding of "${variable.name}", ` +
      (variable.categories
        ? `rename it in the model's \`columns\` to use the file's spelling of the category, or list it under \`unmeasured\` if no record has that category.`
        : `set \`columns: { ${variable.name}: { type: category } }\` on the cohort.`),
  );
}

/** Returns the one-hot columns among `names`, by name. A name that the cohort has, or a summary, is never one. */
export function findOneHotColumns(
  layout: RecordSchema,
  names: readonly string[],
  unmeasuredNames: readonly string[] = [],
): Map<string, OneHotColumn> {
  const knownNames = new Set(
    [...layout.staticFeatures, ...layout.channels].flatMap(({ name, attribute }) => [name, attribute]),
  );
  const parsedColumns = names
    .filter((name) => !knownNames.has(name.replace(/\|\w+$/, '')))
    .flatMap((name) => parseOneHotName(layout, name) ?? []);
  const columnByName = new Map<string, OneHotColumn>();
  for (const group of Map.groupBy(parsedColumns, ({ variable }) => variable).values()) {
    const modelCategories = group.map(({ category }) => category);
    const columns = group.map((column) => ({ ...column, modelCategories }));
    assertCategoriesMatch(columns, unmeasuredNames);
    for (const column of columns) columnByName.set(column.name, column);
  }
  return columnByName;
}

/** Returns 1 where the source column has `category`, and otherwise 0. A missing value matches only `nan`. */
export function encodeOneHot(
  { values, labels, spellings }: ColumnValues,
  { category, modelCategories }: OneHotColumn,
): Float64Array {
  // pandas reads "None" as a missing value, so a model without an input for it was trained on it as one.
  const keys = labels
    ?.map((label, index) => getCategoryKey(spellings?.[index] ?? label))
    .map((key) => (key === 'None' && !modelCategories.includes(key) ? MISSING_KEY : key));
  return values.map((value) => Number((keys?.[value] ?? getCategoryKey(String(value))) === category));
}
