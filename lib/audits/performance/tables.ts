import { defineTable, instanceLabels } from '../../storage/tables.ts';

/** Net benefit, in true alerts for each patient, at thresholds from 0.01 to 0.99. Alerting on nobody has 0. */
export const decisionCurveTable = defineTable({
  name: 'decision_curve',
  labels: instanceLabels,
  columns: {
    /** The risk at which acting and not acting are thought equally good. */
    threshold: 'DOUBLE',
    /** Of alerting at that risk. A points score has no risk, so it alerts at its deployed threshold throughout. */
    net_benefit: 'DOUBLE',
    /** Of alerting on everybody. */
    alert_all: 'DOUBLE',
    /** The records that alert at that risk, with the event and without. */
    true_alerts: 'INTEGER',
    false_alerts: 'INTEGER',
    /** The patients in the smallest non-empty confusion cell. A patient's records in a class share a weight of 1. */
    fewest_patients: 'DOUBLE',
  },
  key: ['threshold'],
});

/** Up to 200 points of the ROC and precision-recall curves on the test split. At the last, every record alerts. */
export const operatingCurveTable = defineTable({
  name: 'operating_curve',
  labels: instanceLabels,
  columns: {
    /** Both are empty for the whole test split. Subgroups have the same points. */
    grouping: 'VARCHAR',
    subgroup: 'VARCHAR',
    /** The subgroup's index in its grouping, from 1. */
    position: 'INTEGER',
    /** From 1, by falling threshold. */
    point: 'INTEGER',
    /** The lowest risk, or priority, that alerts. */
    threshold: 'DOUBLE',
    /** Whether these are the alerts of the model's own threshold. */
    deployed: 'BOOLEAN',
    sensitivity: 'DOUBLE',
    specificity: 'DOUBLE',
    precision: 'DOUBLE',
    alert_rate: 'DOUBLE',
    /** The records that alert, with the event and without. */
    true_alerts: 'INTEGER',
    false_alerts: 'INTEGER',
    /** The same in patients. A patient's records in a class share a weight of 1. */
    true_alert_patients: 'DOUBLE',
    false_alert_patients: 'DOUBLE',
  },
  key: ['grouping', 'position', 'subgroup', 'point'],
});

/** With `evaluation.importance`, the fall in test AUROC when a variable is permuted: its mean and standard deviation. */
export const importanceTable = defineTable({
  name: 'importance',
  labels: instanceLabels,
  columns: { variable: 'VARCHAR', auroc_loss: 'DOUBLE', sd: 'DOUBLE' },
  key: ['variable'],
});
