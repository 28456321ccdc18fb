// The cases on which a model is repaired: real episodes of training patients, each beside a real normal stretch.
import { bisectLeft } from 'd3-array';
import type { PatientRecord } from '../cohort/records.ts';
import type { Random } from '../statistics/random.ts';
import {
  type Episode,
  extractEpisodes,
  selectMatchedControl,
  transplantEpisode,
} from '../test-cases/episodes.ts';
import type { RecordBuilderFactory } from '../test-cases/generate.ts';
import { computePresentValue } from '../test-cases/present-state.ts';
import type { RecordAccessor } from '../test-cases/record-accessor.ts';
import { findZone, roundToResolution, type Zone, type ZonedAttribute } from '../test-cases/zones.ts';

/** The fraction of a zone's cases that are unchanged episodes, if it has at least `AMPLE_DONOR_COUNT` donors. */
const REAL_EPISODE_FRACTION = 0.5;
const AMPLE_DONOR_COUNT = 20;
/** The shortest duration of a shifted stretch. */
const MIN_DURATION_HOURS = 1;
/** The fraction of shifted stretches that are critical throughout. Without them, a model would learn only the jump. */
const WHOLE_WINDOW_FRACTION = 0.35;
/** The fewest shifted readings that move the median of the last three. */
const MIN_SHIFTED_COUNT = 2;

/**
 * Shifts the end of a real stretch by a constant, so that its present value lies in `zone`. The timing and the noise
 * remain real. Cohorts have few real episodes in rare zones, and few that are both deep and brief.
 */
function shiftIntoZone(stretch: Episode, zone: Zone, windowHours: number, random: Random): Episode {
  const { attribute } = stretch;
  const { hours, values } = stretch.changes[attribute.name];
  const durationHours =
    random.uniform() < WHOLE_WINDOW_FRACTION
      ? windowHours
      : MIN_DURATION_HOURS * Math.max(1, windowHours / MIN_DURATION_HOURS) ** random.uniform();
  const onsetIndex = Math.max(
    0,
    Math.min(bisectLeft(hours, windowHours - durationHours), values.length - MIN_SHIFTED_COUNT),
  );
  const [limit, extreme] = zone.low > attribute.normal ? [zone.low, zone.high] : [zone.high, zone.low];
  const value = roundToResolution(limit + (extreme - limit) * random.uniform(), attribute.resolution);
  const endValues = values.subarray(onsetIndex);
  // If only two readings are shifted, the one nearer to normal becomes the median of the last three.
  const anchor =
    endValues.length === MIN_SHIFTED_COUNT
      ? (value > attribute.normal ? Math.min : Math.max)(...endValues)
      : (computePresentValue({ hours, values }) as number);
  const shiftedValues = values.map((reading, index) =>
    index < onsetIndex
      ? reading
      : Math.max(0, roundToResolution(reading - anchor + value, attribute.resolution)),
  );
  return { ...stretch, value, zone, changes: { [attribute.name]: { hours, values: shiftedValues } } };
}

export type PairSampler = (baseRecord: PatientRecord) => [critical: PatientRecord, control: PatientRecord];

/** Creates a sampler for each critical zone of the `attributes` that `donors` have. */
export function createPairSamplers(
  donors: readonly PatientRecord[],
  attributes: readonly ZonedAttribute[],
  {
    accessor,
    createRecordBuilder,
    random,
  }: { accessor: RecordAccessor; createRecordBuilder: RecordBuilderFactory; random: Random },
): PairSampler[] {
  const sampleItem = <Item>(items: readonly Item[]): Item => items[random.integer(items.length)];
  return attributes.flatMap((attribute) => {
    const { name } = attribute;
    const episodes = extractEpisodes(donors, accessor, [attribute]).get(name);
    const criticalEpisodes = episodes?.critical ?? [];
    const normalStretches = episodes?.normal.length
      ? episodes.normal
      : createNormalStretches(donors, attribute, accessor);
    if (normalStretches.length === 0) return [];
    return attribute.zones
      .filter(({ critical }) => critical)
      .map((zone): PairSampler => {
        const zoneEpisodes = criticalEpisodes.filter((episode) => episode.zone === zone);
        const realFraction = REAL_EPISODE_FRACTION * Math.min(1, zoneEpisodes.length / AMPLE_DONOR_COUNT);
        const samplePair = (): Episode[] => {
          if (random.uniform() < realFraction) {
            const episode = sampleItem(zoneEpisodes);
            return [episode, selectMatchedControl(episode, normalStretches, random)];
          }
          const stretch = sampleItem(normalStretches);
          // The linked attributes of both are derived, so that the pair differs only in the shift.
          const control = { ...stretch, changes: { [name]: stretch.changes[name] } };
          return [shiftIntoZone(stretch, zone, accessor.layout.hours, random), control];
        };
        return (baseRecord) => {
          const [critical, control] = samplePair().map((episode) =>
            transplantEpisode(createRecordBuilder, baseRecord, episode),
          );
          return [critical, control];
        };
      });
  });
}

/** For a cohort without a normal patient, such as a node-positive one: the donors' measurement times with the normal value. */
function createNormalStretches(
  donors: readonly PatientRecord[],
  attribute: ZonedAttribute,
  accessor: RecordAccessor,
): Episode[] {
  const { name, normal } = attribute;
  return donors.flatMap((donor, recordIndex) => {
    const { hours } = accessor.readSeries(donor, name);
    if (hours.length === 0) return [];
    const changes = { [name]: { hours, values: hours.map(() => normal) } };
    return { attribute, recordIndex, value: normal, zone: findZone(attribute, normal), changes };
  });
}
