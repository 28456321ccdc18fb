import { formatMeasurement } from './format.ts';

/** Keys whose string value is an enum member. Any other string may be a path, a URL or a value from the data. */
const ENUM_KEYS = new Set([
  'kind',
  'format',
  'imbalance',
  'imputation',
  'repair',
  'engine',
  'scale',
  'protocol',
  'threshold',
  'calibration',
  'search',
]);

function listShareableSettings(value: unknown, path: readonly string[]): string[] {
  if (typeof value === 'object' && value !== null && !Array.isArray(value))
    return Object.entries(value).flatMap(([key, nestedValue]) =>
      listShareableSettings(nestedValue, [...path, key]),
    );
  const isEnum = ENUM_KEYS.has(path.at(-1)?.split('.').at(-1) ?? '');
  const isShareable = (item: unknown): boolean =>
    ['number', 'boolean', isEnum && 'string'].includes(typeof item);
  const items = [value].flat();
  return items.length > 0 && items.every(isShareable)
    ? [
        `${path.join('.')}: ${items.map((item) => (typeof item === 'number' && !Number.isInteger(item) ? formatMeasurement(item) : item)).join(', ')}`,
      ]
    : [];
}

/** Formats the settings that are safe to share: numbers, booleans and enum members. */
export const formatSettings = (settings: unknown): string => listShareableSettings(settings, []).join(' · ');
