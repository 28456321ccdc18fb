// Describes how a variable has changed, and the likely cause. The text is shared, so it has no value of any patient.
import { greatest, least, mean, median, quantile, rollup } from 'd3-array';
import { findAttributeByAlias, getAttributes } from '../../cohort/attributes.ts';
import { countDistinctPatients } from '../../evaluation/patient-counts.ts';
import { formatList, formatPatientFraction, SUPPRESSED_LABEL } from '../../rendering/format.ts';
import { isSmallCount, MAX_SMALL_COUNT, revealsSmallCount } from '../../rendering/small-counts.ts';
import type { FeedFaultSummary } from '../../rendering/summary-fields.ts';
import { type FeedVariable, getMissingFlag, isTenfoldChange, type VariableIndicator } from './indicators.ts';

export interface Diagnosis {
  readonly kind: FeedFaultSummary['kind'];
  /** A clause such as "creatinine is about 88 times larger". */
  readonly problem: string;
  /** A phrase such as "µmol/L". */
  readonly cause: string;
}

/** The rows from `start` to before `end`. */
export type RowRange = readonly [start: number, end: number];

/** The values of a numeric variable before a change. */
export interface NumericReference {
  readonly median: number;
  /** The first and the last decile. */
  readonly low: number;
  readonly high: number;
}

export const MISSING_CAUSE = 'a changed interface or code';

export const formatRatio = (ratio: number): string => Number(ratio.toPrecision(2)).toLocaleString('en-GB');

export const selectValues = (values: Float64Array, rows: RowRange): Float64Array =>
  values.subarray(...rows).filter((value) => !Number.isNaN(value));

/** Formats the fraction of `rows` for which `getFlag` returns 1. It returns NaN for a row that is not counted. */
export function formatFlagFraction(
  patients: Int32Array,
  [start, end]: RowRange,
  getFlag: (row: number) => number,
): string {
  const flags = Float64Array.from({ length: end - start }, (_, index) => getFlag(start + index));
  const [fraction, total] = [mean(flags) ?? Number.NaN, selectValues(flags, [0, flags.length]).length];
  const hasFewPatients = [0, 1].some((flag) =>
    isSmallCount(countDistinctPatients(patients.subarray(start, end), (index) => flags[index] === flag)),
  );
  return hasFewPatients && !revealsSmallCount(fraction, total)
    ? SUPPRESSED_LABEL
    : formatPatientFraction(fraction, total);
}

/** Returns the fraction of `values` that equals each distinct value. */
export const computeFrequencies = (values: Float64Array): Map<number, number> =>
  rollup(
    values,
    ({ length }) => length / values.length,
    (value) => value,
  );

/** Returns the known unit in which the median `value` would be near the `reference`, and the ratio of the scales. */
function findUnit(
  { name, attribute = findAttributeByAlias(name), source }: FeedVariable,
  value: number,
  reference: NumericReference,
): { unit: string; ratio: number; hasOffset: boolean } | undefined {
  const { unit: clinicalUnit, units } = getAttributes().get(attribute ?? '') ?? {};
  const { scale: sourceScale, offset: sourceOffset } = source ?? { scale: 1, offset: 0 };
  const conversions = Object.entries({ ...(clinicalUnit && { [clinicalUnit]: [1] }), ...units });
  const candidates = conversions.map(([unit, [scale, offset = 0]]) => ({
    unit,
    ratio: sourceScale / scale,
    hasOffset: offset !== sourceOffset,
    error: Math.abs(((value - sourceOffset) / sourceScale) * scale + offset - reference.median),
  }));
  const best = least(candidates, ({ error }) => error);
  return best && best.ratio !== 1 && best.error <= (reference.high - reference.low) / 4 ? best : undefined;
}

const formatScaleChange = (ratio: number): string =>
  `about ${formatRatio(Math.max(ratio, 1 / ratio))} times ${ratio > 1 ? 'larger' : 'smaller'}`;

/** Returns undefined unless the median of `values` suggests another unit. `subject` includes the verb. */
function diagnoseUnit(
  variable: FeedVariable,
  subject: string,
  values: Float64Array,
  reference: NumericReference,
  minRatio: number,
): Diagnosis | undefined {
  const value = median(values) ?? Number.NaN;
  const match = findUnit(variable, value, reference);
  if (match) {
    const change = match.hasOffset ? 'on another scale' : formatScaleChange(match.ratio);
    return { kind: 'unit', problem: `${subject} ${change}`, cause: match.unit };
  }
  const ratio = value / reference.median;
  if (!(reference.low > 0 && ratio > 0 && Math.max(ratio, 1 / ratio) >= minRatio)) return undefined;
  return { kind: 'unit', problem: `${subject} ${formatScaleChange(ratio)}`, cause: 'another unit or scale' };
}

/** `referenceModeFraction` is the frequency of the most frequent value before the change. */
export function diagnoseNumbers(
  variable: FeedVariable,
  patients: Int32Array,
  rows: RowRange,
  reference: NumericReference,
  referenceModeFraction: number,
): Diagnosis {
  const { name } = variable;
  const values = selectValues(variable.values, rows);
  const [mode, modeFraction = 0] = greatest(computeFrequencies(values), ([, fraction]) => fraction) ?? [];
  if (modeFraction >= referenceModeFraction + 0.15 || modeFraction === 1) {
    const fraction = formatFlagFraction(patients, rows, (row) => Number(variable.values[row] === mode));
    return {
      kind: 'stuck',
      problem: `${name} has one and the same value in ${fraction} of admissions`,
      cause: 'a stuck or default value',
    };
  }
  const spread = reference.high - reference.low;
  // If only some records have changed, they are the outliers.
  const lowLimit = reference.low > 0 ? reference.low / 3 : reference.low - 2 * spread;
  const isOutlier = (value: number): boolean => value > reference.high + 2 * spread || value < lowLimit;
  const outliers = values.filter(isOutlier);
  // A ratio of medians must not describe a group of 10 patients or fewer.
  const hasManyPatients = (isCounted: (value: number) => boolean): boolean =>
    countDistinctPatients(patients.subarray(...rows), (index) =>
      isCounted(variable.values[rows[0] + index]),
    ) > MAX_SMALL_COUNT;
  const [code, codeFraction = 0] = greatest(computeFrequencies(outliers), ([, fraction]) => fraction) ?? [];
  if (
    codeFraction > 0.7 &&
    codeFraction * outliers.length >= 0.05 * values.length &&
    hasManyPatients((value) => value === code)
  ) {
    const fraction = formatFlagFraction(patients, rows, (row) => Number(variable.values[row] === code));
    const problem = `${name} has one and the same extreme value in ${fraction} of admissions`;
    return { kind: 'stuck', problem, cause: 'a code for a missing value' };
  }
  const shift = (median(values) ?? 0) - reference.median;
  const inlierShift = (median(values.filter((value) => !isOutlier(value))) ?? Number.NaN) - reference.median;
  const isPartial =
    outliers.length >= 0.05 * values.length &&
    outliers.length <= 0.8 * values.length &&
    Math.abs(inlierShift) <= spread / 4 &&
    hasManyPatients(isOutlier);
  const direction = shift > 0 ? 'higher' : 'lower';
  return (
    (isPartial && diagnoseUnit(variable, `some values of ${name} are`, outliers, reference, 8)) ||
    (hasManyPatients(Number.isFinite) && diagnoseUnit(variable, `${name} is`, values, reference, 2)) || {
      kind: 'shift',
      problem: `${name} ${Math.abs(shift) > spread / 10 ? `is markedly ${direction}` : 'has another distribution'}`,
      cause: 'a new device, assay or calculation, or other patients',
    }
  );
}

/** `referenceFrequencies` has the fraction of each label before the change, for more than 10 patients each. */
export function diagnoseCategories(
  { name, values, categories = [] }: FeedVariable,
  patients: Int32Array,
  rows: RowRange,
  referenceFrequencies: ReadonlyMap<string, number>,
): Diagnosis {
  const frequencies = computeLabelFrequencies({ name, values, categories }, patients, rows);
  const listLabels = (present: ReadonlyMap<string, number>, absent: ReadonlyMap<string, number>): string =>
    formatList(
      [...present].flatMap(([label, fraction]) => {
        const otherFraction = absent.get(label) ?? 0;
        return fraction > otherFraction && isTenfoldChange(fraction, otherFraction) ? `“${label}”` : [];
      }),
    );
  const newLabels = listLabels(frequencies, referenceFrequencies);
  const vanishedLabels = listLabels(referenceFrequencies, frequencies);
  if (!newLabels && frequencies.values().some((fraction) => fraction === 1))
    return { kind: 'stuck', problem: `${name} has only one category`, cause: 'a stuck or default value' };
  const changes = [newLabels && `gained ${newLabels}`, vanishedLabels && `lost ${vanishedLabels}`];
  return {
    kind: 'category',
    problem: `${name} has ${changes.filter(Boolean).join(' and ') || 'very different category frequencies'}`,
    cause: 'a changed code list or extract filter',
  };
}

/** Omits the labels of 10 patients or fewer. */
function computeLabelFrequencies(
  { values, categories = [] }: FeedVariable,
  patients: Int32Array,
  rows: RowRange,
): Map<string, number> {
  const [rowValues, rowPatients] = [values.subarray(...rows), patients.subarray(...rows)];
  return new Map(
    [...computeFrequencies(selectValues(values, rows))]
      .filter(
        ([value]) =>
          countDistinctPatients(rowPatients, (index) => rowValues[index] === value) > MAX_SMALL_COUNT,
      )
      .map(([value, fraction]) => [categories[value], fraction]),
  );
}

/** Describes the difference between the rows `before` and `after`, which an indicator of `indicatorKind` detected. */
export function diagnoseVariable(
  variable: FeedVariable,
  patients: Int32Array,
  indicatorKind: VariableIndicator['kind'],
  [before, after]: readonly [RowRange, RowRange],
): Diagnosis {
  const { name, values, constantFlags, measurementCounts } = variable;
  const compareFractions = (getFlag: (row: number) => number): string =>
    `${formatFlagFraction(patients, after, getFlag)} of admissions, against ${formatFlagFraction(patients, before, getFlag)} before`;
  if (indicatorKind === 'missing') {
    const fractions = compareFractions((row) => getMissingFlag(variable, row));
    return { kind: 'missing', problem: `${name} is missing in ${fractions}`, cause: MISSING_CAUSE };
  }
  if (indicatorKind === 'constant' && constantFlags) {
    const fractions = compareFractions((row) => constantFlags[row]);
    return {
      kind: 'stuck',
      problem: `${name} never varies in ${fractions}`,
      cause: 'a stuck or copied value',
    };
  }
  if (indicatorKind === 'measurement-count' && measurementCounts) {
    const [earlier = 0, later = 0] = [before, after].map((rows) => mean(measurementCounts.subarray(...rows)));
    const problem = `${name} is measured ${formatRatio(later / earlier)} times as often as before`;
    return { kind: 'volume', problem, cause: MISSING_CAUSE };
  }
  if (variable.categories)
    return diagnoseCategories(variable, patients, after, computeLabelFrequencies(variable, patients, before));
  const referenceValues = selectValues(values, before);
  const [low, middle, high] = [0.1, 0.5, 0.9].map((level) => quantile(referenceValues, level) ?? Number.NaN);
  const modeFraction = greatest(computeFrequencies(referenceValues).values()) ?? 0;
  return diagnoseNumbers(variable, patients, after, { median: middle, low, high }, modeFraction);
}
