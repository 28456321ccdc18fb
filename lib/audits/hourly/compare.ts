// Compares two models' alerts through the same stays.
import { groups, mean, sum } from 'd3-array';
import type { Cohort } from '../../cohort/cohort.ts';
import {
  type BootstrapSettings,
  computePercentileInterval,
  generateResampleCounts,
} from '../../statistics/bootstrap.ts';
import type { Zones } from '../../test-cases/zones.ts';
import { computeAlertCurve, computeExposure, replayAlerts } from './alerts.ts';
import { hasAlert, observeEpisodes } from './episodes.ts';
import type { PredictionOptions } from './options.ts';
import { hasEvent, type ScoredStay } from './stays.ts';

/** One instance of a model. All instances have the same stays, in the same order. */
export interface ThresholdedStays {
  readonly stays: readonly ScoredStay[];
  readonly threshold: number;
}

export interface StayComparison {
  readonly scope: 'patients' | 'critical-patients';
  readonly metric: string;
  readonly before: number;
  readonly after: number;
  readonly difference: number;
  readonly lower: number | null;
  readonly upper: number | null;
  readonly records: number;
  readonly events: number | null;
  readonly reason: string | null;
}

/** One stay's terms of a ratio of sums. */
interface RatioTerm {
  readonly patient: number;
  readonly numerator: number;
  readonly denominator: number;
}

/** Returns the lowest of the model's scores at which it raises at most as many alerts as `baseline`, by bisection. */
export function findEqualRateThreshold(
  stays: readonly ScoredStay[],
  baseline: ThresholdedStays,
  options: PredictionOptions,
): number {
  const countAlerts = (model: ThresholdedStays): number =>
    computeAlertCurve(model.stays, [model.threshold], options)[0].alerts;
  const maxAlertCount = countAlerts(baseline);
  const scores = Float64Array.from(stays.values().flatMap(({ values }) => values)).sort();
  let [low, high] = [0, scores.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (countAlerts({ stays, threshold: scores[middle] }) <= maxAlertCount) high = middle;
    else low = middle + 1;
  }
  return scores[low] ?? Number.POSITIVE_INFINITY;
}

/** `sides` has the terms of each instance, before and after. The interval resamples the same patients for both. */
function compareRatios(
  sides: RatioTerm[][][],
  settings: BootstrapSettings,
): Omit<StayComparison, 'scope' | 'metric' | 'events'> {
  const [terms] = sides[0];
  const [beforeTerms, afterTerms] = sides.map((instances) =>
    terms.map((_, index) => mean(instances, (instance) => instance[index].numerator) ?? 0),
  );
  const patients = groups(terms.keys(), (index) => terms[index].patient).map(([, indices]) => ({
    gain: sum(indices, (index) => afterTerms[index] - beforeTerms[index]),
    denominator: sum(indices, (index) => terms[index].denominator),
  }));
  // Float64Array.from would collect the reused counts before mapping any.
  const gains = Array.from(
    generateResampleCounts(patients.length, settings),
    (counts) =>
      sum(patients, ({ gain }, index) => counts[index] * gain) /
      sum(patients, ({ denominator }, index) => counts[index] * denominator),
  );
  const [lower, upper] = computePercentileInterval(Float64Array.from(gains), settings.confidence);
  const [before, after] = [beforeTerms, afterTerms].map(
    (values) => sum(values) / sum(patients, ({ denominator }) => denominator),
  );
  const interval =
    lower < upper
      ? { lower, upper, reason: null }
      : { lower: null, upper: null, reason: 'The stays are too few or too alike for an interval.' };
  return { before, after, difference: after - before, ...interval, records: terms.length };
}

/** Compares the instances in `sides`, before and after, on events, on alerts, and on the real episodes in `zones`. */
export function compareStays(
  cohort: Cohort,
  sides: readonly (readonly ThresholdedStays[])[],
  zones: Zones,
  options: PredictionOptions,
  settings: BootstrapSettings,
): StayComparison[] {
  const measureInstance = ({ stays, threshold }: ThresholdedStays): Record<string, RatioTerm[]> => {
    const [catches, alerts]: RatioTerm[][] = [[], []];
    replayAlerts(stays, [threshold], options, ({ alertCounts, leadTimes }, stay) => {
      catches.push({
        patient: stay.patient,
        numerator: Number(leadTimes[0] > 0),
        denominator: Number(hasEvent(stay)),
      });
      alerts.push({ patient: stay.patient, numerator: alertCounts[0], denominator: computeExposure(stay) });
    });
    const episodes = observeEpisodes(cohort, stays, zones, threshold, options).flatMap(
      (zone) => zone.episodes,
    );
    return {
      'event-sensitivity': catches,
      'alerts-per-100-patient-days': alerts,
      // A stay has a weight of 1, however many episodes it has.
      'alert-rate': groups(episodes, ({ row }) => row).map(([, stayEpisodes]) => ({
        patient: stayEpisodes[0].patient,
        numerator: mean(stayEpisodes, ({ response }) => Number(hasAlert(response))) ?? 0,
        denominator: 1,
      })),
    };
  };
  const measuredSides = sides.map((instances) => instances.map(measureInstance));
  const eventCount = sides[0][0].stays.filter(hasEvent).length;
  return Object.entries(measuredSides[0][0])
    .filter(([, terms]) => terms.length > 0)
    .map(([metric]) => ({
      metric,
      ...(metric === 'alert-rate'
        ? { scope: 'critical-patients', events: null }
        : { scope: 'patients', events: eventCount }),
      ...compareRatios(
        measuredSides.map((instances) => instances.map((instance) => instance[metric])),
        settings,
      ),
    }));
}
