// Parses a column as numbers, with either decimal mark, thousands separators or a unit after each number.
import { max, min, sum } from 'd3-array';
import { queryRows } from '../storage/database.ts';
import { type FileColumn, normalizeValue, type ValueCount } from './column.ts';
import { normalizeText } from './header.ts';
import type { OpenFile } from './scan.ts';
import { isUnitText } from './unit-text.ts';

type DecimalMark = 'point' | 'comma';

const createNumberPattern = (mark: string, thousands: string): RegExp =>
  new RegExp(
    `^([-+]?(?:\\d+|[1-9]\\d{0,2}(?:[${thousands} '’]\\d{3})+|(?=[${mark}]\\d)))(?:[${mark}](\\d*))?([eE][-+]?\\d+)?` +
      '(?: ?([%°\\p{L}][%°/\\p{L}]*))?$',
    'u',
  );
const numberPatterns = { point: createNumberPattern('.', ','), comma: createNumberPattern(',', '.') };

/** Parses `text` into a value, which is NaN if it is not a number, and the unit written after it. */
export function parseNumber(text: string, mark: DecimalMark): { value: number; unit?: string } {
  const match = numberPatterns[mark].exec(normalizeText(text.normalize('NFKC')).replace('−', '-'));
  if (!match) return { value: Number.NaN };
  const [, integerPart, fraction = '', exponent = '', unit] = match;
  const value = Number(`${integerPart.replace(/[^-\d]/g, '')}.${fraction}${exponent}`);
  return { value: Number.isFinite(value) ? value : Number.NaN, unit };
}

/** The comparison before a result at a detection limit, such as `<0.01`. Group 1 matches only for a lower limit. */
const limitPrefixPattern = /^\s*(?:([<＜≤]|less than)|[>＞≥]|greater than)\s*=?\s*(?=[-−+.,]?\d)/i;

/**
 * Whether the `texts` with a comparison are results at detection limits. They are categories instead if the column has
 * other bands such as `20-50`, if they overlap as `<65` and `>=65` do, or if nothing shows that the column is numeric.
 */
function hasDetectionLimits(texts: readonly string[], mark: DecimalMark, isNumericColumn: boolean): boolean {
  const cells = texts.map((text) => {
    const prefix = limitPrefixPattern.exec(text);
    const side = prefix ? (prefix[1] ? 'lower' : 'upper') : 'none';
    return { text, side, value: parseNumber(text.slice(prefix?.[0].length), mark).value };
  });
  const getValues = (side: string): number[] =>
    cells.flatMap((cell) => (cell.side === side && !Number.isNaN(cell.value) ? cell.value : []));
  const hasBands = texts.some((text) =>
    /^\s*[[(]?\d[\d.,]*\s*(\+|(-|–|to)\s*\d[\d.,]*[)\]]?)\s*$/.test(text),
  );
  const areOverlapping = (max(getValues('lower')) ?? -Infinity) >= (min(getValues('upper')) ?? Infinity);
  const distinctNumberCount = getValues('none').length;
  if (distinctNumberCount >= MIN_CONTINUOUS_VALUE_COUNT) return true;
  return !hasBands && !areOverlapping && (isNumericColumn || distinctNumberCount > 0);
}

/** Returns the decimal mark of the majority of the values that parse with only one mark. */
function inferDecimalMark(valueCounts: readonly Omit<ValueCount, 'firstRow'>[]): DecimalMark | undefined {
  const pointMajority = sum(valueCounts, ({ text, rowCount }) => {
    const [point, comma] = [parseNumber(text, 'point').value, parseNumber(text, 'comma').value];
    return rowCount * (Number(Number.isNaN(comma)) - Number(Number.isNaN(point)));
  });
  return pointMajority === 0 ? undefined : pointMajority > 0 ? 'point' : 'comma';
}

const decimalMarkCache = new WeakMap<OpenFile, DecimalMark | undefined>();

/** Infers the decimal mark from all columns of the file's sample rows. */
function getFileDecimalMark(file: OpenFile): DecimalMark | undefined {
  return decimalMarkCache.getOrInsertComputed(file, () => {
    const cells = (file.dialect?.sampleRows ?? []).flat().filter((text) => /\d[.,]\d/.test(text));
    return inferDecimalMark(cells.map((text) => ({ text, rowCount: 1 })));
  });
}

/** False if the file probably uses a decimal comma, in which case 1.250 can mean 1250. */
function isPointDecimal({ file, options }: FileColumn['source']): boolean {
  if (file.kind === 'parquet' || file.kind === 'workbook') return true;
  return (
    (options.decimal ?? getFileDecimalMark(file) ?? (file.dialect?.delimiter === ';' ? 'comma' : 'point')) ===
    'point'
  );
}

export interface NumberParseOptions {
  /** Whether to accept a `unit` written after a number. Default: only if every cell has the same unit. */
  readonly isUnit?: (unit: string) => boolean;
  /** Maps cell texts to numbers, such as "> 89" to 90. */
  readonly values?: Readonly<Record<string, number>>;
  /** Reads `<0.01` as 0.01: in a column `known` to be numeric, or only if the column's numbers show that it is (`inferred`). */
  readonly detectionLimits?: 'known' | 'inferred';
}

/** The result of parsing a column as numbers. */
export interface ParsedNumberColumn {
  /** The values that are neither numbers nor missing. */
  readonly unreadable: ValueCount[];
  /** Whether many distinct numbers are `unreadable` because the cells have different units. */
  readonly hasMixedUnits: boolean;
  /** The number of cells that are at a detection limit. */
  readonly limitCount: number;
  /** Returns the fraction of non-missing cells that are `unreadable`. It is small for a numeric column with a few typos. */
  getNonNumericFraction(): Promise<number>;
  /** Whether most cells are text. False if only one or two texts, such as "Not recorded", occur among many distinct numbers. */
  isMostlyNonNumeric(): Promise<boolean>;
  /** Returns SQL for the cell as a DOUBLE. Throws if there are `unreadable` values, except under `unreadable: skip`. */
  getSql(): Promise<string>;
}

/** More distinct values than an ordinal scale or a list of codes typically has. */
const MIN_CONTINUOUS_VALUE_COUNT = 15;

/** Dashes and words that can only mean "missing" in a numeric column. */
const missingNumberPattern = /^(-+|–|—|na|null|nan|missing|unknown)$/;

export async function parseNumberColumn(
  column: FileColumn,
  { isUnit, values = {}, detectionLimits }: NumberParseOptions = {},
): Promise<ParsedNumberColumn> {
  // Casting through text keeps a 32-bit 37.1 equal to 37.1.
  const castSql = `TRY_CAST(${/^(DOUBLE|\w*INT\w*)$/.test(column.type) ? column.sql : column.textSql} AS DOUBLE)`;
  const isFiniteSql = `coalesce(isfinite(${castSql}), false)`;
  // The comparison excludes words, whose failing cast is slow. DuckDB would read 1_2 as 12.
  const isCastableSql =
    column.type === 'VARCHAR'
      ? `${column.sql} < ':' AND ${isFiniteSql} AND NOT contains(${column.sql}, '_')`
      : isFiniteSql;
  const numberByValue = new Map(Object.entries(values).map(([text, value]) => [normalizeValue(text), value]));
  const uncastableValues = await column.countValues(`NOT (${isCastableSql})`);
  const uncastableNonMissing = uncastableValues.filter(({ text }) => !column.isMissing(text));
  const isCastSufficient =
    isPointDecimal(column.source) &&
    numberByValue.size === 0 &&
    uncastableNonMissing.every(({ text }) => !/\p{N}/u.test(text));
  const valueCounts = (isCastSufficient ? uncastableNonMissing : await column.countNonMissingValues()).filter(
    ({ text }) => numberByValue.has(normalizeValue(text)) || !missingNumberPattern.test(normalizeValue(text)),
  );

  const declaredMark = column.source.file.kind === 'workbook' ? undefined : column.source.options.decimal;
  const withoutLimits = valueCounts.map(({ text, rowCount }) => ({
    text: text.replace(limitPrefixPattern, ''),
    rowCount,
  }));
  const mark = declaredMark ?? inferDecimalMark(withoutLimits) ?? getFileDecimalMark(column.source.file);
  const unmappedTexts = valueCounts
    .map(({ text }) => text)
    .filter((text) => !numberByValue.has(normalizeValue(text)));
  const acceptsLimits =
    detectionLimits !== undefined &&
    unmappedTexts.some((text) => limitPrefixPattern.test(text)) &&
    hasDetectionLimits(unmappedTexts, mark ?? 'point', detectionLimits === 'known');
  const numberTexts = (acceptsLimits ? withoutLimits : valueCounts).map(({ text }) => text);
  const parsed = numberTexts.map((text) => parseNumber(text, mark ?? 'point'));
  const units = new Set(parsed.filter(({ value }) => !Number.isNaN(value)).map(({ unit }) => unit));
  const numbers = parsed.map(({ value, unit }, index) => {
    const isUnitAccepted = unit === undefined || (isUnit ? isUnit(unit) : units.size === 1);
    return (
      numberByValue.get(normalizeValue(valueCounts[index].text)) ?? (isUnitAccepted ? value : Number.NaN)
    );
  });
  const unreadable = valueCounts.filter((_, index) => Number.isNaN(numbers[index]));
  const rejectedUnitValues = valueCounts.filter(
    (_, index) => Number.isNaN(numbers[index]) && isUnitText(parsed[index].unit ?? ''),
  );
  // A few values, such as the doses 500 mg and 1 g, can be categories.
  const hasMixedUnits = units.size > 1 && rejectedUnitValues.length >= MIN_CONTINUOUS_VALUE_COUNT;
  const limitCount = sum(valueCounts, ({ text, rowCount }, index) =>
    limitPrefixPattern.test(text) && !Number.isNaN(numbers[index]) ? rowCount : 0,
  );

  async function getSql(): Promise<string> {
    if (hasMixedUnits && !isUnit) {
      throw column.createError(
        'these numbers are not all written with the same unit. Convert them to one unit, and write it in every cell or in none.',
        rejectedUnitValues,
      );
    }
    column.rejectValues(unreadable, 'a number', 'Correct it');
    const ambiguousValues = valueCounts.filter(
      ({ text }, index) =>
        !mark &&
        Math.abs(parseNumber(numberTexts[index], 'comma').value - parsed[index].value) > 0 &&
        (text.includes(',') || !isPointDecimal(column.source)),
    );
    if (ambiguousValues.length > 0) {
      throw column.createError(
        'the separator in this number could be a decimal mark or a thousands separator. Set `decimal` to point or comma.',
        ambiguousValues,
      );
    }
    const finiteSql = uncastableValues.some(({ text }) => /nan|inf/i.test(text))
      ? `CASE WHEN isfinite(${castSql}) THEN ${castSql} END`
      : castSql;
    const numberSql = isCastSufficient
      ? finiteSql
      : await column.createLookupSql(valueCounts, (_, index) => numbers[index]);
    const numericCodes = column.missingCodes
      .map((code) => parseNumber(String(code), 'point'))
      .filter(({ value, unit }) => !unit && !Number.isNaN(value));
    return numericCodes.reduce((innerSql, { value }) => `nullif(${innerSql}, ${value}::DOUBLE)`, numberSql);
  }

  async function getNonNumericFraction(): Promise<number> {
    if (unreadable.length === 0) return 0;
    const { database, from } = column.source;
    const [castable] = await queryRows<{ rowCount: number }>(
      database,
      `SELECT count(*) AS rowCount FROM ${from} WHERE ${isCastSufficient && isCastableSql}`,
    );
    return (
      sum(unreadable, ({ rowCount }) => rowCount) /
      sum([castable, ...valueCounts], ({ rowCount }) => rowCount)
    );
  }

  async function isMostlyNonNumeric(): Promise<boolean> {
    if (hasMixedUnits || (await getNonNumericFraction()) <= 0.5) return false;
    return (
      unreadable.length > 2 ||
      (await column.countNonMissingValues('true', 2 * MIN_CONTINUOUS_VALUE_COUNT)).length <
        MIN_CONTINUOUS_VALUE_COUNT
    );
  }
  return { unreadable, hasMixedUnits, limitCount, getNonNumericFraction, isMostlyNonNumeric, getSql };
}

/** Returns SQL for `column` as a DOUBLE, which is NULL for a missing value. */
export const getNumberSql = async (column: FileColumn, options?: NumberParseOptions): Promise<string> =>
  (await parseNumberColumn(column, options)).getSql();
