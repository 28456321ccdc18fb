// The performance metrics. To add one, register an entry: tables list metrics in order of registration.
import { defineCategory, noOptions, type RegistryEntry } from '../registry.ts';
import {
  type ConfusionMatrix,
  computeAccuracy,
  computeAlertRate,
  computeBalancedAccuracy,
  computeF1,
  computePrecision,
  computeSensitivity,
  computeSpecificity,
} from '../statistics/confusion.ts';
import {
  computeAveragePrecision,
  computePrecisionRecallArea,
  computeRocArea,
  type OperatingPoints,
} from '../statistics/discrimination.ts';

/** The statistics of one weighted sample of records, which are computed once for all metrics. */
export interface SampleStatistics {
  /** Counts by descending uncalibrated score. The bootstrap merges scores without an event, and its `thresholds` are not valid. */
  readonly curve: OperatingPoints;
  /** The confusion matrix at `threshold`. */
  readonly confusion: ConfusionMatrix;
  readonly threshold: number;
  readonly brierScore: number;
}

/** Adds the calibration statistics, which only the bootstrap computes. */
export interface BootstrapStatistics extends SampleStatistics {
  readonly calibrationSlope: number;
  readonly calibrationIntercept: number;
  /** The weighted sum of the risks. */
  readonly predictedEventCount: number;
}

export interface RecordCounts {
  readonly records: number;
  readonly events: number;
  readonly alerts: number;
}

interface MetricDefinition<Statistics> extends RegistryEntry {
  /** Returns NaN where the metric is undefined. Called once per bootstrap resample. */
  compute(statistics: Statistics): number;
  /** If true, the metric is NaN for a model whose output is points and not probabilities. */
  readonly requiresProbability?: boolean;
  /** Set for a binomial proportion, which then gets an exact interval at 0 and 1, where resamples do not vary. */
  readonly proportion?: {
    countTrials(counts: RecordCounts): number;
    /** The metric's value at a proportion of 1. Default: 1. */
    readonly scale?: number;
  };
  /** Returns the stored `reason` for a NaN value. Default: a reason that is derived from the event count. */
  getUndefinedReason?(counts: RecordCounts): string;
}

/** A metric that `measurePerformance` computes, on every split and in the deployment scenarios. */
export interface PointMetric extends MetricDefinition<SampleStatistics> {
  /** `point` excludes the metric from the bootstrap. Default: `both`. */
  readonly scope?: 'point' | 'both';
}

/** A metric that only the bootstrap of the test split computes. */
export interface BootstrapOnlyMetric extends MetricDefinition<BootstrapStatistics> {
  readonly scope: 'bootstrap';
}

export type Metric = PointMetric | BootstrapOnlyMetric;

export const metrics = defineCategory<Metric>('metric');

/** Returns the metrics that `measurePerformance` computes. */
export const listPointMetrics = (): PointMetric[] =>
  metrics.list().filter((metric) => metric.scope !== 'bootstrap');

/** Returns the metrics that have a bootstrap interval. */
export const listBootstrapMetrics = (): Metric[] => metrics.list().filter(({ scope }) => scope !== 'point');

/** Returns the names of the metrics that have a bootstrap interval: all built-in metrics except `threshold`. */
export const listMetricNames = (): string[] => listBootstrapMetrics().map(({ name }) => name);

/** Returns the names of the metrics that the bootstrap computes and `measurePerformance` does not. */
export const listBootstrapOnlyMetricNames = (): string[] =>
  metrics
    .list()
    .filter(({ scope }) => scope === 'bootstrap')
    .map(({ name }) => name);

/** True alerts per patient, minus false alerts weighted by the odds of `threshold` (Vickers and Elkin). */
export function computeNetBenefit(confusion: ConfusionMatrix, threshold: number): number {
  const { truePositives, falsePositives, falseNegatives, trueNegatives } = confusion;
  const recordCount = truePositives + falsePositives + falseNegatives + trueNegatives;
  return threshold < 1
    ? (truePositives - (falsePositives * threshold) / (1 - threshold)) / recordCount
    : Number.NaN;
}

const countRecords = ({ records }: RecordCounts): number => records;

const getNoTrueAlertReason = ({ alerts }: RecordCounts): string =>
  alerts === 0 ? 'The model alerts on nobody.' : 'The model catches no event.';

metrics.register(
  { name: 'auroc', version: 1, options: noOptions, compute: ({ curve }) => computeRocArea(curve) },
  {
    name: 'auprc',
    version: 1,
    options: noOptions,
    compute: ({ curve }) => computeAveragePrecision(curve),
  },
  {
    name: 'auprc-trapezoid',
    version: 1,
    options: noOptions,
    compute: ({ curve }) => computePrecisionRecallArea(curve),
  },
  {
    name: 'threshold',
    version: 1,
    options: noOptions,
    scope: 'point',
    compute: ({ threshold }) => threshold,
  },
  {
    name: 'sensitivity',
    version: 1,
    options: noOptions,
    compute: ({ confusion }) => computeSensitivity(confusion),
    proportion: { countTrials: ({ events }) => events },
  },
  {
    name: 'specificity',
    version: 1,
    options: noOptions,
    compute: ({ confusion }) => computeSpecificity(confusion),
    proportion: { countTrials: ({ records, events }) => records - events },
  },
  {
    name: 'precision',
    version: 1,
    options: noOptions,
    compute: ({ confusion }) => computePrecision(confusion),
    proportion: { countTrials: ({ alerts }) => alerts },
    getUndefinedReason: getNoTrueAlertReason,
  },
  { name: 'f1', version: 1, options: noOptions, compute: ({ confusion }) => computeF1(confusion) },
  {
    name: 'balanced-accuracy',
    version: 1,
    options: noOptions,
    compute: ({ confusion }) => computeBalancedAccuracy(confusion),
  },
  {
    name: 'accuracy',
    version: 1,
    options: noOptions,
    compute: ({ confusion }) => computeAccuracy(confusion),
    proportion: { countTrials: countRecords },
  },
  {
    name: 'alert-rate',
    version: 1,
    options: noOptions,
    compute: ({ confusion }) => computeAlertRate(confusion),
    proportion: { countTrials: countRecords },
  },
  {
    name: 'alerts-per-100',
    version: 1,
    options: noOptions,
    scope: 'bootstrap',
    compute: ({ confusion }) => 100 * computeAlertRate(confusion),
    proportion: { countTrials: countRecords, scale: 100 },
  },
  {
    name: 'alerts-per-event-caught',
    version: 1,
    options: noOptions,
    scope: 'bootstrap',
    compute: ({ confusion }) => 1 / (computePrecision(confusion) || Number.NaN),
    getUndefinedReason: getNoTrueAlertReason,
  },
  {
    name: 'brier',
    version: 1,
    options: noOptions,
    requiresProbability: true,
    compute: ({ brierScore }) => brierScore,
  },
  {
    name: 'calibration-slope',
    version: 1,
    options: noOptions,
    scope: 'bootstrap',
    requiresProbability: true,
    compute: ({ calibrationSlope }) => calibrationSlope,
  },
  {
    name: 'calibration-intercept',
    version: 1,
    options: noOptions,
    scope: 'bootstrap',
    requiresProbability: true,
    compute: ({ calibrationIntercept }) => calibrationIntercept,
  },
  {
    name: 'predicted-to-observed',
    version: 1,
    options: noOptions,
    scope: 'bootstrap',
    requiresProbability: true,
    compute: ({ predictedEventCount, curve }) => predictedEventCount / (curve.events || Number.NaN),
  },
  {
    name: 'net-benefit',
    version: 1,
    options: noOptions,
    scope: 'bootstrap',
    requiresProbability: true,
    compute: ({ confusion, threshold }) => computeNetBenefit(confusion, threshold),
    getUndefinedReason: () => 'The threshold is 1.',
  },
);
