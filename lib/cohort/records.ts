// Raw records in clinical units: the input of a Predictor, for both patients and test cases.

export interface Category {
  /** The source's text, without extra white space or a trailing ".0". */
  readonly label: string;
  /** The source's text without its padding, if it differs from `label`. An imported model receives this text. */
  readonly spelling?: string;
  /** Its number on an ordered scale, such as 4 for "4 Spontaneously" or 2 for "Grade II". */
  readonly score?: number;
}

/** A channel or a static feature. */
export interface Variable {
  /** Unique in its RecordSchema. For a user's file, it is the column name. */
  readonly name: string;
  /** The clinical attribute that it measures, such as `heart-rate` or `tumour-size`, if one is known. */
  readonly attribute?: string;
  readonly unit?: string;
  /** If present, a stored value is an index into this list. */
  readonly categories?: readonly Category[];
  /** The stored value that is imputed for a channel before its first measurement. */
  readonly normal?: number;
  /** Whether trained models read it. Other variables are for subgroups, outcomes and imported models. */
  readonly input: boolean;
  /** The unit in the user's file, if it differs from `unit`: clinical value = source value × scale + offset. */
  readonly source?: { readonly unit: string; readonly scale: number; readonly offset: number };
  /** Set if the user's file has this variable in several units, so that there is no single `source` unit. */
  readonly mixedUnits?: true;
}

/** The variables of a record, in storage order. */
export interface RecordSchema {
  /** Variables measured repeatedly. */
  readonly channels: readonly Variable[];
  /** Variables with one value per record. */
  readonly staticFeatures: readonly Variable[];
  /** The length of the window that models see, in hours; 0 without channels. */
  readonly hours: number;
}

/** One channel's measurements in time order. A Series is immutable, so several records can reference it. */
export interface Series {
  /** Hours from the start of the window. */
  readonly hours: Float64Array;
  /** Never NaN: an unmeasured hour has no entry. */
  readonly values: Float64Array;
}

export interface PatientRecord {
  /** One for each of `layout.channels`. */
  readonly series: readonly Series[];
  /** One for each of `layout.staticFeatures`; NaN if missing. */
  readonly staticFeatures: Float64Array;
  /** The record before range cleaning, if cleaning changed it. Imported models read this. Set it with `attachRawRecord`. */
  readonly raw?: PatientRecord;
}

export interface RecordBatch {
  readonly layout: RecordSchema;
  readonly records: readonly PatientRecord[];
}
