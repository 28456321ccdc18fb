import { z } from 'zod';
import { createPerformanceSource, createSubgroupSource } from '../../evaluation/metric-source.ts';
import { defineAudit } from '../audit.ts';
import { predictionOptions } from './options.ts';
import {
  alertCurveTable,
  hourlyCountsTable,
  hourlyMetrics,
  hourlyScoresTable,
  observedTable,
} from './tables.ts';
import { validateStudy } from './validate-study.ts';

/** Alerts, lead times and real episodes, for models that score each patient repeatedly through the stay. */
export const hourlyAudit = defineAudit({
  name: 'hourly',
  version: 1,
  options: z.strictObject({
    prediction: predictionOptions
      .optional()
      .describe('Scores each patient repeatedly through the stay, instead of once.'),
  }),
  validateStudy,
  tables: [alertCurveTable, hourlyCountsTable, observedTable, hourlyScoresTable],
  metricSources: [createPerformanceSource(() => hourlyMetrics), createSubgroupSource(() => hourlyMetrics)],
  loadReport: async () => (await import('./report/index.ts')).report,
});
