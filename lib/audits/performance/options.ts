import { z } from 'zod';
import { groupingOptions } from '../../evaluation/subgroups.ts';

/** The `evaluation` section of a study. Evaluation runs without it too. */
export const evaluationOptions = z.strictObject({
  resamples: z
    .int()
    .min(100)
    .max(100_000)
    .default(2000)
    .describe('The number of bootstrap resamples of patients.'),
  confidence: z
    .number()
    .min(0.5)
    .max(0.999)
    .default(0.95)
    .describe('The confidence level of the performance intervals.'),
  subgroups: z
    .array(groupingOptions)
    .max(50)
    .optional()
    .describe(
      'The columns that divide patients into subgroups. Default: sex and age, where the cohort has those attributes.',
    ),
  importance: z
    .boolean()
    .optional()
    .describe(
      'Measures the permutation importance of each input, which scores the test split five times for each.',
    ),
  compare: z
    .array(z.tuple([z.string(), z.string()]))
    .optional()
    .describe(
      'Pairs of model names to compare. Default: each model with every earlier one or, with more than six models, with the first.',
    ),
});
export type EvaluationOptions = z.output<typeof evaluationOptions>;

const MAX_MODELS_FOR_ALL_PAIRS = 6;

export function listComparisonPairs(
  names: readonly string[],
  { compare }: EvaluationOptions,
): [string, string][] {
  const listEarlierNames = (index: number): readonly string[] =>
    names.slice(0, Math.min(index, names.length > MAX_MODELS_FOR_ALL_PAIRS ? 1 : index));
  return (
    compare ??
    names.flatMap((name, index) => listEarlierNames(index).map((other): [string, string] => [name, other]))
  );
}
