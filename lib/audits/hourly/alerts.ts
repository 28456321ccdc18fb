// Replays the alerts that a score log would have raised.
import { median, sum } from 'd3-array';
import { type PredictionOptions, TIME_TOLERANCE } from './options.ts';
import { hasEvent, isWithinHorizon, type ScoredStay } from './stays.ts';

/** One stay's alerts, indexed by threshold. */
export interface StayAlerts {
  readonly alertCounts: Int32Array;
  /** Hours from the first alert within the horizon to the event; 0 if there was none. */
  readonly leadTimes: Float64Array;
}

/**
 * An alert is raised when a score is at or above the threshold, unless one was raised less than `silence` hours before.
 * `thresholds` must ascend; all are evaluated in one pass. The arrays passed to `visit` are reused between stays.
 */
export function replayAlerts(
  stays: readonly ScoredStay[],
  thresholds: readonly number[],
  { horizon, silence }: PredictionOptions,
  visit: (stayAlerts: StayAlerts, stay: ScoredStay, stayIndex: number) => void,
): void {
  const thresholdsWithSentinel = Float64Array.from([...thresholds, Number.NaN]);
  const silencedUntil = new Float64Array(thresholds.length);
  const stayAlerts = {
    alertCounts: new Int32Array(thresholds.length),
    leadTimes: new Float64Array(thresholds.length),
  };
  const { alertCounts, leadTimes } = stayAlerts;
  stays.forEach((stay, stayIndex) => {
    const { hours, values } = stay;
    silencedUntil.fill(-Infinity);
    alertCounts.fill(0);
    leadTimes.fill(0);
    for (let index = 0; index < hours.length; index++) {
      const hour = hours[index];
      const score = values[index];
      for (let thresholdIndex = 0; score >= thresholdsWithSentinel[thresholdIndex]; thresholdIndex++) {
        if (hour < silencedUntil[thresholdIndex]) continue;
        silencedUntil[thresholdIndex] = hour + silence - TIME_TOLERANCE;
        alertCounts[thresholdIndex]++;
        if (leadTimes[thresholdIndex] === 0 && isWithinHorizon(stay, hour, horizon))
          leadTimes[thresholdIndex] = stay.event - hour;
      }
    }
    visit(stayAlerts, stay, stayIndex);
  });
}

/** Alert and event counts and rates at one threshold. */
export interface AlertRateMetrics {
  readonly threshold: number;
  readonly alerts: number;
  readonly staysAlerted: number;
  readonly eventsCaught: number;
  /** Alerts per 100 patient-days. */
  readonly alertRate: number;
  readonly sensitivity: number;
  /** The median over events caught, in hours. */
  readonly leadTime: number;
}

/** Returns the stay's follow-up in units of 100 patient-days. */
export const computeExposure = ({ end }: ScoredStay): number => end / 2400;

export function computeAlertCurve(
  stays: readonly ScoredStay[],
  thresholds: readonly number[],
  options: PredictionOptions,
): AlertRateMetrics[] {
  const totals = thresholds.map(() => ({ alerts: 0, staysAlerted: 0, leadTimes: [] as number[] }));
  replayAlerts(stays, thresholds, options, ({ alertCounts, leadTimes }) => {
    for (let thresholdIndex = 0; alertCounts[thresholdIndex] > 0; thresholdIndex++) {
      totals[thresholdIndex].alerts += alertCounts[thresholdIndex];
      totals[thresholdIndex].staysAlerted++;
      if (leadTimes[thresholdIndex] > 0) totals[thresholdIndex].leadTimes.push(leadTimes[thresholdIndex]);
    }
  });
  const exposure = sum(stays, computeExposure);
  const eventCount = stays.filter(hasEvent).length;
  return totals.map(({ alerts, staysAlerted, leadTimes }, thresholdIndex) => ({
    threshold: thresholds[thresholdIndex],
    alerts,
    staysAlerted,
    eventsCaught: leadTimes.length,
    alertRate: alerts / exposure,
    sensitivity: leadTimes.length / eventCount,
    leadTime: median(leadTimes) ?? Number.NaN,
  }));
}

/** The fractions of all scores that are at or above the thresholds of a curve. */
const ALERTING_FRACTIONS = [
  0.6, 0.5, 0.4, 0.3, 0.25, 0.2, 0.15, 0.1, 0.075, 0.05, 0.035, 0.025, 0.015, 0.01, 0.005, 0.002, 0.001,
];
const SAMPLE_SIZE = 100_000;

/** Returns ascending thresholds at quantiles of the scores, including `modelThreshold`. */
export function selectCurveThresholds(stays: readonly ScoredStay[], modelThreshold: number): number[] {
  const stride = Math.ceil(sum(stays, ({ values }) => values.length) / SAMPLE_SIZE);
  const sample: number[] = [];
  let nextIndex = 0;
  for (const { values } of stays) {
    for (; nextIndex < values.length; nextIndex += stride) sample.push(values[nextIndex]);
    nextIndex -= values.length;
  }
  const sorted = Float64Array.from(sample).sort();
  const quantiles = ALERTING_FRACTIONS.flatMap(
    (fraction) => sorted[Math.floor((1 - fraction) * sorted.length)] ?? [],
  );
  return [...new Set([...quantiles, modelThreshold])].sort((a, b) => a - b);
}

/**
 * Returns the event sensitivity of `curve` at `alertRate`. Linear interpolation between two thresholds is equivalent
 * to applying each to a fraction of the patients. Returns NaN above the curve's highest rate.
 */
export function interpolateSensitivity(curve: readonly AlertRateMetrics[], alertRate: number): number {
  const upperIndex = curve.findLastIndex((point) => point.alertRate >= alertRate);
  if (upperIndex < 0) return Number.NaN;
  const [upperPoint, lowerPoint = { alertRate: 0, sensitivity: 0 }] = curve.slice(upperIndex);
  if (upperPoint.alertRate === alertRate) return upperPoint.sensitivity;
  const weight = (alertRate - lowerPoint.alertRate) / (upperPoint.alertRate - lowerPoint.alertRate);
  return lowerPoint.sensitivity + weight * (upperPoint.sensitivity - lowerPoint.sensitivity);
}
