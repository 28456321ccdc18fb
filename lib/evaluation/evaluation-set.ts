// The records on which a model is evaluated, and their weights in the full sample and in each bootstrap resample.
import type { Censoring, Cohort } from '../cohort/cohort.ts';
import { type BootstrapSettings, generateResampleCounts, renumberClusters } from '../statistics/bootstrap.ts';
import { fitCensoringModel } from '../statistics/censoring-model.ts';
import type { NumericArray } from '../statistics/discrimination.ts';

export interface EvaluationSet {
  readonly labels: NumericArray;
  /** A patient's records are resampled together. */
  readonly patients: NumericArray;
  /** The cohort's censoring, and each record's row in that cohort. */
  readonly censoring?: Censoring & { readonly rows: Int32Array };
}

export const createEvaluationSet = (
  { labels, patients, censoring }: Cohort,
  rows: ArrayLike<number>,
): EvaluationSet => ({
  labels: Uint8Array.from(rows, (row) => labels[row]),
  patients: Int32Array.from(rows, (row) => patients[row]),
  censoring: censoring && { ...censoring, rows: Int32Array.from(rows) },
});

export type UnitWeights = Uint8Array | Float64Array;

/** Weights are given per unit: a patient or, under censoring, a record of the whole cohort. */
export interface Resampler {
  /** The unit of each evaluated record. */
  readonly units: Int32Array;
  readonly fullSampleWeights: UnitWeights;
  /** Yields each resample's weights. The array is reused. */
  generateWeights(settings: BootstrapSettings): Iterable<UnitWeights>;
}

/** Under censoring, it resamples all patients that fitted the censoring model, and estimates that model again. */
export function createResampler({ patients, censoring }: EvaluationSet): Resampler {
  if (!censoring) {
    const { clusters, count } = renumberClusters(patients);
    return {
      units: clusters,
      fullSampleWeights: new Uint8Array(count).fill(1),
      generateWeights: (settings) => generateResampleCounts(count, settings),
    };
  }
  return {
    units: censoring.rows,
    fullSampleWeights: censoring.weights,
    *generateWeights(settings) {
      const model = fitCensoringModel(censoring.followUp);
      const { clusters, count } = renumberClusters(censoring.patients);
      const recordCounts = new Uint8Array(clusters.length);
      for (const patientCounts of generateResampleCounts(count, settings)) {
        for (let record = 0; record < clusters.length; record++)
          recordCounts[record] = patientCounts[clusters[record]];
        yield model.reestimateWeights(recordCounts);
      }
    },
  };
}
