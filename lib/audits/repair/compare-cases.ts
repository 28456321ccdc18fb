// Compares a model before and after a repair on the critical test cases.
import { sum } from 'd3-array';
import type { Predictor } from '../../learners/predictor.ts';
import { MAX_SMALL_COUNT } from '../../rendering/small-counts.ts';
import {
  type BootstrapSettings,
  computePercentileInterval,
  generateResampleCounts,
} from '../../statistics/bootstrap.ts';
import type { ExecutionContext } from '../../storage/execution-context.ts';
import type { TableRow } from '../../storage/tables.ts';
import type { CaseFamily, CaseSet } from '../../test-cases/case-set.ts';
import { selectCasesForPredictor } from '../../test-cases/generate.ts';
import {
  type AlertPredicate,
  type AlertScores,
  averageOverZones,
  caseMetrics,
  scoreCriticalCases,
  type ZoneCaseGroup,
} from './critical-case-scores.ts';
import type { repairComparisonTable } from './tables.ts';

export interface CaseComparisonInput {
  readonly method: string;
  /** The same instances, before and after. */
  readonly before: readonly Predictor[];
  readonly after: readonly Predictor[];
  /** The first instance again, repaired without one attribute. */
  readonly probe?: { readonly attribute: string; readonly predictor: Predictor };
  /** Whether the repair trained on, or has a rule for, this family of cases. */
  isUsedFamily(family: CaseFamily): boolean;
  readonly cases?: CaseSet;
  readonly seed: number;
}

export type ComparisonRow = TableRow<typeof repairComparisonTable>;

/** A model alerts, on patients and cases alike, where its `scoreName` is at least `cutoff`. `modelIndex` counts `before`, then `after`. */
export interface AlertRule {
  readonly modelIndex: number;
  readonly scoreName: keyof AlertScores;
  readonly cutoff: number;
}

export const createDefaultRule = (predictors: readonly Predictor[], modelIndex: number): AlertRule => ({
  modelIndex,
  scoreName: 'priority',
  cutoff: predictors[modelIndex].threshold,
});

export const getBootstrapSettings = (seed: number): BootstrapSettings => ({
  resamples: 1000,
  confidence: 0.95,
  seed: [seed, 'repair'],
});

export const createAlertPredicate =
  (alertScores: readonly AlertScores[], { modelIndex, scoreName, cutoff }: AlertRule): AlertPredicate =>
  (index) =>
    alertScores[modelIndex][scoreName][index] >= cutoff;

/** Whether `caseGroups` has a synthetic case, or real episodes of more than `MAX_SMALL_COUNT` donors. */
function isPublishable(caseGroups: readonly ZoneCaseGroup[]): boolean {
  const donorIndices = new Set(caseGroups.map(({ donorIndex }) => donorIndex));
  return donorIndices.has(undefined) || donorIndices.size > MAX_SMALL_COUNT;
}

export interface CaseComparison {
  readonly comparison: ComparisonRow[];
  /** Returns the fraction of cases that `rules` catch in each scope. */
  measureCaught(rules: AlertRule[]): { scope: string; caught: number; records: number }[];
}

/** `rulesByThreshold` has the rules before and after, for each value of the `threshold` column. */
export async function compareCases(
  input: CaseComparisonInput,
  rulesByThreshold: Record<string, AlertRule[][]>,
  context: ExecutionContext,
): Promise<CaseComparison> {
  const { method, before, after, probe } = input;
  const predictors = [...before, ...after, ...(probe ? [probe.predictor] : [])];
  const settings = getBootstrapSettings(input.seed);
  const comparison: ComparisonRow[] = [];
  // The repaired model selects the cases, because a guard reads vital signs that its model may not.
  const caseScores =
    input.cases &&
    (await scoreCriticalCases(selectCasesForPredictor(input.cases, after[0]), predictors, context));
  const selectGroups = (predicate: (family: CaseFamily) => boolean): ZoneCaseGroup[] =>
    caseScores?.caseGroups.filter(({ zoneIndex }) => predicate(caseScores.zoneFamilies[zoneIndex])) ?? [];
  const scopes = [
    { scope: 'used', name: '', caseGroups: selectGroups(input.isUsedFamily) },
    { scope: 'unused', name: '', caseGroups: selectGroups((family) => !input.isUsedFamily(family)) },
    ...[...new Set(caseScores?.zoneFamilies.map(({ suite }) => suite))].map((name) => ({
      scope: 'suite',
      name,
      caseGroups: selectGroups(({ suite }) => suite === name),
    })),
  ].filter(({ caseGroups }) => isPublishable(caseGroups));
  const computeFractions = (
    metric: keyof typeof caseMetrics,
    rules: AlertRule[],
    caseGroups: ZoneCaseGroup[],
  ): number[] => {
    const predicates = rules.map((rule) => createAlertPredicate(caseScores?.alertScores ?? [], rule));
    return caseGroups.map(
      (caseGroup) =>
        sum(predicates, (isAlert) => caseMetrics[metric](isAlert, caseGroup)) / predicates.length,
    );
  };
  const countBaseRecords = (caseGroups: ZoneCaseGroup[]): number =>
    new Set(caseGroups.map(({ baseRecordIndex }) => baseRecordIndex)).size;

  function compareScope(
    threshold: string,
    sides: AlertRule[][],
    { caseGroups, ...labels }: (typeof scopes)[number],
  ): void {
    for (const metric of ['critical-caught', 'controls-alerted'] as const) {
      context.reportProgress?.(1);
      const [beforeFractions, afterFractions] = sides.map((rules) =>
        computeFractions(metric, rules, caseGroups),
      );
      const gains = afterFractions.map((fraction, index) => fraction - beforeFractions[index]);
      const donorCounts = generateResampleCounts(caseScores?.donorCount ?? 0, {
        ...settings,
        seed: [input.seed, 'repair-donors'],
      });
      // Float64Array.from would collect the reused counts before mapping any.
      const resampledGains = Array.from(
        generateResampleCounts(caseScores?.baseRecordCount ?? 0, settings),
        (counts) => averageOverZones(caseGroups, gains, counts, donorCounts.next().value),
      );
      const [lower, upper] = computePercentileInterval(
        Float64Array.from(resampledGains),
        settings.confidence,
      );
      const interval =
        lower < upper
          ? { lower, upper, reason: null }
          : { lower: null, upper: null, reason: 'The seeds are too few or too alike for an interval.' };
      const [beforeValue, afterValue] = [
        averageOverZones(caseGroups, beforeFractions),
        averageOverZones(caseGroups, afterFractions),
      ];
      comparison.push({
        method,
        threshold,
        ...labels,
        metric,
        before: beforeValue,
        after: afterValue,
        difference: afterValue - beforeValue,
        ...interval,
        records: countBaseRecords(caseGroups),
        events: null,
      });
    }
  }
  for (const [threshold, sides] of Object.entries(rulesByThreshold))
    for (const scope of scopes) compareScope(threshold, sides, scope);
  const leftOutGroups = selectGroups(({ suite, name }) => suite === 'single' && name === probe?.attribute);
  if (probe && leftOutGroups.length > 0)
    compareScope(
      'own',
      [[createDefaultRule(predictors, 0)], [createDefaultRule(predictors, predictors.length - 1)]],
      {
        scope: 'left-out',
        name: probe.attribute,
        caseGroups: leftOutGroups,
      },
    );

  return {
    comparison,
    measureCaught: (rules) =>
      scopes.map(({ scope, name, caseGroups }) => ({
        scope: name || scope,
        caught: averageOverZones(caseGroups, computeFractions('critical-caught', rules, caseGroups)),
        records: countBaseRecords(caseGroups),
      })),
  };
}
