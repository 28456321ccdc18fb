// Compares a model before and after a repair: the gain on test cases, and the cost on real test patients.

import { mean, range, sum } from 'd3-array';
import { type Cohort, selectCensoringWeights } from '../../cohort/cohort.ts';
import type { ThresholdedPredictions } from '../../evaluation/bootstrap-metrics.ts';
import { createEvaluationSet } from '../../evaluation/evaluation-set.ts';
import { comparePerformance } from '../../evaluation/intervals.ts';
import { computeOperatingPoints, rankScores } from '../../statistics/discrimination.ts';
import type { ExecutionContext } from '../../storage/execution-context.ts';
import type { TableRow } from '../../storage/tables.ts';
import { isPresentlyCritical } from '../../test-cases/present-state.ts';
import { RecordAccessor } from '../../test-cases/record-accessor.ts';
import type { ZonedAttribute } from '../../test-cases/zones.ts';
import {
  type AlertRule,
  type CaseComparisonInput,
  type ComparisonRow,
  compareCases,
  createAlertPredicate,
  createDefaultRule,
  getBootstrapSettings,
} from './compare-cases.ts';
import { getAlertScores } from './critical-case-scores.ts';
import type { repairTradeOffTable } from './tables.ts';

export interface RepairComparisonInput extends CaseComparisonInput {
  readonly cohort: Cohort;
  /** The cohort rows of the real patients on which the models are evaluated. */
  readonly rowIndices: Int32Array;
  /** A real patient is critical if the present state of one of these is in a critical zone. */
  readonly attributes: readonly ZonedAttribute[];
}

export interface RepairComparison {
  readonly comparison: ComparisonRow[];
  readonly tradeOff: TableRow<typeof repairTradeOffTable>[];
}

const ALERT_RATES = [0.02, 0.05, 0.1, 0.15, 0.2, 0.25, 0.3, 0.4, 0.5];
const ALERT_RATE_TOLERANCE = 0.01;
const RATE_METRICS = ['alert-rate', 'sensitivity'];
const PATIENT_METRICS = [
  'auroc',
  'auprc',
  'brier',
  'calibration-slope',
  'predicted-to-observed',
  ...RATE_METRICS,
];

export async function compareRepair(
  input: RepairComparisonInput,
  context: ExecutionContext = {},
): Promise<RepairComparison> {
  const { method, before, after, cohort, rowIndices } = input;
  const predictors = [...before, ...after];
  const settings = getBootstrapSettings(input.seed);
  const batch = cohort.batch(rowIndices);
  const predictions: ThresholdedPredictions[] = [];
  for (const predictor of predictors) {
    context.reportProgress?.(0);
    predictions.push({
      ...(await predictor.predict(batch)),
      threshold: predictor.threshold,
      inPoints: predictor.inPoints,
    });
  }
  const patientScores = predictions.map(getAlertScores);
  const patientIndices = range(rowIndices.length);

  const getDefaultRule = (modelIndex: number): AlertRule => createDefaultRule(predictors, modelIndex);
  const weights = selectCensoringWeights(cohort, rowIndices);
  const sumWeights = (indices: readonly number[]): number => sum(indices, (index) => weights?.[index] ?? 1);
  const totalWeight = sumWeights(patientIndices);
  const countAlerts = (rule: AlertRule): number =>
    sumWeights(patientIndices.filter(createAlertPredicate(patientScores, rule)));
  /** Alerts on the highest ranks, down to the one at which their weights reach `count`. */
  const createTopCountRule = (modelIndex: number, count: number): AlertRule => {
    const ranking = rankScores(patientScores[modelIndex].rank);
    const { thresholds, falsePositives: alertCounts } = computeOperatingPoints(
      ranking,
      new Uint8Array(rowIndices.length),
      weights,
    );
    const cutoff =
      count > 0 ? thresholds[alertCounts.findIndex((alertCount) => alertCount >= count - 1e-6)] : undefined;
    return { modelIndex, scoreName: 'rank', cutoff: cutoff ?? Number.POSITIVE_INFINITY };
  };
  const [beforeIndices, afterIndices] = [range(before.length), range(before.length, 2 * before.length)];
  /** Tied scores, or a guard's alerts, can force more than `count` alerts. */
  const isWithinAlertCount = (rule: AlertRule, count: number): boolean =>
    countAlerts(rule) <= count + ALERT_RATE_TOLERANCE * totalWeight;
  const baselineAlertCounts = beforeIndices.map(getDefaultRule).map(countAlerts);
  const equalRateRules = afterIndices.map((modelIndex, baselineIndex) =>
    createTopCountRule(modelIndex, baselineAlertCounts[baselineIndex]),
  );
  const rulesByThreshold: Record<string, AlertRule[][]> = {
    own: [beforeIndices.map(getDefaultRule), afterIndices.map(getDefaultRule)],
  };
  if (
    equalRateRules.every((rule, baselineIndex) =>
      isWithinAlertCount(rule, baselineAlertCounts[baselineIndex]),
    )
  )
    rulesByThreshold['equal-alert-rate'] = [beforeIndices.map(getDefaultRule), equalRateRules];

  const comparison: ComparisonRow[] = [];
  const accessor = new RecordAccessor(cohort.layout);
  // Sedation keeps a fifth of ICU patients at a low GCS, and they would outnumber the other critical patients.
  const attributes = input.attributes.filter(({ group }) => group !== 'consciousness');
  const criticalIndices = patientIndices.filter((index) =>
    isPresentlyCritical(accessor, batch.records[index], attributes),
  );
  for (const [threshold, sides] of Object.entries(rulesByThreshold)) {
    for (const [scope, scopeIndices] of Object.entries({
      patients: patientIndices,
      'critical-patients': criticalIndices,
    })) {
      if (scopeIndices.length === 0) continue;
      const selectValues = (values: ArrayLike<number>): Float64Array =>
        Float64Array.from(scopeIndices, (index) => values[index]);
      const [beforePredictions, afterPredictions] = sides.map((rules) =>
        rules.map(({ modelIndex, scoreName, cutoff }): ThresholdedPredictions => {
          const { score, risk, priority, inPoints } = predictions[modelIndex];
          const alertValues = scoreName === 'rank' ? patientScores[modelIndex].rank : priority;
          return {
            score: selectValues(score),
            risk: selectValues(risk),
            priority: alertValues && selectValues(alertValues),
            threshold: cutoff,
            inPoints,
          };
        }),
      );
      const evaluationSet = createEvaluationSet(
        cohort,
        scopeIndices.map((index) => rowIndices[index]),
      );
      const metricNames = threshold === 'own' && scope === 'patients' ? PATIENT_METRICS : RATE_METRICS;
      const reportProgress = (): void => context.reportProgress?.(0);
      for (const row of comparePerformance(afterPredictions, beforePredictions, evaluationSet, {
        ...settings,
        reportProgress,
      })) {
        const { metric, other_value, model_value, value, lower, upper, records, events, reason } = row;
        if (!metricNames.includes(metric as string)) continue;
        const estimates = { before: other_value, after: model_value, difference: value, lower, upper };
        comparison.push({
          method,
          threshold,
          scope,
          name: '',
          metric,
          ...estimates,
          records,
          events,
          reason,
        });
      }
    }
  }

  const cases = await compareCases(input, rulesByThreshold, context);
  comparison.push(...cases.comparison);

  const eventIndices = patientIndices.filter((index) => cohort.labels[rowIndices[index]] === 1);
  const tradeOff = Object.entries({ before: beforeIndices, after: afterIndices }).flatMap(
    ([side, modelIndices]) =>
      ALERT_RATES.flatMap((alert_rate) => {
        const rules = modelIndices.map((modelIndex) =>
          createTopCountRule(modelIndex, Math.round(alert_rate * totalWeight)),
        );
        if (!rules.every((rule) => isWithinAlertCount(rule, alert_rate * totalWeight))) return [];
        const sensitivity =
          mean(
            rules,
            (rule) =>
              sumWeights(eventIndices.filter(createAlertPredicate(patientScores, rule))) /
              sumWeights(eventIndices),
          ) ?? null;
        return [
          { scope: 'patients', caught: sensitivity, records: eventIndices.length },
          ...cases.measureCaught(rules),
        ].map((row) => ({ method, side, alert_rate, ...row }));
      }),
  );
  return { comparison, tradeOff };
}
