// Runs the whole responsiveness audit of one model in a single call, without a server or files.

import { z } from 'zod';
import type { Cohort, Split } from '../../cohort/cohort.ts';
import { InputError } from '../../errors.ts';
import type { Predictor } from '../../learners/predictor.ts';
import type { TableRow } from '../../storage/tables.ts';
import { type CaseSet, createRecordAccessor, type NotTested } from '../../test-cases/case-set.ts';
import { type DesignSettings, designCases } from '../../test-cases/design.ts';
import { getResponsivenessSchema, type ResponsivenessSchema } from '../../test-cases/options.ts';
import { aggregateByTestSet, type CaseScores, scoreCases } from '../../test-cases/score.ts';
import {
  assignVerdicts,
  type MetricRow,
  summarizeEpisodes,
  summarizeResponsiveness,
} from '../../test-cases/summary.ts';
import type {
  episodeMetricsTable,
  responsivenessTable,
  verdictsTable,
  zoneSupportTable,
} from '../../test-cases/tables.ts';
import { computeZoneSupport } from '../../test-cases/zone-support.ts';
import { type CriticalPatientsRow, scoreCriticalPatients } from './critical-patients.ts';
import { runGradientAscent } from './gradient/ascent.ts';
import { createGradientCases, type GradientTables, tabulateAscentPaths } from './gradient/paths.ts';
import { type SearchTables, searchCriticalCases } from './search/search.ts';

export interface ResponsivenessAudit {
  /** The fraction of critical cases caught: real episodes if there are enough, else synthetic cases. Null if no critical zone could be tested. */
  readonly criticalCaught: number | null;
  /** The rows of the `responsiveness_metrics` table. */
  readonly metrics: MetricRow[];
  /** The rows of the `transplant_metrics` table: real episodes by depth and duration. */
  readonly episodes: TableRow<typeof episodeMetricsTable>[];
  /** The rows of the `critical_patients` table: the fractions of real critical test patients who alert. */
  readonly criticalPatients: CriticalPatientsRow[];
  /** One verdict for each critical zone. */
  readonly verdicts: TableRow<typeof verdictsTable>[];
  /** The families that the cohort or the model does not support, with the reasons. */
  readonly notTested: readonly NotTested[];
  /** The number of training patients and events in each zone. */
  readonly support: TableRow<typeof zoneSupportTable>[];
  /** For each instance: its rows of the `responsiveness` table, its results for each base record, and its curves. */
  readonly instances: (Pick<CaseScores, 'baseRecordResults' | 'curves'> & {
    zones: TableRow<typeof responsivenessTable>[];
    /** The results of suite `search`, if it ran. */
    search?: SearchTables;
  })[];
  /** Present for a model with gradients. */
  readonly gradient?: GradientTables;
  /**
   * The case set, for `computeNeuronMaps`, `measureRampDelays` and `computeCaseDistances`, or to score another
   * cohort's model with `scoreCases`.
   */
  readonly cases: CaseSet;
}

/**
 * Tests whether a model alerts on critical cases, which are generated from the patients of the cohort's test split.
 *
 * @param models - A predictor, or several instances of one model that were trained with different seeds.
 * @param data - The `cohort`, from `loadCohort`, and its `split`, from `splitCohort`.
 * @param section - The keys of a study's `responsiveness` section. Default: every built-in suite.
 * @param settings - The random `seed` (default 1), `paper` for the published protocol, and `reportProgress`.
 * @returns The overall `criticalCaught`, the metrics and verdicts by zone, and what could not be tested.
 * @throws InputError if `section` is invalid, or fewer base records qualify than `seeds.least`.
 *
 * @example
 * ```ts
 * const { criticalCaught, verdicts } = await auditResponsiveness(predictor, { cohort, split }, { suites: ['single'] });
 * ```
 */
export async function auditResponsiveness(
  models: Predictor | readonly Predictor[],
  data: { cohort: Cohort; split: Split },
  section: z.input<ResponsivenessSchema> = {},
  settings: Partial<DesignSettings> = {},
): Promise<ResponsivenessAudit> {
  const { cohort, split } = data;
  const { seed = 1 } = settings;
  const { data: options, error } = getResponsivenessSchema().safeParse(section);
  if (!options) throw new InputError(z.prettifyError(error));
  const predictors = [models].flat();
  const { cases } = await designCases(cohort, split, options, { ...settings, seed });
  const differentiable = predictors.filter(({ internals }) => internals?.model.gradients);
  const runsAscent = (options.suites?.includes('gradient') ?? true) && differentiable.length > 0;
  const schedule = options.gradient.steps ?? (cases.paper ? 'paper' : 'coarse');
  const paths = runsAscent && (await runGradientAscent(cases, differentiable, schedule, settings));

  const instanceScores: CaseScores[] = [];
  for (const predictor of predictors) {
    const scores = await scoreCases(cases, predictor, settings);
    if (paths)
      scores.baseRecordResults.push(
        ...(await scoreCases(createGradientCases(cases, paths), predictor, settings)).baseRecordResults,
      );
    instanceScores.push(scores);
  }
  const searches: SearchTables[] = [];
  for (const predictor of (options.suites?.includes('search') ?? true) ? predictors : [])
    searches.push(await searchCriticalCases(cases, predictor, options.search, settings));
  const { notTested } = instanceScores[0];
  const instanceResults = instanceScores.map(({ baseRecordResults }) => baseRecordResults);
  const metrics = summarizeResponsiveness(instanceResults, notTested, seed);
  const criticalPatientsInput = { cohort, rowIndices: split.test, attributes: cases.attributes, seed };
  return {
    criticalCaught:
      metrics.find(({ suite, metric }) => suite === 'all' && metric === 'critical-caught')?.value ?? null,
    metrics,
    episodes: summarizeEpisodes(instanceResults, seed),
    criticalPatients: await scoreCriticalPatients(criticalPatientsInput, predictors, settings),
    verdicts: assignVerdicts(metrics),
    notTested,
    support: computeZoneSupport(cohort, split.train, createRecordAccessor(cases), cases.attributes),
    instances: instanceScores.map(({ baseRecordResults, curves }, instanceIndex) => ({
      search: searches[instanceIndex],
      baseRecordResults,
      curves,
      zones: aggregateByTestSet(baseRecordResults),
    })),
    gradient: paths ? tabulateAscentPaths(paths) : undefined,
    cases,
  };
}
