// What a study's imported models declare about their inputs. It takes precedence over inference from a file's cells.
import type { Variable } from './records.ts';

export interface DeclaredInput {
  /** A variable's name or attribute. */
  readonly name: string;
  readonly type: 'number' | 'category';
  /** The texts that the model distinguishes. */
  readonly categories?: readonly string[];
}

/** Exporters replace punctuation in names, so that `size (mm)` becomes `size__mm_`. */
const getNameKey = (name: string): string => name.replace(/[^\p{L}\p{N}]/gu, '_');

/** Merges the `declaredInputs` that refer to `variable`. A category takes precedence, since it can be parsed as a number. */
export function findDeclaredInput(
  declaredInputs: readonly DeclaredInput[],
  { name, attribute }: Pick<Variable, 'name' | 'attribute'>,
): DeclaredInput | undefined {
  const matches = declaredInputs.filter((input) => [name, attribute, getNameKey(name)].includes(input.name));
  if (matches.length === 0) return undefined;
  return {
    name,
    type: matches.some(({ type }) => type === 'category') ? 'category' : 'number',
    categories: [...new Set(matches.flatMap(({ categories }) => categories ?? []))],
  };
}
