// The verdict for a CI server. It gives no values, which for a small group could identify a patient.
import { escape as escapeMarkup } from 'html-escaper';
import type { RuleResult } from './result.ts';

/** XML cannot hold control characters, even escaped. */
const escapeXml = (value: string): string => escapeMarkup(value.replace(/[\p{Cc}\p{Cs}\ufffe\uffff]/gu, ' '));

function formatTestCase(result: RuleResult, hasSeveralScopes: boolean): string {
  const { cohort, variant, model, rule, metric, scope, min, max, value, reason, passed, inconclusive } =
    result;
  const limits = [min !== null && `at least ${min}`, max !== null && `at most ${max}`]
    .filter(Boolean)
    .join(' and ');
  const subject = [...(hasSeveralScopes ? [cohort, variant] : []), model ?? 'no model'].join('.');
  const name = `${rule}. ${metric}${scope && ` (${scope})`} is ${limits}`;
  const inconclusiveNote = inconclusive
    ? `Inconclusive: ${value === null ? reason : 'its interval includes the limit.'}`
    : '';
  // A reason such as "Every record has the event" would reveal a small group's outcome.
  const cause = result.records === null ? reason : 'See the report.';
  const failureMessage =
    value === null ? `It could not be computed. ${cause}` : `${metric} is not ${limits}. ${inconclusiveNote}`;
  const note = result.excepted ? 'It fails, and passes by a recorded exception.' : inconclusiveNote;
  const body = passed
    ? note && `<system-out>${escapeXml(note)}</system-out>`
    : `<failure message="${escapeXml(failureMessage.trim())}"/>`;
  return `    <testcase classname="${escapeXml(subject)}" name="${escapeXml(name)}">${body}</testcase>`;
}

/** A result of the audit named `audit` that fails the run without a policy rule. */
export interface AuditFailure {
  readonly audit: string;
  readonly message: string;
}

const formatAuditFailure = ({ audit, message }: AuditFailure, index: number): string =>
  `    <testcase classname="${escapeXml(audit)}" name="failure ${index + 1}"><failure message="${escapeXml(message)}"/></testcase>`;

export function formatJunitReport(
  studyName: string,
  results: readonly RuleResult[],
  auditFailures: readonly AuditFailure[] = [],
): string {
  const hasSeveralScopes = results.some(
    ({ cohort, variant }) => cohort !== results[0].cohort || variant !== results[0].variant,
  );
  const failureCount = auditFailures.length + results.filter(({ passed }) => !passed).length;
  const counts = `tests="${auditFailures.length + results.length}" failures="${failureCount}" errors="0"`;
  return [
    '<?xml version="1.0" encoding="UTF-8"?>',
    `<testsuites name="crashcart" ${counts}>`,
    `  <testsuite name="${escapeXml(studyName)}" ${counts} skipped="0">`,
    ...auditFailures.map(formatAuditFailure),
    ...results.map((result) => formatTestCase(result, hasSeveralScopes)),
    '  </testsuite>',
    '</testsuites>\n',
  ].join('\n');
}
