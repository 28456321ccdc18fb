import { z } from 'zod';
import { InputError } from '../../errors.ts';
import {
  type FamilySpec,
  fixExaminedNodes,
  getNormalTargets,
  getZonedAttribute,
  type SuiteContext,
} from './suite.ts';

const conditionOptions = z.strictObject({
  values: z
    .record(z.string(), z.union([z.number(), z.tuple([z.number(), z.number()])]))
    .refine((values) => Object.keys(values).length > 0, 'Name at least one attribute.')
    .describe('For each attribute, a value, or a `[low, high]` interval from which a value is sampled.'),
  critical: z.boolean().default(true).describe('Whether a model should alert on the condition.'),
  source: z.string().optional().describe("A citation for the condition's limits."),
});
export type Condition = z.output<typeof conditionOptions>;

export const conditionsOption = z
  .record(z.string(), conditionOptions)
  .default({})
  .describe('Named states in which several attributes are abnormal at once.');

/** Creates `drawCount` cases of a condition, whose values are sampled for each base record. */
export function createConditionFamily(
  context: SuiteContext,
  name: string,
  { values, critical }: Condition,
  drawCount: number,
): FamilySpec {
  const attributes = Object.keys(values).map((attribute) => getZonedAttribute(context.zones, attribute));
  const targetEntries = attributes.map(({ name: attribute, range }) => {
    const limits = [values[attribute]].flat();
    const [low, high] = [Math.min(...limits), Math.max(...limits)];
    if (context.paper) return [attribute, { between: [low, high] }];
    if (low > range[1] || high < range[0]) {
      throw new InputError(
        `The condition "${name}" puts ${attribute} outside its range of ${range.join(' to ')}. ` +
          'Check the unit, or widen the range under responsiveness.attributes.',
      );
    }
    return [attribute, { between: [Math.max(low, range[0]), Math.min(high, range[1])] }];
  });
  const zone = critical ? 'critical' : 'not-critical';
  const spec = { zone, critical, expected: critical, targets: Object.fromEntries(targetEntries) };
  const family = {
    name,
    requiredAttributes: Object.keys(values),
    caseSpecs: Array.from({ length: drawCount }, () => spec),
    control: getNormalTargets(attributes),
  };
  return fixExaminedNodes(family, context);
}
