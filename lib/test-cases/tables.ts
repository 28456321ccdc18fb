// The results of the responsiveness audit. `attribute` names a family of cases: one attribute (`heart-rate`),
// several joined by ` + `, or a condition (`shock`). Tables with a `record` column hold single patients and are
// not for sharing; in the others, `seeds` counts the base records (real patients) of a row.
import { defineTable, instanceLabels } from '../storage/tables.ts';

const cellColumns = { suite: 'VARCHAR', attribute: 'VARCHAR', zone: 'VARCHAR' } as const;

const countColumns = {
  critical: 'BOOLEAN',
  cases: 'INTEGER',
  alerted: 'INTEGER',
  /** The cases whose matched control alerts. */
  controls_alerted: 'INTEGER',
  /** The cases that alert while their control does not. */
  caught: 'INTEGER',
  mean_risk: 'DOUBLE',
} as const;

/** Means over base records. `alerted` and `caught` are fractions from 0 to 1. */
export const responseColumns = {
  seeds: 'INTEGER',
  mean_risk: 'DOUBLE',
  /** What the threshold applies to. It equals `mean_risk` unless the model's repair gives a priority. */
  mean_priority: 'DOUBLE',
  control_risk: 'DOUBLE',
  alerted: 'DOUBLE',
  caught: 'DOUBLE',
} as const;

/** Test sets are numbered from 1, and have disjoint base records. */
export const responsivenessTable = defineTable({
  name: 'responsiveness',
  labels: instanceLabels,
  columns: { test_set: 'INTEGER', ...cellColumns, ...countColumns },
  key: ['test_set', 'suite', 'attribute', 'zone'],
});

/** The same counts for each base record. `record` joins `predictions`. */
export const baseRecordResultsTable = defineTable({
  name: 'responsiveness_seeds',
  labels: instanceLabels,
  columns: {
    record: 'VARCHAR',
    test_set: 'INTEGER',
    ...cellColumns,
    /** For a transplanted episode: the donor's record, and its bands in `transplant_metrics`. Otherwise empty. */
    donor: 'VARCHAR',
    depth: 'VARCHAR',
    duration: 'VARCHAR',
    /** False in an advisory zone, which pooled metrics leave out. */
    counted: 'BOOLEAN',
    /** Whether the row enters the overall metrics. */
    headline: 'BOOLEAN',
    ...countColumns,
    control_risk: 'DOUBLE',
    /** The cases whose uncalibrated score is over 1% above their control's, and over 1% below it. */
    rises: 'INTEGER',
    falls: 'INTEGER',
    /** The steps away from normal that end in this zone, and those on which the score falls. */
    steps: 'INTEGER',
    wrong_way_steps: 'INTEGER',
    /** The cases that the paper's scheme labels, and those on which the alert agrees with the label. */
    labelled: 'INTEGER',
    correct: 'INTEGER',
  },
  key: ['record', 'suite', 'attribute', 'zone', 'donor'],
});

/**
 * Metrics over a model's instances, at four levels: `all` in `suite`, `attribute` or `zone` pools that level.
 * Suite `all` is the headline (see `selectHeadlineSuites`), and `synthetic` pools all but `transplant` and `gradient`.
 * Over critical zones, weighted as in `getStratumKey`: `critical-caught`, `critical-alerted`, `controls-alerted`, `risk-change`
 * (case minus control), `risk-rises`, `risk-falls`. Over cases or steps: `accuracy`, `wrong-way-steps`.
 * In the headline only: `attributes-not-tested`, a count.
 */
export const responsivenessMetricsTable = defineTable({
  name: 'responsiveness_metrics',
  labels: { model: 'VARCHAR' },
  columns: {
    ...cellColumns,
    metric: 'VARCHAR',
    value: 'DOUBLE',
    /** The standard deviation over `trials`, which are instances × test sets. */
    sd: 'DOUBLE',
    trials: 'INTEGER',
    /** A 95% interval from resampling base records and donors. */
    lower: 'DOUBLE',
    upper: 'DOUBLE',
    seeds: 'INTEGER',
    /** The real patients whose episodes were transplanted; null for other cases. */
    donors: 'INTEGER',
    /** True if the row has only advisory zones. */
    advisory: 'BOOLEAN',
    /** Why the value or its interval is null. */
    reason: 'VARCHAR',
  },
  key: ['suite', 'attribute', 'zone', 'metric'],
});

/** The results of suite `transplant` by band of `depth` and of `duration`. Attribute `all` pools a band's cases. */
export const episodeMetricsTable = defineTable({
  name: 'transplant_metrics',
  labels: { model: 'VARCHAR' },
  columns: {
    dimension: 'VARCHAR',
    band: 'VARCHAR',
    attribute: 'VARCHAR',
    /** `critical-caught`, `critical-alerted` or `controls-alerted`. */
    metric: 'VARCHAR',
    value: 'DOUBLE',
    lower: 'DOUBLE',
    upper: 'DOUBLE',
    seeds: 'INTEGER',
    donors: 'INTEGER',
    reason: 'VARCHAR',
  },
  key: ['dimension', 'band', 'attribute', 'metric'],
});

/**
 * The real test patients whose present state is in a zone, unmodified. `value` is the fraction of their records that
 * alert, as a mean over instances. Zone `all` pools an attribute; attribute `all` pools every attribute but the GCS.
 */
export const criticalPatientsTable = defineTable({
  name: 'critical_patients',
  labels: { model: 'VARCHAR' },
  columns: {
    attribute: 'VARCHAR',
    zone: 'VARCHAR',
    /** False for an advisory zone, which the pooled rows leave out. */
    counted: 'BOOLEAN',
    patients: 'INTEGER',
    records: 'INTEGER',
    value: 'DOUBLE',
    /** A 95% interval from resampling patients. */
    lower: 'DOUBLE',
    upper: 'DOUBLE',
  },
  key: ['attribute', 'zone'],
});

/** One verdict for each critical zone, over a model's instances. */
export const verdictsTable = defineTable({
  name: 'responsiveness_verdicts',
  labels: { model: 'VARCHAR' },
  columns: {
    ...cellColumns,
    /** `caught`, `partly-caught`, `below-threshold`, `blind`, `reversed` or `alerts-on-controls`. */
    verdict: 'VARCHAR',
  },
  key: ['suite', 'attribute', 'zone'],
});

/**
 * Each case of a family, averaged over base records. A risk curve has `x`; a pair grid has `x` and `y`, in the order of the
 * names in `attribute`; the full GCS grid has eye, motor and verbal in `x`, `y` and `z`.
 */
export const curvesTable = defineTable({
  name: 'responsiveness_curves',
  labels: instanceLabels,
  columns: {
    ...cellColumns,
    critical: 'BOOLEAN',
    /** In suite `ramp`: its name, such as `gradual` or `last-2h`, with the value reached in `x`. Otherwise `sustained`. */
    shape: 'VARCHAR',
    x: 'DOUBLE',
    y: 'DOUBLE',
    z: 'DOUBLE',
    ...responseColumns,
  },
  key: ['suite', 'attribute', 'zone', 'shape', 'x', 'y', 'z'],
});

/** Each zone of each attribute that the cohort has, and the training patients whose present state lay in it. */
export const zoneSupportTable = defineTable({
  name: 'zone_support',
  labels: {},
  columns: {
    attribute: 'VARCHAR',
    zone: 'VARCHAR',
    unit: 'VARCHAR',
    /** The zone's lowest and highest value within the range that is tested. */
    low: 'DOUBLE',
    high: 'DOUBLE',
    critical: 'BOOLEAN',
    source: 'VARCHAR',
    patients: 'INTEGER',
    events: 'INTEGER',
    /** For a critical zone: `supported`, `too-few-patients` or `no-excess-risk`. */
    support: 'VARCHAR',
    /** Whether it is a critical zone that counts in pooled metrics and in repairs. */
    counted: 'BOOLEAN',
  },
  key: ['attribute', 'zone'],
});

/** The prefix of `reason` when the cohort has an attribute but the model does not read it. */
export const UNREAD_ATTRIBUTE_REASON_PREFIX = 'The model does not read';

export const RECORDED_SCORES_REASON =
  'Only its recorded scores for real patients are available, and test cases require the model itself.';

export const FEW_DONORS_REASON = 'Too few test patients end the window in a critical zone.';

export const notTestedTable = defineTable({
  name: 'not_tested',
  labels: { model: 'VARCHAR' },
  columns: { suite: 'VARCHAR', attribute: 'VARCHAR', reason: 'VARCHAR' },
  key: ['suite', 'attribute'],
});

/** The selection of base records: the number of records that remain after each criterion. */
export const baseRecordFlowTable = defineTable({
  name: 'seed_flow',
  labels: {},
  columns: {
    /** The records from which the selection starts: `split`, `all records` or `records after <date>`. */
    source: 'VARCHAR',
    position: 'INTEGER',
    criterion: 'VARCHAR',
    records: 'INTEGER',
  },
  key: ['source', 'position'],
});
