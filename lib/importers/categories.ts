// Spells a column's categories and missing values as the model's file lists them.
import { InputError } from '../errors.ts';
import type { FrameColumn } from './frame.ts';

/** How a model lists the missing category: the empty string for an exported imputer, or else as Python prints NaN. */
export const MISSING_CATEGORY_SPELLINGS: readonly string[] = ['', 'nan', 'NaN', '<NA>'];

/** Returns `column` with the spellings of `categories`, which can have padding or a category for missing values. */
export function spellAsDeclared(column: FrameColumn, categories: readonly string[]): FrameColumn {
  const { name, labels, spellings, values } = column;
  if (!labels || categories.length === 0) return column;
  const categoryByText = new Map([
    ...categories.map((category) => [category.trim().replace(/^(-?\d+)\.0$/, '$1'), category] as const),
    ...categories.map((category) => [category.trim(), category] as const),
    ...categories.map((category) => [category, category] as const),
  ]);
  const missingSpelling = MISSING_CATEGORY_SPELLINGS.find((spelling) => categories.includes(spelling));
  const isNoneAmbiguous =
    missingSpelling === undefined && categories.includes('None') && !labels.includes('None');
  if (isNoneAmbiguous && values.includes(Number.NaN)) {
    throw new InputError(
      `\`${name}\` has missing values, and the model's category "None" could mean either those or an answer. ` +
        `Set \`missing: { ${name}: None }\` if it means a missing value, or else \`missing: { ${name}: "" }\`.`,
    );
  }
  const declaredSpellings = labels.map((label, index) => {
    const text = spellings?.[index] ?? label;
    // pandas reads "None" as a missing value, so a model that does not list it was trained on it as one.
    return (
      categoryByText.get(text) ??
      categoryByText.get(label) ??
      (text === 'None' ? missingSpelling : undefined) ??
      text
    );
  });
  if (!missingSpelling) return { ...column, spellings: declaredSpellings };
  return {
    name,
    labels: [...labels, missingSpelling],
    spellings: declaredSpellings,
    values: values.map((value) => (Number.isNaN(value) ? labels.length : value)),
  };
}
