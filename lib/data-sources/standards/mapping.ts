// The interface between a standard data model and the logic that `defineStandardSource` shares among all of them.
import type { CohortBuilder } from '../../cohort/builder.ts';
import type { OpenFile } from '../../io/scan.ts';
import { quoteLiteral } from '../../storage/database.ts';

/** The tables that `loadStays` fills, `BY NAME`. Times are in seconds since 1970. */
export const mappingTablesSql = `
  CREATE TABLE persons (
    patient VARCHAR, sex VARCHAR, ethnicity VARCHAR, birth DOUBLE,
    death DOUBLE,                -- For a date without a time, the start of that day in UTC.
    has_no_death_time BOOLEAN,   -- Default: whether death is at midnight UTC.
    is_deceased BOOLEAN          -- True if a death is recorded, with or without a date.
  );
  CREATE TABLE admissions (
    admission_id VARCHAR, patient VARCHAR, started DOUBLE,
    ended DOUBLE,                -- NULL if the patient is still in hospital.
    has_no_start_time BOOLEAN,   -- The source has only the date of admission.
    has_no_end_time BOOLEAN,     -- The source has only the date of discharge, and ended is the start of that day.
    is_discharged BOOLEAN,       -- The source says that the stay has ended, with or without a date.
    utc_offset DOUBLE DEFAULT 0, -- Local time minus UTC, in seconds. A date of death is in local time.
    is_fatal BOOLEAN,            -- From the discharge disposition. NULL if that is missing or not a standard code.
    age DOUBLE,                  -- Default: from the person's birth.
    care_unit VARCHAR
  );
  -- Periods in an ICU. Without admission_id, a period belongs to the patient's admission that it overlaps.
  CREATE TABLE icu_periods (admission_id VARCHAR, patient VARCHAR, started DOUBLE, ended DOUBLE, care_unit VARCHAR);`;

/** SQL for each part of a measurement, on a row of `MeasurementTable.file`. */
export interface MeasurementColumns {
  readonly patient: string;
  /** The code to look up in the items. */
  readonly code: string;
  /** The code as `crashcart init` lists it if it is not mapped. */
  readonly label: string;
  /** Seconds since 1970. */
  readonly second: string;
  /** Whether the source has only the date, in which case `second` is the start of that day. */
  readonly isDateOnly?: string;
  /** Whether the time is written as 00:00. Default: whether `second` is midnight UTC. */
  readonly isMidnight?: string;
  /** When the result became available, in seconds since 1970. */
  readonly reportedSecond?: string;
  readonly number: string;
  readonly text?: string;
  /** NULL if the row has no unit. */
  readonly unit?: string;
  /** Whether `number` is a detection limit, as in "<0.01". */
  readonly isLimit?: string;
  readonly isError?: string;
  /** For a source that can repeat a row: the id that its versions share, and whether this version voids them all. */
  readonly version?: { readonly id: string; readonly isRetracted: string };
}

export interface MeasurementTable {
  /** The table's name in the report. */
  readonly name: string;
  readonly file: Pick<OpenFile, 'scan'>;
  readonly columns: MeasurementColumns;
}

export type Vocabulary = 'loinc' | 'omop' | 'clif' | 'mimic';

/** An opened data set. */
export interface StandardDataSet {
  /** The built-in codes that the data set uses. */
  readonly vocabularies: readonly Vocabulary[];
  /** Fills the tables of `mappingTablesSql`. */
  loadStays(): Promise<void>;
  /** `localCodes` are the study's own, which take precedence over a row's standard code. */
  openMeasurementTables(localCodes: readonly string[]): Promise<MeasurementTable[]>;
}

export type DataSetOpener<Options> = (builder: CohortBuilder, options: Options) => Promise<StandardDataSet>;

/** Returns `file` with its rows replaced by the query that `createQuery` builds on them. */
export const transformRows = (
  file: Pick<OpenFile, 'scan'>,
  createQuery: (rowsSql: string) => string,
): Pick<OpenFile, 'scan'> => ({
  scan: (createStatement) => file.scan((rows) => createStatement(`(${createQuery(rows)})`)),
});

/** Returns SQL for the first of the columns `names` that `file` has, or else for NULL. */
export function getOptionalColumnSql(file: OpenFile, ...names: string[]): string {
  const name = names.find((candidate) => file.header.hasColumn(candidate));
  return name === undefined ? 'NULL::VARCHAR' : file.getColumnSql(name);
}

/** Returns SQL for `getOptionalColumnSql` as trimmed text, which is NULL if it is empty. */
export const getTextColumnSql = (file: OpenFile, ...names: string[]): string =>
  `nullif(trim(${getOptionalColumnSql(file, ...names)}::VARCHAR), '')`;

/** Returns SQL for whether the text `sql` is one of `values`, which may be empty. */
export const getMembershipSql = (sql: string, values: readonly (string | number)[]): string =>
  values.length === 0 ? 'false' : `${sql} IN (${values.map((value) => quoteLiteral(String(value)))})`;

/** Returns SQL for the seconds since 1970 of a time that may have a UTC offset. */
export const getInstantSecondsSql = (time: string): string => `epoch(TRY_CAST(${time} AS TIMESTAMPTZ))`;
