import { InputError } from '../errors.ts';
import { createRandomStream, type Seed } from '../statistics/random.ts';
import { type Cohort, type Split, type SplitName, splitNames } from './cohort.ts';

type SplitFractions = Readonly<Record<SplitName, number>>;

interface SplitFolds {
  readonly folds: number;
  /** The fold that is the test split, from 1. */
  readonly fold?: number;
  /** The fraction of all patients in the validation split. */
  readonly validation?: number;
}

const defaultFractions: SplitFractions = { train: 0.7, validation: 0.15, test: 0.15 };

const countFraction = (fraction: number, total: number): number => Math.max(1, Math.round(fraction * total));

/** Returns the start and the length of the test split among `total` shuffled patients. The folds' ranges partition them. */
function getTestRange(split: SplitFractions | SplitFolds, total: number): [start: number, count: number] {
  if (!('folds' in split)) return [0, countFraction(split.test, total)];
  const { folds, fold } = split;
  if (fold === undefined)
    throw new InputError('`split.folds` gives several splits. Select one with `split.fold`.');
  const [start, end] = [fold - 1, fold].map((foldCount) => Math.round((foldCount * total) / folds));
  return [start, end - start];
}

/** Returns each row's index in `splitNames`. Patients are assigned at random, stratified by whether they had an event. */
function drawSplits(
  { patients, labels }: Cohort,
  split: SplitFractions | SplitFolds,
  seed: Seed,
): Int32Array {
  const patientCount = patients.reduce((count, patient) => Math.max(count, patient + 1), 0);
  const hadEvent = new Uint8Array(patientCount);
  for (const [row, patient] of patients.entries()) hadEvent[patient] |= labels[row];
  const splitByPatient = new Uint8Array(patientCount);
  for (const stratum of [0, 1]) {
    const members = Int32Array.from(hadEvent.keys()).filter((patient) => hadEvent[patient] === stratum);
    createRandomStream(...seed, 'split', stratum).shuffle(members);
    const [testStart, testCount] = getTestRange(split, members.length);
    const validationCount = countFraction(split.validation ?? defaultFractions.validation, members.length);
    // The validation patients follow the test patients, and wrap around after the last fold.
    for (let offset = 0; offset < Math.min(members.length, testCount + validationCount); offset++)
      splitByPatient[members[(testStart + offset) % members.length]] = offset < testCount ? 2 : 1;
  }
  return patients.map((patient) => splitByPatient[patient]);
}

function assertNoPatientOverlap({ patients }: Cohort, splits: Int32Array): void {
  const splitByPatient = new Map(Array.from(patients, (patient, row) => [patient, splits[row]]));
  if (patients.every((patient, row) => splitByPatient.get(patient) === splits[row])) return;
  throw new InputError(
    'The source puts records of one patient in different splits, which would overestimate performance. Set the fractions under `split` to split by patient instead.',
  );
}

/**
 * Splits a cohort by patient, stratified by outcome.
 *
 * @param options - Its `split` gives the fractions or a fold, and overrides the source's fixed splits. Set `fitsNothing` if no
 *   model is trained or calibrated on the result, so that patients who recur without `patient` are not an error.
 * @param seed - The study's seed gives the same split as a run.
 * @returns The row indices of each split.
 * @example
 * const { train, test } = splitCohort(cohort, {}, 1);
 */
export function splitCohort(
  cohort: Cohort,
  { split, fitsNothing }: { split?: SplitFractions | SplitFolds; fitsNothing?: boolean },
  seed: number | Seed,
): Split {
  if (cohort.checks?.recurrenceError && !fitsNothing) throw new InputError(cohort.checks.recurrenceError);
  const splits =
    (!split && cohort.fixedSplits) || drawSplits(cohort, split ?? defaultFractions, [seed].flat());
  if (splits === cohort.fixedSplits) assertNoPatientOverlap(cohort, splits);
  const [train, validation, test] = splitNames.map((name, splitIndex) => {
    const rows = Int32Array.from(splits.keys()).filter((row) => splits[row] === splitIndex);
    const eventCount = rows.reduce((total, row) => total + cohort.labels[row], 0);
    if (eventCount > 0 && eventCount < rows.length) return rows;
    throw new InputError(
      `The ${name} split has one class: ${eventCount} of its ${rows.length} records have the outcome "${cohort.outcome}". ` +
        'Each split needs patients both with and without it. Use a larger cohort, or set other fractions or fewer `folds` under `split`.',
    );
  });
  return { train, validation, test };
}
