import { z } from 'zod';
import { conditionsOption, createConditionFamily } from './conditions.ts';
import { createPairFamily } from './pairs.ts';
import { createPointsOption, createSingleFamily } from './single.ts';
import { type FamilySpec, getZonedAttribute, type SuiteContext } from './suite.ts';

/** A suite that a study defines. */
export const customSuiteOptions = z.strictObject({
  attributes: z.array(z.string()).default([]).describe('Attributes to sweep one at a time.'),
  pairs: z
    .array(z.tuple([z.string(), z.string()]).refine(([a, b]) => a !== b, 'Name two different attributes.'))
    .default([])
    .describe('Pairs of attributes to vary over a grid.'),
  conditions: conditionsOption,
  points: createPointsOption(3),
});

export function createCustomFamilies(
  context: SuiteContext,
  { attributes, pairs, conditions, points }: z.output<typeof customSuiteOptions>,
): FamilySpec[] {
  return [
    ...[...new Set(attributes)].map((name) =>
      createSingleFamily(context, getZonedAttribute(context.zones, name), points),
    ),
    ...pairs.map((pair) => createPairFamily(context, { attributes: pair }, points)),
    ...Object.entries(conditions).map(([name, condition]) =>
      createConditionFamily(context, name, condition, points),
    ),
  ];
}
