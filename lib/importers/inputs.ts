// Converts records to an imported model's inputs: raw columns, the hourly grid or window statistics.

import { readFile } from 'node:fs/promises';
import { z } from 'zod';
import type { RecordBatch, RecordSchema, Variable } from '../cohort/records.ts';
import { InputError } from '../errors.ts';
import type { Encoder } from '../features/encoder.ts';
import { fitEncoder } from '../features/encoders.ts';
import { type Column, levelRoles } from '../features/features.ts';
import { inputPathSchema } from '../storage/input-path.ts';
import { formatSuggestion } from '../suggestions.ts';
import { spellAsDeclared } from './categories.ts';
import { encodeChannelColumns } from './channel-columns.ts';
import {
  assertSingleUnit,
  type ColumnValues,
  convertToSourceUnit,
  findColumn,
  type RawColumn,
  readColumn,
  readStaticFeatureMatrix,
} from './columns.ts';
import { convertToNumbers, type Frame, type FrameColumn } from './frame.ts';
import { encodeOneHot, findOneHotColumns } from './one-hot.ts';

export const columnOptions = z.strictObject({
  codes: z
    .record(z.string(), z.record(z.string(), z.number()))
    .default({})
    .describe('The numeric code of each category, by column: `{ sex: { F: 0, M: 1 } }`.'),
  missing: z
    .union([z.number(), z.record(z.string(), z.union([z.number(), z.string()]))])
    .optional()
    .describe(
      'The value that replaces a missing value in deployment: one number, or a value for each column.',
    ),
});

export const inputOptions = columnOptions.extend({
  input: z
    .enum(['columns', 'grid', 'statistics'])
    .default('columns')
    .describe(
      "The model's input format: raw columns, the hourly grid or the window statistics. None is standardised.",
    ),
  columns: z
    .array(z.string())
    .min(1)
    .optional()
    .describe(
      "The model's input columns, in order. Default: the names in the model's file, otherwise the cohort's features.",
    ),
  scaling: inputPathSchema
    .optional()
    .describe(
      'A JSON file with a `mean` and a `scale` for each input, if the model takes standardised values.',
    ),
});
export type InputOptions = z.output<typeof columnOptions> &
  Partial<z.output<typeof inputOptions>> & {
    readonly unmeasured?: readonly string[];
    /** For each text column, by index, the categories that the model's file lists. */
    readonly declaredCategories?: readonly (readonly string[] | undefined)[];
  };

export interface ModelInputs {
  readonly timeStepCount: number;
  /** Each column's variable, role and unit conversion, which gradients require. */
  readonly columns: readonly Column[];
  /** The names of the variables that the columns come from. */
  readonly variables: readonly string[];
  readFrame(batch: RecordBatch): Frame;
  /** A fast path for the matrix of `readFrame`. Undefined unless every column is an untransformed static feature. */
  readPlainMatrix(batch: RecordBatch): Float32Array | undefined;
}

const getFillValue = ({ missing }: InputOptions, name: string): number | string | undefined =>
  typeof missing === 'object' ? new Map(Object.entries(missing)).get(name) : missing;

/** Returns the index of the category that `missing` specifies for a channel, by label or by score. */
function findFillCategoryIndex(
  { name, categories = [] }: Variable,
  options: InputOptions,
): number | undefined {
  const fillValue = typeof options.missing === 'object' ? getFillValue(options, name) : undefined;
  const categoryIndex = categories.findIndex(
    ({ label, score }) => label === String(fillValue) || score === fillValue,
  );
  if (fillValue === undefined) return undefined;
  if (categoryIndex >= 0) return categoryIndex;
  throw new InputError(
    `The value of \`${name}\` in \`missing\` is none of its categories. Spell it as the data does.`,
  );
}

/** Creates an encoder of the input channels in source units. It is fitted on no rows, so it does not scale. */
function createChannelEncoder(layout: RecordSchema, options: InputOptions): Encoder | undefined {
  if (options.input !== 'grid' && options.input !== 'statistics') return undefined;
  const convertChannelToSourceUnit = (channel: Variable): Variable => {
    const { attribute, source, normal, ...rest } = channel;
    const fillValue =
      getFillValue(options, channel.name) ??
      (normal === undefined ? normal : convertToSourceUnit(normal, channel));
    if (channel.categories)
      return { ...rest, normal: findFillCategoryIndex(channel, options) ?? normal ?? 0 };
    // Without a fill value, the hours before the first measurement stay missing.
    return { ...rest, normal: Number(fillValue) };
  };
  const channels = layout.channels.filter(({ input }) => input).map(convertChannelToSourceUnit);
  if (channels.length === 0)
    throw new InputError(
      `\`input: ${options.input}\` requires a time-series cohort. Use \`input: columns\`.`,
    );
  return fitEncoder(
    { layout: { ...layout, channels, staticFeatures: [] }, records: [] },
    options.input === 'grid' ? { shape: 'sequence' } : { shape: 'table', imputation: 'none' },
  );
}

async function readScaling(path: string, columnCount: number): Promise<{ mean: number[]; scale: number[] }> {
  const schema = z.object({
    mean: z.array(z.number()).length(columnCount),
    scale: z.array(z.number().positive()).length(columnCount),
  });
  const text = await readFile(path, 'utf8');
  try {
    return schema.parse(JSON.parse(text));
  } catch {
    throw new InputError(
      `${path} must be JSON with lists \`mean\` and \`scale\` (above 0) of ${columnCount} numbers each.`,
    );
  }
}

function encodeAndImpute(column: FrameColumn, options: InputOptions): FrameColumn {
  const { name } = column;
  const codes = new Map(Object.entries(options.codes)).get(name);
  const fillValue = getFillValue(options, name);
  const fillMissing = (values: Float64Array, replacement: number): Float64Array =>
    values.map((value) => (Number.isNaN(value) ? replacement : value));
  if (codes && !column.labels) {
    // Numbers can be recoded too, as when grades 1 to 3 were passed to the model as 0 to 2.
    const distinctValues = [...new Set(column.values)].filter((value) => !Number.isNaN(value));
    const indexByValue = new Map(distinctValues.map((value, index) => [value, index]));
    const values = column.values.map((value) => indexByValue.get(value) ?? Number.NaN);
    return encodeAndImpute({ name, values, labels: distinctValues.map(String) }, options);
  }
  // A single number in `missing` does not apply to text columns.
  const hasTextLabels = !codes && column.labels?.some((label) => Number.isNaN(Number(label)));
  if (hasTextLabels && typeof options.missing === 'number') return column;
  if (column.labels && fillValue !== undefined && !(codes && typeof fillValue === 'number')) {
    const imputedColumn = {
      ...column,
      values: fillMissing(column.values, column.labels.length),
      labels: [...column.labels, String(fillValue)],
    };
    return codes ? { name, values: convertToNumbers(imputedColumn, codes) } : imputedColumn;
  }
  const codedColumn = codes ? { name, values: convertToNumbers(column, codes) } : column;
  if (typeof fillValue === 'string')
    throw new InputError(`\`${name}\` is numeric, so its value in \`missing\` must be a number.`);
  return fillValue === undefined ? codedColumn : { name, values: fillMissing(codedColumn.values, fillValue) };
}

/** Returns `configuredNames`, which may rename the model's `declaredNames` but not reorder them. */
function resolveColumnNames(
  configuredNames: readonly string[] | undefined,
  declaredNames?: readonly string[],
): readonly string[] | undefined {
  if (!configuredNames || !declaredNames) return configuredNames ?? declaredNames;
  const isReordered = configuredNames.some(
    (name, index) => declaredNames.includes(name) && declaredNames[index] !== name,
  );
  if (isReordered || configuredNames.length !== declaredNames.length) {
    throw new InputError(
      `\`columns\` has another order or length than the model's declared inputs (${declaredNames.join(', ')}). ` +
        'List one column for each input, in that order, or remove `columns`.',
    );
  }
  return configuredNames;
}

function checkColumnKeys(valuesByColumn: object, validNames: readonly string[]): void {
  const unknownName = Object.keys(valuesByColumn).find((name) => !validNames.includes(name));
  if (unknownName === undefined) return;
  throw new InputError(
    `\`codes\` or \`missing\` names \`${unknownName}\`, which the model does not read. ${formatSuggestion(unknownName, validNames)}`,
  );
}

/** In a grid, a channel's name means its time series: its latest value would leak into earlier hours. */
function getGridColumnIndex(
  { name, variable }: RawColumn,
  encodedIndexByName: ReadonlyMap<string, number>,
): number {
  const index = encodedIndexByName.get(variable.name);
  if (index !== undefined) return index;
  throw new InputError(
    variable.input
      ? `A grid has a column for each category of \`${name}\`, such as \`${variable.name}=${variable.categories?.[0].label}\`. List those in \`columns\`.`
      : `A grid holds only the cohort's \`features\`. Add \`${variable.name}\` to them.`,
  );
}

/** Returns the linear conversion of a column from the source unit to the clinical unit. */
function getUnitConversion({ source }: Variable, role: Column['role']): { scale: number; offset: number } {
  if (source && role === 'sd') return { scale: source.scale, offset: 0 };
  return source && levelRoles.includes(role) ? source : { scale: 1, offset: 0 };
}

/** `declaredNames` holds the input names in the model's file, if it has any. */
export async function createModelInputs(
  layout: RecordSchema,
  options: InputOptions,
  declaredNames?: readonly string[],
): Promise<ModelInputs> {
  const encoder = createChannelEncoder(layout, options);
  const timeStepCount = encoder?.timeStepCount ?? 1;
  const encodedIndexByName = new Map(encoder?.columns.map(({ name }, index) => [name, index]));
  const rawVariables = [...(encoder ? [] : layout.channels), ...layout.staticFeatures].filter(
    ({ input }) => input,
  );
  const names = resolveColumnNames(options.columns, declaredNames) ?? [
    ...encodedIndexByName.keys(),
    ...rawVariables.map(({ name }) => name),
  ];
  // A `ColumnTransformer` gives this prefix to the columns that it passes through unchanged.
  const getSourceName = (name: string): string =>
    layout.staticFeatures.some((variable) => variable.name === name)
      ? name
      : name.replace(/^remainder__/, '');
  const oneHotColumns = findOneHotColumns(
    layout,
    names.filter((name) => !encodedIndexByName.has(name)).map(getSourceName),
    options.unmeasured,
  );
  const sources = names.map(getSourceName).map((name) => {
    const source = encodedIndexByName.get(name) ?? oneHotColumns.get(name) ?? findColumn(layout, name);
    const isChannel = typeof source !== 'number' && source.summary && !name.endsWith(`|${source.summary}`);
    return isChannel && options.input === 'grid' ? getGridColumnIndex(source, encodedIndexByName) : source;
  });
  const scaling = options.scaling && (await readScaling(options.scaling.location, names.length));

  const columns = sources.map((source, index): Column => {
    const { variable, role } =
      typeof source === 'number'
        ? (encoder as Encoder).columns[source]
        : { variable: source.variable.name, role: 'value' as const };
    const sourceVariable = [...layout.channels, ...layout.staticFeatures].find(
      ({ name }) => name === variable,
    ) as Variable;
    assertSingleUnit(sourceVariable);
    if (
      role === 'category' &&
      sourceVariable.normal === undefined &&
      findFillCategoryIndex(sourceVariable, options) === undefined
    ) {
      throw new InputError(
        `Set \`missing: { ${variable}: … }\` to the category that the model receives for \`${variable}\` before it is first measured.`,
      );
    }
    const unit = getUnitConversion(sourceVariable, role);
    const [mean, scale] = [scaling?.mean[index] ?? 0, scaling?.scale[index] ?? 1];
    return {
      name: names[index],
      variable,
      role: oneHotColumns.has(getSourceName(names[index])) ? 'category' : role,
      centre: mean * unit.scale + unit.offset,
      scale: scale * unit.scale,
    };
  });
  const variables = [...new Set(columns.map(({ variable }) => variable))];
  checkColumnKeys(options.codes, names);
  if (typeof options.missing === 'object')
    checkColumnKeys(options.missing, [
      ...names,
      ...oneHotColumns.values().map(({ variable }) => variable.name),
      ...(options.input === 'grid' ? variables : []),
    ]);

  function readFrame(batch: RecordBatch): Frame {
    const rowCount = batch.records.length;
    const encodedValues = encoder ? encodeChannelColumns(encoder, batch) : [];
    const columns = sources.map((source, index) => {
      const name = names[index];
      const columnValues =
        typeof source === 'number'
          ? { values: encodedValues[source] }
          : repeatPerTimeStep(readColumn(batch, source), timeStepCount);
      const oneHotColumn = oneHotColumns.get(getSourceName(name));
      const column = oneHotColumn
        ? {
            name,
            values: encodeOneHot(
              encodeAndImpute({ name: oneHotColumn.variable.name, ...columnValues }, options),
              oneHotColumn,
            ),
          }
        : encodeAndImpute({ name, ...columnValues }, options);
      if (!scaling) return spellAsDeclared(column, options.declaredCategories?.[index] ?? []);
      return {
        name,
        values: convertToNumbers(column).map((value) => (value - scaling.mean[index]) / scaling.scale[index]),
      };
    });
    return { rowCount, timeStepCount, columns };
  }

  const hasNoTransforms =
    !encoder &&
    !scaling &&
    oneHotColumns.size === 0 &&
    options.missing === undefined &&
    Object.keys(options.codes).length === 0;
  const readPlainMatrix = (batch: RecordBatch): Float32Array | undefined =>
    hasNoTransforms
      ? readStaticFeatureMatrix(
          batch,
          columns.map(({ variable }) => variable),
        )
      : undefined;
  return { timeStepCount, columns, variables, readFrame, readPlainMatrix };
}

/** Repeats each record's value at every time step of a grid. */
function repeatPerTimeStep(column: ColumnValues, timeStepCount: number): ColumnValues {
  if (timeStepCount === 1) return column;
  const { values } = column;
  return {
    ...column,
    values: new Float64Array(values.length * timeStepCount).map(
      (_, valueIndex) => values[Math.floor(valueIndex / timeStepCount)],
    ),
  };
}
