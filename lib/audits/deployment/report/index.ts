import type { AuditReport } from '../../../rendering/audit-report.ts';
import type { SectionLoader } from '../../../rendering/section.ts';
import { loadCorrectedSection } from './corrected.ts';
import { createScenarioSectionLoader } from './section.ts';
import { deploymentSummary } from './summary.ts';
import { loadTrialSection } from './trial.ts';

const scenarios = ['retraining', 'future-model', 'concurrent'] as const;

const loadRetrainingSection: SectionLoader = async (results) =>
  (await loadTrialSection(results)) ?? createScenarioSectionLoader('retraining')(results);

export const report: AuditReport = {
  sections: [
    // Directly after the performance section, whose estimates it corrects.
    { order: 110, load: loadCorrectedSection },
    ...scenarios.map((scenario, index) => ({
      order: 400 + 10 * index,
      load: scenario === 'retraining' ? loadRetrainingSection : createScenarioSectionLoader(scenario),
    })),
  ],
  methodNotes: [
    {
      order: 400,
      sectionIds: scenarios,
      method:
        'The deployment scenarios follow Vaid et al. (Annals of Internal Medicine 176(10), 2023). All arms of a replicate share one split and the same random numbers.',
      limitation:
        'Rates of acting on alerts are assumptions, not measurements. The simulations show what would follow from them.',
    },
  ],
  summaryParts: [deploymentSummary],
};
