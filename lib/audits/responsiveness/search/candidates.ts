// The space that suite `search` explores: a stable base record with a coherent deterioration that is still under way.
import { range } from 'd3-array';
import type { PatientRecord, Series } from '../../../cohort/records.ts';
import type { Random } from '../../../statistics/random.ts';
import { type CaseSet, createRecordAccessor } from '../../../test-cases/case-set.ts';
import { createRecordBuilderFactory } from '../../../test-cases/generate.ts';
import { addNoise } from '../../../test-cases/measurements.ts';
import { computePresentValue, PRESENT_READING_COUNT } from '../../../test-cases/present-state.ts';
import type { AttributeChanges } from '../../../test-cases/record-accessor.ts';
import type { Zone, ZonedAttribute } from '../../../test-cases/zones.ts';

/** Critical zones of different attributes, in all of which the patient must be. */
export type CriticalState = readonly { readonly attribute: ZonedAttribute; readonly zone: Zone }[];

export interface Scenario {
  readonly name: string;
  /** The search may choose any one of these. */
  readonly states: readonly CriticalState[];
  /** The minimum duration for which every reading is critical. */
  readonly minHours: number;
}

/** The positions in a candidate's `coordinates`. One depth for each attribute of the state follows them. */
const [BASE_RECORD, STATE, DURATION, TRANSITION, INTERVAL, NOISE, FIRST_DEPTH] = range(7);
const MAX_ATTRIBUTE_COUNT = 3;
export const COORDINATE_COUNT = FIRST_DEPTH + MAX_ATTRIBUTE_COUNT;
/** The coordinates whose neighbouring values are unrelated, so that a small step means nothing. */
export const CATEGORICAL_COORDINATES: readonly number[] = [BASE_RECORD, STATE];

const MAX_TRANSITION_HOURS = 12;
const READING_INTERVALS = [0.5, 1, 2, 4];
const SHOCK_HOURS = 12;
const SHOCK_DIRECTIONS = { 'heart-rate': 1, 'systolic-pressure': -1, 'respiratory-rate': 1 };

/** Lists the scenarios for `attributes`: any one critical zone, and shock if two or more of its signs are among them. */
export function listScenarios(attributes: readonly ZonedAttribute[], minHours: number): Scenario[] {
  const criticalZones = attributes.flatMap((attribute) =>
    attribute.zones.filter(({ critical }) => critical).map((zone) => ({ attribute, zone })),
  );
  const shockState = Object.entries(SHOCK_DIRECTIONS).flatMap(
    ([name, direction]) =>
      criticalZones.find(
        ({ attribute, zone }) =>
          attribute.name === name && Math.sign(zone.low - attribute.normal) === direction,
      ) ?? [],
  );
  return [
    { name: 'one-attribute', states: criticalZones.map((criticalZone) => [criticalZone]), minHours },
    {
      name: 'shock',
      states: shockState.length > 1 ? [shockState] : [],
      minHours: Math.max(minHours, SHOCK_HOURS),
    },
  ].filter(({ states }) => states.length > 0);
}

export interface Candidate {
  /** `COORDINATE_COUNT` numbers from 0 to 1. */
  readonly coordinates: readonly number[];
  readonly baseRecordId: string;
  readonly state: CriticalState;
  readonly criticalHours: number;
  /** The series that differ from the base record's, derived ones included. */
  readonly changes: AttributeChanges;
  readonly record: PatientRecord;
}

const selectItem = <Item>(items: readonly Item[], coordinate: number): Item =>
  items[Math.min(items.length - 1, Math.floor(coordinate * items.length))];

/** Returns a function that builds the patient at `coordinates`. Every point of the unit cube is a valid patient. */
export function createCandidateBuilder(
  caseSet: CaseSet,
  { states, minHours }: Scenario,
  random: Random,
): (coordinates: readonly number[]) => Candidate {
  const accessor = createRecordAccessor(caseSet);
  const createRecordBuilder = createRecordBuilderFactory({ ...caseSet, coherent: true });
  const windowHours = caseSet.layout.hours;
  return (coordinates) => {
    const baseRecord = caseSet.baseRecords[selectItem(caseSet.pools.healthy, coordinates[BASE_RECORD])];
    const state = selectItem(states, coordinates[STATE]);
    const criticalHours = Math.min(
      windowHours,
      minHours + coordinates[DURATION] ** 2 * Math.max(0, windowHours - minHours),
    );
    const transitionHours = Math.min(
      windowHours - criticalHours,
      coordinates[TRANSITION] * MAX_TRANSITION_HOURS,
    );
    // Readings fall on both ends of the critical period, which holds at least `PRESENT_READING_COUNT` of them.
    const intervalCount = Math.max(
      PRESENT_READING_COUNT - 1,
      Math.round(criticalHours / selectItem(READING_INTERVALS, coordinates[INTERVAL])),
    );
    const interval = criticalHours / intervalCount;
    const transitionCount = interval > 0 ? Math.floor(transitionHours / interval) : 0;
    const hours = Float64Array.from(range(intervalCount + transitionCount, -1, -1), (stepsBeforeEnd) =>
      Math.max(0, windowHours - stepsBeforeEnd * interval),
    );
    const createSeries = ({ attribute, zone }: CriticalState[number], index: number): Series => {
      const [nearLimit, farLimit] =
        zone.low > attribute.normal ? [zone.low, zone.high] : [zone.high, zone.low];
      const level = nearLimit + coordinates[FIRST_DEPTH + index] ** 2 * (farLimit - nearLimit);
      const startLevel =
        computePresentValue(accessor.readSeries(baseRecord.record, attribute.name)) ?? attribute.normal;
      const values = hours.map((_, readingIndex) =>
        readingIndex >= transitionCount
          ? level
          : startLevel + ((level - startLevel) * (readingIndex + 1)) / (transitionCount + 1),
      );
      addNoise(
        values,
        attribute,
        hours.map(() => coordinates[NOISE] * random.normal()),
      );
      return { hours, values };
    };
    const changes = Object.fromEntries(
      state.map((entry, index) => [entry.attribute.name, createSeries(entry, index)]),
    );
    const record = createRecordBuilder(baseRecord.record)(changes, Object.keys(changes));
    return { coordinates, baseRecordId: baseRecord.id, state, criticalHours, changes, record };
  };
}
