// The items of data/icu-items.yaml, which explains the rules.
import { readFileSync } from 'node:fs';
import { parse } from 'yaml';
import { z } from 'zod';
import { findUnitConversion, getAttributes, type Range } from '../../cohort/attributes.ts';
import type { RecordSchema, Variable } from '../../cohort/records.ts';
import { InputError } from '../../errors.ts';
import { type Database, quoteLiteral } from '../../storage/database.ts';
import { resolvePackagePath } from '../../storage/package.ts';
import { findChannelIndex, getStoredValueSql } from './record-schema.ts';

type Code = string | number;

interface Rule {
  readonly codes: readonly Code[];
  readonly unit?: string;
  readonly when?: Range;
  readonly subtract?: boolean;
  readonly only?: Extraction;
  readonly sampled?: boolean;
  readonly gas?: boolean;
}

export type Extraction = 'corrected' | 'published';

/** The channels of the items that are not attributes. They are in `observations` only until `finalizeStays`. */
export const markerChannels = { 'specimen-type': -2, dialysis: -3, 'chronic-dialysis': -4 } as const;

/** Until its specimen type is known, a blood gas of channel n is in channel `FIRST_BLOOD_GAS_CHANNEL` − n. */
export const FIRST_BLOOD_GAS_CHANNEL = -10;

export const isMarker = (name: string): name is keyof typeof markerChannels => name in markerChannels;

export type ItemMap = Readonly<Record<string, readonly (Code | Rule)[]>>;

export interface Item extends Omit<Rule, 'codes'> {
  readonly code: string;
  readonly attribute: string;
}

export const listItems = (map: ItemMap): Item[] =>
  Object.entries(map).flatMap(([attribute, entries]) =>
    entries.flatMap((entry) => {
      const { codes, ...rule } = typeof entry === 'object' ? entry : { codes: [entry] };
      return codes.map((code) => ({ ...rule, code: String(code), attribute }));
    }),
  );

export const codeSchema = z.union([z.string().min(1), z.int()]);

const codeRuleSchema = z.strictObject({
  codes: z.array(codeSchema).min(1).describe('Codes that have the same unit.'),
  unit: z.string().describe('Their unit, such as °F or mmol/L.'),
});

/** A study's `codes`: the codes of each attribute. */
export const codesSchema = z.record(
  z.string(),
  z.array(z.union([...codeSchema.options, codeRuleSchema])).min(1),
);

/** Lists the items of a study's `codes`. Throws if an attribute is unknown or a code is listed twice. */
export function listCustomItems(codes: ItemMap): Item[] {
  const timeSeriesAttributes = [...getAttributes()].flatMap(([name, { normal }]) =>
    normal === undefined ? [] : name,
  );
  const unknownAttribute = Object.keys(codes).find(
    (name) => !timeSeriesAttributes.includes(name) && !isMarker(name),
  );
  if (unknownAttribute !== undefined || Object.keys(codes).length === 0)
    throw new InputError(
      `"codes" needs attributes, and "${unknownAttribute ?? ''}" is not one. Choose from: ${timeSeriesAttributes.join(', ')}.`,
    );
  const items = listItems(codes);
  const duplicateItem = items.find(
    ({ code }, index) => items.findIndex((item) => item.code === code) < index,
  );
  if (duplicateItem) throw new InputError(`"codes" lists ${duplicateItem.code} twice. Remove the duplicate.`);
  return items;
}

export const loadBuiltInItems = (database: 'mimic' | 'eicu', extraction: Extraction): Item[] =>
  listItems(parse(readFileSync(resolvePackagePath('data/icu-items.yaml'), 'utf8'))[database])
    .filter(({ only = extraction }) => only === extraction)
    .map((item) => (extraction === 'published' ? { ...item, gas: false } : item));

function getItemChannel(layout: RecordSchema, { attribute, gas }: Item): number {
  if (isMarker(attribute)) return markerChannels[attribute];
  const channel = findChannelIndex(layout, attribute);
  return gas ? FIRST_BLOOD_GAS_CHANNEL - channel : channel;
}

/** Returns the conversion from `unit` to the clinical unit of `attribute`. Throws if `unit` is not listed for it. */
export function requireUnitConversion(attribute: string, unit: string): { scale: number; offset: number } {
  const conversion = findUnitConversion(attribute, unit);
  if (conversion) return conversion;
  const { unit: canonicalUnit, units = {} } = getAttributes().get(attribute) ?? {};
  const validUnits = [canonicalUnit ?? 'no unit', ...Object.keys(units)].join(', ');
  throw new InputError(`The unit "${unit}" is not known for ${attribute}. Choose from: ${validUnits}.`);
}

function getItemRowSql(layout: RecordSchema, item: Item): string {
  const { code, attribute, unit, when, subtract, sampled = false } = item;
  const conversion = unit === undefined ? { scale: 1, offset: 0 } : requireUnitConversion(attribute, unit);
  const numbers = [(subtract ? -1 : 1) * conversion.scale, conversion.offset, ...(when ?? ['-inf', 'inf'])];
  return `(${quoteLiteral(code)}, ${getItemChannel(layout, item)}, ${sampled}, ${numbers.map((number) => `'${number}'::DOUBLE`)})`;
}

/** Creates the table `items`, which `getItemValueSql` reads. */
export async function createItemsTable(
  database: Database,
  layout: RecordSchema,
  items: readonly Item[],
): Promise<void> {
  await database.run(`
    CREATE TABLE items AS
    FROM (VALUES ${items.map((item) => getItemRowSql(layout, item))}) AS items(code, channel, sampled, scale, shift, low, high)`);
}

/** Returns SQL for the index of the category whose label is `text` or, failing that, whose score is `number`. */
export function getCategoryIndexSql(variable: Variable, text: string, number: string): string {
  const labels = variable.categories?.map(({ label }) => quoteLiteral(label));
  return `coalesce(list_position([${labels}], ${text}) - 1, ${getStoredValueSql(variable, number)})`;
}

const refillScoreSql = `coalesce(number, CASE WHEN text LIKE 'Normal <3%' OR text = 'Brisk' THEN 0
  WHEN text LIKE 'Abnormal >3%' OR text = 'Delayed' THEN 1 END)`;

/** SQL for the stored value of a row that has `number`, `text` and the columns of `items`. */
export function getItemValueSql({ channels }: RecordSchema): string {
  const categoricalCases = channels.flatMap((variable, channel) => {
    const score = variable.attribute === 'capillary-refill' ? refillScoreSql : 'number';
    return variable.categories
      ? `WHEN channel = ${channel} THEN ${getCategoryIndexSql(variable, 'text', score)}`
      : [];
  });
  return `CASE ${categoricalCases.join(' ')}
    WHEN channel = ${markerChannels['specimen-type']} THEN coalesce(text ILIKE 'ART%', false)::DOUBLE
    WHEN channel = ${markerChannels.dialysis} THEN 1
    WHEN number BETWEEN low AND high THEN number * scale + shift ELSE number END`;
}
