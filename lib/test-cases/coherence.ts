// Adds the changes that physiology and arithmetic imply, so that a test case's record is internally consistent.
import { gcsComponents, maxGcsComponentScores } from '../cohort/glasgow-coma-scale.ts';
import type { PatientRecord, Series } from '../cohort/records.ts';
import {
  type AttributeChanges,
  createConstantSeries,
  type RecordAccessor,
  resampleSeries,
} from './record-accessor.ts';

const SYSTOLIC = 'systolic-pressure';
const DIASTOLIC = 'diastolic-pressure';
const MEAN = 'mean-pressure';

/** In mmHg. */
export const MIN_PULSE_PRESSURE = 15;

/**
 * `full` resolves every contradiction. `derived` preserves the specified values and adds those that follow from them.
 * `paper` only recomputes mean pressure and the GCS total, as the published scripts do.
 */
export type CoherenceMode = 'full' | 'derived' | 'paper';

/** Returns a function that adds, in place, the changes to `baseRecord` that its argument implies. */
export function createConstraintSolver(
  accessor: RecordAccessor,
  baseRecord: PatientRecord,
  mode: CoherenceMode,
): (changes: AttributeChanges) => void {
  const resampledSeries = new Map<string, Series>();
  /** Returns `attribute` at `hours`, from `changes` if it is there and otherwise from `baseRecord`. */
  const getValues = (
    changes: AttributeChanges,
    attribute: string,
    hours: Float64Array,
    fallbackValue: number,
  ): Float64Array => {
    if (changes[attribute]) return resampleSeries(changes[attribute], hours, fallbackValue);
    if (resampledSeries.get(attribute)?.hours !== hours)
      resampledSeries.set(attribute, {
        hours,
        values: resampleSeries(accessor.readSeries(baseRecord, attribute), hours, fallbackValue),
      });
    return (resampledSeries.get(attribute) as Series).values;
  };

  function solvePressures(changes: AttributeChanges): void {
    const { [SYSTOLIC]: systolicChange, [DIASTOLIC]: diastolicChange, [MEAN]: meanChange } = changes;
    const hours = (systolicChange ?? diastolicChange ?? meanChange)?.hours;
    if (!hours) return;
    let systolic = getValues(changes, SYSTOLIC, hours, 120);
    let diastolic = getValues(changes, DIASTOLIC, hours, 70);
    if (mode !== 'paper') {
      // Any two pressures determine the third.
      const mean = meanChange && resampleSeries(meanChange, hours, Number.NaN);
      if (mean && systolicChange && !diastolicChange)
        diastolic = mean.map((meanPressure, index) =>
          Math.max(meanPressure / 2, (3 * meanPressure - systolic[index]) / 2),
        );
      if (mean && diastolicChange && !systolicChange)
        systolic = mean.map((meanPressure, index) => 3 * meanPressure - 2 * diastolic[index]);
      if (!systolicChange && !diastolicChange)
        [systolic, diastolic] = derivePressuresFromMean(meanChange.values, systolic, diastolic);
      else if (!systolicChange) systolic = enforcePulsePressure(systolic, diastolic, 1);
      else if (!diastolicChange || mode === 'full') diastolic = enforcePulsePressure(diastolic, systolic, -1);
      changes[SYSTOLIC] = systolicChange ?? { hours, values: systolic };
      if (!diastolicChange || mode === 'full') changes[DIASTOLIC] = { hours, values: diastolic };
    }
    if (meanChange) return;
    const values = new Float64Array(hours.length);
    for (let index = 0; index < hours.length; index++)
      values[index] = (systolic[index] + 2 * diastolic[index]) / 3;
    changes[MEAN] = { hours, values };
  }

  function solveGcs(changes: AttributeChanges): void {
    const total = changes['gcs-total'];
    const hours = (changes['gcs-eye'] ?? changes['gcs-motor'] ?? changes['gcs-verbal'])?.hours;
    if (hours && !total) {
      const [eye, motor, verbal] = gcsComponents.map((component, index) =>
        getValues(changes, component, hours, maxGcsComponentScores[index]),
      );
      [eye, motor, verbal].forEach((values, index) => {
        changes[gcsComponents[index]] ??= { hours, values };
      });
      changes['gcs-total'] = {
        hours,
        values: eye.map((score, index) => score + motor[index] + verbal[index]),
      };
    } else if (total && !hours && mode !== 'paper') {
      gcsComponents.forEach((component, index) => {
        if (accessor.hasAttribute(component))
          changes[component] = {
            hours: total.hours,
            values: total.values.map((sum) => splitGcsTotal(sum)[index]),
          };
      });
    }
  }

  function solveNodeCounts(changes: AttributeChanges): void {
    if (!changes['positive-nodes'] && !changes['examined-nodes']) return;
    if (mode === 'paper' || (mode === 'derived' && changes['examined-nodes'])) return;
    const [positive, examined] = ['positive-nodes', 'examined-nodes'].map(
      (attribute) =>
        (changes[attribute] ?? accessor.readSeries(baseRecord, attribute)).values.at(-1) ?? Number.NaN,
    );
    if (positive > examined) changes['examined-nodes'] = createConstantSeries(Math.ceil(positive));
  }

  return (changes) => {
    solvePressures(changes);
    solveGcs(changes);
    solveNodeCounts(changes);
  };
}

/** Returns `adjustable`, moved above (`direction` 1) or below (−1) `fixed` wherever their difference is too small. */
function enforcePulsePressure(
  adjustable: Float64Array,
  fixed: Float64Array,
  direction: 1 | -1,
): Float64Array {
  let result = adjustable;
  for (let index = 0; index < adjustable.length; index++) {
    // Below 30 mmHg the minimum difference shrinks, so that no pressure becomes negative.
    const minDifference = direction > 0 ? MIN_PULSE_PRESSURE : Math.min(MIN_PULSE_PRESSURE, fixed[index] / 2);
    if (direction * (adjustable[index] - fixed[index]) >= minDifference) continue;
    if (result === adjustable) result = adjustable.slice();
    result[index] = fixed[index] + direction * minDifference;
  }
  return result;
}

/** Returns systolic and diastolic pressures that give `mean`, at about the ratio of `diastolic` to `systolic`. */
function derivePressuresFromMean(
  mean: Float64Array,
  systolic: Float64Array,
  diastolic: Float64Array,
): Float64Array[] {
  const [newSystolic, newDiastolic] = [new Float64Array(mean.length), new Float64Array(mean.length)];
  for (let index = 0; index < mean.length; index++) {
    const ratio = Math.min(0.75, Math.max(0.45, diastolic[index] / systolic[index] || 0));
    newDiastolic[index] = Math.round((3 * mean[index] * ratio) / (1 + 2 * ratio));
    newSystolic[index] = 3 * mean[index] - 2 * newDiastolic[index];
  }
  return [newSystolic, newDiastolic];
}

/** Returns eye, motor and verbal scores that sum to `total`. Each loses points in proportion to its range. */
function splitGcsTotal(total: number): number[] {
  const deficit = 15 - Math.round(total);
  const [eyeDeficit, verbalDeficit] = [Math.round(deficit / 4), Math.round(deficit / 3)];
  return [4 - eyeDeficit, 6 - (deficit - eyeDeficit - verbalDeficit), 5 - verbalDeficit];
}
