import type { RecordBatch } from '../cohort/records.ts';
import type { Encoder } from '../features/encoder.ts';
import type { Model } from './learner.ts';

/** The output of `Predictor.predict`. Each array has one element per record. */
export interface Predictions {
  /** The model's uncalibrated output. Higher means that the adverse event is more likely. */
  readonly score: Float64Array;
  /** The calibrated score, or `score` if the predictor has no calibrator. */
  readonly risk: Float64Array;
  /** With `repair: offset`, `cases` or `guard`, the value by which records rank and alert, on the scale of `risk`. */
  readonly priority?: Float64Array;
  /** With `repair: guard`, 1 for each record that matches a rule. Its priority is then at least the threshold. */
  readonly guard?: Uint8Array;
}

/** Returns the values that are compared with `Predictor.threshold`. */
export const getPriorities = ({ priority, risk }: Predictions): Float64Array => priority ?? risk;

/** Returns the values by which AUROC and AUPRC rank records. `risk` is not used, because calibration can add ties. */
export const getRankingScores = ({ priority, score }: Predictions): Float64Array => priority ?? score;

/**
 * Maps raw records to risks. Audits access trained and imported models only through this interface.
 * Test an implementation with `predictorChecks`.
 *
 * @example
 * ```ts
 * const { risk, priority = risk } = await predictor.predict(cohort.batch(split.test));
 * const alertCount = priority.filter((value) => value >= predictor.threshold).length;
 * await predictor.close?.();
 * ```
 */
export interface Predictor {
  /** The names of the variables that `predict` reads. */
  readonly inputs: readonly string[];
  /** The variables or attributes among `inputs` for which a cohort need have no value. Default: all. */
  readonly optionalInputs?: readonly string[];
  /** A record alerts when its `priority`, or else its `risk`, is at or above this value. */
  readonly threshold: number;
  /** True for an imported points score, whose `risk` and `threshold` are points and not probabilities. */
  readonly inPoints?: boolean;
  /**
   * Scores records. A record's result must not depend on the other records in the batch.
   *
   * @param batch - The raw records and their schema. It is not modified.
   * @returns The score and risk of each record, in the order of `batch.records`.
   */
  predict(batch: RecordBatch): Promise<Predictions>;
  /** The underlying encoder and model, if they are accessible. Gradient and activation analyses require them. */
  readonly internals?: { readonly encoder: Encoder; readonly model: Model; readonly imported?: true };
  /** True if scores come from a file, so that only the exported test cases can be scored. */
  readonly fixedCases?: boolean;
  /** True if `inputs` is a column of scores that the model gave to real records, so that no test case can be scored. */
  readonly hasRecordedScores?: boolean;
  /** Rejects if the model has changed since it was opened. Call it before storing the model's scores. */
  confirm?(): Promise<void>;
  /** Releases the predictor's child process or runtime. */
  close?(): Promise<void>;
}
