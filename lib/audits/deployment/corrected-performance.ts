// Estimates performance on untreated outcomes from a real log, in which an effective model appears worse than it is.
import { sum } from 'd3-array';
import type { LogColumns } from '../../data-sources/tabular/log-columns.ts';
import { InputError } from '../../errors.ts';
import type { Predictions } from '../../learners/predictor.ts';
import {
  type BootstrapSettings,
  computePercentileInterval,
  generateResampleCounts,
  renumberClusters,
} from '../../statistics/bootstrap.ts';
import * as confusion from '../../statistics/confusion.ts';
import { computeOperatingPoints, computeRocArea, rankScores } from '../../statistics/discrimination.ts';
import type { TableRow } from '../../storage/tables.ts';
import { selectEffectModifiers } from './effect-modifiers.ts';
import { correctLabels, estimateEffects, selectTermRows } from './effects.ts';
import { getUndefinedMetricReason } from './findings.ts';
import { checkEventCount, filterIndices, gatherValues, selectLogRows } from './log.ts';
import type { Adjustment, MitigationInput } from './mitigations/mitigation.ts';
import { weighting } from './mitigations/weighting.ts';
import type { correctedPerformanceTable } from './tables.ts';
import { catchInputError } from './training-round.ts';

type Row = TableRow<typeof correctedPerformanceTable>;

type Readjuster = (rows: ArrayLike<number>) => Float64Array;

interface CorrectionMethod {
  readonly method: string;
  readonly rate?: number;
  readonly assumptions: string;
  adjust(input: MitigationInput): Adjustment | Promise<Adjustment>;
  /** The returned function recomputes the labels of a bootstrap resample, given its rows of the log. */
  createReadjuster?(input: MitigationInput): Readjuster;
}

const recordedMethod: CorrectionMethod = {
  method: 'recorded',
  assumptions:
    'That acting on alerts changed no outcome. If it did, a model that works looks worse than it is.',
  adjust: () => ({}),
};

/** The effect modifiers are selected once, on the whole log. Their coefficients are estimated on each resample. */
function createLabelCorrector(input: MitigationInput): Readjuster {
  const { terms } = selectEffectModifiers(input);
  return (rows) => {
    const log = selectLogRows(input.log, rows);
    return correctLabels(log, estimateEffects(log, selectTermRows(terms, rows)));
  };
}

const correctedMethod: CorrectionMethod = {
  method: 'corrected',
  assumptions:
    "That scores were withheld at random, that showing one patient's score did not change another's care, and that the share of outcomes averted depends only on the logged score and on what the holdout shows it to depend on.",
  adjust: (input) => ({ targets: createLabelCorrector(input)(Int32Array.from(input.log.alert.keys())) }),
  createReadjuster: createLabelCorrector,
};

const weightingMethod: CorrectionMethod = {
  method: 'weighting',
  assumptions:
    'That every action was logged, that the features explain who was acted on, and that a low score harmed nobody. It flatters or wrongs the model if clinicians acted on something unrecorded.',
  adjust: weighting.adjust,
};

const createAssumedRateMethod = (rate: number): CorrectionMethod => ({
  method: 'assumed',
  rate,
  assumptions:
    'That this share of alerted outcomes was averted, and that a low score harmed nobody. Alerts alone cannot tell which share is right: log actions, or withhold some scores at random.',
  adjust({ log }) {
    const alertRows = filterIndices(0, log.alert.length, (row) => log.alert[row] && log.shown[row]);
    if (sum(gatherValues(log.recorded, alertRows)) > (1 - rate) * alertRows.length)
      throw new InputError('Too many alerted patients had the outcome for this share to have been averted.');
    return {
      targets: correctLabels(log, { averted: new Float64Array(log.alert.length).fill(rate), neglect: 0 }),
    };
  },
});

/** A model's predictions for some of a log's records. */
export interface AuditedPredictions extends Predictions {
  readonly rows: Int32Array;
  readonly threshold: number;
  readonly inPoints?: boolean;
}

const metricNames = ['auroc', 'sensitivity', 'specificity', 'precision', 'event-rate', 'predicted-observed'];

/** The returned function computes `metricNames`, in order, from the audited rows' targets and weights. */
function createMetricFunction({
  score,
  risk,
  priority,
  threshold,
  inPoints,
}: AuditedPredictions): (targets: Float64Array, weights: Float64Array) => number[] {
  const ranking = rankScores(priority ?? score);
  return (targets, weights) => {
    const points = computeOperatingPoints(ranking, targets, weights);
    const confusionMatrix = confusion.computeConfusionMatrix(threshold, priority ?? risk, targets, weights);
    const proportions = [
      computeRocArea(points),
      ...[confusion.computeSensitivity, confusion.computeSpecificity, confusion.computePrecision].map(
        (computeMetric) => computeMetric(confusionMatrix),
      ),
      points.events / (points.events + points.nonEvents),
    ];
    const predictedEventCount = inPoints ? Number.NaN : sum(risk, (value, row) => value * weights[row]);
    // Noise in corrected labels can move a proportion outside [0, 1].
    return [
      ...proportions.map((proportion) => Math.min(1, Math.max(0, proportion))),
      predictedEventCount / points.events,
    ];
  };
}

/** Re-estimates the corrected labels on a resample, so that intervals include the uncertainty of the effects. */
function computeResampledTargets(drawCounts: Uint8Array, readjust: Readjuster): Float64Array {
  const drawnRows: number[] = [];
  drawCounts.forEach((count, row) => {
    for (let copy = 0; copy < count; copy++) drawnRows.push(row);
  });
  const targets = new Float64Array(drawCounts.length);
  readjust(drawnRows).forEach((target, copy) => {
    targets[drawnRows[copy]] = target;
  });
  return targets;
}

function createHeterogeneityRow(input: MitigationInput): Row {
  const { names, pValue } = selectEffectModifiers(input);
  return {
    method: correctedMethod.method,
    assumed_rate: 0,
    metric: 'uniform-effect-p-value',
    value: pValue,
    low: null,
    high: null,
    reason: null,
    assumptions:
      names.length > 0
        ? `The share of outcomes that alerts avert differs with ${new Intl.ListFormat('en-GB').format(names)}.`
        : 'The holdout does not show that alerts avert more outcomes in some patients than in others.',
  };
}

/** `estimates` holds [value, low, high] for each metric, or is the reason why the method failed. */
function createResultRows(
  { method, rate = 0, assumptions }: CorrectionMethod,
  estimates: number[][] | string,
): Row[] {
  return metricNames.map((metric, index) => {
    const hasFailed = typeof estimates === 'string';
    const [value, low, high] = [0, 1, 2].map((fieldIndex) =>
      !hasFailed && Number.isFinite(estimates[index][fieldIndex]) ? estimates[index][fieldIndex] : null,
    );
    const reason = hasFailed ? estimates : value === null ? getUndefinedMetricReason(metric) : null;
    return { method, assumed_rate: rate, metric, value, low, high, reason, assumptions };
  });
}

export type CorrectionInput = MitigationInput & {
  readonly censoringWeights?: Float64Array;
};

/** A target and a weight for each row of the log. */
export interface CorrectedOutcomes {
  readonly targets: Float64Array;
  readonly weights: Float64Array;
}

/**
 * Computes statistics of the corrected outcomes on the full sample (`values`), and on bootstrap resamples of patients
 * (`draws`, by statistic). Effects are estimated on the whole log, since no model is fitted to them.
 */
export async function bootstrapCorrection(
  { adjust, createReadjuster }: CorrectionMethod,
  input: CorrectionInput,
  auditedRows: ArrayLike<number>,
  createStatistic: (fullSample: CorrectedOutcomes) => (outcomes: CorrectedOutcomes) => readonly number[],
  settings: BootstrapSettings,
): Promise<{ values: readonly number[]; draws: Float64Array[] }> {
  const { log } = input;
  const adjustment = await adjust(input);
  const readjust = createReadjuster?.(input);
  const targets = adjustment.targets ?? new Float64Array(log.recorded);
  const weights = targets.map(
    (_, row) => (adjustment.weights?.[row] ?? 1) * (input.censoringWeights?.[row] ?? 1),
  );
  const reason = checkEventCount(
    'the audited records',
    gatherValues(log.recorded, auditedRows),
    gatherValues(weights, auditedRows),
  );
  if (reason) throw new InputError(reason);
  const computeValues = createStatistic({ targets, weights });
  const values = computeValues({ targets, weights });
  const draws = values.map(() => new Float64Array(settings.resamples).fill(Number.NaN));
  const { clusters, count: clusterCount } = renumberClusters(input.patients);
  let resampleIndex = 0;
  for (const counts of generateResampleCounts(clusterCount, settings)) {
    const drawCounts = gatherValues(counts, clusters);
    const getResampleTargets = async (): Promise<Float64Array> =>
      readjust ? computeResampledTargets(drawCounts, readjust) : targets;
    const resampleTargets = await catchInputError(getResampleTargets());
    if (typeof resampleTargets !== 'string') {
      const resampleWeights = weights.map((weight, row) => weight * drawCounts[row]);
      const resampleValues = computeValues({ targets: resampleTargets, weights: resampleWeights });
      for (const [index, value] of resampleValues.entries()) draws[index][resampleIndex] = value;
    }
    resampleIndex++;
  }
  return { values, draws };
}

/** Lists the methods that identify the effect from the log's `columns`, best first. */
const listIdentifyingMethods = ({ shown, withheld, acted }: LogColumns): CorrectionMethod[] => [
  ...(shown || withheld ? [correctedMethod] : []),
  ...(acted ? [weightingMethod] : []),
];

const listAssumedMethods = ({ assumed_rates }: LogColumns): CorrectionMethod[] =>
  [...new Set(assumed_rates)].map(createAssumedRateMethod);

export interface Correction<Result> {
  readonly method: string;
  readonly assumed_rate: number;
  /** The reason, if the method failed. */
  readonly result: Result | string;
}

/**
 * Returns the result of the first identifying method for which `applyMethod` throws no InputError. Without one, returns
 * a result for each assumed rate that the log does not rule out, or else the first failure.
 */
export async function applyBestCorrection<Result extends object>(
  columns: LogColumns,
  applyMethod: (method: CorrectionMethod) => Promise<Result>,
): Promise<Correction<Result>[]> {
  const corrections: Correction<Result>[] = [];
  for (const method of [...listIdentifyingMethods(columns), ...listAssumedMethods(columns)]) {
    const result = await catchInputError(applyMethod(method));
    corrections.push({ method: method.method, assumed_rate: method.rate ?? 0, result });
    if (!method.rate && typeof result !== 'string') break;
  }
  const successes = corrections.filter(({ result }) => typeof result !== 'string');
  return successes.length > 0 ? successes : corrections.slice(0, 1);
}

/** Estimates performance on recorded outcomes and under each correction that the log supports, with intervals. */
export async function estimateCorrectedPerformance(
  input: CorrectionInput,
  columns: LogColumns,
  audited: AuditedPredictions,
  settings: BootstrapSettings,
): Promise<Row[]> {
  const { rows } = audited;
  const computeMetrics = createMetricFunction(audited);
  const computeValues = ({ targets, weights }: CorrectedOutcomes): number[] =>
    computeMetrics(gatherValues(targets, rows), gatherValues(weights, rows));

  async function estimateMetrics(method: CorrectionMethod): Promise<number[][]> {
    const { values, draws } = await bootstrapCorrection(method, input, rows, () => computeValues, settings);
    return values.map((value, index) => [
      value,
      ...computePercentileInterval(draws[index], settings.confidence),
    ]);
  }

  const resultRows: Row[] = [];
  const applyMethods = async (methods: readonly CorrectionMethod[]): Promise<void> => {
    for (const method of methods)
      resultRows.push(...createResultRows(method, await catchInputError(estimateMetrics(method))));
  };
  await applyMethods([recordedMethod, ...listIdentifyingMethods(columns)]);
  const hasCorrectedEstimate = resultRows.some(
    ({ method, value }) => method !== recordedMethod.method && value !== null,
  );
  if (!hasCorrectedEstimate) await applyMethods(listAssumedMethods(columns));
  if (resultRows.some(({ method, value }) => method === correctedMethod.method && value !== null))
    resultRows.push(createHeterogeneityRow(input));
  return resultRows;
}
