// The results of an hourly audit. Its headline metrics go into `performance` and the tables beside it.
import { defineTable, instanceLabels } from '../../storage/tables.ts';

/** Alert rates and event sensitivity on the test stays at a range of thresholds, for the model and for NEWS2. */
export const alertCurveTable = defineTable({
  name: 'alert_curve',
  labels: instanceLabels,
  columns: {
    /** `model` or `news2`. */
    scorer: 'VARCHAR',
    /** From 1, by rising threshold. */
    point: 'INTEGER',
    threshold: 'DOUBLE',
    /** Whether this is the model's deployed threshold. */
    deployed: 'BOOLEAN',
    /** After silencing. */
    alerts: 'INTEGER',
    alerts_per_100_patient_days: 'DOUBLE',
    stays: 'INTEGER',
    stays_alerted: 'INTEGER',
    events: 'INTEGER',
    events_caught: 'INTEGER',
    event_sensitivity: 'DOUBLE',
    /** The median over events caught, in hours. */
    lead_time: 'DOUBLE',
  },
  key: ['scorer', 'point'],
});

/** Counts of every stay and score: `stays-audited`, `scores-counted`, and each reason for exclusion. */
export const hourlyCountsTable = defineTable({
  name: 'hourly_counts',
  labels: instanceLabels,
  columns: { item: 'VARCHAR', count: 'INTEGER' },
  key: ['item'],
});

/** The `observed` suite: how a score behaved when real patients entered a critical zone. */
export const observedTable = defineTable({
  name: 'observed_episodes',
  labels: instanceLabels,
  columns: {
    attribute: 'VARCHAR',
    zone: 'VARCHAR',
    /** The number of episodes, and of the stays that contain them. */
    episodes: 'INTEGER',
    stays: 'INTEGER',
    /** The episodes that an alert followed, and the median hours until it did. */
    alerted: 'INTEGER',
    median_hours: 'DOUBLE',
    /** The episodes whose stay also has a normal control period. The counts below are among these. */
    matched: 'INTEGER',
    matched_stays: 'INTEGER',
    matched_alerted: 'INTEGER',
    controls_alerted: 'INTEGER',
    /** An alert followed the episode and not its control. */
    caught: 'INTEGER',
    /** The score went above the last one before the start. */
    rose: 'INTEGER',
    controls_rose: 'INTEGER',
    /** Means of the highest score after the start. */
    mean_risk: 'DOUBLE',
    control_risk: 'DOUBLE',
  },
  key: ['attribute', 'zone'],
});

/** Every score that a model gave the test stays. Exported as it is, it can be audited as a `score-log`. */
export const hourlyScoresTable = defineTable({
  name: 'hourly_scores',
  labels: instanceLabels,
  columns: {
    record: 'VARCHAR',
    /** Hours from admission. */
    time: 'DOUBLE',
    /** What the threshold applies to: the calibrated risk, or a repaired model's priority. */
    score: 'DOUBLE',
    /** The calibrated risk. Null for a score in points. */
    risk: 'DOUBLE',
  },
  key: ['record', 'time'],
});

/** The names of the metrics that an hourly audit adds to `performance`. */
export const hourlyMetrics = [
  'event-sensitivity',
  'lead-time',
  'alerts-per-100-patient-days',
  'patients-alerted-per-event-caught',
  'auroc-per-prediction',
  'auroc-per-stay',
  'predicted-to-observed-per-prediction',
  'news2-event-sensitivity',
  'event-sensitivity-over-news2',
  'scored-share',
] as const;
export type HourlyMetric = (typeof hourlyMetrics)[number];
