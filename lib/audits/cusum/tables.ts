import { defineTable } from '../../storage/tables.ts';

const labels = { model: 'VARCHAR' } as const;

/** The chart's data since its reference period, which the next audit continues. A `week` is its Monday. */
export const cusumBinsTable = defineTable({
  name: 'cusum_bins',
  labels,
  columns: {
    period: 'VARCHAR',
    week: 'VARCHAR',
    bin: 'DOUBLE',
    score: 'DOUBLE',
    records: 'INTEGER',
    events: 'INTEGER',
  },
  key: ['period', 'week', 'bin'],
});

export const cusumPointsTable = defineTable({
  name: 'cusum_points',
  labels,
  columns: {
    week: 'VARCHAR',
    statistic: 'DOUBLE',
    /** Null in a week that has no part of the false-alarm budget. */
    control_limit: 'DOUBLE',
    records: 'INTEGER',
    events: 'INTEGER',
    expected: 'DOUBLE',
  },
  key: ['week'],
});

/** One row for each model. */
export const cusumChartsTable = defineTable({
  name: 'cusum_charts',
  labels,
  columns: {
    population: 'VARCHAR',
    /** The date of the baseline audit. The chart restarts when this or `population` changes. */
    baseline: 'VARCHAR',
    alarm_week: 'VARCHAR',
    change_week: 'VARCHAR',
    /** The rise in log odds that the next year would detect with 90% power. */
    detectable_shift: 'DOUBLE',
    /** Why there is no chart. */
    reason: 'VARCHAR',
  },
  key: ['population'],
});
