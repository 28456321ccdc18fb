// Display formats for numbers and names. The locale is fixed, so that a report is identical on every machine.
import { isSmallCount, MAX_SMALL_COUNT, revealsSmallCount } from './small-counts.ts';

/** A number that may not have been computable. */
export type OptionalNumber = number | null | undefined;

export const isFiniteNumber = (value: OptionalNumber): value is number => Number.isFinite(value);

export type NumberFormatter = (value: OptionalNumber) => string;

function createFormatter(options: Intl.NumberFormatOptions): NumberFormatter {
  const { format } = new Intl.NumberFormat('en-GB', { signDisplay: 'negative', ...options });
  return (value) => (isFiniteNumber(value) ? format(value).replace('-', '−') : 'undefined');
}

const getFixedDecimalOptions = (decimalCount: number): Intl.NumberFormatOptions => ({
  minimumFractionDigits: decimalCount,
  maximumFractionDigits: decimalCount,
});

export const formatInteger = createFormatter(getFixedDecimalOptions(0));
export const formatOneDecimal = createFormatter(getFixedDecimalOptions(1));
export const formatTwoDecimals = createFormatter(getFixedDecimalOptions(2));
export const formatThreeDecimals = createFormatter(getFixedDecimalOptions(3));
export const formatSigned = createFormatter({ ...getFixedDecimalOptions(3), signDisplay: 'exceptZero' });
/** Formats a measurement with at most four significant digits. */
export const formatMeasurement = createFormatter({ maximumSignificantDigits: 4 });
/** Formats a configured fraction, such as a rate of 7.5%, with up to two decimals. */
export const formatExactPercent = createFormatter({ style: 'percent', maximumFractionDigits: 2 });

const formatIntegerPercent = createFormatter({ style: 'percent', ...getFixedDecimalOptions(0) });

/** Never rounds to 0% or 100%, which would change the finding. */
export const formatPercent: NumberFormatter = (fraction) => {
  if (isFiniteNumber(fraction) && fraction > 1e-9 && fraction < 0.005) return '<1%';
  if (isFiniteNumber(fraction) && fraction >= 0.995 && fraction < 1 - 1e-9) return '>99%';
  return formatIntegerPercent(fraction);
};

const formatSignedOneDecimal = createFormatter({ ...getFixedDecimalOptions(1), signDisplay: 'exceptZero' });

/** Formats a difference between two fractions in percentage points. */
export const formatPercentagePoints: NumberFormatter = (change) =>
  isFiniteNumber(change) ? `${formatSignedOneDecimal(100 * change)} pts` : 'undefined';

export const SUPPRESSED_LABEL = 'hidden';

/** Formats a count of real patients. The caller must ensure that no other published value reveals it. */
export const formatPatientCount: NumberFormatter = (count) =>
  isSmallCount(count ?? 0) ? `1–${MAX_SMALL_COUNT}` : formatInteger(count);

/** Formats `fraction` of `total` real patients. If that would reveal a small count, returns only a bound. */
export function formatPatientFraction(fraction: OptionalNumber, total: number): string {
  if (!isFiniteNumber(fraction) || !revealsSmallCount(fraction, total)) return formatPercent(fraction);
  if (total <= 2 * MAX_SMALL_COUNT + 1) return SUPPRESSED_LABEL;
  const bound = Math.ceil((100 * MAX_SMALL_COUNT) / total);
  return fraction < 0.5 ? `≤${bound}%` : `≥${100 - bound}%`;
}

export const formatCount = (count: number, noun: string, pluralNoun = `${noun}s`): string =>
  `${formatInteger(count)} ${count === 1 ? noun : pluralNoun}`;

const listFormat = new Intl.ListFormat('en-GB');

/** Formats "a, b and c". Items after the first `limit` are replaced by their count. */
export function formatList(items: readonly string[], limit = 6): string {
  const omittedCount = items.length - limit;
  return listFormat.format(omittedCount > 1 ? [...items.slice(0, limit), `${omittedCount} more`] : items);
}

const SPELLINGS: Readonly<Record<string, string>> = {
  aki: 'AKI',
  auprc: 'AUPRC',
  auroc: 'AUROC',
  brier: 'Brier score',
  f1: 'F1',
  gcs: 'GCS',
  icu: 'ICU',
  ph: 'pH',
};

/** Converts a built-in kebab-case name, such as `gcs-total`, to display text. */
export const formatName = (name: string): string =>
  name
    .replace(/[^- ]+/g, (word) => (Object.hasOwn(SPELLINGS, word) ? SPELLINGS[word] : word))
    .replaceAll('-', ' ');

/** Like `formatName`, capitalized for the start of a sentence or heading. */
export const formatHeading = (name: string): string =>
  formatName(name).replace(/^(?!pH)./, (initial) => initial.toUpperCase());

export const appendUnit = (label: string, unit?: string | null): string =>
  unit ? `${label} (${unit})` : label;
