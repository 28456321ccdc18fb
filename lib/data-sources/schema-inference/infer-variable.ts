// Infers how to read a column: as a number or a category, with an attribute and a unit, or not at all.

import { median, sort, sum } from 'd3-array';
import { findAttributeByAlias, findUnitConversion, getAttributes } from '../../cohort/attributes.ts';
import { InputError } from '../../errors.ts';
import type { FileColumn } from '../../io/column.ts';
import { isDateLike } from '../../io/date-text.ts';
import { normalizeText, normalizeWords } from '../../io/header.ts';
import { parseNumberColumn } from '../../io/numbers.ts';
import { queryRows } from '../../storage/database.ts';
import { findLeadingZeros } from '../tabular/codes.ts';
import { findAttributeUnit, inferUnit } from '../tabular/units.ts';
import { type ColumnSettings, type ParsedVariable, readVariable } from '../tabular/variables.ts';
import { catchInputError } from './inferred-config.ts';
import { inferMissingCodes } from './missing-codes.ts';

export interface InferredVariable extends ParsedVariable {
  readonly settings: ColumnSettings;
  /** The reason that the attribute suggested by the column's name was not assigned. */
  readonly attributeWarning?: string;
}

/** A model learns little from more categories than this. */
const MAX_CATEGORY_COUNT = 100;
/** A text in this many rows or fewer is not copied into the study, because that file may be distributed. */
const MAX_SUPPRESSED_COUNT = 10;

/** Parses a column `name` into an attribute, and a unit if it ends in one, as "Temp (°F)" does. */
function parseAttributeAndUnit(name: string): { attribute?: string; unit?: string } {
  const attribute = findAttributeByAlias(name);
  if (attribute) return { attribute };
  for (const { index } of name.matchAll(/[\s_([]+/g)) {
    const attribute = findAttributeByAlias(name.slice(0, index));
    const unitText = name.slice(index).replace(/^[\s_([]+|[)\]]$/g, '');
    if (attribute && findUnitConversion(attribute, unitText)) return { attribute, unit: unitText };
  }
  return {};
}

/** Maps each band, such as "20-50" or "[0-10)", to its midpoint. An open band is half a band width beyond its bound. */
function computeBandMidpoints(labels: readonly string[]): Record<string, number> | undefined {
  const bands = labels.map((label) => {
    const [, comparison = '', low, high, plus] =
      /^([<>≤≥]=?)? ?[[(]?(\d+(?:\.\d+)?)(?: ?[-–] ?(\d+(?:\.\d+)?)|(\+))?[)\]]?$/.exec(label) ?? [];
    const side = high ? 0 : /[<≤]/.test(comparison) ? -1 : comparison || plus ? 1 : Number.NaN;
    return {
      label,
      side,
      middle: (Number(low) + Number(high ?? low)) / 2,
      width: Number(high) - Number(low),
    };
  });
  if (bands.some(({ side }) => Number.isNaN(side))) return undefined;
  const halfWidth = (median(bands, ({ width }) => width) ?? 0) / 2;
  return Object.fromEntries(
    sort(
      bands,
      ({ middle }) => middle,
      ({ side }) => side,
    ).map(({ label, side, middle }) => [
      label,
      side < 0 ? middle - Math.min(halfWidth, middle / 2) : middle + side * halfWidth,
    ]),
  );
}

async function inferColumnUnit(column: FileColumn, attribute: string): Promise<string | undefined> {
  const sql = await catchInputError(
    (await parseNumberColumn(column, { detectionLimits: 'inferred' })).getSql(),
  );
  if (sql instanceof InputError) return undefined;
  const [{ medianValue }] = await queryRows<{ medianValue: number }>(
    column.source.database,
    `SELECT median(${sql}) AS medianValue FROM ${column.source.from}`,
  );
  return inferUnit(attribute, medianValue);
}

/** Returns the settings that make `column` readable, or the reason to omit it. */
async function inferColumnSettings(
  column: FileColumn,
  attribute: string | undefined,
): Promise<ColumnSettings | string> {
  const valueCounts = await column.countNonMissingValues('true', 20 * MAX_CATEGORY_COUNT);
  if (valueCounts.length < 2) return valueCounts.length === 0 ? 'it is empty' : 'it never varies';
  if (isDateLike(valueCounts[0].text)) return 'it is a date';
  const parsedColumn = await parseNumberColumn(column, { detectionLimits: 'inferred' });
  const nonNumericTexts = parsedColumn.unreadable.map(({ text }) => normalizeText(text));
  if (
    /\b(date|admitted|discharged)\b/.test(normalizeWords(column.name)) &&
    /^\d{5}\b/.test(valueCounts[0].text)
  )
    return "it looks like a spreadsheet's serial dates";
  const isCodeColumn =
    /\b(id|code|type)$/.test(normalizeWords(column.name)) ||
    (!attribute && (await findLeadingZeros(column)) !== undefined);
  if (nonNumericTexts.length === 0 && !isCodeColumn) {
    const sql = await catchInputError(parsedColumn.getSql());
    const missing = sql instanceof InputError ? [] : await inferMissingCodes(column, sql);
    return missing.length > 0 ? { missing } : {};
  }
  if (parsedColumn.hasMixedUnits) return 'its numbers are written with different units';
  const isMostlyText = await parsedColumn.isMostlyNonNumeric();
  const values = computeBandMidpoints(nonNumericTexts);
  if (!isCodeColumn && values && (attribute || !isMostlyText)) return { values };
  if (isCodeColumn || isMostlyText || nonNumericTexts.length > 5 || valueCounts.length <= 12) {
    if (
      valueCounts.length >
      Math.min(MAX_CATEGORY_COUNT, Math.max(12, sum(valueCounts, ({ rowCount }) => rowCount) / 2))
    )
      return 'it has too many different values';
    const missingCodes = attribute ? nonNumericTexts.filter((text) => /^(unknown|not |gx$)/i.test(text)) : [];
    return {
      ...(!isMostlyText && { type: 'category' }),
      ...(missingCodes.length > 0 && { missing: missingCodes }),
    };
  }
  return parsedColumn.unreadable.every(({ rowCount }) => rowCount > MAX_SUPPRESSED_COUNT)
    ? { missing: nonNumericTexts }
    : {};
}

/**
 * Infers settings for `column` and validates them on its values, or returns the reason to omit it.
 * `assignedAttributes` belong to other columns, and `implied` is used if the name suggests no attribute.
 */
export async function inferVariable(
  column: FileColumn,
  assignedAttributes: ReadonlySet<string>,
  { units, implied }: { units?: FileColumn; implied?: string } = {},
): Promise<InferredVariable | string> {
  const { attribute: namedAttribute = implied, unit: unitInName } = parseAttributeAndUnit(column.name);
  const attribute = namedAttribute && !assignedAttributes.has(namedAttribute) ? namedAttribute : undefined;
  const baseSettings = await inferColumnSettings(column, attribute);
  if (typeof baseSettings === 'string') return baseSettings;
  const tryReadVariable = (
    settings: ColumnSettings,
    attributeName?: string,
  ): Promise<InferredVariable | InputError> =>
    catchInputError(
      readVariable(column.withMissingCodes([...column.missingCodes, ...(settings.missing ?? [])]), {
        ...settings,
        name: column.name,
        attribute: attributeName,
        units,
        input: true,
      }).then((parsedVariable) => ({ ...parsedVariable, settings })),
    );
  const unit =
    attribute && !units && getAttributes().get(attribute)?.unit
      ? (unitInName ?? findAttributeUnit(column, attribute) ?? (await inferColumnUnit(column, attribute)))
      : undefined;
  const firstResult = await tryReadVariable({ ...baseSettings, ...(unit && { unit }) }, attribute);
  // Values that do not fit an attribute mean that its name was a coincidence, as with "grade" in a school.
  const finalResult =
    firstResult instanceof InputError && attribute ? await tryReadVariable(baseSettings) : firstResult;
  if (finalResult instanceof InputError) return finalResult.message;
  return {
    ...finalResult,
    attributeWarning: firstResult instanceof InputError ? firstResult.message : undefined,
  };
}
