// A record's present state: for each attribute, the median of its last readings in the window.
import { least } from 'd3-array';
import type { PatientRecord, Series } from '../cohort/records.ts';
import type { RecordAccessor } from './record-accessor.ts';
import {
  findZone,
  isCriticalOrAdvisory,
  roundToResolution,
  type Zone,
  type ZonedAttribute,
} from './zones.ts';

/** The median of three readings ignores one artefact. */
export const PRESENT_READING_COUNT = 3;

/** Returns the median of the last readings before `endIndex`; undefined if there are none. */
export function computePresentValue({ values }: Series, endIndex = values.length): number | undefined {
  // A general median takes a tenth of the audit's time.
  if (endIndex < 2) return endIndex === 1 ? values[0] : undefined;
  const last = values[endIndex - 1];
  const previous = values[endIndex - 2];
  if (endIndex === 2) return (last + previous) / 2;
  return Math.max(Math.min(last, previous), Math.min(Math.max(last, previous), values[endIndex - 3]));
}

export interface PresentState {
  /** In clinical units. */
  readonly value: number;
  readonly zone: Zone;
}

/** Returns undefined if `attribute` was not measured within the record's window. */
export function readPresentState(
  accessor: RecordAccessor,
  record: PatientRecord,
  attribute: ZonedAttribute,
): PresentState | undefined {
  const value = computePresentValue(accessor.readSeries(record, attribute.name));
  return value === undefined ? undefined : { value, zone: findZone(attribute, value) };
}

/** Whether the present state of any of `attributes` is in a critical zone. */
export const isPresentlyCritical = (
  accessor: RecordAccessor,
  record: PatientRecord,
  attributes: readonly ZonedAttribute[],
): boolean => attributes.some((attribute) => readPresentState(accessor, record, attribute)?.zone.critical);

/**
 * Computes how far `value` lies beyond the critical limit on its side of normal, as a multiple of the distance from
 * `attribute.normal` to that limit. It is 0 at the limit, and for a value that is not critical.
 */
export function computeCriticalDepth(attribute: ZonedAttribute, value: number): number {
  const { normal, zones, resolution } = attribute;
  if (!isCriticalOrAdvisory(findZone(attribute, value))) return 0;
  const limits = zones
    .filter((zone) => isCriticalOrAdvisory(zone) && zone.low > normal === value > normal)
    .map(({ low, high }) => Math.abs((value > normal ? low : high) - normal));
  return Math.max(0, Math.abs(roundToResolution(value, resolution) - normal) / (least(limits) as number) - 1);
}
