import { defineTable } from '../../storage/tables.ts';

/** Each input's distribution over its deciles or categories, against which later audits measure drift. */
export const inputBinsTable = defineTable({
  name: 'input_bins',
  labels: {},
  columns: {
    variable: 'VARCHAR',
    bin: 'INTEGER',
    /** A number's bin holds values up to and including this. Null for the last bin, and for a category. */
    upper: 'DOUBLE',
    category: 'VARCHAR',
    records: 'INTEGER',
  },
  key: ['variable', 'bin'],
});

export const inputMetricsTable = defineTable({
  name: 'input_metrics',
  labels: {},
  columns: {
    variable: 'VARCHAR',
    /** `input-drift`, the population stability index against the baseline audit, or `missing-share`. */
    metric: 'VARCHAR',
    value: 'DOUBLE',
    reason: 'VARCHAR',
    /** The number of records from which `value` is computed. */
    records: 'INTEGER',
    /** The distinct patients with a value or, for `missing-share`, in the smaller non-empty group with or without one. */
    fewest_patients: 'INTEGER',
  },
  key: ['variable', 'metric'],
});
