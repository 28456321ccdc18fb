// Scores any Predictor at regular times through a stay, using only the measurements up to each time.

import { bisectRight } from 'd3-array';
import { emptySeries } from '../../cohort/align.ts';
import type { Cohort } from '../../cohort/cohort.ts';
import { attachRawRecord } from '../../cohort/raw-values.ts';
import type { PatientRecord, RecordSchema, Series } from '../../cohort/records.ts';
import { InputError } from '../../errors.ts';
import { getPriorities, type Predictor } from '../../learners/predictor.ts';
import type { ExecutionContext } from '../../storage/execution-context.ts';
import { TIME_TOLERANCE } from './options.ts';
import { computeFollowUp, listDueHours, type ScoreLog, type Stay, type StayScores } from './stays.ts';

const BATCH_SIZE = 2048;

// Slab allocation: creating a separate buffer for each of millions of short arrays would take longer than scoring.
const SLAB_LENGTH = 1 << 14;
let slab = new Float64Array();
let slabOffset = 0;

function allocateFromSlab(length: number): Float64Array {
  if (slabOffset + length > slab.length)
    [slab, slabOffset] = [new Float64Array(Math.max(length, SLAB_LENGTH)), 0];
  slabOffset += length;
  return slab.subarray(slabOffset - length, slabOffset);
}

/**
 * Returns the `windowHours` of measurements that end at `hour`, with times relative to the window's start. Early in a
 * stay the window therefore starts empty, and a model's last time step is always the present.
 */
export function extractWindow(
  { series, staticFeatures, raw }: PatientRecord,
  hour: number,
  windowHours: number,
): PatientRecord {
  const startHour = hour - windowHours;
  const sliceSeries = ({ hours, values }: Series): Series => {
    if (!(hours[0] <= hour + TIME_TOLERANCE)) return emptySeries;
    const endIndex = bisectRight(hours, hour + TIME_TOLERANCE);
    const startIndex = bisectRight(hours, startHour + TIME_TOLERANCE, 0, endIndex);
    if (startIndex === endIndex) return emptySeries;
    const shiftedHours = allocateFromSlab(endIndex - startIndex);
    for (let index = 0; index < shiftedHours.length; index++)
      shiftedHours[index] = Math.min(windowHours, hours[startIndex + index] - startHour);
    return { hours: shiftedHours, values: values.subarray(startIndex, endIndex) };
  };
  return attachRawRecord(
    { series: series.map(sliceSeries), staticFeatures },
    raw && extractWindow(raw, hour, windowHours),
  );
}

const getRecordLastHour = ({ series }: PatientRecord): number =>
  Math.max(0, ...series.map(({ hours }) => hours.at(-1) ?? 0));

/**
 * Returns the hour of the last measurement in any record, rounded up. Some sources stop at 48 hours regardless of the
 * length of stay, and scores of empty windows would be uninformative.
 */
export function getLastMeasurementHour(cohort: Cohort): number {
  return Math.ceil(
    cohort.batch().records.reduce((last, record) => Math.max(last, getRecordLastHour(record)), 0),
  );
}

export interface ScheduledStay extends Stay {
  readonly record: PatientRecord;
  /** The hours at which the stay is scored. */
  readonly hours: Float64Array;
}

export function scheduleStays(cohort: Cohort, rows: ArrayLike<number>, every: number): ScheduledStay[] {
  if (cohort.layout.channels.length === 0) {
    throw new InputError(
      'Under `prediction`, a model is scored on measurements over time, and this cohort has none. Use a format such as `events`, or audit a `score-log`.',
    );
  }
  const maxHour = getLastMeasurementHour(cohort);
  return cohort.batch(rows).records.map((record, index) => {
    const stay = computeFollowUp(
      cohort,
      rows[index],
      Math.ceil(getRecordLastHour(record) / every) * every,
      maxHour,
    );
    return { ...stay, record, hours: listDueHours(stay, every) };
  });
}

/** Marks the channels that the model reads. A model from another cohort may use other names, and then gets all channels. */
function getChannelMask({ inputs }: Predictor, { channels, staticFeatures }: RecordSchema): boolean[] {
  const hasAllInputs = inputs.every((input) =>
    [...channels, ...staticFeatures].some(({ name }) => name === input),
  );
  return channels.map(({ name }) => !hasAllInputs || inputs.includes(name));
}

/** Predicts the risk of each of `rows` once per `every` hours, until the event or discharge. */
export async function scoreThroughStays(
  predictor: Predictor,
  cohort: Cohort,
  rows: ArrayLike<number>,
  every: number,
  { reportProgress }: ExecutionContext = {},
): Promise<ScoreLog> {
  const { layout } = cohort;
  const stays = scheduleStays(cohort, rows, every);
  const isRead = getChannelMask(predictor, layout);
  const priorities = new Float64Array(stays.reduce((total, { hours }) => total + hours.length, 0));
  const risks = predictor.inPoints ? undefined : new Float64Array(priorities.length);
  const log = new Array<StayScores | undefined>(cohort.size).fill(undefined);
  let pendingWindows: PatientRecord[] = [];
  let scoredCount = 0;
  const scorePendingWindows = async (): Promise<void> => {
    const predictions = await predictor.predict({ layout, records: pendingWindows });
    priorities.set(getPriorities(predictions), scoredCount);
    risks?.set(predictions.risk, scoredCount);
    scoredCount += pendingWindows.length;
    pendingWindows = [];
    reportProgress?.(scoredCount / priorities.length);
  };
  const selectChannels = ({ series, staticFeatures, raw }: PatientRecord): PatientRecord =>
    attachRawRecord(
      {
        series: series.map((channelSeries, channel) => (isRead[channel] ? channelSeries : emptySeries)),
        staticFeatures,
      },
      raw && selectChannels(raw),
    );
  for (const { row, record: fullRecord, hours } of stays) {
    const record = selectChannels(fullRecord);
    const firstIndex = scoredCount + pendingWindows.length;
    const endIndex = firstIndex + hours.length;
    log[row] = {
      hours,
      values: priorities.subarray(firstIndex, endIndex),
      risks: risks?.subarray(firstIndex, endIndex),
    };
    for (const hour of hours) {
      if (pendingWindows.push(extractWindow(record, hour, layout.hours)) === BATCH_SIZE)
        await scorePendingWindows();
    }
  }
  if (pendingWindows.length > 0) await scorePendingWindows();
  return log;
}
