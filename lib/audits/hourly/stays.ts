// Selects the stays of an hourly audit, their follow-up periods, and the scores that are evaluated.

import { bisectLeft, bisectRight } from 'd3-array';
import { emptySeries } from '../../cohort/align.ts';
import type { Cohort } from '../../cohort/cohort.ts';
import type { Series } from '../../cohort/records.ts';
import { InputError } from '../../errors.ts';
import { assertPlausibleStays } from './long-stays.ts';
import { type PredictionOptions, TIME_TOLERANCE } from './options.ts';

/** A model's scores in time order. `values` are compared with the threshold. */
export interface StayScores extends Series {
  /** The probability that the model states with each score. Absent if it states none. */
  readonly risks?: Float64Array;
}

/** The scores of each row of a cohort; undefined where the log lacks the stay. */
export type ScoreLog = readonly (StayScores | undefined)[];

export interface Stay {
  readonly row: number;
  readonly patient: number;
  /** The hour of the event; NaN without one. */
  readonly event: number;
  /** The hour at which follow-up ends: the event or discharge, whichever is first. */
  readonly end: number;
}

/** A stay with its evaluated scores: those from admission, up to discharge and before the event. */
export interface ScoredStay extends Stay, StayScores {}

/** Counts of included and excluded stays and scores, keyed by the `item` of `hourly_counts`. */
export type ItemCounts = Record<string, number>;

export const hasEvent = ({ event }: Stay): boolean => !Number.isNaN(event);

/** Whether a prediction at `hour` has a positive label. The horizon is inclusive. */
export const isWithinHorizon = ({ event }: Stay, hour: number, horizon: number): boolean =>
  event - hour <= horizon + TIME_TOLERANCE;

/** Returns the follow-up of `row`, ending by `maxHour`. `lastSeenHour` replaces a missing discharge time. */
export function computeFollowUp(cohort: Cohort, row: number, lastSeenHour: number, maxHour = Infinity): Stay {
  if (cohort.censoring)
    throw new InputError(
      "The outcome's `horizon` leaves out the stays that end earlier, and `prediction` needs every stay. Remove the outcome's `horizon`; `prediction.horizon` limits the time to an event.",
    );
  const event = cohort.labels[row] ? cohort.outcomes[cohort.outcome].hour[row] : Number.NaN;
  const discharge = [cohort.stayHours[row], event, lastSeenHour].find((hour) => !Number.isNaN(hour)) ?? 0;
  const end = Math.min(discharge, maxHour, Number.isNaN(event) ? Infinity : event);
  return { row, patient: cohort.patients[row], event, end };
}

export const hasUntimedEvent = (cohort: Cohort, row: number): boolean =>
  cohort.labels[row] === 1 && Number.isNaN(cohort.outcomes[cohort.outcome].hour[row]);

/** Counts the scores that are due: one per `every` hours, up to discharge and before the event. */
export function countDueScores({ event, end }: Stay, every: number): number {
  const lastHour = end >= event - TIME_TOLERANCE ? event - TIME_TOLERANCE : end + TIME_TOLERANCE;
  return Math.max(0, Math.floor(lastHour / every));
}

export const listDueHours = (stay: Stay, every: number): Float64Array =>
  new Float64Array(countDueScores(stay, every)).map((_, timeIndex) => (timeIndex + 1) * every);

/**
 * Returns the stays to evaluate among `rows`, with their scores. A stay that has no score while one was due is
 * included, so that an event in a gap of the log counts as missed.
 */
export function selectScoredStays(
  cohort: Cohort,
  rows: Iterable<number>,
  log: ScoreLog,
  { every, horizon, max_stay }: PredictionOptions,
  maxHour?: number,
): { stays: ScoredStay[]; itemCounts: ItemCounts } {
  const stays: ScoredStay[] = [];
  const counts: ItemCounts = {};
  const addCount = (item: string, amount = 1): void => {
    if (amount > 0) counts[item] = (counts[item] ?? 0) + amount;
  };
  for (const row of rows) {
    const { hours, values } = log[row] ?? emptySeries;
    if (hasUntimedEvent(cohort, row)) {
      addCount('stays-with-untimed-event');
      addCount('scores-of-stays-with-untimed-event', hours.length);
      continue;
    }
    const stay = computeFollowUp(cohort, row, hours.at(-1) ?? (log[row] ? 0 : Infinity), maxHour);
    const startIndex = bisectLeft(hours, -TIME_TOLERANCE);
    const eventIndex = hasEvent(stay)
      ? bisectLeft(hours, stay.event - TIME_TOLERANCE, startIndex)
      : hours.length;
    const endIndex = bisectRight(hours, stay.end + TIME_TOLERANCE, startIndex, eventIndex);
    addCount('scores-before-admission', startIndex);
    addCount('scores-at-or-after-event', hours.length - eventIndex);
    addCount('scores-after-discharge', eventIndex - endIndex);
    if (endIndex === startIndex && countDueScores(stay, every) === 0) {
      addCount(stay.event <= every + TIME_TOLERANCE ? 'stays-with-event-at-admission' : 'stays-too-short');
      continue;
    }
    if (!log[row]) {
      addCount('stays-not-in-log');
      continue;
    }
    if (stay.end > (max_stay ?? Infinity)) {
      addCount('stays-longer-than-max-stay');
      continue;
    }
    // An event more than `horizon` after follow-up ends cannot be caught by any score, so the stay counts as event-free.
    const isEventUnreachable = hasEvent(stay) && !isWithinHorizon(stay, stay.end, horizon);
    const isAfterLastMeasurement =
      isEventUnreachable && isWithinHorizon(stay, computeFollowUp(cohort, row, 0).end, horizon);
    if (isEventUnreachable)
      addCount(
        isAfterLastMeasurement ? 'events-after-the-measurements-end' : 'events-beyond-horizon-of-discharge',
      );
    const { patient, end } = stay;
    const event = isEventUnreachable ? Number.NaN : stay.event;
    stays.push({
      row,
      patient,
      event,
      end,
      hours: hours.subarray(startIndex, endIndex),
      values: values.subarray(startIndex, endIndex),
      risks: log[row].risks?.subarray(startIndex, endIndex),
    });
    addCount('scores-counted', endIndex - startIndex);
  }
  // With `maxHour`, the scores were computed at every due time, so only the measurements show gaps.
  const listDataHours = (row: number): Iterable<number> =>
    maxHour === undefined
      ? (log[row]?.hours ?? [])
      : Float64Array.from(cohort.batch([row]).records[0].series.flatMap(({ hours }) => [...hours])).sort();
  if (max_stay === undefined) assertPlausibleStays(cohort, stays, listDataHours);
  addCount('stays-audited', stays.length);
  return { stays, itemCounts: counts };
}
