import { getAttributes } from '../../cohort/attributes.ts';
import { normalizeValue } from '../../io/column.ts';

const romanNumerals = ['i', 'ii', 'iii', 'iv'];
const differentiationPatterns = [
  /^well diff/,
  /^moderately diff/,
  /^poorly diff/,
  /^(undifferentiated|anaplastic)/,
];

function parseGrade(key: string): number | undefined {
  const [, gradeText] = /(?:^|^g|\bgrade ?)([1-4]|iv|i{1,3})$/.exec(key) ?? [];
  const index = gradeText
    ? romanNumerals.indexOf(gradeText)
    : differentiationPatterns.findIndex((pattern) => pattern.test(key));
  return index >= 0 ? index + 1 : gradeText ? Number(gradeText) : undefined;
}

/** Parses `label` as a score on the scale of `attribute`, such as 2 for "Moderately differentiated; Grade II". */
export function parseOrdinalScore(attribute: string, label: string): number | undefined {
  const key = normalizeValue(label);
  if (attribute === 'grade') return parseGrade(key);
  const categories = getAttributes().get(attribute)?.categories;
  const listedScore = categories?.find(([categoryLabel]) => normalizeValue(categoryLabel) === key)?.[1];
  // Matches "4 Spontaneously" and "4".
  const [, leadingNumber] = (categories ? /^(\d+)(?:$|\W+\p{L})/u : /^(\d+(?:\.\d+)?)$/).exec(key) ?? [];
  return listedScore ?? (leadingNumber === undefined ? undefined : Number(leadingNumber));
}
