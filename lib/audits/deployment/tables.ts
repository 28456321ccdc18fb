import { defineTable, instanceLabels } from '../../storage/tables.ts';

/** `model` is the learner that the scenario trains. */
const labels = { model: 'VARCHAR' } as const;

const armColumns = {
  /** `retraining`, `future-model` or `concurrent`. */
  scenario: 'VARCHAR',
  /** What the evaluated model predicts. `concurrent` has one for each live model, such as `coin-flip-1`. */
  outcome: 'VARCHAR',
  /** `none`, `feature`, `drop`, `weighting`, `holdout`, `corrected`, `never-retrained`, `fixed-alert-rate` or `rescore`. */
  mitigation: 'VARCHAR',
  /**
   * The fraction of true alerts whose outcome is averted; in `concurrent`, the fraction of predictions acted on.
   * The baseline, `none` at rate 0, is always present.
   */
  rate: 'DOUBLE',
  /** From 1, the model fitted before any was live. Only `retraining` has more than one. */
  round: 'INTEGER',
} as const;

const evaluationColumns = {
  /** `current`: held-out rows of the training period. `prospective`: all later rows. */
  period: 'VARCHAR',
  /** `recorded`: the labels that the hospital would see. `untreated`: those had no model been live. */
  truth: 'VARCHAR',
} as const;

const evaluationKey = ['scenario', 'outcome', 'mitigation', 'rate', 'round', 'period', 'truth'] as const;

/**
 * Metrics of every scenario: those of the `performance` table, such as `auroc` and `specificity`,
 * and `predicted-observed` (mean risk ÷ event rate). The last round of `retraining` and `future-model` adds
 * `specificity-at-equal-sensitivity` and `sensitivity-at-equal-alert-rate`.
 *
 * Counts of `retraining` and `future-model`, equal under both truths, over all rows so far (`current`) or
 * still to come (`prospective`): `inversions`, `outcomes-averted`, `outcomes-caused` (by neglect or a false alert),
 * `outcomes-not-averted` (the expected cost of withholding), `preventable` (shown alerts whose outcome could
 * be averted), `alerted-events` (by untreated outcome), `alerts-raised` (shown), `acted-on`, `scored` and `withheld`.
 * `corrected` adds `estimated-rate`, `estimated-neglect` and `estimated-heterogeneity` (1 if the effect is not uniform).
 *
 * Of `concurrent`: `predictions`, `invalid-predictions`, `invalid-share`, `effective-accuracy` and `rescores`.
 */
export const deploymentTable = defineTable({
  name: 'deployment',
  labels,
  columns: {
    ...armColumns,
    /** From 1. Within one, all arms use the same split and random numbers. */
    replicate: 'INTEGER',
    ...evaluationColumns,
    metric: 'VARCHAR',
    value: 'DOUBLE',
    /** Why `value` is null. */
    reason: 'VARCHAR',
  },
  key: [...evaluationKey, 'replicate', 'metric'],
});

/** Means over replicates, with 95% t intervals, which are null with a single replicate. */
export const deploymentIntervalsTable = defineTable({
  name: 'deployment_intervals',
  labels,
  columns: {
    ...armColumns,
    ...evaluationColumns,
    metric: 'VARCHAR',
    /** The number of replicates in which the metric is defined. */
    replicates: 'INTEGER',
    mean: 'DOUBLE',
    low: 'DOUBLE',
    high: 'DOUBLE',
    /** The paired difference from the baseline: the effect of deployment. */
    change: 'DOUBLE',
    change_low: 'DOUBLE',
    change_high: 'DOUBLE',
    /** The paired difference from `none` at the same rate: the effect of the mitigation. */
    gain: 'DOUBLE',
    gain_low: 'DOUBLE',
    gain_high: 'DOUBLE',
    /** Why some replicates, or all, are undefined. */
    reason: 'VARCHAR',
  },
  key: [...evaluationKey, 'metric'],
});

/** The last round's calibration curve, by decile of predicted risk, as means over replicates. */
export const deploymentCalibrationTable = defineTable({
  name: 'deployment_calibration',
  labels,
  columns: {
    ...armColumns,
    ...evaluationColumns,
    /** From 1, the lowest risks. */
    bin: 'INTEGER',
    /** Real patients in one replicate, so small counts must be hidden. */
    records: 'DOUBLE',
    events: 'DOUBLE',
    predicted: 'DOUBLE',
    observed: 'DOUBLE',
  },
  key: [...evaluationKey, 'bin'],
});

/** For choosing a holdout: the cost and the statistical power of each size, over the whole time that a model is live. */
export const deploymentHoldoutTable = defineTable({
  name: 'deployment_holdout',
  labels,
  columns: {
    scenario: 'VARCHAR',
    rate: 'DOUBLE',
    /** The fraction of patients whose score is withheld. */
    share: 'DOUBLE',
    /** Expected values, not counts of real patients. */
    withheld: 'DOUBLE',
    outcomes_not_averted: 'DOUBLE',
    /** Half the width of a 95% interval for the fraction of alerted outcomes that are averted. */
    rate_margin: 'DOUBLE',
    /** The probability that comparing shown with withheld patients detects the effect, at the 5% level. */
    power: 'DOUBLE',
  },
  key: ['scenario', 'rate', 'share'],
});

/** Caveats to show beside a scenario's results. */
export const deploymentNotesTable = defineTable({
  name: 'deployment_notes',
  labels,
  columns: {
    scenario: 'VARCHAR',
    /** `skipped` (the scenario has no results), `already-live`, `time-order`, `follow-up`, `no-follow-up`, `ward`, `ethics` or `rescore`. */
    topic: 'VARCHAR',
    note: 'VARCHAR',
  },
  key: ['scenario', 'topic'],
});

/** An audited model's performance on the test split of a cohort that has a `log`, corrected for interventions. */
export const correctedPerformanceTable = defineTable({
  name: 'corrected_performance',
  labels: instanceLabels,
  columns: {
    /** `recorded`; `corrected` if the log has a holdout; `weighting` if it has actions; failing both, `assumed`. */
    method: 'VARCHAR',
    /** Under `assumed`, the fraction of alerted outcomes taken to have been averted; otherwise 0. */
    assumed_rate: 'DOUBLE',
    /** `auroc`, `sensitivity`, `specificity`, `precision`, `event-rate` or `predicted-observed`. `corrected` adds `uniform-effect-p-value`. */
    metric: 'VARCHAR',
    value: 'DOUBLE',
    /** A 95% interval, from resampling patients. */
    low: 'DOUBLE',
    high: 'DOUBLE',
    /** Why `value` is null. */
    reason: 'VARCHAR',
    /** What must be true for `value` to be the performance on untreated outcomes. */
    assumptions: 'VARCHAR',
  },
  key: ['method', 'assumed_rate', 'metric'],
});
