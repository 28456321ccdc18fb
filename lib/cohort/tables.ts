// The result tables that describe a cohort. Apart from the flow, they cover included records only.
import { defineTable } from '../storage/tables.ts';

/** The row with `position` 0 counts every record in the source. Each later `step` is an exclusion criterion. */
export const cohortFlow = defineTable({
  name: 'cohort_flow',
  labels: {},
  columns: {
    position: 'INTEGER',
    step: 'VARCHAR',
    /** The number of records that remain after the step. */
    records: 'INTEGER',
    /** The number of those records that have the predicted outcome. */
    events: 'INTEGER',
    /** The patients with the outcome, and without it. A patient's source records in a class share a weight of 1. */
    event_patients: 'DOUBLE',
    non_event_patients: 'DOUBLE',
  },
  key: ['position'],
});

export const cohortOutcomes = defineTable({
  name: 'cohort_outcomes',
  labels: {},
  columns: {
    outcome: 'VARCHAR',
    /** Whether models predict this outcome. */
    predicted: 'BOOLEAN',
    /** The number of records for which the outcome is known. */
    records: 'INTEGER',
    events: 'INTEGER',
  },
  key: ['outcome'],
});

export const cohortVariables = defineTable({
  name: 'cohort_variables',
  labels: {},
  columns: {
    position: 'INTEGER',
    variable: 'VARCHAR',
    attribute: 'VARCHAR',
    /** The display name: the attribute's label, or else the variable's name. */
    label: 'VARCHAR',
    unit: 'VARCHAR',
    /** `channel` (measured repeatedly) or `fact` (a static feature). */
    kind: 'VARCHAR',
    /** How many categories it has; null for a number. */
    categories: 'INTEGER',
    /** Whether trained models read it. */
    input: 'BOOLEAN',
    /** The numbers of records with and without a value in the window that models see. */
    measured: 'INTEGER',
    missing: 'INTEGER',
    /** Values in the source, including those counted below. */
    readings: 'INTEGER',
    /** Dropped because the value or its time could not be read. */
    unreadable: 'INTEGER',
    /** Dropped because they were measured before the window. */
    before_window: 'INTEGER',
    /** Beyond the attribute's outlier range: dropped, unless cleaning is off. */
    out_of_range: 'INTEGER',
    /** Between its valid and outlier ranges: clamped to the valid range, unless cleaning is off. */
    clamped: 'INTEGER',
    /** Dropped in favour of a larger value at the same time, in the formats that keep only one. */
    superseded: 'INTEGER',
    /** Results such as `<0.01`, which are read as the detection limit. It covers excluded records too. */
    at_limit: 'INTEGER',
  },
  key: ['variable'],
});

/**
 * The distribution of each variable that is an attribute or a model input, by outcome. A record counts once,
 * with its mean over the window. The first and last bins also hold the 1% of records beyond either end.
 */
export const cohortHistograms = defineTable({
  name: 'cohort_histograms',
  labels: {},
  columns: {
    variable: 'VARCHAR',
    bin: 'INTEGER',
    /** The bin runs from `low` up to but not including `high`. Both are null for a category. */
    low: 'DOUBLE',
    high: 'DOUBLE',
    /** For a variable whose categories have no order. Those of ten records or fewer are pooled as "(other)". */
    category: 'VARCHAR',
    records: 'INTEGER',
    /** The number of those records that have the predicted outcome. */
    events: 'INTEGER',
    /**
     * The patients with the outcome, and without it. A patient's records in a class share a weight of 1, so a sum
     * over bins never exceeds the number of distinct patients in them.
     */
    event_patients: 'DOUBLE',
    non_event_patients: 'DOUBLE',
  },
  key: ['variable', 'bin'],
});

/** Summaries of each numeric variable of `cohort_histograms`, over the same values. */
export const cohortCharacteristics = defineTable({
  name: 'cohort_characteristics',
  labels: {},
  columns: {
    variable: 'VARCHAR',
    /** `all`, `event` or `no-event`. */
    population: 'VARCHAR',
    /** The records that have a value, and their distinct patients. */
    measured: 'INTEGER',
    patients: 'INTEGER',
    mean: 'DOUBLE',
    sd: 'DOUBLE',
    /** The quartiles, by linear interpolation. */
    q1: 'DOUBLE',
    median: 'DOUBLE',
    q3: 'DOUBLE',
  },
  key: ['variable', 'population'],
});

/** Rows of the source's tables that belong to no record or could not be read. */
export const cohortDropped = defineTable({
  name: 'cohort_dropped',
  labels: {},
  columns: { position: 'INTEGER', source: 'VARCHAR', reason: 'VARCHAR', rows: 'INTEGER' },
  key: ['position'],
});

/** Caveats about the cohort, which the report shows. */
export const cohortNotes = defineTable({
  name: 'cohort_notes',
  labels: {},
  columns: {
    position: 'INTEGER',
    /** Such as `synthetic`, `time-order`, `cleaning`, `window` or `outcome`. */
    topic: 'VARCHAR',
    /** Whole sentences, with no counts of patients. */
    note: 'VARCHAR',
  },
  key: ['position'],
});

/** The first and last admission, as ISO times. It has no row if the cohort has no dates. */
export const cohortPeriod = defineTable({
  name: 'cohort_period',
  labels: {},
  columns: { first_admitted: 'VARCHAR', last_admitted: 'VARCHAR' },
  key: [],
});

export const cohortTables = [
  cohortPeriod,
  cohortFlow,
  cohortOutcomes,
  cohortVariables,
  cohortHistograms,
  cohortDropped,
  cohortNotes,
];

/** One row, in a re-audit. */
export const auditWindowTable = defineTable({
  name: 'audit_window',
  labels: {},
  columns: {
    /** The window's limits as ISO times, the first included and the second not; null if the extract has no dates. */
    admitted_from: 'VARCHAR',
    admitted_before: 'VARCHAR',
    /** From the newest admission to the audit or, if longer, from the newest with an outcome to the window's end. */
    days_without_data: 'DOUBLE',
  },
  key: [],
});
