// Reads records as the user's columns, with the names, units and category text of the source file.
import { alignBatch } from '../cohort/align.ts';
import type { RecordBatch, RecordSchema, Series, Variable } from '../cohort/records.ts';
import { InputError } from '../errors.ts';
import { findWindowEnd, findWindowStart } from '../features/channel-encoder.ts';
import { formatSuggestion } from '../suggestions.ts';

const summaries = {
  last: (values: Float64Array): number => values[values.length - 1],
  first: (values: Float64Array): number => values[0],
  min: (values: Float64Array): number => values.reduce((a, b) => Math.min(a, b)),
  max: (values: Float64Array): number => values.reduce((a, b) => Math.max(a, b)),
  mean: (values: Float64Array): number => values.reduce((a, b) => a + b) / values.length,
};

/** A static feature, or a summary of a channel such as `heart-rate|max`. A name without a summary means `|last`. */
export interface RawColumn {
  readonly name: string;
  readonly variable: Variable;
  readonly summary?: keyof typeof summaries;
}

/** Finds a column by its name in the user's file or, failing that, by its attribute. */
export function findColumn(
  { channels, staticFeatures }: RecordSchema,
  name: string,
  errorPrefix = `The model reads \`${name}\``,
): RawColumn {
  const findVariable = (variables: readonly Variable[], nameOrAttribute: string): Variable | undefined =>
    variables.find((variable) => variable.name === nameOrAttribute) ??
    variables.find(({ attribute }) => attribute === nameOrAttribute);
  const staticFeature = findVariable(staticFeatures, name);
  if (staticFeature) return { name, variable: staticFeature };
  const [, channelName = name, summary = 'last'] = /^(.*)\|(last|first|min|max|mean)$/.exec(name) ?? [];
  const channel = findVariable(channels, channelName);
  if (channel?.categories && !['last', 'first'].includes(summary))
    throw new InputError(
      `\`${channelName}\` is categorical, so it has no ${summary}. Use \`|first\` or \`|last\`.`,
    );
  if (channel) return { name, variable: channel, summary: summary as RawColumn['summary'] };
  const validNames = [...staticFeatures, ...channels].map((variable) => variable.name);
  throw new InputError(
    `${errorPrefix}, which the cohort does not have. Add it to the cohort's \`features\` or \`keep\`. ` +
      `A model's \`columns\` can rename its inputs. ${formatSuggestion(name, validNames)}`,
  );
}

/** Throws if the source file mixes units, because a model receives the source unit and a wrong guess is silent. */
export function assertSingleUnit({ name, mixedUnits }: Variable): void {
  if (!mixedUnits) return;
  throw new InputError(
    `"${name}" is recorded in several units, so the model's input unit is ambiguous. Convert its values to that unit.`,
  );
}

/**
 * Converts a clinical value to the source unit. A clinical value has 9 decimals, so the result is rounded to the
 * decimals that those determine: 98.7 °F must not return as 98.700000001, which could cross a cutoff.
 */
export function convertToSourceUnit(value: number, { source }: Variable): number {
  if (!source) return value;
  const factor = 10 ** Math.min(9, Math.floor(9 + Math.log10(source.scale)));
  // Adding 0 turns −0 into 0.
  return Math.round(((value - source.offset) / source.scale) * factor) / factor + 0;
}

/** Returns the measurements of `series` that are inside the observation window. */
export function sliceToWindow(series: Series, windowHours: number): Series {
  const [start, end] = [findWindowStart(series), findWindowEnd(series, windowHours)];
  return { hours: series.hours.subarray(start, end), values: series.values.subarray(start, end) };
}

/** A column in one batch. A category is an index into `labels`, and a missing value is NaN. */
export interface ColumnValues {
  readonly values: Float64Array;
  readonly labels?: readonly string[];
  /** For each label, the file's exact text if that differs. */
  readonly spellings?: readonly (string | undefined)[];
}

function readStoredValues({ layout, records }: RecordBatch, { variable, summary }: RawColumn): Float64Array {
  const values = new Float64Array(records.length);
  const variableIndex = (summary ? layout.channels : layout.staticFeatures).indexOf(variable);
  if (!summary) {
    for (let rowIndex = 0; rowIndex < values.length; rowIndex++)
      values[rowIndex] = records[rowIndex].staticFeatures[variableIndex];
    return values;
  }
  return values.map((_, rowIndex) => {
    const measurements = sliceToWindow(records[rowIndex].series[variableIndex], layout.hours).values;
    return measurements.length > 0 ? summaries[summary](measurements) : Number.NaN;
  });
}

/** Reads `column` from `batch`, whose layout can differ from the one passed to `findColumn`. */
export function readColumn(batch: RecordBatch, column: RawColumn): ColumnValues {
  const { variable, summary } = column;
  const variables = summary ? batch.layout.channels : batch.layout.staticFeatures;
  const batchVariable = variables.find(({ name }) => name === variable.name);
  // The batch's variable keeps the categories that test cases add, which `alignBatch` would turn into missing values.
  const values = batchVariable
    ? readStoredValues(batch, { ...column, variable: batchVariable })
    : readStoredValues(
        alignBatch(batch, {
          ...batch.layout,
          channels: [],
          staticFeatures: [],
          [summary ? 'channels' : 'staticFeatures']: [variable],
        }),
        column,
      );
  const resolvedVariable = batchVariable ?? variable;
  const { categories } = resolvedVariable;
  if (categories)
    return {
      values,
      labels: categories.map(({ label }) => label),
      spellings: categories.map(({ spelling }) => spelling),
    };
  return {
    values: resolvedVariable.source
      ? values.map((value) => convertToSourceUnit(value, resolvedVariable))
      : values,
  };
}

/** Returns the static features in `names`, row-major; undefined if any is a channel, categorical or unit-converted. */
export function readStaticFeatureMatrix(
  { layout, records }: RecordBatch,
  names: readonly string[],
): Float32Array | undefined {
  const indexByName = new Map(
    layout.staticFeatures.map(({ name, categories, source }, featureIndex) => [
      name,
      categories || source ? -1 : featureIndex,
    ]),
  );
  const featureIndices = Int32Array.from(names, (name) => indexByName.get(name) ?? -1);
  if (featureIndices.includes(-1)) return undefined;
  const matrix = new Float32Array(records.length * featureIndices.length);
  // Copying a whole record is five times as fast as copying its values one by one.
  const isIdentityOrder =
    featureIndices.length === layout.staticFeatures.length &&
    featureIndices.every((featureIndex, columnIndex) => featureIndex === columnIndex);
  for (let rowIndex = 0, offset = 0; rowIndex < records.length; rowIndex++, offset += featureIndices.length) {
    const { staticFeatures } = records[rowIndex];
    if (isIdentityOrder) matrix.set(staticFeatures, offset);
    else
      for (let columnIndex = 0; columnIndex < featureIndices.length; columnIndex++)
        matrix[offset + columnIndex] = staticFeatures[featureIndices[columnIndex]];
  }
  return matrix;
}
