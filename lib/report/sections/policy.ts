import { CORRECTED_REASON_PREFIX } from '../../evaluation/corrected-tables.ts';
import { readTestMeasures } from '../../evaluation/report/measures.ts';
import { getMetricFormatter, getMetricLabel } from '../../evaluation/report/metrics.ts';
import { policyTable } from '../../evaluation/tables.ts';
import { CHANGE_SCOPE } from '../../policy/change.ts';
import { findDisparityGrouping } from '../../policy/disparity.ts';
import type { RuleException } from '../../policy/exceptions.ts';
import type { Rule } from '../../policy/rules.ts';
import {
  formatCount,
  formatExactPercent,
  formatList,
  formatMeasurement,
  formatPercent,
  type NumberFormatter,
  SUPPRESSED_LABEL,
} from '../../rendering/format.ts';
import { type Content, html, renderBadge } from '../../rendering/html.ts';
import type { Measure } from '../../rendering/measure.ts';
import type { Results, Row } from '../../rendering/results.ts';
import { type Finding, filterRows, type SectionLoader } from '../../rendering/section.ts';
import { isSmallCount, revealsSmallCount } from '../../rendering/small-counts.ts';
import { renderEstimate, renderTable } from '../../rendering/table.ts';
import { readSubgroupMeasures } from '../contributions.ts';

export type PolicyResult = Measure &
  Pick<Row<typeof policyTable>, 'rule' | 'scope' | 'min' | 'max' | 'passed' | 'inconclusive' | 'excepted'>;

/** Reads the policy's results, suppressing every value that another section suppresses. */
export async function readPolicyResults(results: Results): Promise<PolicyResult[]> {
  const rows = await results.readTable(policyTable);
  if (rows.length === 0) return [];
  const subgroupMeasures = await readSubgroupMeasures(results);
  const publishedMeasures = [
    ...(await readTestMeasures(results)).map((measure) => ({ ...measure, scope: '' })),
    ...subgroupMeasures.map((measure) => ({
      ...measure,
      scope: `${measure.grouping} = ${measure.subgroup}`,
    })),
  ];
  return rows.map(({ records, value, lower, upper, ...policyResult }) => {
    const { model, metric, passed } = policyResult;
    if (passed && !policyResult.excepted && Number.isNaN(value)) return { ...policyResult, value };
    const scope = policyResult.scope.replace(new RegExp(`(, )?${CHANGE_SCOPE}$`), '');
    const isSuppressed =
      metric === 'missing-share' ? revealsSmallCount(Math.abs(value), records) : isSmallCount(records);
    const [measure] = filterRows(publishedMeasures, { model, metric, scope });
    // A bound on a recorded value is not a bound on its change, or on its corrected value.
    const isDerived = scope !== policyResult.scope || policyResult.reason.startsWith(CORRECTED_REASON_PREFIX);
    const isInexact = (measure?.hidden || measure?.isRounded) && isDerived;
    // A disparity and one subgroup's value give another subgroup's.
    const revealsSubgroup = filterRows(subgroupMeasures, {
      model,
      metric,
      grouping: findDisparityGrouping(scope),
    }).some(
      (subgroupMeasure) => !Number.isNaN(value) && (subgroupMeasure.hidden || subgroupMeasure.isRounded),
    );
    const hidden = isSuppressed || isInexact || revealsSubgroup ? SUPPRESSED_LABEL : measure?.hidden;
    const estimate = measure?.isRounded
      ? { value: measure.value, low: measure.low, high: measure.high, isRounded: true }
      : { value, low: lower, high: upper };
    return {
      ...policyResult,
      eventCount: measure?.eventCount,
      ...(hidden ? { value: Number.NaN, hidden, reason: '' } : estimate),
    };
  });
}

const getLimitFormatter = (metric: string): NumberFormatter =>
  getMetricFormatter(metric) === formatPercent ? formatExactPercent : formatMeasurement;

/** Returns a formatter with enough digits that `value` does not round onto or across `min` or `max`. */
function getValueFormatter({ metric, value, min, max }: PolicyResult): NumberFormatter {
  const distinguishesLimits = (format: NumberFormatter): boolean =>
    [min, max].every((limit) => limit === value || format(limit) !== format(value));
  return Number.isNaN(value)
    ? getMetricFormatter(metric)
    : ([getMetricFormatter(metric), getLimitFormatter(metric)].find(distinguishesLimits) ?? String);
}

/** A rule's `minus = other` is a difference from that model. */
const formatScope = (scope: string): string => scope.replace(/^minus = /, 'less that of ');

function formatLimits({ metric, min, max }: PolicyResult): string {
  const format = getLimitFormatter(metric);
  return [!Number.isNaN(min) && `at least ${format(min)}`, !Number.isNaN(max) && `at most ${format(max)}`]
    .filter(Boolean)
    .join(' and ');
}

/** Returns the exception of the rule numbered `rule`. */
export const findException = ({ study }: Results, rule: number): RuleException | undefined =>
  (study.policy as Rule[] | undefined)?.[rule - 1]?.exception;

export const describeException = ({ reason, approver, expires, expired }: RuleException): string =>
  `${approver} approved an exception${expired ? ', which expired after' : ' until'} ${expires}: ${reason.replace(/\.?$/, '.')}`;

/** Describes a failure together with the rule's exception, if it has one. */
function createFindingWithException(results: Results, policyResult: PolicyResult): Finding {
  const { passed, excepted, rule } = policyResult;
  const finding = createFinding(results, { ...policyResult, passed: passed && !excepted });
  const exception = findException(results, rule);
  if (!exception || (passed && !excepted)) return finding;
  const text = [finding.text, ' ', describeException(exception)];
  if (!excepted) return { ...finding, text };
  return {
    ...finding,
    text,
    tone: 'doubtful',
    weight: 3,
    action: `Meet rule ${rule}, or review its exception, by ${exception.expires}.`,
  };
}

function createFinding(results: Results, policyResult: PolicyResult): Finding {
  const { model, metric, scope, value, hidden, reason, passed, isRounded, eventCount } = policyResult;
  const subject = html`${getMetricLabel(metric)}${model && html` for <b>${model}</b>`}${scope && ` (${formatScope(scope)})`}`;
  const evidenceId = results.getAnchorId('policy-table');
  if (!hidden && Number.isNaN(value) && passed) {
    const action = 'Lengthen `re_audit.window`, so that both audits have enough patients in the subgroup.';
    return { tone: 'doubtful', weight: 1, text: html`${subject}: ${reason}`, evidenceId, action };
  }
  if (!hidden && Number.isNaN(value)) {
    const text = html`${subject} could not be computed, which fails its rule. ${reason}`;
    return {
      tone: 'bad',
      weight: 2,
      text,
      evidenceId,
      action: 'Supply what each uncomputed rule needs, and run the study again.',
    };
  }
  const comparison = html`${subject} is ${isRounded && 'about '}${hidden ?? getValueFormatter(policyResult)(value)}; the policy requires ${formatLimits(policyResult)}.`;
  const text = [
    comparison,
    policyResult.inconclusive && ' Chance could put it on either side of the limit.',
    reason?.startsWith(CORRECTED_REASON_PREFIX) && ` ${reason}`,
  ];
  return passed
    ? {
        tone: 'doubtful',
        weight: 2,
        text,
        evidenceId,
        eventCount,
        action: 'Audit more patients before relying on a result that is this close to its limit.',
      }
    : {
        tone: 'bad',
        weight: 2,
        text,
        evidenceId,
        topic: metric,
        cases: model
          ? {
              kind: metric.startsWith('critical-') ? 'test-cases' : 'patients',
              model,
              filter: /specificity|precision|alert/.test(metric) ? 'false-alerts' : 'missed',
            }
          : undefined,
        eventCount,
        action: 'Do not approve a model that fails the policy without a recorded exception.',
      };
}

const isClearPass = ({ passed, inconclusive, excepted }: PolicyResult): boolean =>
  passed && !inconclusive && !excepted;

/** Names the rules that every result clearly meets, so that a pass says what it rests on. */
function listPassFindings(results: Results, rows: readonly PolicyResult[]): Finding[] {
  const limits = [...Map.groupBy(rows, ({ rule }) => rule).values()]
    .filter((ruleRows) => ruleRows.every(isClearPass))
    .map(([row, ...otherRows]) => {
      const scope =
        row.scope &&
        (otherRows.some((other) => other.scope !== row.scope)
          ? 'in each group, '
          : `${formatScope(row.scope)}, `);
      return `${getMetricLabel(row.metric)} (${scope}${formatLimits(row)})`;
    });
  if (limits.length === 0) return [];
  return [
    {
      tone: 'good',
      weight: 2,
      text: `These limits are met: ${formatList(limits, 5)}.`,
      evidenceId: results.getAnchorId('policy-table'),
    },
  ];
}

const renderVerdict = ({ passed, inconclusive, excepted }: PolicyResult): Content => [
  excepted
    ? renderBadge('doubtful', 'Exception')
    : passed
      ? renderBadge('good', 'Pass')
      : renderBadge('bad', 'Fail'),
  inconclusive && html` <small>inconclusive</small>`,
];

export const loadPolicySection: SectionLoader = async (results) => {
  const rows = await readPolicyResults(results);
  if (rows.length === 0) return undefined;
  const { asOf, baseline } = results.manifest;
  const baselineNote = asOf
    ? ` The baseline is ${baseline ? `the audit of ${baseline.asOf}` : 'this audit'}.`
    : '';
  return {
    id: 'policy',
    title: 'Policy',
    question: 'Does it meet the agreed limits?',
    answer: `It meets ${rows.filter(({ passed, excepted }) => passed && !excepted).length} of ${formatCount(rows.length, 'check')}.`,
    findings: [
      ...rows.filter((row) => !isClearPass(row)).map((row) => createFindingWithException(results, row)),
      ...listPassFindings(results, rows),
    ],
    render: () =>
      renderTable({
        id: results.getAnchorId('policy-table'),
        title: "The study's limits",
        caption: `The estimate decides, except that a change from the baseline, or a gap or ratio between subgroups, fails only if its whole interval does. A result is inconclusive where its interval includes the limit, and what could not be computed fails.${baselineNote}`,
        rows: rows.toSorted((a, b) => Number(a.passed) - Number(b.passed) || a.rule - b.rule),
        columns: [
          {
            label: 'Rule',
            renderCell: ({ rule, metric, scope }) =>
              html`${rule}. ${getMetricLabel(metric)}${scope && html` <small>${formatScope(scope)}</small>`}`,
          },
          { label: 'Model', isText: true, renderCell: ({ model }) => model },
          { label: 'Limit', isText: true, renderCell: formatLimits },
          { label: 'Found', renderCell: (row) => row.hidden ?? renderEstimate(row, getValueFormatter(row)) },
          {
            label: 'Result',
            isText: true,
            renderCell: (row) => [renderVerdict(row), row.reason && html` <small>${row.reason}</small>`],
          },
        ],
      }),
  };
};
