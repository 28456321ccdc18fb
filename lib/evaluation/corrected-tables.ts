// The estimates that policies evaluate when the cohort has a `log`: performance had no model been live.
import { defineTable, instanceLabels } from '../storage/tables.ts';
import { comparisonsTable } from './tables.ts';

const methodColumns = {
  /** The best method that the log supports: `corrected` or `holdout`, else `weighting`, else `assumed`. */
  method: 'VARCHAR',
  /** Under `assumed`, the fraction of alerted outcomes taken to have been averted; otherwise 0. */
  assumed_rate: 'DOUBLE',
} as const;

/** Each metric that depends on outcomes, corrected for treatment. `records` and `events` are as recorded. */
export const correctedEstimatesTable = defineTable({
  name: 'corrected_estimates',
  labels: instanceLabels,
  columns: {
    ...methodColumns,
    /** Both are empty for the whole test split. */
    grouping: 'VARCHAR',
    subgroup: 'VARCHAR',
    split: 'VARCHAR',
    records: 'INTEGER',
    events: 'INTEGER',
    metric: 'VARCHAR',
    value: 'DOUBLE',
    lower: 'DOUBLE',
    upper: 'DOUBLE',
    reason: 'VARCHAR',
  },
  key: ['method', 'assumed_rate', 'grouping', 'subgroup', 'metric'],
});

/** The rows of `comparisons` at each assumed rate, or under the one method that identifies the effect. */
export const correctedComparisonsTable = defineTable({
  name: 'corrected_comparisons',
  labels: comparisonsTable.labels,
  columns: { ...methodColumns, ...comparisonsTable.columns },
  key: ['method', 'assumed_rate', 'metric'],
});

/** Starts the `reason` of each policy result that is corrected for treatment. */
export const CORRECTED_REASON_PREFIX = 'Corrected for treatment';

const OUTCOME_FREE_METRICS = new Set<string | null>([
  'threshold',
  'alert-rate',
  'alerts-per-100',
  'alerts-per-100-patient-days',
  'scored-share',
]);

/** Whether a correction for treatment applies to `metric`. */
export const dependsOnOutcomes = (metric: string | null): boolean => !OUTCOME_FREE_METRICS.has(metric);
