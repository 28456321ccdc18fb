// The clinical attributes of data/attributes.yaml, which explains each field.
import { readFileSync } from 'node:fs';
import { parse } from 'yaml';
import { resolvePackagePath } from '../storage/package.ts';
import type { Variable } from './records.ts';
import { toStoredValue } from './variables.ts';

export type Range = readonly [low: number, high: number];

export interface Attribute {
  readonly label: string;
  readonly unit?: string;
  readonly valid?: Range;
  readonly outlier?: Range;
  readonly normal?: number;
  readonly aliases?: readonly string[];
  readonly units?: Readonly<Record<string, readonly [scale: number, offset?: number]>>;
  readonly categories?: readonly (readonly [label: string, score?: number])[];
}

let attributeCache: ReadonlyMap<string, Attribute> | undefined;

/** Returns every attribute by name. The 17 channels of the MIMIC-III benchmark are first. */
export function getAttributes(): ReadonlyMap<string, Attribute> {
  attributeCache ??= new Map(
    Object.entries(parse(readFileSync(resolvePackagePath('data/attributes.yaml'), 'utf8'))),
  );
  return attributeCache;
}

const normalizeAlias = (text: string): string => text.toLowerCase().replace(/[^\p{L}\p{N}%]/gu, '');

/** Finds the attribute whose name, label or alias is `text`, such as `heart-rate` for "HR". */
export function findAttributeByAlias(text: string): string | undefined {
  const key = normalizeAlias(text);
  for (const [name, { label, aliases = [] }] of getAttributes()) {
    if ([name, label, ...aliases].some((alias) => normalizeAlias(alias) === key)) return name;
  }
  return undefined;
}

/** Returns the conversion from `unit` to the clinical unit of `attribute`, or undefined if `unit` is not listed. */
export function findUnitConversion(attribute: string, unit: string): Variable['source'] {
  const { unit: clinicalUnit = '', units } = getAttributes().get(attribute) ?? {};
  const conversions = Object.entries({ [clinicalUnit]: [1], ...units });
  const [scale, offset = 0] =
    conversions.find(([unitName]) => normalizeAlias(unitName) === normalizeAlias(unit))?.[1] ?? [];
  return scale === undefined ? undefined : { unit, scale, offset };
}

/** Creates the variable for the attribute `name`, with the attribute's name, unit and categories. */
export function createAttributeVariable(name: string, input: boolean): Variable {
  const attribute = getAttributes().get(name);
  if (!attribute) throw new Error(`${name} is not in data/attributes.yaml`);
  const categories = attribute.categories?.map(([label, score]) => ({ label, score }));
  const variable = { name, attribute: name, unit: attribute.unit, categories, input };
  const { normal } = attribute;
  return normal === undefined ? variable : { ...variable, normal: toStoredValue(variable, normal) };
}
