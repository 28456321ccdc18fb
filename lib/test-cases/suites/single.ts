import { z } from 'zod';
import type { ZonedAttribute } from '../zones.ts';
import { findZone } from '../zones.ts';
import {
  type CaseSpec,
  createLinearGrid,
  defineSuite,
  type FamilySpec,
  fixExaminedNodes,
  getCaseLabel,
  type SuiteContext,
  sampleZoneValues,
} from './suite.ts';

type Grid = readonly [low: number, high: number, count: number];

/** The published scripts' sweeps and noise. They define none for the last four, which are taken from the paper's pairs. */
const paperVitalSweeps: Readonly<Record<string, { grid: Grid; sd: number }>> = {
  'diastolic-pressure': { grid: [0, 249, 250], sd: 15 },
  glucose: { grid: [20, 599, 580], sd: 48 },
  'oxygen-saturation': { grid: [0, 100, 101], sd: 11 },
  'respiratory-rate': { grid: [1, 100, 100], sd: 5 },
  temperature: { grid: [0, 99, 100], sd: 0.7 },
  'systolic-pressure': { grid: [0, 350, 351], sd: 15 },
  'mean-pressure': { grid: [0, 250, 251], sd: 13 },
  'heart-rate': { grid: [0, 250, 251], sd: 10 },
  ph: { grid: [6.9, 7.7, 30], sd: 0.36 },
};

/** Steps of 0.01 standard deviations of the paper's cohorts, which reproduce its case counts. */
const paperCancerGrids: Readonly<Record<SuiteContext['site'], Record<string, Grid>>> = {
  breast: { 'tumour-size': [0, 986, 4297], 'positive-nodes': [0, 84, 2562], 'examined-nodes': [0, 86, 1170] },
  lung: { 'tumour-size': [0, 986, 2789], 'positive-nodes': [0, 84, 8088], 'examined-nodes': [0, 86, 612] },
};

export const createPointsOption = (defaultCount: number): z.ZodDefault<z.ZodInt> =>
  z.int().min(1).max(1000).default(defaultCount).describe('The number of values tested in each zone.');

function getOffsetTowardNormal(attribute: ZonedAttribute, value: number): CaseSpec['offsetTowardNormal'] {
  if (attribute.one_sided) return -1;
  if (findZone(attribute, value).normal) return undefined;
  return value > attribute.normal ? -1 : 1;
}

/** Creates one case for each of `values`, which must be ascending, with `attribute` constant at that value. */
export function createSweepFamily(attribute: ZonedAttribute, values: readonly number[]): FamilySpec {
  const { name, normal } = attribute;
  const caseSpecs = values.map((value) => ({
    ...getCaseLabel(attribute, value),
    targets: { [name]: value },
    coordinates: [value],
    offsetTowardNormal: getOffsetTowardNormal(attribute, value),
  }));
  return { name, requiredAttributes: [name], caseSpecs, control: { [name]: normal } };
}

export function createSingleFamily(
  context: SuiteContext,
  attribute: ZonedAttribute,
  pointsPerZone: number,
): FamilySpec {
  const { name, zones, resolution } = attribute;
  const vitalSweep = context.paper ? paperVitalSweeps[name] : undefined;
  const grid = context.paper ? (vitalSweep?.grid ?? paperCancerGrids[context.site][name]) : undefined;
  // An attribute with one zone still needs enough values for a curve.
  const count = zones.length > 1 ? pointsPerZone : 3 * pointsPerZone;
  const values = grid
    ? createLinearGrid(grid)
    : zones.flatMap((zone) => sampleZoneValues(zone, resolution, count));
  const family: FamilySpec = {
    ...createSweepFamily(attribute, values),
    ...(vitalSweep && { noise: { sd: { [name]: vitalSweep.sd }, width: 0.5 } }),
    ...(name === 'grade' && { pool: 'whole-split' }),
  };
  return fixExaminedNodes(family, context);
}

/** Sweeps each vital sign, tumour size, node count and grade over its range. */
export const singleSuite = defineSuite({
  name: 'single',
  version: 1,
  options: z.strictObject({ points: createPointsOption(4) }),
  createFamilies: (context, { points }) =>
    context.testedAttributes
      .filter(({ group }) => group === 'vital' || group === 'cancer')
      .map((attribute) => createSingleFamily(context, attribute, points)),
});

/** Sweeps each laboratory value over its range. */
export const laboratorySuite = defineSuite({
  name: 'laboratory',
  version: 1,
  options: z.strictObject({ points: createPointsOption(2) }),
  createFamilies: (context, { points }) =>
    context.testedAttributes
      .filter(({ group }) => group === 'laboratory')
      .map((attribute) => createSingleFamily(context, attribute, points)),
});
