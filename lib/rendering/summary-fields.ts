// Schemas for the parts of summary.json that both lib/report and the audits use.
import { z } from 'zod';

/** Null if the number is suppressed or could not be computed. */
export const nullableNumber = z.number().nullable();

export const scopeFields = { cohort: z.string(), variant: z.string() };

/** A mean over instances or replicates, with its interval. */
export const estimateFields = {
  value: nullableNumber,
  low: nullableNumber.optional(),
  high: nullableNumber.optional(),
};

const feedFaultSchema = z.strictObject({
  ...scopeFields,
  kind: z.enum(['missing', 'unit', 'shift', 'stuck', 'category', 'volume', 'alert-rate']),
  /** The input variable. Null for the volume of admissions, and for a model's score or alert rate. */
  variable: z.string().nullable(),
  /** Set for a fault in a model's score or alert rate. */
  model: z.string().nullable(),
  /** The Monday of the week in which the fault began. Null if it is not known. */
  week: z.string().nullable(),
  /** The Monday of the week in which the fault ended. Null if it continues. */
  end_week: z.string().nullable(),
  /** Complete sentences, with small counts suppressed. The first one says what is wrong. */
  text: z.string(),
});

const modelChangeSchema = feedFaultSchema
  .pick({ cohort: true, variant: true, week: true, text: true })
  .extend({ model: z.string() });

export type FeedFaultSummary = z.output<typeof feedFaultSchema>;
export type ModelChangeSummary = z.output<typeof modelChangeSchema>;

/** The results of a re-audit's feed checks. Any entry in `feed_faults` fails the audit. */
export const feedFields = {
  feed_faults: z.array(feedFaultSchema).optional(),
  model_changes: z.array(modelChangeSchema).optional(),
};

/** The top-level keys that describe a re-audit's data. An audit writes them, and the trend page reads them. */
export const reAuditFields = {
  window: z
    .strictObject({
      ...scopeFields,
      admitted_from: z.string().nullable(),
      admitted_before: z.string().nullable(),
      days_without_data: nullableNumber,
    })
    .optional(),
};

/** The alarms of a re-audit's calibration charts. Any entry fails the audit. `week` is the Monday of the change. */
export const calibrationAlarmFields = {
  calibration_alarms: z
    .array(z.strictObject({ ...scopeFields, model: z.string(), week: z.string(), text: z.string() }))
    .optional(),
};
