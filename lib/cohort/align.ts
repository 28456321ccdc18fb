// Matches the variables of one layout to those of another, so that a model can read any cohort's records.
import { InputError } from '../errors.ts';
import type { Category, RecordBatch, RecordSchema, Series, Variable } from './records.ts';

/** Converts a stored value of one variable to a stored value of another, or to NaN if it has no equivalent. */
export type Conversion = (value: number) => number;

/** The location of a required variable among the available ones. */
export interface VariableMatch {
  /** The index of the available variable, or −1 if there is none. */
  readonly index: number;
  /** Undefined if both variables store the same values. */
  readonly convert?: Conversion;
}

export const emptySeries: Series = { hours: new Float64Array(0), values: new Float64Array(0) };

/** Returns a category's `score`, or else its `label` parsed as a number, or else NaN. */
export const getCategoryNumber = ({ label, score }: Category): number =>
  score ?? (label.trim() === '' ? Number.NaN : Number(label));

/** Maps each of `keys`, except NaN, to its first index. */
function createIndexMap<Key>(keys: readonly Key[]): Map<Key, number> {
  const indexByKey = new Map(keys.map((key, index) => [key, index] as const).reverse());
  indexByKey.delete(Number.NaN as Key);
  return indexByKey;
}

const createTableConversion =
  (table: readonly number[]): Conversion =>
  (value) =>
    table[value] ?? Number.NaN;

function createCategoryConversion(
  from: readonly Category[],
  to: readonly Category[],
): Conversion | undefined {
  const byLabel = createIndexMap(to.map(({ label }) => label));
  const byLowerCase = createIndexMap(to.map(({ label }) => label.toLowerCase()));
  const byNumber = createIndexMap(to.map(getCategoryNumber));
  const table = from.map(
    (category) =>
      byLabel.get(category.label) ??
      byLowerCase.get(category.label.toLowerCase()) ??
      byNumber.get(getCategoryNumber(category)) ??
      Number.NaN,
  );
  return table.every((target, index) => target === index) ? undefined : createTableConversion(table);
}

function createConversion(from: Variable, to: Variable): Conversion | undefined {
  if (from.categories && to.categories) return createCategoryConversion(from.categories, to.categories);
  if (from.categories) return createTableConversion(from.categories.map(getCategoryNumber));
  if (to.categories) {
    const byNumber = createIndexMap(to.categories.map(getCategoryNumber));
    return (value) => byNumber.get(value) ?? Number.NaN;
  }
  // A column without an attribute was never converted, so it is still in the file's unit.
  const [fromUnit, toUnit] = [from.source, to.source];
  if (toUnit && !from.attribute) return (value) => value * toUnit.scale + toUnit.offset;
  if (fromUnit && !to.attribute) return (value) => (value - fromUnit.offset) / fromUnit.scale;
  return undefined;
}

/** Finds each `required` variable among `available` by name, ignoring case, or else by attribute. */
export function matchVariables(
  available: readonly Variable[],
  required: readonly Variable[],
): VariableMatch[] {
  const byName = createIndexMap(available.map(({ name }) => name));
  const byLowerCase = createIndexMap(available.map(({ name }) => name.toLowerCase()));
  const byAttribute = createIndexMap(available.map(({ attribute }) => attribute));
  return required.map((variable) => {
    const { name, attribute } = variable;
    const nameMatchIndex = byName.get(name) ?? byLowerCase.get(name.toLowerCase()) ?? -1;
    const nameMatchAttribute = available[nameMatchIndex]?.attribute;
    const isNameMatchValid =
      nameMatchIndex >= 0 && (!attribute || !nameMatchAttribute || nameMatchAttribute === attribute);
    const index = isNameMatchValid ? nameMatchIndex : attribute ? (byAttribute.get(attribute) ?? -1) : -1;
    return { index, convert: index < 0 ? undefined : createConversion(available[index], variable) };
  });
}

/** Matches the channels and the static features. Throws if none of the `required` variables is available. */
export function matchRecordSchema(
  available: RecordSchema,
  required: RecordSchema,
): { channels: VariableMatch[]; staticFeatures: VariableMatch[] } {
  const channels = matchVariables(available.channels, required.channels);
  const staticFeatures = matchVariables(available.staticFeatures, required.staticFeatures);
  if ([...channels, ...staticFeatures].every(({ index }) => index < 0)) {
    const names = [...required.channels, ...required.staticFeatures].map(({ name }) => name);
    throw new InputError(
      `These records hold none of the variables that the model reads (${names.slice(0, 8).join(', ')}` +
        `${names.length > 8 ? ', …' : ''}). Give the columns the same names, or the same attributes.`,
    );
  }
  return { channels, staticFeatures };
}

/** Lists the names of the `required` variables that are not `available`, and would therefore be read as missing. */
export function listUnmatchedVariables(available: RecordSchema, required: RecordSchema): string[] {
  return (['channels', 'staticFeatures'] as const).flatMap((kind) => {
    const matches = matchVariables(available[kind], required[kind]);
    return required[kind].filter((_, index) => matches[index].index < 0).map(({ name }) => name);
  });
}

/** Throws if `cohort` has a different window from `model`, or lacks any of its variables. */
export function assertCompatibleSchema(cohort: RecordSchema, model: RecordSchema): void {
  if (model.hours > 0 && cohort.hours > 0 && model.hours !== cohort.hours) {
    throw new InputError(
      `The model reads ${model.hours} hours, and the cohort has a window of ${cohort.hours}. Set the cohort's \`window\` to ${model.hours}.`,
    );
  }
  const missingNames = listUnmatchedVariables(cohort, model);
  if (missingNames.length > 0)
    throw new InputError(
      `The cohort lacks variables that the model reads: ${missingNames.join(', ')}. Add them to it.`,
    );
}

/** Applies `convert` to `series`, and drops the measurements that have no equivalent. */
export function convertSeries(series: Series, convert: Conversion | undefined): Series {
  if (!convert) return series;
  const values = series.values.map(convert);
  if (!values.includes(Number.NaN)) return { hours: series.hours, values };
  const hasValue = (_: number, index: number): boolean => !Number.isNaN(values[index]);
  return { hours: series.hours.filter(hasValue), values: values.filter(hasValue) };
}

/** Returns the converted value of a matched static feature, or NaN if it is unmatched. */
export function getMatchedStaticValue(
  staticFeatures: Float64Array,
  { index, convert }: VariableMatch,
): number {
  if (index < 0) return Number.NaN;
  return convert ? convert(staticFeatures[index]) : staticFeatures[index];
}

/**
 * Converts `batch` to `layout`. A variable that `batch` lacks, and a category that `layout` lacks, become missing.
 * Records that reference the same Series object still do after conversion.
 */
export function alignBatch(batch: RecordBatch, layout: RecordSchema): RecordBatch {
  if (batch.layout === layout) return batch;
  const matches = matchRecordSchema(batch.layout, layout);
  const readers = matches.channels.map(({ index, convert }) => {
    const cache = new Map<Series, Series>();
    return (recordSeries: readonly Series[]): Series => {
      const series = recordSeries[index] ?? emptySeries;
      if (!convert) return series;
      return cache.getOrInsertComputed(series, () => convertSeries(series, convert));
    };
  });
  const records = batch.records.map((record) => ({
    series: readers.map((readSeries) => readSeries(record.series)),
    staticFeatures: Float64Array.from(matches.staticFeatures, (match) =>
      getMatchedStaticValue(record.staticFeatures, match),
    ),
  }));
  return { layout, records };
}
