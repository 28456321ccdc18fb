// Converts a column of a user's file into a Variable and SQL for its values.

import { ascending, groups } from 'd3-array';
import { z } from 'zod';
import { findAttributeByAlias, findUnitConversion, getAttributes } from '../../cohort/attributes.ts';
import { type DeclaredInput, findDeclaredInput } from '../../cohort/declared-inputs.ts';
import type { DeferredReadError, DeferredUnitCheck } from '../../cohort/feed-cohort.ts';
import { checkLimit, cohortLimits } from '../../cohort/limits.ts';
import type { Category, Variable } from '../../cohort/records.ts';
import { toStoredValue } from '../../cohort/variables.ts';
import { InputError } from '../../errors.ts';
import { type FileColumn, normalizeValue, type ValueCount } from '../../io/column.ts';
import { normalizeColumnName, normalizeText } from '../../io/header.ts';
import { type ParsedNumberColumn, parseNumberColumn } from '../../io/numbers.ts';
import { fileOptions } from '../../io/options.ts';
import { createCategoryKeyFunction, findLeadingZeros } from './codes.ts';
import { listLogColumnNames, logColumnOptions } from './log-columns.ts';
import { parseOrdinalScore } from './ordinal.ts';
import { findAttributeUnit, findUnitProblem, getUnitConversionSql, readRowUnits } from './units.ts';
import { deferUnreadableValues } from './unreadable-values.ts';

const columnSettings = z.strictObject({
  type: z
    .enum(['number', 'category'])
    .optional()
    .describe(
      'How to read the column. Default: as an imported model declares it, or else number if its cells are numbers, and category if they are text or codes with leading zeros.',
    ),
  unit: z
    .string()
    .optional()
    .describe(
      "The unit in the file, such as °F. Default: the one in a row of units under the header, or else the attribute's standard unit.",
    ),
  missing: fileOptions.missing.describe('Codes for a missing value in this column only.'),
  values: z
    .record(z.string(), z.number())
    .optional()
    .describe('Maps cell texts to numbers, such as { "> 89": 90 } or { low: 1, high: 2 }.'),
});

export type ColumnSettings = z.output<typeof columnSettings>;

export const columnNameSchema = z.string().min(1);

/** The options that declare a user's variables. */
export const variableKeys = {
  features: z
    .array(columnNameSchema)
    .min(1)
    .default([])
    .describe(
      'The variables that models read. Unless every model is a score column, they must be listed, because using all remaining columns could leak the outcome.',
    ),
  keep: z
    .array(columnNameSchema)
    .default([])
    .describe('Variables that trained models do not read, but that subgroups and imported models can use.'),
  attributes: z
    .record(z.string(), columnNameSchema)
    .default({})
    .describe('The variable that measures each clinical attribute, such as { heart-rate: HR }.'),
  columns: z
    .record(z.string(), columnSettings)
    .default({})
    .describe('Settings for single variables, by name.'),
  log: logColumnOptions.optional(),
};

export type VariableOptions = z.output<z.ZodObject<typeof variableKeys>> & {
  /** Not a key of a study: it is derived from the study's imported models. */
  readonly declaredInputs?: readonly DeclaredInput[];
} & MonitoringOptions;

/** Not keys of a study. A re-audit sets them, because it reports as feed faults what stops an ordinary run. */
export type MonitoringOptions = {
  /** Receives each variable's failed unit check, which then throws no error. */
  readonly deferredUnitChecks?: Map<string, DeferredUnitCheck>;
  /** Receives each variable whose column is absent or has unreadable cells, which are then read as missing. */
  readonly deferredReadErrors?: Map<string, DeferredReadError>;
  /** Whether a variable that no file has is a channel without measurements. */
  readonly allowsAbsentChannels?: boolean;
};

/** A variable as the study declares it. */
export interface VariableDeclaration extends ColumnSettings, Omit<MonitoringOptions, 'allowsAbsentChannels'> {
  readonly name: string;
  readonly attribute?: string;
  readonly input: boolean;
  /** The column with each value's unit, in a long file. `unit` overrides it. */
  readonly units?: FileColumn;
  /** The remedy to show for an unrecognized value, in a format that has no `columns` key. */
  readonly remedy?: string;
  /** What imported models declare about the variable. `type`, `unit` and `values` override its type. */
  readonly declaredInput?: DeclaredInput;
}

export const getColumnSettings = (columns: VariableOptions['columns'], name: string): ColumnSettings =>
  columns[name] ??
  Object.entries(columns).find(
    ([columnName]) => normalizeColumnName(columnName) === normalizeColumnName(name),
  )?.[1] ??
  {};

export function declareVariables({
  features,
  keep,
  attributes: columnByAttribute,
  columns,
  log,
  declaredInputs = [],
  deferredUnitChecks,
  deferredReadErrors,
}: VariableOptions): VariableDeclaration[] {
  const names = groups(
    [...features, ...keep, ...Object.values(columnByAttribute), ...listLogColumnNames(log, features)],
    normalizeColumnName,
  ).map(([, [name]]) => name);
  checkLimit('variables', names.length);
  const inputKeys = new Set(features.map(normalizeColumnName));
  return names.map((name) => {
    const [attribute, secondAttribute] = Object.keys(columnByAttribute).filter(
      (candidate) => normalizeColumnName(columnByAttribute[candidate]) === normalizeColumnName(name),
    );
    if (secondAttribute)
      throw new InputError(
        `"${name}" is assigned to both ${attribute} and ${secondAttribute}. Remove one under \`attributes\`.`,
      );
    const canonicalName = attribute && findAttributeByAlias(attribute);
    if (canonicalName && canonicalName !== attribute)
      throw new InputError(
        `The attribute ${attribute} is spelt ${canonicalName}. Change it under \`attributes\`.`,
      );
    return {
      ...getColumnSettings(columns, name),
      name,
      attribute,
      input: inputKeys.has(normalizeColumnName(name)),
      declaredInput: findDeclaredInput(declaredInputs, { name, attribute }),
      deferredUnitChecks,
      deferredReadErrors,
    };
  });
}

/** A variable, and SQL for its stored values. */
export interface ParsedVariable {
  readonly variable: Variable;
  readonly sql: string;
  /** The number of cells at a detection limit, such as `<0.01`. */
  readonly limitCount?: number;
}

export function createNumericVariable({ name, attribute, input, unit }: VariableDeclaration): Variable {
  const definition = getAttributes().get(attribute ?? '');
  if (!definition || !attribute) return { name, attribute, unit, input };
  const source = unit === undefined ? undefined : findUnitConversion(attribute, unit);
  if (unit !== undefined && !source) {
    const validUnits = [definition.unit ?? 'no unit', ...Object.keys(definition.units ?? {})].join(', ');
    throw new InputError(
      `"${name}" is declared in ${unit}, which is not a unit of ${attribute}. Use one of: ${validUnits}.`,
    );
  }
  const needsConversion = source && (source.scale !== 1 || source.offset !== 0);
  return {
    name,
    attribute,
    unit: definition.unit,
    normal: definition.normal,
    input,
    ...(needsConversion && { source }),
  };
}

function parseVariableNumbers(
  column: FileColumn,
  variable: Variable,
  values: ColumnSettings['values'],
  isKnownNumeric: boolean,
  rejectsOtherUnits = false,
): Promise<ParsedNumberColumn> {
  const { attribute = '', unit, source } = variable;
  const isUnit = (cellUnit: string): boolean =>
    normalizeValue(cellUnit) === normalizeValue(source?.unit ?? unit ?? '') ||
    findUnitConversion(attribute, cellUnit)?.scale === (source?.scale ?? 1);
  return parseNumberColumn(column, {
    values,
    isUnit: unit || attribute || rejectsOtherUnits ? isUnit : undefined,
    detectionLimits: isKnownNumeric ? 'known' : 'inferred',
  });
}

async function convertToClinicalUnit(
  column: FileColumn,
  parsedColumn: ParsedNumberColumn,
  variable: Variable,
  { unit, units, deferredUnitChecks }: Pick<VariableDeclaration, 'unit' | 'units' | 'deferredUnitChecks'>,
): Promise<ParsedVariable> {
  const rowUnits = unit === undefined && units ? await readRowUnits(units, column, variable) : undefined;
  const sql = rowUnits?.convert(await parsedColumn.getSql()) ?? (await parsedColumn.getSql());
  const source = rowUnits ? undefined : variable.source;
  const isUnitDeclared = !!rowUnits || unit !== undefined || !!source;
  const checkUnit = (rowFilter?: string): ReturnType<typeof findUnitProblem> =>
    findUnitProblem(column, sql, { ...variable, source }, isUnitDeclared, rowFilter);
  const problem = await checkUnit();
  if (problem && !deferredUnitChecks) throw problem.error;
  if (problem) deferredUnitChecks?.set(variable.name, checkUnit);
  if (!rowUnits)
    return { variable, sql: source ? getUnitConversionSql(sql, source.scale, source.offset) : sql };
  // Record the file's unit, because an imported model receives values in that unit.
  const [firstUnit, secondUnit] = rowUnits.units;
  return {
    variable: secondUnit
      ? { ...variable, mixedUnits: true }
      : createNumericVariable({ ...variable, unit: firstUnit }),
    sql,
  };
}

/** Values that differ only in case, spacing or similar form one category, labeled with the most frequent of them. */
async function readCategoricalVariable(
  fileColumn: FileColumn,
  declaration: VariableDeclaration,
): Promise<ParsedVariable> {
  const { name, attribute, input, values = {}, declaredInput } = declaration;
  const declaredTexts = declaredInput?.categories?.map(normalizeText) ?? [];
  const column = fileColumn.withKnownValues(declaredTexts);
  const valueCounts = await column.countNonMissingValues('true', 20 * cohortLimits.categories);
  const getKey = createCategoryKeyFunction(
    valueCounts.map(({ text }) => text),
    declaredTexts,
  );
  const declaredTextSet = new Set(declaredTexts);
  /** Prefers the spelling that a model declares to the most frequent one. */
  const selectSpelling = (key: string, cells: readonly ValueCount[]): { label: string; spelling: string } => {
    const declaredCell = cells.find(({ text }) => declaredTextSet.has(normalizeText(text)));
    const { text } = declaredCell ?? cells[0];
    const shortLabel = normalizeText(text).replace(/^(-?\d+)\.0$/, '$1');
    return {
      label: declaredCell || getKey(shortLabel) !== key ? normalizeText(text) : shortLabel,
      spelling: text.trim(),
    };
  };
  const valueGroups = groups(valueCounts, ({ text }) => getKey(text));
  checkLimit('categories', valueGroups.length, `"${name}"`);
  const scoreByValue = new Map(Object.entries(values).map(([text, value]) => [normalizeValue(text), value]));
  const definition = getAttributes().get(attribute ?? '');
  const { source, unit } = createNumericVariable(declaration);
  const convertScore = (value?: number): number | undefined =>
    source && value !== undefined ? value * source.scale + source.offset : value;
  const candidates = valueGroups.map(([key, cells]) => ({
    key,
    cells,
    ...selectSpelling(key, cells),
    score: convertScore(
      scoreByValue.get(normalizeValue(key)) ?? (attribute ? parseOrdinalScore(attribute, key) : undefined),
    ),
  }));
  const isOrdinal = definition ? definition.valid !== undefined : scoreByValue.size > 0;
  const validCategories = candidates
    .filter(({ score }) => !isOrdinal || score !== undefined)
    .sort((a, b) => ascending(a.score, b.score) || ascending(a.key, b.key));
  const unknownValues = candidates
    .filter((category) => !validCategories.includes(category))
    .flatMap(({ cells }) => cells);
  (await deferUnreadableValues(column, unknownValues, declaration)).rejectValues(
    unknownValues,
    `a known value of ${attribute ?? name}`,
    declaration.remedy ?? `Give its number under \`columns: { ${name}: { values: … } }\``,
  );
  const categories = validCategories.map(
    ({ label, score, spelling }): Category => ({
      label,
      ...(spelling !== label && { spelling }),
      ...(score !== undefined && { score }),
    }),
  );
  if (categories.length === 0) return { variable: createNumericVariable(declaration), sql: 'NULL::DOUBLE' };
  const variable = { name, attribute, unit, categories, input };
  const indexByKey = new Map(validCategories.map(({ key }, index) => [key, index]));
  const normal = toStoredValue(variable, definition?.normal ?? Number.NaN);
  return {
    variable: Number.isNaN(normal) ? variable : { ...variable, normal },
    sql: await column.createLookupSql(valueCounts, (text) => indexByKey.get(getKey(text)) ?? Number.NaN),
  };
}

/** Whether `column` holds codes such as 042. Throws if they could also be zero-padded numbers that a model reads. */
async function hasLeadingZeroCodes(column: FileColumn, { input }: VariableDeclaration): Promise<boolean> {
  const leadingZeros = await findLeadingZeros(column);
  if (leadingZeros?.kind !== 'padded' || !input) return leadingZeros !== undefined;
  throw column.createError(
    `a leading zero could mean a code or a padded number. Set \`columns: { ${column.name}: { type: category } }\` for codes, or \`type: number\`.`,
    leadingZeros.valueCounts,
  );
}

export async function readVariable(
  column: FileColumn,
  studyDeclaration: VariableDeclaration,
): Promise<ParsedVariable> {
  const {
    type,
    attribute,
    values,
    declaredInput,
    unit = findAttributeUnit(column, attribute),
  } = studyDeclaration;
  const declaration = { ...studyDeclaration, unit };
  const modelType = values || studyDeclaration.unit ? undefined : declaredInput?.type;
  if ((type ?? modelType) === 'category') return readCategoricalVariable(column, declaration);
  const variable = createNumericVariable(declaration);
  const isKnownNumeric = !!(type ?? modelType ?? variable.unit);
  const unmappedColumn = await parseVariableNumbers(column, variable, undefined, isKnownNumeric);
  const parsedColumn = values
    ? await parseVariableNumbers(column, variable, values, isKnownNumeric)
    : unmappedColumn;
  // A column with only text stays categorical, even if `values` maps each text to a number.
  const isNumericAfterMapping =
    parsedColumn.unreadable.length === 0 && (await unmappedColumn.getNonNumericFraction()) < 1;
  if (!declaration.type && !isNumericAfterMapping && (await unmappedColumn.isMostlyNonNumeric()))
    return readCategoricalVariable(column, declaration);
  if (!isKnownNumeric && !attribute && !values && (await hasLeadingZeroCodes(column, declaration)))
    return readCategoricalVariable(column, declaration);
  const skippingColumn = await deferUnreadableValues(column, parsedColumn.unreadable, declaration);
  if (skippingColumn !== column) {
    const { hasMixedUnits } = parsedColumn;
    const numbers = await parseVariableNumbers(
      skippingColumn,
      variable,
      values,
      isKnownNumeric,
      hasMixedUnits,
    );
    return {
      ...(await convertToClinicalUnit(column, numbers, variable, declaration)),
      limitCount: numbers.limitCount,
    };
  }
  const mayBeCategorical =
    !declaration.type && !declaration.attribute && column.source.options.unreadable !== 'skip';
  if (mayBeCategorical && parsedColumn.unreadable.length > 0 && !parsedColumn.hasMixedUnits) {
    throw column.createError(
      'this is text in a column of numbers. Correct it, list it under `missing`, or set `unreadable: skip` to count it ' +
        `as missing. If the numbers are codes, set \`columns: { ${column.name}: { type: category } }\`.`,
      parsedColumn.unreadable,
    );
  }
  return {
    ...(await convertToClinicalUnit(column, parsedColumn, variable, declaration)),
    limitCount: parsedColumn.limitCount,
  };
}

/** Returns SQL for the stored values of `column` as an existing `variable`, such as one that a model was trained on. */
export async function getStoredValueSql(
  column: FileColumn,
  variable: Variable,
  { unit = findAttributeUnit(column, variable.attribute), units, values }: Partial<VariableDeclaration> = {},
): Promise<string> {
  const { categories } = variable;
  if (!categories) {
    const fileVariable = unit === undefined ? variable : createNumericVariable({ ...variable, unit });
    return (
      await convertToClinicalUnit(
        column,
        await parseVariableNumbers(column, fileVariable, values, true),
        fileVariable,
        { unit, units },
      )
    ).sql;
  }
  const labels = categories.map(({ label }) => label);
  const valueCounts = await column.withKnownValues(labels).countNonMissingValues();
  const getKey = createCategoryKeyFunction(labels, labels);
  const indexByKey = new Map(labels.map((label, index) => [getKey(label), index]));
  const getIndex = (text: string): number => indexByKey.get(getKey(text)) ?? Number.NaN;
  column.recordDropped(
    'A category not seen in training',
    valueCounts.filter(({ text }) => Number.isNaN(getIndex(text))),
  );
  return column.createLookupSql(valueCounts, getIndex);
}
