// The `observed` suite: compares scores in real critical episodes with scores in normal periods of the same stays.
import { bisectLeft, bisectRight, count, least, mean, median } from 'd3-array';
import type { Cohort } from '../../cohort/cohort.ts';
import type { Series } from '../../cohort/records.ts';
import { findAttribute, toClinicalValue, type VariableRef } from '../../cohort/variables.ts';
import type { TableRow } from '../../storage/tables.ts';
import {
  findZone,
  validateZones,
  type Zone,
  type ZonedAttribute,
  type Zones,
} from '../../test-cases/zones.ts';
import { type PredictionOptions, TIME_TOLERANCE } from './options.ts';
import type { ScoredStay } from './stays.ts';
import type { observedTable } from './tables.ts';

/** The score's behavior in the `response` hours after a start time. */
interface Response {
  /** Hours until the score is at or above the threshold, ignoring `silence`; NaN if it never is. */
  readonly delay: number;
  /** NaN in a gap of the log. */
  readonly peak: number;
  readonly rose: boolean;
}

function measureResponse(
  { hours, values }: ScoredStay,
  startHour: number,
  threshold: number,
  responseHours: number,
): Response {
  const startIndex = bisectLeft(hours, startHour - TIME_TOLERANCE);
  const endIndex = bisectRight(hours, startHour + responseHours + TIME_TOLERANCE, startIndex);
  let [delay, peak] = [Number.NaN, Number.NaN];
  for (let index = endIndex - 1; index >= startIndex; index--) {
    if (values[index] >= threshold) delay = Math.max(0, hours[index] - startHour);
    if (!(peak >= values[index])) peak = values[index];
  }
  return { delay, peak, rose: startIndex > 0 && peak > values[startIndex - 1] };
}

export const hasAlert = ({ delay }: Response): boolean => !Number.isNaN(delay);

export interface Episode {
  readonly row: number;
  readonly patient: number;
  readonly response: Response;
  readonly control?: Response;
}

export interface ZoneEpisodes {
  readonly attribute: string;
  readonly zone: string;
  readonly episodes: Episode[];
}

interface MonitoredAttribute {
  readonly attribute: ZonedAttribute;
  readonly channel: VariableRef;
  readonly episodesByZone: ReadonlyMap<Zone, ZoneEpisodes>;
}

/** One stay's measurements of one attribute, each with its zone. */
function listZonedMeasurements(
  { attribute, channel }: MonitoredAttribute,
  series: readonly Series[],
  endHour: number,
): { hour: number; zone: Zone }[] {
  const { hours, values } = series[channel.index];
  const measurements = [];
  for (let index = 0; index < hours.length && hours[index] <= endHour; index++) {
    const value = toClinicalValue(channel.variable, values[index]);
    if (!Number.isNaN(value)) measurements.push({ hour: hours[index], zone: findZone(attribute, value) });
  }
  return measurements;
}

/**
 * Appends the stay's episodes to `episodesByZone`. An episode starts at a measurement in a critical zone if the
 * previous measurement was outside the zone and none was inside it for `response` hours. Its control is the nearest
 * normal measurement of that attribute with no critical value of any attribute within `response` hours. Both need a
 * score due before them and a full `response` period after them, so that they have equal opportunities to alert.
 */
function findEpisodes(
  stay: ScoredStay,
  series: readonly Series[],
  monitoredAttributes: readonly MonitoredAttribute[],
  threshold: number,
  { every, response }: PredictionOptions,
): void {
  const measurementsByAttribute = monitoredAttributes.map((monitored) =>
    listZonedMeasurements(monitored, series, stay.end),
  );
  const criticalHours = Float64Array.from(
    measurementsByAttribute.flatMap((measurements) => measurements.filter(({ zone }) => zone.critical)),
    ({ hour }) => hour,
  ).sort();
  const hasFullResponseWindow = (hour: number): boolean =>
    hour > every + TIME_TOLERANCE && hour + response <= stay.end + TIME_TOLERANCE;
  const isFarFromCritical = (hour: number): boolean =>
    !(
      criticalHours[bisectLeft(criticalHours, hour - response - TIME_TOLERANCE)] <=
      hour + response + TIME_TOLERANCE
    );
  // A control in a gap of the log could not have alerted.
  const isScored = (hour: number): boolean =>
    stay.hours[bisectLeft(stay.hours, hour - TIME_TOLERANCE)] <= hour + response + TIME_TOLERANCE;
  measurementsByAttribute.forEach((measurements, attributeIndex) => {
    const lastHourByZone = new Map<Zone, number>();
    let controlCandidates: typeof measurements | undefined;
    measurements.forEach(({ hour, zone }, index) => {
      if (!zone.critical) return;
      const isEpisodeStart =
        index > 0 &&
        measurements[index - 1].zone !== zone &&
        !(hour - (lastHourByZone.get(zone) ?? Number.NaN) <= response + TIME_TOLERANCE);
      lastHourByZone.set(zone, hour);
      if (!isEpisodeStart || !hasFullResponseWindow(hour)) return;
      controlCandidates ??= measurements.filter(
        (measurement) =>
          measurement.zone.normal &&
          hasFullResponseWindow(measurement.hour) &&
          isFarFromCritical(measurement.hour) &&
          isScored(measurement.hour),
      );
      const control = least(controlCandidates, (measurement) => Math.abs(measurement.hour - hour));
      monitoredAttributes[attributeIndex].episodesByZone.get(zone)?.episodes.push({
        row: stay.row,
        patient: stay.patient,
        response: measureResponse(stay, hour, threshold, response),
        control: control && measureResponse(stay, control.hour, threshold, response),
      });
    });
  });
}

/** Returns the episodes of every critical zone that the cohort measures, including zones without episodes. */
export function observeEpisodes(
  cohort: Cohort,
  stays: readonly ScoredStay[],
  zones: Zones,
  threshold: number,
  options: PredictionOptions,
): ZoneEpisodes[] {
  validateZones(zones, cohort.layout);
  const monitoredAttributes = [...zones.values()].flatMap((attribute): MonitoredAttribute | [] => {
    const channel = findAttribute(cohort.layout, attribute.name);
    const criticalZones = attribute.zones.filter((zone) => zone.critical);
    if (channel?.kind !== 'channel' || criticalZones.length === 0) return [];
    const episodesByZone = new Map(
      criticalZones.map((zone) => [zone, { attribute: attribute.name, zone: zone.name, episodes: [] }]),
    );
    return { attribute, channel, episodesByZone };
  });
  for (const stay of monitoredAttributes.length > 0 ? stays : [])
    findEpisodes(stay, cohort.batch([stay.row]).records[0].series, monitoredAttributes, threshold, options);
  return monitoredAttributes.flatMap(({ episodesByZone }) => episodesByZone.values().toArray());
}

export const isMatched = (episode: Episode): episode is Required<Episode> => episode.control !== undefined;

export const isCaught = ({ response, control }: Episode): boolean =>
  !!control && hasAlert(response) && !hasAlert(control);

export function summarizeEpisodes({
  attribute,
  zone,
  episodes,
}: ZoneEpisodes): TableRow<typeof observedTable> {
  const matched = episodes.filter(isMatched);
  const countStays = (subset: readonly Episode[]): number => new Set(subset.map(({ row }) => row)).size;
  const countMatched = (predicate: (episode: Required<Episode>) => boolean): number =>
    matched.filter(predicate).length;
  return {
    attribute,
    zone,
    episodes: episodes.length,
    stays: countStays(episodes),
    alerted: count(episodes, ({ response }: Episode) => response.delay),
    median_hours: median(episodes, ({ response }) => response.delay) ?? null,
    matched: matched.length,
    matched_stays: countStays(matched),
    matched_alerted: countMatched(({ response }) => hasAlert(response)),
    controls_alerted: countMatched(({ control }) => hasAlert(control)),
    caught: countMatched(isCaught),
    rose: countMatched(({ response }) => response.rose),
    controls_rose: countMatched(({ control }) => control.rose),
    mean_risk: mean(matched, ({ response }) => response.peak) ?? null,
    control_risk: mean(matched, ({ control }) => control.peak) ?? null,
  };
}
