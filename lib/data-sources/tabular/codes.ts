// Distinguishes codes from numbers in a column of digits, and finds the spellings that denote one category.
import { type FileColumn, normalizeValue, type ValueCount } from '../../io/column.ts';
import { normalizeText, normalizeWords } from '../../io/header.ts';

/** Whether the column's `name` says that it holds codes. */
const isCodeName = (name: string): boolean =>
  /\b(id|code|type|icd\d*|dx\d*|diag\w*|drg|cpt|ndc|zip\w*|post ?code)\b/.test(normalizeWords(name));

/** The cells with a leading zero, and whether they are `codes` or could be numbers that are `padded` to a fixed width. */
export interface LeadingZeros {
  readonly kind: 'codes' | 'padded';
  readonly valueCounts: readonly ValueCount[];
}

/** Returns undefined if no cell of `column` has a leading zero. */
export async function findLeadingZeros(column: FileColumn): Promise<LeadingZeros | undefined> {
  if (column.type !== 'VARCHAR') return undefined;
  // The comparisons exclude most rows faster than the pattern does.
  const valueCounts = await column.countNonMissingValues(
    `(${column.sql} BETWEEN '00' AND '0:' OR ${column.sql} < '!') AND regexp_matches(${column.sql}, '^\\s*0\\d+(\\.\\d+)?\\s*$')`,
  );
  if (valueCounts.length === 0) return undefined;
  const widths = new Set(valueCounts.map(({ text }) => text.trim().split('.')[0].length));
  const hasShorterValues = async (): Promise<boolean> =>
    (
      await column.countNonMissingValues(
        `regexp_matches(${column.sql}, '^\\s*\\d{1,${Math.min(...widths) - 1}}(\\.|\\s*$)')`,
      )
    ).length > 0;
  const areCodes = isCodeName(column.name) || widths.size > 1 || (await hasShorterValues());
  return { kind: areCodes ? 'codes' : 'padded', valueCounts };
}

/**
 * Returns a function that gives equal keys to the spellings of one category. Keys normally equate 1.0 with 1, as exported
 * through a float, but not if `texts` also has a code such as 250.1. The `distinctTexts` always have different keys.
 */
export function createCategoryKeyFunction(
  texts: readonly string[],
  distinctTexts: readonly string[] = [],
): (text: string) => string {
  const codes = [...new Set(texts.map(normalizeText))].filter((text) => /^\d+(\.\d+)?$/.test(text));
  const areZerosSignificant =
    codes.some((code) => !Number.isInteger(Number(code))) &&
    new Set(codes.map(normalizeValue)).size < codes.length;
  const distinctTextsByKey = Map.groupBy(new Set(distinctTexts.map(normalizeText)), normalizeValue);
  return (text) => {
    const [exactText, key] = [normalizeText(text), normalizeValue(text)];
    const isExact =
      (distinctTextsByKey.get(key)?.length ?? 0) > 1 || (areZerosSignificant && /^\d+\.0+$/.test(exactText));
    return isExact ? exactText : key;
  };
}
