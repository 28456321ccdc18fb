// The evaluation tables that accompany `performance`. All are measured on the test split.
import { defineTable, instanceLabels } from '../storage/tables.ts';
import { patientCountColumns } from './patient-counts.ts';

const estimateColumns = {
  metric: 'VARCHAR',
  value: 'DOUBLE',
  /** The ends of a bootstrap interval by patient; 95% unless the study sets `evaluation.confidence`. */
  lower: 'DOUBLE',
  upper: 'DOUBLE',
  /** Why the value or its interval is null. */
  reason: 'VARCHAR',
} as const;

const subgroupColumns = {
  /** The column that defines the subgroups, such as `sex`. */
  grouping: 'VARCHAR',
  /** One of its values or bands, such as `F`, `65 to under 80` or `missing`. Small ones are pooled, unnamed. */
  subgroup: 'VARCHAR',
  /** The subgroup's index in its grouping, from 1. */
  position: 'INTEGER',
} as const;

/**
 * Each metric of `performance` but `threshold`, with its interval. Both tables also have `calibration-slope`,
 * `calibration-intercept`, `predicted-to-observed`, `net-benefit`, `alerts-per-100` and `alerts-per-event-caught`.
 */
export const intervalsTable = defineTable({
  name: 'performance_intervals',
  labels: instanceLabels,
  columns: {
    split: 'VARCHAR',
    records: 'INTEGER',
    events: 'INTEGER',
    ...estimateColumns,
    ...patientCountColumns,
  },
  key: ['split', 'metric'],
});

/** The calibration curve, in up to ten bins of about equal size. A points score has no rows. */
export const calibrationTable = defineTable({
  name: 'calibration',
  labels: instanceLabels,
  columns: {
    /** From 1, by rising risk. */
    bin: 'INTEGER',
    records: 'INTEGER',
    events: 'INTEGER',
    mean_risk: 'DOUBLE',
    /** events ÷ records, and its bootstrap interval. */
    observed: 'DOUBLE',
    lower: 'DOUBLE',
    upper: 'DOUBLE',
    /** The patients with the outcome, and without it. A patient's records in a class share a weight of 1. */
    event_patients: 'DOUBLE',
    non_event_patients: 'DOUBLE',
  },
  key: ['bin'],
});

/** Two models on their common test records. `value` is `model` minus `other`, each a mean over its instances. */
export const comparisonsTable = defineTable({
  name: 'comparisons',
  labels: { model: 'VARCHAR', other: 'VARCHAR' },
  columns: {
    records: 'INTEGER',
    events: 'INTEGER',
    model_value: 'DOUBLE',
    other_value: 'DOUBLE',
    ...estimateColumns,
    /** Two-sided, from the same resamples. */
    p_value: 'DOUBLE',
  },
  key: ['metric'],
});

/** The metrics of `performance_intervals` within each subgroup, at the model's one threshold. */
export const subgroupPerformanceTable = defineTable({
  name: 'subgroup_performance',
  labels: instanceLabels,
  columns: {
    ...subgroupColumns,
    records: 'INTEGER',
    events: 'INTEGER',
    ...estimateColumns,
    ...patientCountColumns,
  },
  key: ['grouping', 'subgroup', 'metric'],
});

/** The overall value minus the subgroup's that is expected if a given score means the same risk in every subgroup. */
export const caseMixTable = defineTable({
  name: 'subgroup_case_mix',
  labels: instanceLabels,
  columns: { grouping: 'VARCHAR', subgroup: 'VARCHAR', metric: 'VARCHAR', expected_gap: 'DOUBLE' },
  key: ['grouping', 'subgroup', 'metric'],
});

/** `critical-caught` among the test cases that are generated from each subgroup's base records. */
export const subgroupResponsivenessTable = defineTable({
  name: 'subgroup_responsiveness',
  labels: instanceLabels,
  columns: { ...subgroupColumns, seeds: 'INTEGER', ...estimateColumns },
  key: ['grouping', 'subgroup', 'metric'],
});

/** How each imported model was audited. */
export const importedModelsTable = defineTable({
  name: 'imported_models',
  labels: instanceLabels,
  columns: {
    kind: 'VARCHAR',
    /** `probability`, `percent`, `logit` or `points`. Unless recalibrated, a points score's `risk` is its points. */
    scale: 'VARCHAR',
    recalibrated: 'BOOLEAN',
    /** The number of records on which it was evaluated. */
    records: 'INTEGER',
    /** The number of records excluded because it may have been trained on them. */
    records_before_cutoff: 'INTEGER',
    /** The reference rows that it reproduced; 0 if the study gave none, so that the import is unverified. */
    reference_rows: 'INTEGER',
    largest_reference_gap: 'DOUBLE',
  },
  key: [],
});

/** One row for each rule and each result that it evaluates. */
export const policyTable = defineTable({
  name: 'policy',
  labels: {},
  columns: {
    cohort: 'VARCHAR',
    variant: 'VARCHAR',
    /** The rule's index in the study's `policy`, from 1. */
    rule: 'INTEGER',
    /** Null if no result matches the rule. */
    model: 'VARCHAR',
    /** The other selectors of the result, such as `sex = F` or `zone = tachycardia`; empty if there are none. */
    scope: 'VARCHAR',
    min: 'DOUBLE',
    max: 'DOUBLE',
    /** `value` is the mean over instances or replicates. */
    ...estimateColumns,
    /** False also when the metric could not be computed. The policy passes if every row does. */
    passed: 'BOOLEAN',
    /** True if the row passes only because the rule has an exception that has not expired. */
    excepted: 'BOOLEAN',
    /** Whether the interval contains `min` or `max`. */
    inconclusive: 'BOOLEAN',
    /** The number of real patients in the estimate, if available, so that small groups can be suppressed. */
    records: 'INTEGER',
  },
  key: ['cohort', 'variant', 'rule', 'model', 'scope'],
});
