import { getMetricLabel } from '../../evaluation/report/metrics.ts';
import { formatCount } from '../../rendering/format.ts';
import { DAY_MS, parseDaysToMilliseconds, type ReAuditOptions } from '../../study/re-audit-options.ts';
import type { Summary } from '../summary-file.ts';
import { type AuditRecord, countDaysWithoutData } from './history.ts';

export interface Alert {
  readonly kind:
    | 'feed-fault'
    | 'data-stopped'
    | 'audit-failed'
    | 'model-changed'
    | 'calibration-changed'
    | 'policy-failed';
  /** Its first sentence says what is wrong. */
  readonly text: string;
  /** The policy checks that failed, except those whose values are suppressed. */
  readonly policy?: Summary['policy'];
}

type PolicyCheck = Summary['policy'][number];

const MAX_DESCRIBED_CHECKS = 3;

function describeCheck({ metric, model, scope, value, min, max }: PolicyCheck): string {
  const subject = `${getMetricLabel(metric)}${model && ` for ${model}`}${scope && ` (${scope})`}`;
  if (value === null) return `${subject} could not be computed, which fails the policy.`;
  const isTooLow = max === null || (min !== null && value < (min + max) / 2);
  return `${subject} is ${isTooLow ? `below the policy's minimum of ${min}` : `above the policy's maximum of ${max}`}.`;
}

/** A verdict on a suppressed value bounds a small count, so such a check is only counted. */
function createPolicyAlert(failedChecks: readonly PolicyCheck[]): Alert {
  const policy = failedChecks.filter(({ hidden }) => !hidden);
  const sentences = policy.slice(0, MAX_DESCRIBED_CHECKS).map(describeCheck);
  if (sentences.length < failedChecks.length)
    sentences.push(`The policy failed ${formatCount(failedChecks.length, 'check')}, which the report lists.`);
  return { kind: 'policy-failed', text: sentences.join(' '), policy };
}

/**
 * Lists the notifications for `audit`, with faults in the data before those of the model. They contain only
 * aggregates, and never an error message.
 */
export function listAlerts(
  history: readonly AuditRecord[],
  audit: AuditRecord,
  { stale_after }: Pick<ReAuditOptions, 'stale_after'>,
): Alert[] {
  if (audit.isWindowEmpty)
    return [{ kind: 'data-stopped', text: 'No admission lies in the audit window, so there is no verdict.' }];
  const summary = audit.published?.summary;
  const createAlerts = (kind: Alert['kind'], findings: readonly { text: string }[] = []): Alert[] =>
    findings.map(({ text }) => ({ kind, text }));
  const alerts = createAlerts('feed-fault', summary?.feed_faults);
  const daysWithoutData = countDaysWithoutData(history, audit) ?? 0;
  if (daysWithoutData * DAY_MS > parseDaysToMilliseconds(stale_after)) {
    alerts.push({
      kind: 'data-stopped',
      text: `No new data has arrived for ${formatCount(Math.floor(daysWithoutData), 'day')}.`,
    });
  }
  if (!summary?.complete)
    alerts.push({ kind: 'audit-failed', text: 'The audit did not finish, so the policy has no verdict.' });
  alerts.push(
    ...createAlerts('model-changed', summary?.model_changes),
    ...createAlerts('calibration-changed', summary?.calibration_alarms),
  );
  const failedChecks = summary?.policy.filter(({ passed }) => !passed) ?? [];
  return failedChecks.length > 0 ? [...alerts, createPolicyAlert(failedChecks)] : alerts;
}
