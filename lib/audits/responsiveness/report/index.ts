import type { AuditReport } from '../../../rendering/audit-report.ts';
import { readResponsivenessMeasures } from '../../../test-cases/report/measures.ts';
import { loadEpisodesSection } from './episodes.ts';
import { loadNeuronsSection } from './neurons.ts';
import { loadPathsSection } from './paths.ts';
import { loadRiskCurvesSection } from './risk-curves.ts';
import { loadResponsivenessSection } from './section.ts';
import { readSubgroupResponsiveness } from './subgroups.ts';

const metricSelection = { order: 300, chartMetrics: ['critical-caught'], tableMetrics: [] };
const mainMetrics = ['critical-caught', 'controls-alerted', 'critical-patients-alerted'];

export const report: AuditReport = {
  sections: [
    { order: 300, load: loadResponsivenessSection },
    { order: 305, load: loadEpisodesSection },
    { order: 310, load: loadRiskCurvesSection },
    { order: 320, load: loadPathsSection },
    { order: 330, load: loadNeuronsSection },
  ],
  measureSources: [
    {
      order: 300,
      prefix: 'cases',
      readOverall: readResponsivenessMeasures,
      readBySubgroup: readSubgroupResponsiveness,
    },
  ],
  comparisonMetrics: [metricSelection],
  subgroupMetrics: [metricSelection],
  modelCardFields: [{ order: 300, label: 'Safety', metrics: mainMetrics }],
  methodNotes: [
    {
      order: 300,
      sectionIds: ['responsiveness'],
      method:
        'The responsiveness tests follow Pias et al. (Communications Medicine 5:62, 2025), with matched controls, ramps, real episodes and a search added. Each zone names its source.',
      limitation:
        'Test cases are synthetic or transplanted from other patients, and no clinician has reviewed them unless the study supplied its own. An abnormal value need not be fatal, so a well-calibrated model can fail them. Passing them is not clinical validation.',
    },
  ],
  trendCharts: [
    {
      order: 300,
      id: 'responsiveness',
      title: 'Responsiveness',
      metrics: mainMetrics,
      caption: "The test cases are made from each window's own healthy patients.",
    },
  ],
};
