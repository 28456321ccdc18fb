// trend.html: a series of re-audits over time, and what changed since the last.
import { isDeepStrictEqual } from 'node:util';
import { getMetricFormatter, getMetricLabel } from '../../evaluation/report/metrics.ts';
import type { TrendChapter } from '../../rendering/audit-report.ts';
import { formatCount, formatExactPercent, formatInteger, isFiniteNumber } from '../../rendering/format.ts';
import { type Content, html, renderBadge, renderList } from '../../rendering/html.ts';
import { type Chapter, renderPage } from '../../rendering/page.ts';
import { filterRows } from '../../rendering/section.ts';
import { renderEstimate, renderTable } from '../../rendering/table.ts';
import type { TrendPoint } from '../../rendering/trend.ts';
import type { ReAuditOptions } from '../../study/re-audit-options.ts';
import { listContributions } from '../contributions.ts';
import { listAlerts } from './alerts.ts';
import { listModelPoints, renderModelTrend, toTrendAudit } from './charts.ts';
import { type AuditRecord, listInputHashes } from './history.ts';
import { getAuditVerdict, renderVerdictBadge } from './verdict.ts';

const renderAuditVerdict = (audit: AuditRecord): Content => renderVerdictBadge(getAuditVerdict(audit));

const renderReportLink = ({ asOf, published }: AuditRecord): Content =>
  published ? html`<a href="${encodeURIComponent(published.name)}/report.html">${asOf}</a>` : asOf;

const isIntervalAbove = (first: TrendPoint, second: TrendPoint): boolean =>
  isFiniteNumber(first.low) && isFiniteNumber(second.high) && first.low > second.high;

function renderChanges(
  previous: AuditRecord,
  latest: AuditRecord,
  chartedMetrics: readonly string[],
  auditChapters: readonly TrendChapter[],
): Content {
  const previousPoints = listModelPoints(previous);
  const pointPairs = listModelPoints(latest).flatMap((now) =>
    filterRows(previousPoints, { subject: now.subject, metric: now.metric }).map((before) => ({
      before,
      now,
    })),
  );
  const hasChanged = (selectValue: (audit: AuditRecord) => unknown): boolean =>
    !isDeepStrictEqual(selectValue(previous), selectValue(latest));
  const [previousAudit, latestAudit] = [previous, latest].map(toTrendAudit);
  const isNewRelease = previousAudit.release !== latestAudit.release;
  return [
    renderList([
      `The data files have ${hasChanged((audit) => listInputHashes(audit, 'data')) ? 'changed' : 'not changed'}.`,
      ...(hasChanged((audit) => listInputHashes(audit, 'models')) ? ["A model's files have changed."] : []),
      ...(hasChanged(({ published }) => published?.manifest.study)
        ? ["The study's settings have changed."]
        : []),
      ...(hasChanged(({ published }) => published?.summary.baseline)
        ? [`Change and drift are now measured from the audit of ${latest.published?.summary.baseline}.`]
        : []),
      ...(isNewRelease
        ? [
            `crashcart went from release ${previousAudit.release} to ${latestAudit.release}, which may define a metric differently.`,
          ]
        : []),
      ...auditChapters.flatMap((chapter) => chapter.listChanges?.(previousAudit, latestAudit) ?? []),
    ]),
    renderTable({
      id: 'changes-table',
      title: `${previous.asOf} and ${latest.asOf}`,
      caption: 'A change is marked where the two intervals do not overlap, and one release computed both.',
      rows: pointPairs.filter(({ now }) => chartedMetrics.includes(now.metric)),
      columns: [
        { label: 'Metric', renderCell: ({ now }) => getMetricLabel(now.metric) },
        { label: 'Model', isText: true, renderCell: ({ now }) => now.subject },
        {
          label: 'Before',
          renderCell: ({ before }) => renderEstimate(before, getMetricFormatter(before.metric)),
        },
        { label: 'Now', renderCell: ({ now }) => renderEstimate(now, getMetricFormatter(now.metric)) },
        {
          label: 'Change',
          isText: true,
          renderCell: ({ before, now }) =>
            !isNewRelease &&
            ((isIntervalAbove(before, now) && renderBadge('doubtful', 'Fell')) ||
              (isIntervalAbove(now, before) && renderBadge('doubtful', 'Rose'))),
        },
      ],
    }),
  ];
}

function renderAuditsTable(history: readonly AuditRecord[], options: ReAuditOptions): Content {
  const formatDate = (time?: string | null): string => time?.slice(0, 10) ?? '–';
  return renderTable({
    id: 'audits-table',
    title: 'Newest first',
    rows: history.toReversed(),
    columns: [
      { label: 'Audit', renderCell: renderReportLink },
      {
        label: 'Admitted from',
        isText: true,
        renderCell: ({ published }) => formatDate(published?.summary.window?.admitted_from),
      },
      {
        label: 'Admitted before',
        isText: true,
        renderCell: ({ published }) => formatDate(published?.summary.window?.admitted_before),
      },
      {
        label: 'Records',
        renderCell: ({ published }) => formatInteger(published?.summary.models[0]?.records),
      },
      {
        label: 'Baseline',
        isText: true,
        renderCell: ({ published }) => formatDate(published?.summary.baseline),
      },
      { label: 'Verdict', isText: true, renderCell: renderAuditVerdict },
      {
        label: 'Alerts',
        isText: true,
        renderCell: (audit) =>
          listAlerts(history, audit, options)
            .map(({ text }) => text)
            .join(' '),
      },
    ],
  });
}

export async function renderTrend(
  name: string,
  history: readonly AuditRecord[],
  options: ReAuditOptions,
): Promise<string> {
  const modelCharts = await listContributions('trendCharts');
  const auditChapters = await listContributions('trendChapters');
  const contributedChapters = [
    ...modelCharts.map((chart) => ({ ...chart, body: renderModelTrend(history, chart) })),
    ...auditChapters.map((chapter) => ({ ...chapter, body: chapter.render(history.map(toTrendAudit)) })),
  ];
  const latest = history[history.length - 1];
  const [latestPublished, previousPublished] = history.filter(({ published }) => published).reverse();
  const alerts = listAlerts(history, latest, options).map(({ text }) => text);
  const chapters: Chapter[] = [
    {
      id: 'latest',
      title: 'The latest audit',
      body: [
        html`<p>${renderAuditVerdict(latest)} As of ${renderReportLink(latest)}.</p>`,
        renderList(alerts),
        html`<p>The feed checks, the calibration chart and the rules on change share one budget: at most a ${formatExactPercent(options.false_alarm_rate)} chance of any false alarm in a year.</p>`,
      ],
    },
    {
      id: 'changes',
      title: 'What changed since the last audit',
      body:
        previousPublished &&
        renderChanges(
          previousPublished,
          latestPublished,
          modelCharts.flatMap(({ metrics }) => metrics),
          auditChapters,
        ),
    },
    ...contributedChapters.toSorted((a, b) => a.order - b.order),
    { id: 'audits', title: 'Every audit', body: renderAuditsTable(history, options) },
  ];
  const subtitle = `${formatCount(history.length, 'audit')}, from ${history[0].asOf} to ${latest.asOf}`;
  return renderPage({
    title: name,
    kind: 're-audit trend',
    subtitle,
    chapters: chapters.filter(({ body }) => body),
  });
}
