// The report's first chapter: the verdict, the most severe findings and the recommended actions.
import { formatCount, formatInteger, formatList } from '../rendering/format.ts';
import { type Content, html, renderBadge, renderDetails, type Tone } from '../rendering/html.ts';
import type { Chapter } from '../rendering/page.ts';
import { type Finding, filterRows } from '../rendering/section.ts';
import type { Brief } from './brief.ts';
import type { PolicyResult } from './sections/policy.ts';

const TONE_LABELS: Readonly<Record<Tone, string>> = {
  bad: 'Serious',
  doubtful: 'Caution',
  good: 'Good',
  neutral: 'Note',
};
/** The number of findings, and of actions, that fit in the brief. */
const VISIBLE_FINDING_COUNT = 3;
const PASS_ACTION =
  'Record the decision below. Before the model goes live, name its owner and schedule its re-audits.';
const MAX_FINDINGS = 60;

export interface SummaryInput {
  readonly findings: readonly Finding[];
  readonly policyResults: readonly PolicyResult[];
  readonly brief?: Brief;
  readonly isIncomplete: boolean;
  /** Caveats that are shown with the verdict, such as that the cohort is synthetic. */
  readonly warnings: readonly string[];
}

interface Verdict {
  readonly tone: Tone;
  readonly title: string;
  readonly detail: string;
}

function computeVerdict({ findings, policyResults, isIncomplete }: SummaryInput): Verdict {
  const concerns = findings.filter(({ headline }) => headline);
  const worstConcerns = concerns.filter(({ tone }) => tone === concerns[0].tone);
  const problems = [...new Set(worstConcerns.map(({ headline }) => headline))].slice(0, 2).join(', and ');
  const failedCount = policyResults.filter(({ passed }) => !passed).length;
  const inconclusiveCount = policyResults.filter(({ inconclusive }) => inconclusive).length;
  const checks = formatCount(policyResults.length, 'check');
  const failures = [
    ...new Set(findings.flatMap(({ failsAudit, headline }) => (failsAudit && headline) || [])),
  ];
  if (failures.length > 0) {
    const details = [
      isIncomplete && 'The audit is also incomplete.',
      failedCount > 0 && `The policy also fails ${formatInteger(failedCount)} of its ${checks}.`,
    ];
    return {
      tone: 'bad',
      title: `Audit failed: ${formatList(failures, 3)}`,
      detail: details.filter(Boolean).join(' '),
    };
  }
  if (isIncomplete) {
    const detail =
      failedCount > 0
        ? `The policy also fails ${formatInteger(failedCount)} of its ${checks}.`
        : 'What did not finish has not passed.';
    return { tone: 'bad', title: 'The audit is incomplete', detail };
  }
  if (policyResults.length === 0) {
    const detail = 'The study sets no policy, so there is no pass or fail.';
    if (worstConcerns.length === 0)
      return { tone: 'neutral', title: 'These tests found no clear problem', detail };
    return {
      tone: worstConcerns[0].tone,
      title: `${worstConcerns[0].tone === 'bad' ? 'Serious concerns' : 'Use with caution'}: ${problems}`,
      detail,
    };
  }
  const problemsNote = problems && ` The audit found that ${problems}.`;
  if (failedCount > 0)
    return {
      tone: 'bad',
      title: `Policy failed: ${formatInteger(failedCount)} of ${checks} not met`,
      detail: problemsNote,
    };
  const exceptedCount = policyResults.filter(({ excepted }) => excepted).length;
  const inconclusiveNote =
    inconclusiveCount > 0
      ? `For ${formatInteger(inconclusiveCount)} of them, there are too few patients to be sure.`
      : '';
  if (exceptedCount > 0)
    return {
      tone: 'doubtful',
      title: `Policy passed by exception: ${formatInteger(exceptedCount)} of ${checks} not met`,
      detail: problemsNote,
    };
  return {
    tone: inconclusiveCount > 0 || problemsNote ? 'doubtful' : 'good',
    title: `Policy passed: ${checks} met`,
    detail: inconclusiveNote + problemsNote,
  };
}

export const renderFindingList = (findings: readonly Finding[]): Content =>
  findings.length > 0 &&
  html`<ul class="findings">${findings.map(
    ({ tone, text, evidenceId }) =>
      html`<li>${renderBadge(tone, TONE_LABELS[tone])} <span>${text} <a href="#${evidenceId}">Evidence</a></span></li>`,
  )}</ul>`;

/** Renders the spans of `text` between backticks as code. */
const renderInlineCode = (text: string): Content =>
  text.split('`').map((part, index) => (index % 2 ? html`<code>${part}</code>` : part));

/** A rate on fewer events has a 95% interval that can be wider than ±0.18. */
const MIN_RELIABLE_EVENT_COUNT = 30;

/** A finding on few events ranks below 0.5, which is the weight of missing half of the critical cases. */
const getRankingWeight = ({ weight, eventCount = Number.NaN }: Finding): number =>
  eventCount < MIN_RELIABLE_EVENT_COUNT
    ? (Math.min(weight, 1) * eventCount) / (2 * MIN_RELIABLE_EVENT_COUNT)
    : weight;

/** Sorts by severity. Many models can have the same fault, so at most two findings per action and topic are prioritized. */
export function sortFindings(findings: readonly Finding[]): Finding[] {
  const getToneRank = ({ tone, failsAudit }: Finding): number =>
    failsAudit ? -1 : Object.keys(TONE_LABELS).indexOf(tone);
  const worstFirst = findings.toSorted(
    (a, b) => getToneRank(a) - getToneRank(b) || getRankingWeight(b) - getRankingWeight(a),
  );
  const isRepeat = ({ action, topic }: Finding, index: number): boolean =>
    filterRows(worstFirst.slice(0, index), { action, topic }).length >= 2;
  const prioritizedFindings = worstFirst
    .filter((finding, index) => finding.failsAudit || (finding.action && !isRepeat(finding, index)))
    .slice(0, VISIBLE_FINDING_COUNT);
  const otherFindings = worstFirst.filter((finding) => !prioritizedFindings.includes(finding));
  const visibleFindings = new Set([
    ...prioritizedFindings,
    ...otherFindings.slice(0, VISIBLE_FINDING_COUNT - prioritizedFindings.length),
  ]);
  return [
    ...worstFirst.filter((finding) => visibleFindings.has(finding)),
    ...otherFindings.filter((finding) => !visibleFindings.has(finding)),
  ];
}

export function createSummaryChapter(input: SummaryInput): Chapter {
  const findings = sortFindings(input.findings);
  const { tone, title, detail } = computeVerdict({ ...input, findings });
  const actions = [...new Set(findings.flatMap(({ action }) => action ?? []))];
  if (input.policyResults.length === 0 && !input.isIncomplete)
    actions.push(
      'Agree limits as a `policy` in the study, so that the next audit passes or fails by itself.',
    );
  const renderActions = (items: readonly string[], start = 1): Content =>
    items.length > 0 &&
    html`<ol class="actions" start="${start}">${items.map((action) => html`<li>${renderInlineCode(action)}</li>`)}</ol>`;
  const [otherFindings, otherActions] = [
    findings.slice(VISIBLE_FINDING_COUNT, MAX_FINDINGS),
    actions.slice(VISIBLE_FINDING_COUNT),
  ];
  const nextSteps = actions.length > 0 ? actions.slice(0, VISIBLE_FINDING_COUNT) : [PASS_ACTION];
  const otherCounts = [
    otherFindings.length > 0 && formatCount(otherFindings.length, 'more finding'),
    otherActions.length > 0 && formatCount(otherActions.length, 'more action'),
  ].filter((count) => count !== false);
  return {
    id: 'summary',
    title: 'Summary',
    body: [
      html`<div class="brief"><div class="verdict ${tone}"><p><strong>${title}</strong> ${[detail, ...input.warnings].join(' ')}</p></div>
        ${input.brief?.description}
        ${findings.length > 0 && html`<h3>Main findings</h3>${renderFindingList(findings.slice(0, VISIBLE_FINDING_COUNT))}`}
        <h3>What to do next</h3>${renderActions(nextSteps)}${input.brief?.decision}</div>`,
      otherCounts.length > 0 &&
        renderDetails(formatList(otherCounts), [
          renderFindingList(otherFindings),
          renderActions(otherActions, VISIBLE_FINDING_COUNT + 1),
        ]),
    ],
  };
}
