import { bisectLeft, bisectRight } from 'd3-array';
import type { Cohort } from '../../cohort/cohort.ts';
import { interventionShiftFeatures } from '../../data-sources/synthetic-admissions.ts';
import { MS_PER_HOUR } from '../../io/times.ts';
import { toLogit } from '../../learners/fitting.ts';
import { createRandomStream, type Seed } from '../../statistics/random.ts';
import { resampleByWeight } from '../../statistics/weighted-resampling.ts';
import { gatherValues } from './log.ts';

/**
 * One replicate's admissions in time order, with its random numbers. All arms use the same random numbers, so they
 * differ only by their intervention. Arrays here and in the scenarios are indexed in this order (the timeline index).
 */
export interface Timeline {
  readonly size: number;
  /** The cohort row at each timeline index. */
  readonly cohortRows: Int32Array;
  /** The admission times, ascending, in the unit of `Cohort.admitted`. */
  readonly times: Float64Array;
  /** The timeline index of the same patient's first admission. */
  readonly firstAdmission: Int32Array;
  /** Uniform draws that are equal for all admissions of a patient. */
  readonly patientDraws: Readonly<Record<'split' | 'holdout', Float64Array>>;
  /** Sort keys for `selectByPriority`, which selects the lowest first. */
  readonly priorities: Readonly<
    Record<'action' | 'response' | 'neglect' | 'sample' | 'harm' | 'fatigue', Float64Array>
  >;
  /** A uniform draw for stochastic rounding in the period that starts at each index. */
  readonly roundingDraws: Float64Array;
  /** Whether `priorities.action` depends on the patient. */
  readonly isConfounded: boolean;
  /** Returns the number of admissions in the first `fraction` of the time span. */
  getIndexAtTimeFraction(fraction: number): number;
  /** Returns the number of admissions before `endIndex` that precede the one at `endIndex` by at least `followUpDays`. */
  countFollowedAdmissions(endIndex: number, followUpDays: number): number;
}

function readStaticFeature(cohort: Cohort, name: string): Float64Array | undefined {
  const featureIndex = cohort.layout.staticFeatures.findIndex(
    (feature) => feature.name === name && !feature.input,
  );
  if (featureIndex < 0) return undefined;
  return Float64Array.from(cohort.batch().records, ({ staticFeatures }) => staticFeatures[featureIndex] || 0);
}

/** `responseShifts` is added to each cohort row's log odds that an action succeeds. */
export function buildTimeline(
  cohort: Cohort,
  seed: Seed,
  shuffleTimes: boolean,
  responseShifts?: Float64Array,
): Timeline {
  const { censoring } = cohort;
  // A simulation takes no weights, so it runs on a resample in which rows recur in proportion to their weights.
  const rows = censoring
    ? resampleByWeight(censoring.weights.subarray(0, cohort.size), createRandomStream(...seed, 'censoring'))
    : Int32Array.from(cohort.admitted.keys());
  const size = rows.length;
  const admitted = gatherValues(cohort.admitted, rows);
  if (shuffleTimes) createRandomStream(...seed, 'times').shuffle(admitted);
  const order = Int32Array.from(admitted.keys()).sort((a, b) => admitted[a] - admitted[b] || a - b);
  const cohortRows = gatherValues(rows, order);
  const times = gatherValues(admitted, order);
  const patients = gatherValues(cohort.patients, cohortRows);
  const patientCount = patients.reduce((maximum, patient) => Math.max(maximum, patient), 0) + 1;
  const firstIndexByPatient = new Int32Array(patientCount);
  for (let index = size - 1; index >= 0; index--) firstIndexByPatient[patients[index]] = index;

  const drawUniform = (name: string, count: number): Float64Array =>
    new Float64Array(count).map(createRandomStream(...seed, name).uniform);
  // The lowest values of logistic noise minus a shift are a sample whose log-odds rise by that shift.
  const drawPriorities = (name: string, shifts?: Float64Array): Float64Array =>
    gatherValues(
      drawUniform(name, size).map((draw, index) => (shifts ? toLogit(draw) - shifts[rows[index]] : draw)),
      order,
    );
  const adherenceShifts = readStaticFeature(cohort, interventionShiftFeatures.adherence);
  const cohortShifts = readStaticFeature(cohort, interventionShiftFeatures.response);
  const totalResponseShifts =
    cohortShifts?.map((shift, row) => shift + (responseShifts?.[row] ?? 0)) ?? responseShifts;
  return {
    size,
    cohortRows,
    times,
    firstAdmission: gatherValues(firstIndexByPatient, patients),
    patientDraws: {
      split: gatherValues(drawUniform('split', patientCount), patients),
      holdout: gatherValues(drawUniform('holdout', patientCount), patients),
    },
    priorities: {
      action: drawPriorities('action', adherenceShifts),
      response: drawPriorities('response', totalResponseShifts),
      neglect: drawPriorities('neglect'),
      sample: drawPriorities('sample'),
      harm: drawPriorities('harm'),
      fatigue: drawPriorities('fatigue'),
    },
    roundingDraws: drawUniform('rounding', size),
    isConfounded: adherenceShifts !== undefined,
    getIndexAtTimeFraction: (fraction) =>
      fraction >= 1 ? size : bisectLeft(times, times[0] + fraction * (times[size - 1] - times[0])),
    countFollowedAdmissions: (endIndex, followUpDays) =>
      bisectRight(times, times[Math.min(endIndex, size - 1)] - followUpDays * 24 * MS_PER_HOUR, 0, endIndex),
  };
}

/** Returns the `count` candidates with the lowest `priorities`, in their original order. */
export function selectByPriority(
  priorities: Float64Array,
  candidates: Int32Array,
  count: number,
): Int32Array {
  if (count >= candidates.length) return candidates;
  const cutoff = gatherValues(priorities, candidates).sort()[count];
  return candidates.filter((index) => priorities[index] < cutoff);
}
