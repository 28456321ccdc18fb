// Combines the codes of data/standard-codes.yaml, MIMIC's item ids and a study's own codes into items.
import { readFileSync } from 'node:fs';
import { parse } from 'yaml';
import { resolvePackagePath } from '../../storage/package.ts';
import { type Item, listCustomItems, loadBuiltInItems } from '../icu/items.ts';
import type { Vocabulary } from './mapping.ts';
import type { StandardOptions } from './options.ts';

interface StandardCodes {
  readonly attributes: Record<string, Partial<Record<Vocabulary, (string | number)[]>>>;
  readonly ignored_mimic_items: number[];
  readonly unit_spellings: Record<string, string>;
  readonly omop_units: Record<string, string>;
}

let codeCache: StandardCodes | undefined;

export function getStandardCodes(): StandardCodes {
  codeCache ??= parse(readFileSync(resolvePackagePath('data/standard-codes.yaml'), 'utf8')) as StandardCodes;
  return codeCache;
}

export interface StandardItem extends Item {
  /** True for a MIMIC item, whose id determines its unit whatever the row says. */
  readonly hasFixedUnit?: boolean;
  /** The study's unit for the rows that have none. */
  readonly defaultUnit?: string;
}

export function listVocabularyItems(
  vocabulary: Vocabulary,
  { extraction }: Pick<StandardOptions, 'extraction'>,
): StandardItem[] {
  if (vocabulary === 'mimic')
    return loadBuiltInItems('mimic', extraction).map((item) => ({ ...item, hasFixedUnit: true }));
  return Object.entries(getStandardCodes().attributes).flatMap(([attribute, codes]) =>
    (codes[vocabulary] ?? []).map((code) => ({ attribute, code: String(code) })),
  );
}

/** Returns one item for each code, and the codes that the study maps or ignores. */
export function resolveItems(
  vocabularies: readonly Vocabulary[],
  options: StandardOptions,
): { items: StandardItem[]; localCodes: string[] } {
  const customItems = (options.codes ? listCustomItems(options.codes) : []).map(({ unit, ...item }) => ({
    ...item,
    defaultUnit: unit,
  }));
  const builtInItems = vocabularies.flatMap((vocabulary) => listVocabularyItems(vocabulary, options));
  const itemByCode = new Map([...builtInItems, ...customItems].map((item) => [item.code, item]));
  const ignoredCodes = options.ignore_codes.map(String);
  for (const code of ignoredCodes) itemByCode.delete(code);
  return {
    items: [...itemByCode.values()],
    localCodes: [...customItems.map(({ code }) => code), ...ignoredCodes],
  };
}
