// Compares a variable with its profile in the baseline audit. This finds a fault whose start is not in the extract.
// Nothing shows that such a difference arose abruptly, so it must be larger than a season could explain.
import { cumsum, max, sum } from 'd3-array';
import { getCategoryNumber } from '../../cohort/align.ts';
import type { cohortVariables } from '../../cohort/tables.ts';
import { formatPatientFraction } from '../../rendering/format.ts';
import { MAX_SMALL_COUNT } from '../../rendering/small-counts.ts';
import type { TableRow } from '../../storage/tables.ts';
import { computeEvidence, type Proportion } from './change-points.ts';
import {
  type Diagnosis,
  diagnoseCategories,
  diagnoseNumbers,
  formatFlagFraction,
  MISSING_CAUSE,
  type RowRange,
  selectValues,
} from './diagnose.ts';
import { type FeedVariable, getMissingFlag, isTenfoldChange } from './indicators.ts';

export interface BaselineProfile {
  readonly missing: Proportion;
  /** Deciles, each with its inclusive `upper` bound except the last, or else categories. */
  readonly bins: readonly { upper: number | null; category: string | null; records: number }[];
}

/** A variable in the cohort on which a frozen model was trained. */
export type TrainingVariable = Pick<
  TableRow<typeof cohortVariables>,
  'variable' | 'categories' | 'measured' | 'missing'
>;

type ProportionPair = readonly [baseline: Proportion, current: Proportion];

const MIN_MISSING_DIFFERENCE = 0.25;
const MIN_DISTRIBUTION_DIFFERENCE = 0.5;
/** The smallest fraction of records in categories that only one of the two audits has. */
const MIN_UNSHARED_FRACTION = 0.2;
/** The number of tests of one variable in a year of daily audits, for the Bonferroni correction. */
const YEARLY_TEST_COUNT = 365 * 40;

const toFraction = ({ count, total }: Proportion): number => count / total;

const computeDifference = ([baseline, current]: ProportionPair): number =>
  Math.abs(toFraction(baseline) - toFraction(current)) || 0;

const countExpectedValues = (rows: RowRange, pendingFlags?: Uint8Array): number =>
  rows[1] - rows[0] - sum(pendingFlags?.subarray(...rows) ?? []);

/** Pairs the proportions of the baseline with those of `rows`. */
function compareProportions(
  { values, categories, pendingFlags }: FeedVariable,
  rows: RowRange,
  { missing, bins }: BaselineProfile,
): Record<'missing' | 'bins' | 'unshared', ProportionPair[]> {
  const present = selectValues(values, rows);
  const rowCount = countExpectedValues(rows, pendingFlags);
  const createPair = (baselineCount: number, isCounted: (value: number) => boolean): ProportionPair => [
    { count: baselineCount, total: sum(bins, ({ records }) => records) },
    { count: present.filter(isCounted).length, total: present.length },
  ];
  const missingPair: ProportionPair = [missing, { count: rowCount - present.length, total: rowCount }];
  if (!categories) {
    const counts = cumsum(bins, ({ records }) => records);
    const pairs = bins.flatMap(({ upper }, index) =>
      upper === null ? [] : [createPair(counts[index], (value) => value <= upper)],
    );
    return { missing: [missingPair], bins: pairs, unshared: [] };
  }
  const baselineLabels = new Set(bins.map(({ category }) => category));
  const currentLabels = new Set<string | null>(Array.from(present, (value) => categories[value]));
  const vanishedCount = sum(bins, ({ category, records }) => (currentLabels.has(category) ? 0 : records));
  return {
    missing: [missingPair],
    bins: bins.map(({ category, records }) => createPair(records, (value) => categories[value] === category)),
    unshared: [
      createPair(0, (value) => !baselineLabels.has(categories[value])),
      createPair(vanishedCount, () => false),
    ],
  };
}

/** Whether a change from the rows `before` to `after` returned `variable` to its baseline profile. */
export function isRecovery(
  variable: FeedVariable,
  rowRanges: readonly [before: RowRange, after: RowRange],
  profile: BaselineProfile,
): boolean {
  const [before, after] = rowRanges.map(
    (rows) => max(Object.values(compareProportions(variable, rows, profile)).flat(), computeDifference) ?? 0,
  );
  return before > Math.max(0.1, 2 * after);
}

const isSignificant = (pair: ProportionPair, falseAlarmRate: number): boolean =>
  computeEvidence(...pair, 2) > Math.log(YEARLY_TEST_COUNT / falseAlarmRate);

/** Returns undefined unless `variable` has a value much less often in `rows` than it had in `training`. */
export function compareWithTraining(
  { name, values, categories, pendingFlags }: FeedVariable,
  patients: Int32Array,
  rows: RowRange,
  training: TrainingVariable,
  falseAlarmRate: number,
): Diagnosis | undefined {
  // A model that was trained on numbers reads a category that is not a number as missing.
  const isUnusable = categories?.map(
    (label) => !training.categories && Number.isNaN(getCategoryNumber({ label })),
  );
  const isMissing = (value: number): boolean => Number.isNaN(value) || !!isUnusable?.[value];
  const pair: ProportionPair = [
    { count: training.measured ?? 0, total: sum([training.measured, training.missing]) },
    {
      count: values.subarray(...rows).filter((value) => !isMissing(value)).length,
      total: countExpectedValues(rows, pendingFlags),
    },
  ];
  const [before, after] = pair.map(toFraction);
  const isMaterial =
    before - after >= MIN_MISSING_DIFFERENCE || (before > after && isTenfoldChange(before, after));
  if (!isMaterial || !isSignificant(pair, falseAlarmRate)) return undefined;
  const fraction = formatFlagFraction(patients, rows, (row) =>
    pendingFlags?.[row] ? Number.NaN : Number(isMissing(values[row])),
  );
  const trainingFraction = formatPatientFraction(1 - before, pair[0].total);
  const problem = `${name} is missing in ${fraction} of admissions, against ${trainingFraction} in the training data`;
  return { kind: 'missing', problem, cause: MISSING_CAUSE };
}

/** Returns undefined unless `variable` in `rows` differs grossly from `profile`. */
export function compareWithBaseline(
  variable: FeedVariable,
  patients: Int32Array,
  rows: RowRange,
  profile: BaselineProfile,
  falseAlarmRate: number,
): Diagnosis | undefined {
  const proportions = compareProportions(variable, rows, profile);
  const hasDifference = (pairs: readonly ProportionPair[], minDifference: number): boolean =>
    pairs.some((pair) => computeDifference(pair) >= minDifference && isSignificant(pair, falseAlarmRate));
  const { missing, bins } = profile;
  if (hasDifference(proportions.missing, MIN_MISSING_DIFFERENCE)) {
    const fraction = formatFlagFraction(patients, rows, (row) => getMissingFlag(variable, row));
    const baselineFraction = formatPatientFraction(toFraction(missing), missing.total);
    const problem = `${variable.name} is missing in ${fraction} of admissions, against ${baselineFraction} before`;
    return { kind: 'missing', problem, cause: MISSING_CAUSE };
  }
  const hasOtherValues =
    hasDifference(proportions.bins, MIN_DISTRIBUTION_DIFFERENCE) ||
    hasDifference(proportions.unshared, MIN_UNSHARED_FRACTION);
  if (!hasOtherValues) return undefined;
  const total = sum(bins, ({ records }) => records);
  if (variable.categories) {
    // The profile counts records and not patients, so only a category with many of them is named.
    const namedBins = bins.filter(({ records }) => records > 5 * MAX_SMALL_COUNT);
    const frequencies = new Map(namedBins.map(({ category, records }) => [category ?? '', records / total]));
    return diagnoseCategories(variable, patients, rows, frequencies);
  }
  const counts = cumsum(bins, ({ records }) => records);
  const [low, median, high] = [0.09, 0.49, 0.89].map(
    (level) => bins[counts.findIndex((count) => count >= level * total)].upper ?? Number.NaN,
  );
  const largestBinFraction = max(bins, ({ records }) => records / total) ?? 0;
  return diagnoseNumbers(variable, patients, rows, { median, low, high }, largestBinFraction);
}
