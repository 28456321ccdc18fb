// Before and after a repair. `before` is the same model without its `repair`, or without its `imbalance` method;
// it is trained for the purpose if the study lacks it. Every figure is a mean over instances, on the test split.
import { defineTable } from '../../storage/tables.ts';

const labels = { model: 'VARCHAR' } as const;

/** `offset`, `cases`, `monotone`, `guard`, or an imbalance method such as `smote`. */
const method = 'VARCHAR';

export const repairComparisonTable = defineTable({
  name: 'repair_comparison',
  labels,
  columns: {
    method,
    /** `own`: each model at its tuned threshold. `equal-alert-rate`: `after` alerts on as many test patients as `before`, if it can. */
    threshold: 'VARCHAR',
    /**
     * Cases: `used` and `unused` (families that the repair used, and the rest), `suite` (the one in `name`),
     * and `left-out` (the vital in `name`, on one more instance that was repaired without it).
     * Real patients: `patients`, and `critical-patients` (those whose present state is in a critical zone of the repair).
     */
    scope: 'VARCHAR',
    /** Empty unless the scope needs it. */
    name: 'VARCHAR',
    /**
     * Cases: `critical-caught`, `controls-alerted`. Patients: `auroc`, `auprc`, `brier`, `calibration-slope`,
     * `predicted-to-observed`, `alert-rate` and `sensitivity` (real events caught). Under `guard`, `before` is the
     * model's alerts alone, and the difference is what the rules add. Under `prediction`, `patients` has
     * `event-sensitivity` and `alerts-per-100-patient-days`, and `alert-rate` is the fraction of real episodes alerted.
     */
    metric: 'VARCHAR',
    before: 'DOUBLE',
    after: 'DOUBLE',
    /** `after` − `before`, and its 95% interval from resampling the same patients, or base records and donors, for both. */
    difference: 'DOUBLE',
    lower: 'DOUBLE',
    upper: 'DOUBLE',
    /** The number of real patients or base records in the row, and of their events. */
    records: 'INTEGER',
    events: 'INTEGER',
    /** Why a value or the interval is null. */
    reason: 'VARCHAR',
  },
  key: ['threshold', 'scope', 'name', 'metric'],
});

/** What each side would catch if its threshold were set to alert on the fraction `alert_rate` of the test patients. */
export const repairTradeOffTable = defineTable({
  name: 'repair_trade_off',
  labels,
  columns: {
    method,
    /** `before` or `after`. */
    side: 'VARCHAR',
    alert_rate: 'DOUBLE',
    /** `used`, `unused` or a suite's name for `critical-caught`; `patients` for the fraction of real events caught. */
    scope: 'VARCHAR',
    caught: 'DOUBLE',
    records: 'INTEGER',
  },
  key: ['side', 'alert_rate', 'scope'],
});
