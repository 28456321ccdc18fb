import type { AuditReport } from '../../../rendering/audit-report.ts';
import type { SectionLoader } from '../../../rendering/section.ts';
import { renderCharts } from './figure.ts';
import { type ChartSummary, cusumSummary, readAlarms, readCharts } from './summary.ts';

const [SECTION_ID, TITLE] = ['calibration-monitoring', 'Calibration since the baseline'];

const loadSection: SectionLoader = async (results) => {
  const charts = await readCharts(results);
  if (charts.length === 0) return undefined;
  return {
    id: SECTION_ID,
    title: TITLE,
    question: 'Has its calibration changed since the baseline?',
    answer: charts.some(({ alarm_week }) => alarm_week)
      ? 'Yes.'
      : charts.some(({ points }) => points.length > 0)
        ? 'No change has been detected.'
        : 'There are too few data to tell yet.',
    findings: (await readAlarms(results)).map(({ model, text }) => ({
      tone: 'bad',
      weight: 0,
      failsAudit: true,
      text,
      topic: model,
      headline: 'calibration has changed since the baseline',
      evidenceId: results.getAnchorId(SECTION_ID),
      action:
        'Find what changed in that week: the data, the patients or their care. Then name a later audit in `re_audit.baseline`, which restarts the chart.',
    })),
    render: () => renderCharts(results.getAnchorId('cusum-chart'), charts),
  };
};

export const report: AuditReport = {
  sections: [{ order: 150, load: loadSection }],
  summaryParts: [cusumSummary],
  trendChapters: [
    {
      order: 50,
      id: SECTION_ID,
      title: TITLE,
      render(audits) {
        const charts = audits.findLast(({ summary }) => summary?.calibration_charts)?.summary
          ?.calibration_charts;
        return charts !== undefined && renderCharts('cusum-chart', charts as ChartSummary[]);
      },
    },
  ],
};
