import type { FollowUp } from '../statistics/censoring-model.ts';
import type { RecordBatch, RecordSchema } from './records.ts';

export const splitNames = ['train', 'validation', 'test'] as const;
export type SplitName = (typeof splitNames)[number];

/** The rows of each split, ascending. All of a patient's records are in one split. */
export type Split = Readonly<Record<SplitName, Int32Array>>;

/** An adverse event, for each row. */
export interface Outcome {
  /** 1 if it happened, 0 if not, NaN if that is not known. */
  readonly occurred: Float64Array;
  /** The event's time in hours from the start of the record's window; NaN if there was none or it is unknown. */
  readonly hour: Float64Array;
}

/** What a data source found that invalidates only some kinds of study. Each `…Error` is the message with which those stop. */
export interface SourceChecks {
  /** Whether the starts had UTC offsets or a time zone. */
  readonly isZoned?: boolean;
  /** The names of the record file and of its time columns, for error messages. */
  readonly timeColumns?: { readonly file: string } & Partial<
    Record<'admissions' | 'events' | 'discharges', string>
  >;
  /** Those of `admissions`, `events` and `discharges` whose time of day the study declares. */
  readonly declaredTimes?: readonly string[];
  /** Stops predictions through the stay. */
  readonly dateOnlyError?: string;
  /** Stops the audit of a score log that has timestamps. */
  readonly startDateError?: string;
  /** Stops a study that fits anything on one split and evaluates it on another. */
  readonly recurrenceError?: string;
}

/** Each array has one element for each row of the cohort, and then for the censored records and a re-audit's training records. */
export interface Censoring {
  /** The number of records that each one represents; 0 if it is censored. */
  readonly weights: Float64Array;
  /** Each record's patient. The numbers differ from `Cohort.patients`. */
  readonly patients: Int32Array;
  /** The data of the model that gives `weights`. */
  readonly followUp: FollowUp;
}

/** Records, timed outcomes and observations in clinical units, independent of the data source. */
export interface Cohort {
  readonly layout: RecordSchema;
  /** The number of records. */
  readonly size: number;
  /** Each row's record id. Patient data: never put one in a message. */
  readonly ids: readonly string[];
  /** Each row's patient, numbered from 0. */
  readonly patients: Int32Array;
  /** The name of the outcome that models predict. */
  readonly outcome: string;
  /** That outcome for each row, 1 for the adverse event. Rows where it is unknown are not in the cohort. */
  readonly labels: Uint8Array;
  /** The maximum follow-up for `outcome`, in hours from a record's start, if there is a limit. */
  readonly horizon?: number;
  /** Set if records were censored before the horizon. Estimates and fits on `labels` must then use its weights. */
  readonly censoring?: Censoring;
  /** Every outcome that the source gives, such as `hospital-death` and `aki`. */
  readonly outcomes: Readonly<Record<string, Outcome>>;
  /** When each record's window starts: milliseconds since 1970, or a rank under `record-order`. */
  readonly admitted: Float64Array;
  /** The origin of `admitted`. A year is stored as 1 July. `estimated-dates` are accurate to about a year, as in MIMIC-IV. */
  readonly timeOrder: 'dates' | 'years' | 'estimated-dates' | 'record-order';
  /** The hours for which each record was followed; NaN if not known. */
  readonly stayHours: Float64Array;
  /** Each row's index in `splitNames`, if the source defines the splits. */
  readonly fixedSplits?: Int32Array;
  readonly checks?: SourceChecks;
  /** Returns `rows` (default: all) as views, without copying. Series can extend past `layout.hours`; encoders ignore that part. */
  batch(rows?: ArrayLike<number>): RecordBatch;
}

/** Returns the censoring weight of each of `rows`, or undefined if no record was censored. */
export const selectCensoringWeights = (
  { censoring }: Cohort,
  rows: ArrayLike<number>,
): Float64Array | undefined => censoring && Float64Array.from(rows, (row) => censoring.weights[row]);
