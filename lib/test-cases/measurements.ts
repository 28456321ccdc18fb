// Converts a case's targets into time series.
import type { PatientRecord, Series } from '../cohort/records.ts';
import type { Random } from '../statistics/random.ts';
import type { FamilySpec, Ramp, Target } from './suites/suite.ts';
import { findZone, roundToResolution, type ZonedAttribute } from './zones.ts';

/** Returns the midpoint of each hour of the window. A cohort without channels gets a single time. */
export const getHourlyTimes = (windowHours: number): Float64Array =>
  Float64Array.from({ length: Math.max(1, Math.ceil(windowHours)) }, (_, hour) =>
    Math.min(hour + 0.5, windowHours),
  );

/** Returns every time at which the record has a measurement. The paper overwrites the attribute at each of them. */
export function getRecordedTimes({ series }: PatientRecord, windowHours: number): Float64Array {
  const hours = new Set(series.flatMap((channel) => [...channel.hours]).filter((hour) => hour >= 0));
  return hours.size > 0 ? Float64Array.from(hours).sort() : getHourlyTimes(windowHours);
}

/** Computes a ramp's value, before noise, after `windowFraction` of the window. */
export function computeRampLevel(
  { from, to }: Ramp,
  startValue: number,
  endValue: number,
  windowFraction: number,
): number {
  if (windowFraction >= to) return endValue;
  return windowFraction <= from
    ? startValue
    : startValue + ((endValue - startValue) * (windowFraction - from)) / (to - from);
}

/**
 * Adds noise to `levels` in place, and rounds them to the attribute's resolution. Each value is clamped to the zone
 * of its level, so that every measurement has the case's label.
 */
export function addNoise(levels: Float64Array, attribute: ZonedAttribute, noiseDraws: Float64Array): void {
  let level = Number.NaN;
  let zone = attribute.zones[0];
  for (let index = 0; index < levels.length; index++) {
    if (levels[index] !== level) {
      level = levels[index];
      zone = findZone(attribute, level);
    }
    const value = roundToResolution(level + attribute.noise * noiseDraws[index], attribute.resolution);
    levels[index] = Math.min(zone.high, Math.max(zone.low, value));
  }
}

/** Samples a standard normal truncated to ± `width`. Rejection from a uniform is efficient for so narrow an interval. */
function sampleTruncatedNormal(width: number, random: Random): number {
  let draw: number;
  do draw = width * (2 * random.uniform() - 1);
  while (random.uniform() > Math.exp(-(draw * draw) / 2));
  return draw;
}

export interface SeriesSamplerOptions {
  readonly hours: Float64Array;
  readonly windowHours: number;
  readonly random: Random;
  readonly noise: FamilySpec['noise'];
  /** Whether values stay unrounded and may leave their range, as in the paper. */
  readonly paper: boolean;
}

/**
 * Returns a function that samples the time series of one family on one base record. The cases and their control use
 * the same noise, so that they differ only in the value under test.
 */
export function createSeriesSampler({
  hours,
  windowHours,
  random,
  noise,
  paper,
}: SeriesSamplerOptions): (
  target: Target,
  attribute: ZonedAttribute,
  caseOptions: { ramp?: Ramp; isControl?: boolean },
) => Series {
  const noiseByAttribute = new Map<ZonedAttribute, Float64Array>();
  const getNoiseDraws = (attribute: ZonedAttribute): Float64Array => {
    const sampleNoise = noise?.sd[attribute.name]
      ? () => sampleTruncatedNormal(noise.width, random)
      : random.normal;
    if (!noiseByAttribute.has(attribute))
      noiseByAttribute.set(attribute, hours.map(hours.length > 1 ? sampleNoise : () => 0));
    return noiseByAttribute.get(attribute) as Float64Array;
  };

  return (target, attribute, { ramp, isControl }) => {
    if (typeof target !== 'number' && 'hours' in target)
      return { hours: Float64Array.from(target.hours), values: Float64Array.from(target.values) };
    const level =
      typeof target === 'number' ? target : sampleBetween(target.between, attribute.resolution, random);
    const values = new Float64Array(hours.length).fill(level);
    // The last measurement always has the target value, however short the window or the base record.
    for (let index = 0; ramp && index < hours.length - 1; index++)
      values[index] = computeRampLevel(ramp, attribute.normal, level, hours[index] / windowHours);
    const sd = noise?.sd[attribute.name];
    if (sd) {
      // The paper's noise may move a case into another zone, but not below zero.
      const { low, high } = isControl ? findZone(attribute, level) : { low: 0, high: Infinity };
      const noiseDraws = getNoiseDraws(attribute);
      return {
        hours,
        values: values.map((value, index) => Math.min(high, Math.max(low, value + sd * noiseDraws[index]))),
      };
    }
    if (attribute.noise > 0 || !paper) addNoise(values, attribute, getNoiseDraws(attribute));
    return { hours, values };
  };
}

function sampleBetween([low, high]: readonly [number, number], resolution: number, random: Random): number {
  return roundToResolution(
    low + resolution * random.integer(Math.round((high - low) / resolution) + 1),
    resolution,
  );
}
