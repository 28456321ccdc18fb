import type { AuditReport } from '../../../rendering/audit-report.ts';
import { loadPerformanceSection } from './section.ts';
import { loadThresholdSection } from './threshold-section.ts';

export const report: AuditReport = {
  sections: [
    { order: 100, load: loadPerformanceSection },
    { order: 110, load: loadThresholdSection },
  ],
  comparisonMetrics: [
    {
      order: 100,
      chartMetrics: ['auroc'],
      tableMetrics: ['auprc', 'sensitivity', 'specificity', 'alert-rate'],
    },
  ],
  subgroupMetrics: [
    {
      order: 100,
      chartMetrics: ['auroc', 'sensitivity', 'specificity'],
      tableMetrics: ['alert-rate', 'predicted-to-observed'],
    },
  ],
  modelCardFields: [
    { order: 100, label: 'Alerts', metrics: ['threshold', 'alert-rate'] },
    { order: 110, label: 'Usefulness', metrics: ['auroc', 'auprc', 'sensitivity', 'specificity'] },
  ],
  methodNotes: [
    {
      order: 100,
      sectionIds: ['performance'],
      method:
        'Patients are divided into training, validation and test splits. A trained model learns from the first, gets its epoch, calibration and threshold from the second, and is judged on the third. An imported model is judged only on records that the study says it was not trained on.',
    },
  ],
  trendCharts: [
    {
      order: 100,
      id: 'performance',
      title: 'Performance',
      metrics: ['auroc', 'auprc', 'sensitivity', 'specificity', 'precision', 'alert-rate'],
      caption:
        'A model that is acted on and works can look worse here, since the outcomes that it prevents are recorded as false alarms.',
    },
    {
      order: 250,
      id: 'calibration',
      title: 'Calibration',
      metrics: ['calibration-slope', 'calibration-intercept', 'brier'],
      caption: 'A calibrated model has slope 1 and intercept 0.',
    },
  ],
};
