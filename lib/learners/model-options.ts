import { z } from 'zod';
import { formatSuggestion } from '../suggestions.ts';
import type { Learner } from './learner.ts';
import { searchOption } from './search/grids.ts';

/** The keys that a trained model takes wherever a study names one. */
export const modelKeys = {
  name: z
    .string()
    .min(1)
    .max(200)
    .optional()
    .describe('What the results call this model. Default: its kind.'),
  imputation: z
    .enum(['mean', 'nearest', 'none'])
    .optional()
    .describe(
      'How a table model fills missing values. Default: `none` if the kind can take them, else `mean`.',
    ),
  search: searchOption,
};

/** Creates the schema of a model's entry: the learner's options, then `sharedKeys`, with `kind` as a literal. */
export const createLearnerSchema = ({ name, options }: Learner, sharedKeys: z.ZodRawShape): z.ZodObject =>
  options.safeExtend({ ...sharedKeys, kind: z.literal(name) }).strict();

/** Creates a schema that accepts any of the `entries`, or one of the `bareKinds` for its default options. */
export function createModelSchema<Model>(
  entries: readonly z.ZodObject[],
  bareKinds: readonly string[],
): z.ZodType<Model> {
  const entry = z.discriminatedUnion('kind', entries as [z.ZodObject]);
  const bareKind = z.enum(bareKinds).transform((kind) => entry.parse({ kind }));
  return z.union([bareKind.describe('A kind with its default options.'), entry]) as z.ZodType<Model>;
}

/** Selects the learner's options from a model's entry, in the order of its schema. */
export const selectLearnerOptions = (
  { options }: Learner,
  entry: Readonly<Record<string, unknown>>,
): Record<string, unknown> => Object.fromEntries(Object.keys(options.shape).map((key) => [key, entry[key]]));

/** Reports an issue at `path` if `name` is given and is none of the study's `modelNames`. */
export function validateModelReference(
  name: string | undefined,
  modelNames: readonly string[],
  path: (string | number)[],
  context: z.RefinementCtx,
): void {
  if (name === undefined || modelNames.includes(name)) return;
  const suggestion = modelNames.length > 0 ? ` ${formatSuggestion(name, modelNames)}` : '';
  context.addIssue({ code: 'custom', path, message: `The study has no model "${name}".${suggestion}` });
}
