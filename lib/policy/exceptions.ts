// A recorded exception waives a rule until it expires.
import { z } from 'zod';

export const exceptionOptions = z.strictObject({
  reason: z.string().min(1).max(300).describe('Why the rule is waived.'),
  approver: z.string().min(1).max(100).describe('Who approved that.'),
  expires: z.iso.date().describe('The last day on which it applies, such as 2027-12-31.'),
});

/** `expired` is set when a run is planned, so that the run's results do not depend on when they are gathered. */
export type RuleException = z.output<typeof exceptionOptions> & { readonly expired?: true };

/** Marks the exceptions that have expired by `auditTime`, an ISO date or time. */
export const markExpiredExceptions = <Rule extends { readonly exception?: RuleException }>(
  rules: readonly Rule[],
  auditTime = Temporal.Now.plainDateISO().toString(),
): Rule[] =>
  rules.map((rule) =>
    rule.exception && rule.exception.expires < auditTime.slice(0, 10)
      ? { ...rule, exception: { ...rule.exception, expired: true } }
      : rule,
  );
