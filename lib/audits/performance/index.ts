import { z } from 'zod';
import { cohortCharacteristics } from '../../cohort/tables.ts';
import { correctedComparisonsTable, correctedEstimatesTable } from '../../evaluation/corrected-tables.ts';
import { performanceTable, predictionsTable } from '../../evaluation/performance.ts';
import {
  calibrationTable,
  caseMixTable,
  comparisonsTable,
  intervalsTable,
  subgroupPerformanceTable,
} from '../../evaluation/tables.ts';
import { validateModelReference } from '../../learners/model-options.ts';
import { defineAudit } from '../audit.ts';
import { type EvaluationOptions, evaluationOptions } from './options.ts';
import { metricSources, policySelectors } from './policy-metrics.ts';
import { decisionCurveTable, importanceTable, operatingCurveTable } from './tables.ts';

/** Discrimination, calibration and workload on real patients, with one prediction for each record. */
export const performanceAudit = defineAudit({
  name: 'performance',
  version: 1,
  options: z.strictObject({
    evaluation: evaluationOptions.prefault({}).describe('Intervals, subgroups and comparisons of models.'),
  }),
  validateStudy(
    study: { evaluation: EvaluationOptions; models: { name?: string; kind: string }[] },
    context,
  ) {
    const modelNames = study.models.map(({ name, kind }) => name ?? kind);
    for (const [index, pair] of (study.evaluation.compare ?? []).entries())
      for (const name of pair)
        validateModelReference(name, modelNames, ['evaluation', 'compare', index], context);
  },
  tables: [
    predictionsTable,
    performanceTable,
    intervalsTable,
    calibrationTable,
    decisionCurveTable,
    operatingCurveTable,
    importanceTable,
    cohortCharacteristics,
    comparisonsTable,
    subgroupPerformanceTable,
    caseMixTable,
    correctedEstimatesTable,
    correctedComparisonsTable,
  ],
  policySelectors,
  metricSources,
  loadReport: async () => (await import('./report/index.ts')).report,
});
