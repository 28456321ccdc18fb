import { cross } from 'd3-array';
import { MIN_PULSE_PRESSURE } from '../coherence.ts';
import { findZone, type Zone, type ZonedAttribute } from '../zones.ts';
import {
  type CaseSpec,
  createLinearGrid,
  type FamilySpec,
  fixExaminedNodes,
  getNormalTargets,
  getZonedAttribute,
  type SuiteContext,
  sampleZoneValues,
} from './suite.ts';

export interface AttributePair {
  readonly attributes: readonly [string, string];
  /** Each attribute's published grid as low, high and count, and its noise. */
  readonly paper?: {
    readonly grids: readonly (readonly [number, number, number])[];
    readonly sd?: readonly [number, number];
    readonly width?: number;
  };
}

function isFeasible(values: Readonly<Record<string, number>>): boolean {
  const pulsePressure = values['systolic-pressure'] - values['diastolic-pressure'];
  return !(pulsePressure < MIN_PULSE_PRESSURE || values['positive-nodes'] > values['examined-nodes']);
}

/**
 * Cancer pairs are labelled by their T and N categories. Pairs of vital signs are pooled into four labels, because
 * their many zone combinations would otherwise dominate the overall metric.
 */
function getPairLabel(
  attributes: ZonedAttribute[],
  zones: Zone[],
): Pick<CaseSpec, 'zone' | 'critical' | 'expected'> {
  const criticalCount = zones.filter((zone) => zone.critical).length;
  const informativeZones = zones.filter((_, index) => attributes[index].zones.length > 1);
  const isNormal = informativeZones.every((zone) => zone.normal);
  const labels = informativeZones.map(({ expected }) => expected);
  const zone = attributes.every(({ group }) => group === 'cancer')
    ? informativeZones.map(({ name }) => name).join(' + ')
    : [isNormal ? 'normal' : 'abnormal', 'one-critical', 'both-critical'][criticalCount];
  return {
    zone,
    critical: criticalCount > 0,
    expected: labels.includes(true) || (labels.includes(null) ? null : false),
  };
}

function createAxisValues({ zones, normal, resolution }: ZonedAttribute, pointsPerZone: number): number[] {
  if (zones.length === 1) return sampleZoneValues(zones[0], resolution, 4 * pointsPerZone);
  return zones.flatMap((zone) =>
    zone.normal && pointsPerZone === 1 ? normal : sampleZoneValues(zone, resolution, pointsPerZone),
  );
}

/** Varies two attributes over a grid. */
export function createPairFamily(
  context: SuiteContext,
  pair: AttributePair,
  pointsPerZone: number,
): FamilySpec {
  const [first, second] = pair.attributes;
  const attributes = pair.attributes.map((name) => getZonedAttribute(context.zones, name));
  const paper = context.paper ? pair.paper : undefined;
  const [xValues, yValues] =
    paper?.grids.map(createLinearGrid) ??
    attributes.map((attribute) => createAxisValues(attribute, pointsPerZone));
  const grid = cross(xValues, yValues).map((coordinates) => ({
    ...getPairLabel(
      attributes,
      coordinates.map((value, index) => findZone(attributes[index], value)),
    ),
    targets: { [first]: coordinates[0], [second]: coordinates[1] },
    coordinates,
  }));
  const family: FamilySpec = {
    name: `${first} + ${second}`,
    requiredAttributes: pair.attributes,
    caseSpecs: grid.filter(({ targets }) => !context.coherent || isFeasible(targets)),
    control: getNormalTargets(attributes),
    ...(paper?.sd && {
      noise: { sd: { [first]: paper.sd[0], [second]: paper.sd[1] }, width: paper.width ?? 1 },
    }),
  };
  return fixExaminedNodes(family, context);
}
