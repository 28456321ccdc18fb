// Counts distinct patients for small-cell suppression, since one patient can have more than ten records.
import { isSmallCount } from '../rendering/small-counts.ts';
import type { NumericArray } from '../statistics/discrimination.ts';

/** The distinct patients in each class, and in each cell of the confusion matrix. */
export const patientCountColumns = {
  event_patients: 'INTEGER',
  non_event_patients: 'INTEGER',
  true_positive_patients: 'INTEGER',
  false_negative_patients: 'INTEGER',
  false_positive_patients: 'INTEGER',
  true_negative_patients: 'INTEGER',
} as const;

export type PatientCounts = Readonly<Record<keyof typeof patientCountColumns, number>>;

/** Counts the distinct `patients` of the records whose index satisfies `isIncluded`. */
export function countDistinctPatients(
  patients: NumericArray,
  isIncluded: (index: number) => boolean,
): number {
  const distinctPatients = new Set<number>();
  for (let index = 0; index < patients.length; index++)
    if (isIncluded(index)) distinctPatients.add(patients[index]);
  return distinctPatients.size;
}

export function countPatientsByCell(
  patients: NumericArray,
  labels: NumericArray,
  isAlert: (index: number) => boolean,
): PatientCounts {
  const countClass = (label: number): number =>
    countDistinctPatients(patients, (index) => labels[index] === label);
  const countCell = (label: number, alert: boolean): number =>
    countDistinctPatients(patients, (index) => labels[index] === label && isAlert(index) === alert);
  return {
    event_patients: countClass(1),
    non_event_patients: countClass(0),
    true_positive_patients: countCell(1, true),
    false_negative_patients: countCell(1, false),
    false_positive_patients: countCell(0, true),
    true_negative_patients: countCell(0, false),
  };
}

/**
 * Returns a weight for each record, such that a patient's records with the same label sum to 1. A sum over any records
 * of one class therefore never exceeds their number of distinct patients.
 */
export function computePatientWeights(patients: NumericArray, labels: NumericArray): Float64Array {
  const keys = Float64Array.from(patients, (patient, index) => 2 * patient + labels[index]);
  const recordCounts = new Map<number, number>();
  for (const key of keys) recordCounts.set(key, (recordCounts.get(key) ?? 0) + 1);
  return keys.map((key) => 1 / (recordCounts.get(key) as number));
}

/** Whether either class has 1 to 10 records or patients. */
export const hasSmallClass = (
  counts: { records: number; events: number } & Partial<PatientCounts>,
): boolean =>
  [counts.events, counts.records - counts.events, counts.event_patients, counts.non_event_patients].some(
    (count = 0) => isSmallCount(count),
  );
