// Estimates with bootstrap intervals by patient: for one model, and for the difference between two.

import { sum } from 'd3-array';
import { getPriorities } from '../learners/predictor.ts';
import {
  type BootstrapSettings,
  collectStatistic,
  computeBootstrapPValue,
  computeBoundaryInterval,
  computePercentileInterval,
} from '../statistics/bootstrap.ts';
import type { ConfusionMatrix } from '../statistics/confusion.ts';
import type { TableRow } from '../storage/tables.ts';
import {
  createMetricEvaluator,
  type MetricEvaluator,
  type ResampleMetrics,
  type ThresholdedPredictions,
} from './bootstrap-metrics.ts';
import { createResampler, type EvaluationSet, type Resampler, type UnitWeights } from './evaluation-set.ts';
import { listBootstrapMetrics, type Metric, type RecordCounts } from './metrics.ts';
import { computePatientWeights, countPatientsByCell, type PatientCounts } from './patient-counts.ts';
import type { calibrationTable, comparisonsTable } from './tables.ts';

/** A field that could not be computed is NaN, and `reason` gives the cause. */
export interface Estimate {
  readonly metric: string;
  readonly records: number;
  readonly events: number;
  readonly value: number;
  readonly lower: number;
  readonly upper: number;
  readonly reason: string | null;
}

const TOO_FEW_REASON = 'There are too few patients, events or alerts for an interval.';

function getRecordCounts({
  truePositives,
  falsePositives,
  falseNegatives,
  trueNegatives,
}: ConfusionMatrix): RecordCounts {
  const events = truePositives + falseNegatives;
  return { records: events + falsePositives + trueNegatives, events, alerts: truePositives + falsePositives };
}

function getUndefinedReason(metric: Metric, confusion: ConfusionMatrix, inPoints?: boolean): string {
  const counts = getRecordCounts(confusion);
  const { records, events } = counts;
  if (inPoints && metric.requiresProbability) return 'The model gives points, not probabilities.';
  if (records === 0) return 'There are no records.';
  if (metric.getUndefinedReason) return metric.getUndefinedReason(counts);
  if (events === 0) return 'No record has the event.';
  if (events === records) return 'Every record has the event.';
  return 'The risks do not vary, or separate the outcomes completely.';
}

const getNoIntervalReason = (lower: number, upper: number): string =>
  lower === upper ? 'Resampling never changes it, so it has no interval.' : TOO_FEW_REASON;

function computeEstimate(
  metric: Metric,
  value: number,
  confusion: ConfusionMatrix,
  draws: Float64Array,
  confidence: number,
  inPoints?: boolean,
): Estimate {
  const counts = getRecordCounts(confusion);
  const pointEstimate = { metric: metric.name, records: counts.records, events: counts.events, value };
  const noInterval = { lower: Number.NaN, upper: Number.NaN };
  if (Number.isNaN(value))
    return {
      ...pointEstimate,
      ...noInterval,
      reason: getUndefinedReason(metric, confusion, inPoints),
    };
  const [lower, upper] = computePercentileInterval(draws, confidence);
  if (lower < upper) return { ...pointEstimate, lower, upper, reason: null };

  // A proportion of 0 or 1 is the same in every resample, so it gets a binomial interval.
  const trialCount = metric.proportion?.countTrials(counts);
  const scale = metric.proportion?.scale ?? 1;
  if (trialCount && value % scale === 0) {
    const [low, high] = computeBoundaryInterval(value / scale, trialCount, confidence);
    return { ...pointEstimate, lower: low * scale, upper: high * scale, reason: null };
  }
  return { ...pointEstimate, ...noInterval, reason: getNoIntervalReason(lower, upper) };
}

/** Counts each record once. Stored counts are of real records, and not weighted. */
const evaluateUnweighted = (evaluator: MetricEvaluator, { fullSampleWeights }: Resampler): ResampleMetrics =>
  evaluator.evaluate(fullSampleWeights.map(() => 1));

export interface EvaluationSample {
  readonly predictions: ThresholdedPredictions;
  readonly evaluationSet: EvaluationSet;
}

interface PreparedSample extends EvaluationSample {
  readonly resampler: Resampler;
  readonly evaluator: MetricEvaluator;
  readonly resamples: ResampleMetrics[];
}

interface PerformanceEstimates {
  readonly estimates: (Estimate & PatientCounts)[];
  readonly calibration: TableRow<typeof calibrationTable>[];
}

function summarizeResamples(
  { predictions, evaluationSet: { patients, labels }, resampler, evaluator, resamples }: PreparedSample,
  settings: BootstrapSettings,
): PerformanceEstimates {
  const fullSample = evaluator.evaluate(resampler.fullSampleWeights);
  const unweighted = evaluateUnweighted(evaluator, resampler);
  const collectDraws = (getStatistic: (resample: ResampleMetrics) => number): Float64Array =>
    collectStatistic(resamples, getStatistic);
  const estimates = listBootstrapMetrics().map((metric, index) =>
    computeEstimate(
      metric,
      fullSample.values[index],
      unweighted.confusion,
      collectDraws(({ values }) => values[index]),
      settings.confidence,
      predictions.inPoints,
    ),
  );
  const priorities = getPriorities(predictions);
  const patientCounts = countPatientsByCell(
    patients,
    labels,
    (row) => priorities[row] >= predictions.threshold,
  );
  const patientWeights = computePatientWeights(patients, labels);
  const nonEmptyBins = predictions.inPoints ? [] : unweighted.bins.filter(({ records }) => records > 0);
  const calibration = nonEmptyBins.map(({ records, events }, bin) => {
    const observed = fullSample.bins[bin].events / fullSample.bins[bin].records;
    const [lower, upper] = Number.isInteger(observed)
      ? computeBoundaryInterval(observed, records, settings.confidence)
      : computePercentileInterval(
          collectDraws(({ bins }) => bins[bin].events / bins[bin].records),
          settings.confidence,
        );
    const riskSum = sum(predictions.risk, (risk, row) =>
      evaluator.binIndices[row] === bin ? risk * resampler.fullSampleWeights[resampler.units[row]] : 0,
    );
    const mean_risk = riskSum / fullSample.bins[bin].records;
    const [non_event_patients, event_patients] = [0, 1].map((label) =>
      sum(patientWeights, (weight, row) =>
        evaluator.binIndices[row] === bin && labels[row] === label ? weight : 0,
      ),
    );
    return {
      bin: bin + 1,
      records,
      events,
      mean_risk,
      observed,
      lower,
      upper,
      event_patients,
      non_event_patients,
    };
  });
  return { estimates: estimates.map((estimate) => ({ ...estimate, ...patientCounts })), calibration };
}

/** Estimates the metrics and the calibration curve of each of `samples`, which are subsets of one cohort. */
export function bootstrapSamples(
  samples: readonly EvaluationSample[],
  settings: BootstrapSettings,
): PerformanceEstimates[] {
  // Under censoring, all samples use the same resamples, so that the censoring model is estimated once for each.
  const batches = samples[0].evaluationSet.censoring ? [samples] : samples.map((sample) => [sample]);
  return batches.flatMap((batch, batchIndex) => {
    const preparedSamples = batch.map((sample): PreparedSample => {
      const resampler = createResampler(sample.evaluationSet);
      const evaluator = createMetricEvaluator(sample.predictions, sample.evaluationSet.labels, resampler);
      return { ...sample, resampler, evaluator, resamples: [] };
    });
    const reportProgress = (fraction: number): void =>
      settings.reportProgress?.((batchIndex + fraction) / batches.length);
    for (const weights of preparedSamples[0].resampler.generateWeights({ ...settings, reportProgress }))
      for (const { evaluator, resamples } of preparedSamples) resamples.push(evaluator.evaluate(weights));
    return preparedSamples.map((sample) => summarizeResamples(sample, settings));
  });
}

/** Estimates each metric of one model, and its calibration curve, with bootstrap intervals by patient. */
export const bootstrapPerformance = (
  predictions: ThresholdedPredictions,
  evaluationSet: EvaluationSet,
  settings: BootstrapSettings,
): PerformanceEstimates => bootstrapSamples([{ predictions, evaluationSet }], settings)[0];

export type Comparison = TableRow<typeof comparisonsTable>;

/** Estimates the first model's metrics minus the other's, on the same resamples. Each is the mean over its instances. */
export function comparePerformance(
  instances: readonly ThresholdedPredictions[],
  otherInstances: readonly ThresholdedPredictions[],
  evaluationSet: EvaluationSet,
  settings: BootstrapSettings,
): Comparison[] {
  const resampler = createResampler(evaluationSet);
  const evaluators = [instances, otherInstances].map((modelInstances) =>
    modelInstances.map((predictions) => createMetricEvaluator(predictions, evaluationSet.labels, resampler)),
  );
  const evaluateBothModels = (weights: UnitWeights): ResampleMetrics[][] =>
    evaluators.map((modelInstances) => modelInstances.map((evaluator) => evaluator.evaluate(weights)));
  const computeMeans = (modelResults: ResampleMetrics[][], metricIndex: number): number[] =>
    modelResults.map(
      (results) => results.reduce((sum, { values }) => sum + values[metricIndex], 0) / results.length,
    );
  const bootstrapMetrics = listBootstrapMetrics();
  const fullSample = evaluateBothModels(resampler.fullSampleWeights);
  const draws = bootstrapMetrics.map(() => new Float64Array(settings.resamples));
  let resampleIndex = 0;
  for (const weights of resampler.generateWeights(settings)) {
    const modelResults = evaluateBothModels(weights);
    for (const index of bootstrapMetrics.keys())
      draws[index][resampleIndex] = computeMeans(modelResults, index).reduce((a, b) => a - b);
    resampleIndex++;
  }

  const { records, events } = getRecordCounts(evaluateUnweighted(evaluators[0][0], resampler).confusion);
  const inPoints = [...instances, ...otherInstances].some((predictions) => predictions.inPoints);
  return bootstrapMetrics.map((metric, index) => {
    const [model_value, other_value] = computeMeans(fullSample, index);
    const undefinedResult = fullSample.flat().find(({ values }) => Number.isNaN(values[index]));
    const [lower, upper] = computePercentileInterval(draws[index], settings.confidence);
    const reason = undefinedResult
      ? getUndefinedReason(metric, undefinedResult.confusion, inPoints)
      : lower < upper
        ? null
        : getNoIntervalReason(lower, upper);
    const interval = reason
      ? { lower: null, upper: null, p_value: null }
      : { lower, upper, p_value: computeBootstrapPValue(draws[index]) };
    return {
      metric: metric.name,
      records,
      events,
      model_value,
      other_value,
      value: model_value - other_value,
      ...interval,
      reason,
    };
  });
}
