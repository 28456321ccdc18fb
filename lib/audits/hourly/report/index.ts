import type { AuditReport } from '../../../rendering/audit-report.ts';
import { loadObservedSection } from './observed.ts';
import { loadHourlySection } from './section.ts';

const metricSelection = {
  chartMetrics: ['auroc-per-prediction', 'event-sensitivity'],
  tableMetrics: ['alerts-per-100-patient-days'],
};

export const report: AuditReport = {
  sections: [
    { order: 200, load: loadHourlySection },
    { order: 210, load: loadObservedSection },
  ],
  comparisonMetrics: [{ order: 350, ...metricSelection }],
  subgroupMetrics: [{ order: 200, ...metricSelection }],
  modelCardFields: [
    {
      order: 200,
      label: 'Usefulness',
      metrics: ['auroc-per-prediction', 'event-sensitivity', 'alerts-per-100-patient-days'],
    },
  ],
  methodNotes: [
    {
      order: 350,
      sectionIds: ['hourly'],
      method:
        'A model scored through the stay sees only what was recorded by each hour. Scores at or after the event do not count.',
      limitation:
        'Alerts are replayed on past records. Treatment that averted an event makes a right alert look false.',
    },
  ],
  trendCharts: [
    {
      order: 200,
      id: 'ward',
      title: 'Alerts through the stay',
      metrics: [
        'event-sensitivity',
        'alerts-per-100-patient-days',
        'lead-time',
        'patients-alerted-per-event-caught',
        'auroc-per-prediction',
        'auroc-per-stay',
        'predicted-to-observed-per-prediction',
      ],
      caption: 'Read event sensitivity beside the alerts, since more alerts catch more events.',
    },
  ],
};
