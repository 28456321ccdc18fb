// The headline metrics of an hourly audit, at the model's threshold.
import { median, sum } from 'd3-array';
import { countPatientsByCell, type PatientCounts } from '../../evaluation/patient-counts.ts';
import { type AlertRateMetrics, computeExposure, interpolateSensitivity, replayAlerts } from './alerts.ts';
import { computeClusteredAuroc } from './clustered-auroc.ts';
import { type Estimate, estimateRatio } from './estimates.ts';
import { type PredictionOptions, TIME_TOLERANCE } from './options.ts';
import { countDueScores, hasEvent, isWithinHorizon, type ScoredStay } from './stays.ts';
import type { HourlyMetric } from './tables.ts';

/** A metric with its stay and event counts. If `value` is NaN, `reason` gives the cause. */
export interface HourlyEstimate extends Required<Estimate>, PatientCounts {
  readonly metric: HourlyMetric;
  readonly records: number;
  readonly events: number;
  readonly reason: string | null;
}

function findFirstPositiveIndex(stay: ScoredStay, horizon: number): number {
  let firstIndex = stay.hours.length;
  while (firstIndex > 0 && isWithinHorizon(stay, stay.hours[firstIndex - 1], horizon)) firstIndex--;
  return firstIndex;
}

/** Returns a stay's highest score. A stay without scores ranks below every other. */
export function getPeakScore({ values }: ScoredStay): number {
  let peak = -Number.MAX_VALUE;
  for (let index = 0; index < values.length; index++) if (values[index] > peak) peak = values[index];
  return peak;
}

function sumRisks({ risks = new Float64Array() }: ScoredStay): number {
  let total = 0;
  for (let index = 0; index < risks.length; index++) total += risks[index];
  return total;
}

const computeAurocPerStay = (stays: readonly ScoredStay[]): Estimate =>
  computeClusteredAuroc(
    stays.map((stay) => ({
      patient: stay.patient,
      values: Float64Array.of(getPeakScore(stay)),
      firstPositive: hasEvent(stay) ? 0 : 1,
    })),
  );

/** Counts the due intervals that have a score. A score belongs to the interval of the nearest due hour. */
function countScoredIntervals(stay: ScoredStay, every: number): number {
  const { hours } = stay;
  const intervalsPerHour = 1 / every;
  let scoredCount = 0;
  let previousInterval = 0;
  for (let index = 0; index < hours.length; index++) {
    const interval = (hours[index] * intervalsPerHour + 0.5 + TIME_TOLERANCE) | 0;
    if (interval !== previousInterval) scoredCount++;
    previousInterval = interval;
  }
  return Math.min(scoredCount, countDueScores(stay, every));
}

const NO_EVENT_REASON = 'No stay has an event.';
const NONE_CAUGHT_REASON = 'The model catches no event.';
const ONE_CLASS_REASON = 'It needs scores both before an event and far from one.';
const NO_NEWS2_REASON =
  'NEWS2 needs vitals through the stays, some events, and an alert rate that it can reach.';

/** `news2Curve` is the comparator's curve on the same stays. Without it, the NEWS2 metrics are omitted. */
export function measureStays(
  stays: readonly ScoredStay[],
  threshold: number,
  options: PredictionOptions,
  news2Curve?: readonly AlertRateMetrics[],
): HourlyEstimate[] {
  const stayResults: { stay: ScoredStay; patient: number; alerts: number; leadTime: number }[] = [];
  replayAlerts(stays, [threshold], options, ({ alertCounts, leadTimes }, stay) =>
    stayResults.push({ stay, patient: stay.patient, alerts: alertCounts[0], leadTime: leadTimes[0] }),
  );
  const countCaught = ({ leadTime }: { leadTime: number }): number => Number(leadTime > 0);
  const sensitivity = estimateRatio(stayResults, 'proportion', countCaught, ({ stay }) =>
    Number(hasEvent(stay)),
  );
  const alertRate = estimateRatio(
    stayResults,
    'rate',
    ({ alerts }) => alerts,
    ({ stay }) => computeExposure(stay),
  );
  const labeledStays = stays.map((stay) => ({
    patient: stay.patient,
    values: stay.values,
    firstPositive: findFirstPositiveIndex(stay, options.horizon),
  }));
  const { every } = options;
  const estimates: [metric: HourlyMetric, estimate: Estimate, undefinedReason: string][] = [
    ['event-sensitivity', sensitivity, NO_EVENT_REASON],
    [
      'lead-time',
      { value: median(stayResults.filter(countCaught), ({ leadTime }) => leadTime) ?? Number.NaN },
      NONE_CAUGHT_REASON,
    ],
    ['alerts-per-100-patient-days', alertRate, 'No stay was followed for any time.'],
    [
      'patients-alerted-per-event-caught',
      estimateRatio(stayResults, 'rate', ({ alerts }) => Number(alerts > 0), countCaught),
      NONE_CAUGHT_REASON,
    ],
    ['auroc-per-prediction', computeClusteredAuroc(labeledStays), ONE_CLASS_REASON],
    ['auroc-per-stay', computeAurocPerStay(stays), 'It needs stays both with and without an event.'],
    [
      'scored-share',
      {
        value:
          sum(stays, (stay) => countScoredIntervals(stay, every)) /
          sum(stays, (stay) => countDueScores(stay, every)),
      },
      'No score was due.',
    ],
  ];
  if (stays.some(({ risks }) => risks)) {
    const countPositives = (stay: ScoredStay): number =>
      stay.hours.length - findFirstPositiveIndex(stay, options.horizon);
    const ratio = estimateRatio(stays, 'rate', sumRisks, countPositives);
    estimates.push(['predicted-to-observed-per-prediction', ratio, 'No score precedes an event.']);
  }
  if (news2Curve) {
    const news2Sensitivity = interpolateSensitivity(news2Curve, alertRate.value);
    estimates.push(
      ['news2-event-sensitivity', { value: news2Sensitivity }, NO_NEWS2_REASON],
      ['event-sensitivity-over-news2', { value: sensitivity.value - news2Sensitivity }, NO_NEWS2_REASON],
    );
  }
  const counts = {
    records: stays.length,
    events: stays.filter(hasEvent).length,
    ...countPatientsByCell(
      stayResults.map(({ patient }) => patient),
      stayResults.map(({ stay }) => Number(hasEvent(stay))),
      (index) =>
        (hasEvent(stayResults[index].stay) ? stayResults[index].leadTime : stayResults[index].alerts) > 0,
    ),
  };
  return estimates.map(([metric, { value, lower = Number.NaN, upper = Number.NaN }, undefinedReason]) => ({
    metric,
    ...counts,
    value,
    lower,
    upper,
    reason: Number.isNaN(value) ? undefinedReason : null,
  }));
}
