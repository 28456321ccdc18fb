// Cross-fits a flexible effect model, so that no patient's own outcome determines the correction of that outcome.
import { range } from 'd3-array';
import { selectEffectModifiers } from './effect-modifiers.ts';
import { compareAlertedEvents, estimateAverted, type HoldoutComparison } from './effects.ts';
import type { MitigationInput } from './mitigations/mitigation.ts';

const FOLD_COUNT = 5;

/** Returns each row's fold. A patient has one fold, and withheld and shown events are each spread evenly. */
function assignFolds(patients: Int32Array, { rows, outcomes }: HoldoutComparison): Int32Array {
  const foldByPatient = new Map<number, number>();
  const getFold = (patient: number): number =>
    foldByPatient.getOrInsert(patient, foldByPatient.size % FOLD_COUNT);
  for (const row of [...rows.filter((_, index) => outcomes[index]), ...rows]) getFold(patients[row]);
  return patients.map(getFold);
}

/** Returns each row's averted fraction, from effect modifiers that are selected and fitted on the other folds. */
export function crossFitAverted(input: MitigationInput): Float64Array {
  const comparison = compareAlertedEvents(input.log);
  const folds = assignFolds(input.patients, comparison);
  const avertedByFold = range(FOLD_COUNT).map((fold) => {
    const [rows, outcomes, offsets] = [comparison.rows, comparison.outcomes, comparison.offsets].map(
      (values) => values.filter((_, index) => folds[comparison.rows[index]] !== fold),
    );
    const training = { rows, outcomes, offsets };
    return estimateAverted(input.log, selectEffectModifiers(input, training).terms, training);
  });
  return Float64Array.from(folds, (fold, row) => avertedByFold[fold][row]);
}
