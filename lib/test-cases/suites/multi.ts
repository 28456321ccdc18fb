import { readFileSync } from 'node:fs';
import { parse } from 'yaml';
import { z } from 'zod';
import { resolvePackagePath } from '../../storage/package.ts';
import { findZone, type Zone } from '../zones.ts';
import { type Condition, conditionsOption, createConditionFamily } from './conditions.ts';
import { type AttributePair, createPairFamily } from './pairs.ts';
import { createPointsOption } from './single.ts';
import { defineSuite, type FamilySpec, getZonedAttribute, type SuiteContext } from './suite.ts';

interface PublishedConditions {
  readonly pairs: { readonly vital: AttributePair[]; readonly cancer: AttributePair[] };
  readonly conditions: unknown;
  readonly six_vitals: { readonly sets: unknown; readonly sd: Record<string, number> };
}

/** Some published intervals extend beyond the critical zones. They are clipped unless one lies wholly in a critical zone. */
function restrictToCriticalZones({ zones }: SuiteContext, values: Condition['values']): Condition['values'] {
  const intervals = Object.entries(values).map(([name, interval]) => {
    const [from, to] = interval as [number, number];
    const zone = getZonedAttribute(zones, name).zones.find(
      ({ critical, low, high }) => critical && low <= to && high >= from,
    );
    const isInside =
      zone !== undefined &&
      [from, to].every((value) => findZone(getZonedAttribute(zones, name), value) === zone);
    return { name, isInside, clipped: zone ? [Math.max(from, zone.low), Math.min(to, zone.high)] : interval };
  });
  if (intervals.some(({ isInside }) => isInside)) return values;
  return Object.fromEntries(intervals.map(({ name, clipped }) => [name, clipped as [number, number]]));
}

/** Each six-vital set is restricted to the vital signs that the cohort has, if it has at least two. */
function createSixVitalFamilies(
  context: SuiteContext,
  { sets, sd }: PublishedConditions['six_vitals'],
  drawCount: number,
): FamilySpec[] {
  return Object.entries(conditionsOption.parse(sets)).map(([name, condition]) => {
    const availableEntries = Object.entries(condition.values).filter(([attribute]) =>
      context.hasAttribute(attribute),
    );
    const values = availableEntries.length > 1 ? Object.fromEntries(availableEntries) : condition.values;
    const family = createConditionFamily(
      context,
      name,
      { ...condition, values: context.paper ? values : restrictToCriticalZones(context, values) },
      drawCount,
    );
    const requiredAttributes =
      availableEntries.length > 1 ? [Object.keys(values)] : family.requiredAttributes;
    return { ...family, requiredAttributes, ...(context.paper && { noise: { sd, width: 1 } }) };
  });
}

/** Sets tumour size, positive nodes and grade to their highest zones at once, on the whole test split. */
function createCancerTripleFamily(context: SuiteContext): FamilySpec {
  const getHighestZoneInterval = (name: string): [number, number] => {
    const { low, high } = getZonedAttribute(context.zones, name).zones.at(-1) as Zone;
    return [low, high];
  };
  const values: Condition['values'] = context.paper
    ? { 'tumour-size': [51, 983], 'positive-nodes': [11, 83], grade: 4 }
    : Object.fromEntries(
        ['tumour-size', 'positive-nodes', 'grade'].map((name) => [name, getHighestZoneInterval(name)]),
      );
  const name = Object.keys(values).join(' + ');
  return { ...createConditionFamily(context, name, { values, critical: true }, 1), pool: 'whole-split' };
}

/** Pairs of attributes, the six-vital sets, named conditions and the cancer triple. */
export const multiSuite = defineSuite({
  name: 'multi',
  version: 1,
  options: z.strictObject({
    points: createPointsOption(1),
    draws: z
      .int()
      .min(1)
      .max(1000)
      .default(3)
      .describe('The number of cases of each condition for each seed.'),
    conditions: conditionsOption,
  }),
  createFamilies(context, { points, draws, conditions }) {
    const published: PublishedConditions = parse(
      readFileSync(resolvePackagePath('data/conditions.yaml'), 'utf8'),
    );
    const [hasVitals, hasCancerAttributes] = [context.groups.has('vital'), context.groups.has('cancer')];
    const pairs = [
      ...(hasVitals ? published.pairs.vital : []),
      ...(hasCancerAttributes ? published.pairs.cancer : []),
    ];
    const namedConditions = { ...(hasVitals && conditionsOption.parse(published.conditions)), ...conditions };
    return [
      ...pairs.map((pair) => createPairFamily(context, pair, points)),
      ...(hasVitals ? createSixVitalFamilies(context, published.six_vitals, draws) : []),
      ...Object.entries(namedConditions).map(([name, condition]) =>
        createConditionFamily(context, name, condition, draws),
      ),
      ...(hasCancerAttributes ? [createCancerTripleFamily(context)] : []),
    ];
  },
});
