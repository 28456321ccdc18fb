import { cross, range } from 'd3-array';
import { z } from 'zod';
import { gcsComponents } from '../../cohort/glasgow-coma-scale.ts';
import type { ZonedAttribute } from '../zones.ts';
import { createSweepFamily } from './single.ts';
import { defineSuite, type FamilySpec, getCaseLabel, getNormalTargets, getZonedAttribute } from './suite.ts';

const listScores = ({ range: [low, high] }: ZonedAttribute): number[] => range(low, high + 1);

/** Covers every combination of `variedComponents`. The other components stay normal, and the total labels the case. */
function createCombinationFamily(
  components: ZonedAttribute[],
  variedComponents: ZonedAttribute[],
  total: ZonedAttribute,
): FamilySpec {
  const [eyeScores, motorScores, verbalScores] = components.map((component) =>
    variedComponents.includes(component) ? listScores(component) : [component.normal],
  );
  const caseSpecs = cross(cross(eyeScores, motorScores), verbalScores, (pair, verbal) => [
    ...pair,
    verbal,
  ]).map((scores) => ({
    ...getCaseLabel(total, scores[0] + scores[1] + scores[2]),
    targets: Object.fromEntries(components.map(({ name }, index) => [name, scores[index]])),
    coordinates: scores.filter((_, index) => variedComponents.includes(components[index])),
  }));
  const names = variedComponents.map(({ name }) => name);
  // A model that reads only the total still responds to each component.
  const requiredAttributes = names.map((name) => [name, total.name]);
  return {
    name: names.join(' + '),
    requiredAttributes,
    caseSpecs,
    control: getNormalTargets(components),
  };
}

/** All 120 combinations of the GCS components and their three pairs, or only the totals if the cohort has no components. */
export const gcsSuite = defineSuite({
  name: 'gcs',
  version: 1,
  options: z.strictObject({}),
  createFamilies({ zones, groups, hasAttribute }) {
    if (!groups.has('vital') && !groups.has('consciousness')) return [];
    const total = getZonedAttribute(zones, 'gcs-total');
    if (!gcsComponents.every(hasAttribute)) return [createSweepFamily(total, listScores(total))];
    const components = gcsComponents.map((name) => getZonedAttribute(zones, name));
    const pairs = components
      .toReversed()
      .map((omitted) => components.filter((component) => component !== omitted));
    return [components, ...pairs].map((variedComponents) =>
      createCombinationFamily(components, variedComponents, total),
    );
  },
});
