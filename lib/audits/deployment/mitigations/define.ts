import type { z } from 'zod';
import { createDefinition, type DefinitionInput, type NoOptions } from '../../../registry.ts';
import type { Adjustment, Mitigation, MitigationInput } from './mitigation.ts';

type Requirements = 'requiredCapabilities' | 'logRequirements';

type MitigationDefinition<Options extends z.ZodObject> = Omit<
  DefinitionInput<Mitigation, Options>,
  'adjust' | Requirements
> &
  Partial<Pick<Mitigation, Requirements>> & {
    adjust(input: MitigationInput, options: z.output<Options>): Adjustment | Promise<Adjustment>;
  };

/** Returns why training would silently misuse `adjustment`, if it would. */
function findAdjustmentError(
  adjustment: Adjustment,
  recordCount: number,
  capabilities: Mitigation['requiredCapabilities'],
): string | undefined {
  for (const key of ['targets', 'weights', 'reliability', 'flag'] as const) {
    const values: ArrayLike<number> | undefined = adjustment[key];
    if (!values) continue;
    if (values.length !== recordCount) return `\`${key}\` must have one value for each record of \`log\``;
    const distinctValues = new Set(Array.from(values));
    if (
      !distinctValues.values().every((value) => Number.isFinite(value) && (key === 'targets' || value >= 0))
    )
      return `\`${key}\` must be finite${key === 'targets' ? '' : ' and not negative'}`;
    const capability = key === 'targets' ? 'softTargets' : key === 'weights' && 'weights';
    if (capability && !capabilities.includes(capability) && !distinctValues.isSubsetOf(new Set([0, 1])))
      return `\`${key}\` other than 0 and 1 require '${capability}' in \`requiredCapabilities\``;
  }
  return undefined;
}

/**
 * Defines a mitigation in a plug-in, which a study selects under `deployment.mitigations` or with a model's `mitigation`.
 *
 * @param mitigation - A study sets its `options` in the plug-in's entry under `plugins`. `requiredCapabilities` and
 *   `logRequirements` default to none.
 */
export function defineMitigation<Options extends z.ZodObject = NoOptions>(
  mitigation: MitigationDefinition<Options>,
): MitigationDefinition<Options> {
  const { name, requiredCapabilities = [], logRequirements = [] } = mitigation;
  const bindOptions = (options: z.output<Options>): Pick<Mitigation, 'adjust'> => ({
    async adjust(input) {
      const adjustment = await mitigation.adjust(input, options);
      const error = findAdjustmentError(adjustment, input.log.recorded.length, requiredCapabilities);
      // Not an InputError, which a simulation would store as the reason for an absent arm.
      if (error) throw new Error(`The mitigation "${name}" returned an invalid adjustment: ${error}.`);
      return adjustment;
    },
  });
  return createDefinition('mitigation', {
    ...mitigation,
    requiredCapabilities,
    logRequirements,
    bindOptions,
  });
}
