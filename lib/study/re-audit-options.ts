import { z } from 'zod';
import { inputPathSchema } from '../storage/input-path.ts';
import { notificationKeys } from './notification-options.ts';

export const DAY_MS = 86_400_000;

const days = z.string().regex(/^\d{1,5}d$/, 'Give a number of days, such as 90d');

export const parseDaysToMilliseconds = (span: string): number => Number.parseInt(span, 10) * DAY_MS;

export const reAuditOptions = z
  .strictObject({
    window: days
      .optional()
      .describe(
        'How many days of admissions each audit covers. Default: 365d, or the whole extract if it has no dates.',
      ),
    follow_up: days
      .default('30d')
      .describe(
        "How long an outcome can take to be known. The window ends this long before the audit, or the outcome's horizon if that is longer.",
      ),
    stale_after: days
      .default('30d')
      .describe('Data has stopped arriving when its newest record is older than this.'),
    frozen: inputPathSchema
      .optional()
      .describe("The results directory of the run that trained the study's models. Default: results/<name>."),
    baseline: z
      .string()
      .optional()
      .describe(
        'The audit that change is measured from, by the name of its directory. Default: the first complete one.',
      ),
    accepted_changes: z
      .record(z.string(), z.iso.date())
      .optional()
      .describe(
        "Intended changes of the feed, such as { lactate: 2026-09-07 }. A change of that variable, of that model's scores or of `volume` is no fault if its week began on or before the date.",
      ),
    false_alarm_rate: z
      .number()
      .min(0.01)
      .max(0.5)
      .default(0.1)
      .describe(
        'The highest probability of any false alarm in a year of audits. The feed checks get 30% of it, the calibration chart 40% and the `change_from` rules 30%.',
      ),
    ...notificationKeys,
  })
  .refine(({ notify, smtp }) => smtp || !notify?.some(({ email }) => email), {
    path: ['notify'],
    error: 'An `email` needs the mail server. Give it in `re_audit.smtp`',
  });

export type ReAuditOptions = z.output<typeof reAuditOptions>;
