// Extracts real patients' courses of an attribute, to be transplanted into other patients' records.
import { least } from 'd3-array';
import { gcsComponents } from '../cohort/glasgow-coma-scale.ts';
import type { PatientRecord, Series } from '../cohort/records.ts';
import type { Random } from '../statistics/random.ts';
import {
  computeCriticalDepth,
  computePresentValue,
  isPresentlyCritical,
  PRESENT_READING_COUNT,
  type PresentState,
  readPresentState,
} from './present-state.ts';
import type { AttributeChanges, RecordAccessor } from './record-accessor.ts';
import { findZone, isCriticalOrAdvisory, type ZonedAttribute } from './zones.ts';

/** The attributes of each list constrain each other, so they are transplanted together. */
const LINKED_ATTRIBUTES: readonly (readonly string[])[] = [
  ['systolic-pressure', 'diastolic-pressure', 'mean-pressure'],
  ['gcs-total', ...gcsComponents],
  ['positive-nodes', 'examined-nodes'],
];

/** One donor record's whole course of an attribute. `value` and `zone` are its present state. */
export interface Episode extends PresentState {
  readonly attribute: ZonedAttribute;
  /** The donor's index in the `records` from which it was extracted. */
  readonly recordIndex: number;
  /** The donor's series of `attribute` and of each linked attribute, in clinical units. */
  readonly changes: Readonly<AttributeChanges>;
}

export interface CriticalEpisode extends Episode {
  /** See `computeCriticalDepth`. */
  readonly depth: number;
  /** The hours from the episode's first critical reading to the end of the window; undefined for a static feature. */
  readonly durationHours: number | undefined;
}

export interface AttributeEpisodes {
  /** The records that end the window in a critical or advisory zone of the attribute. */
  readonly critical: CriticalEpisode[];
  /** The records that end it in the normal zone, were never critical in it, and are now critical in no attribute. */
  readonly normal: Episode[];
}

/** Returns the index of the first reading of the final run over which the present value stays in a critical zone. */
function findOnsetIndex(series: Series, isCritical: (value: number) => boolean): number {
  let endIndex = series.values.length;
  while (endIndex > 1 && isCritical(computePresentValue(series, endIndex - 1) as number)) endIndex--;
  let onsetIndex = Math.max(0, endIndex - PRESENT_READING_COUNT);
  while (onsetIndex < endIndex - 1 && !isCritical(series.values[onsetIndex])) onsetIndex++;
  return onsetIndex;
}

/** Extracts the critical episodes and the normal stretches of each of `attributes` from `records`, by attribute name. */
export function extractEpisodes(
  records: readonly PatientRecord[],
  accessor: RecordAccessor,
  attributes: readonly ZonedAttribute[],
): Map<string, AttributeEpisodes> {
  const isStable = records.map((record) => !isPresentlyCritical(accessor, record, attributes));
  const extractAttributeEpisodes = (attribute: ZonedAttribute): AttributeEpisodes => {
    const { name } = attribute;
    const linkedNames = LINKED_ATTRIBUTES.find((names) => names.includes(name)) ?? [name];
    const isChannel = accessor.findVariables(name)[0]?.kind === 'channel';
    const isCritical = (value: number): boolean => isCriticalOrAdvisory(findZone(attribute, value));
    const episodes: AttributeEpisodes = { critical: [], normal: [] };
    records.forEach((record, recordIndex) => {
      const state = readPresentState(accessor, record, attribute);
      if (!state || !(isCritical(state.value) || (state.zone.normal && isStable[recordIndex]))) return;
      const changes = Object.fromEntries(
        linkedNames.map((linkedName) => [linkedName, accessor.readSeries(record, linkedName)]),
      );
      const [series, episode] = [changes[name], { ...state, attribute, recordIndex, changes }];
      if (isCritical(state.value))
        episodes.critical.push({
          ...episode,
          depth: computeCriticalDepth(attribute, state.value),
          durationHours: isChannel
            ? Math.max(0, accessor.layout.hours - series.hours[findOnsetIndex(series, isCritical)])
            : undefined,
        });
      else if (
        !series.values.some(
          (value, index) =>
            isCritical(value) &&
            isCritical(computePresentValue(series, Math.min(index + 2, series.values.length)) as number),
        )
      )
        episodes.normal.push(episode);
    });
    return episodes;
  };
  return new Map(attributes.map((attribute) => [attribute.name, extractAttributeEpisodes(attribute)]));
}

/** The number of random normal stretches among which `selectMatchedControl` chooses. */
const CONTROL_CANDIDATE_COUNT = 25;

/**
 * Selects one of `normalStretches`, which must not be empty, with about as many readings as `episode`. Critical patients
 * are measured more often, so a random control would credit a model that only counts measurements.
 */
export function selectMatchedControl(
  episode: Episode,
  normalStretches: readonly Episode[],
  random: Random,
): Episode {
  const countReadings = ({ changes, attribute }: Episode): number => changes[attribute.name].values.length;
  const candidates = Array.from(
    { length: CONTROL_CANDIDATE_COUNT },
    () => normalStretches[random.integer(normalStretches.length)],
  );
  return least(candidates, (stretch) => Math.abs(countReadings(stretch) - countReadings(episode))) as Episode;
}

/** Returns `baseRecord` with the donor's series in place of its own. A cancer's stage follows the new values. */
export const transplantEpisode = (
  createRecordBuilder: (
    baseRecord: PatientRecord,
    verbatim: boolean,
  ) => (changes: AttributeChanges) => PatientRecord,
  baseRecord: PatientRecord,
  { changes }: Episode,
): PatientRecord => createRecordBuilder(baseRecord, true)({ ...changes });
