// Loads the plug-ins that a study lists. Nothing that reads a results directory calls this.
import { existsSync } from 'node:fs';
import { z } from 'zod';
import { getErrorMessage, InputError } from '../../errors.ts';
import { listEntries, type PluginDefinition, type PluginEntry, withPluginEntries } from '../../registry.ts';
import { hashValue } from '../../storage/hash.ts';
import { type InputPath, inputPathSchema } from '../../storage/input-path.ts';
import { parseOrExplain } from '../validation-errors.ts';
import { importPluginModule } from './import-module.ts';

export const pluginsOption = z
  .array(
    z.union([
      inputPathSchema.transform((path) => ({ path })),
      z.strictObject({
        path: inputPathSchema.describe('A TypeScript or JavaScript module.'),
        options: z
          .record(z.string(), z.record(z.string(), z.json()))
          .optional()
          .describe("The options of the module's mitigations and metrics, by name."),
      }),
    ]),
  )
  .optional()
  .describe('Modules that add data sources, learners, importers, suites, mitigations and metrics.');

export interface PluginReference {
  readonly path: InputPath;
  readonly options?: Readonly<Record<string, unknown>>;
}

/** A study's plug-ins, as a run stores them. */
export interface PluginSet {
  readonly references: readonly PluginReference[];
  /** The names of their metrics, which a report lists without loading any plug-in. */
  readonly metrics: readonly string[];
  /** The hash of their files and options. */
  readonly hash: string;
}

export interface LoadedPlugins extends PluginSet {
  readonly entries: readonly PluginEntry[];
}

const definitionSchema = z.looseObject({
  name: z.string().regex(/^[a-z][a-z0-9-]*$/, 'Use lower-case letters, digits and hyphens'),
  version: z.int().min(1),
  options: z.instanceof(z.ZodObject, { error: 'Use `z.strictObject`' }),
});

/** The names that a study or its results use for something other than a registry entry. */
const RESERVED_NAMES: Partial<Record<PluginDefinition['category'], readonly string[]>> = {
  suite: 'all attributes coherent custom gradient labelled observed search seeds site suites synthetic'.split(
    ' ',
  ),
  mitigation: ['never-retrained', 'fixed-alert-rate', 'rescore'],
};

const isDefinition = (value: unknown): value is PluginDefinition =>
  typeof value === 'object' && value !== null && 'category' in value && 'options' in value;

function parseOrThrow<Output>(schema: z.ZodType<Output>, input: unknown, prefix: string[]): Output {
  const parsed = parseOrExplain(schema, input);
  if ('data' in parsed) return parsed.data;
  throw new InputError(
    parsed.errors
      .map(({ path, message }) => `${z.core.toDotPath([...prefix, ...path])}: ${message}`)
      .join('\n'),
  );
}

async function loadEntries({ path, options = {} }: PluginReference): Promise<PluginEntry[]> {
  if (!existsSync(path.location))
    throw new InputError('The file does not exist. Paths in a study are relative to the study file.');
  const { exports, hash } = await importPluginModule(path.location);
  const definitions = [...new Set(Object.values(exports).flat().filter(isDefinition))];
  if (definitions.length === 0)
    throw new InputError('It exports no definition. Export the result of a helper such as `defineLearner`.');
  const unknownName = Object.keys(options).find(
    (name) => !definitions.some((definition) => definition.name === name && definition.bindOptions),
  );
  if (unknownName !== undefined)
    throw new InputError(`\`options\` has "${unknownName}", which is none of its mitigations or metrics.`);
  return definitions.map((definition) => {
    const { category, name, bindOptions } = definition;
    parseOrThrow(definitionSchema, definition, [category]);
    if (!bindOptions) return { ...definition, contentHash: hash };
    const values = parseOrThrow(definition.options, options[name] ?? {}, ['options', name]);
    return { ...definition, ...bindOptions(values), contentHash: hashValue([hash, values]) };
  });
}

function isNameTaken({ category, name }: PluginEntry, earlierEntries: readonly PluginEntry[]): boolean {
  // Learners and importers are both selected by a model's `kind`.
  const categories = ['learner', 'importer'].includes(category)
    ? (['learner', 'importer'] as const)
    : [category];
  const entries = withPluginEntries(earlierEntries, () => categories.flatMap(listEntries));
  return entries.some((entry) => entry.name === name) || !!RESERVED_NAMES[category]?.includes(name);
}

/** Imports each module, and returns its entries for `withPluginEntries`. Any failure is an InputError. */
export async function loadPlugins(references: readonly PluginReference[]): Promise<LoadedPlugins> {
  const entries: PluginEntry[] = [];
  for (const reference of references) {
    try {
      for (const entry of await loadEntries(reference)) {
        if (isNameTaken(entry, entries))
          throw new InputError(`The name of the ${entry.category} "${entry.name}" is taken. Rename it.`);
        entries.push(entry);
      }
    } catch (cause) {
      throw new InputError(`Plug-in ${reference.path.location}: ${getErrorMessage(cause)}`);
    }
  }
  const metrics = entries.filter(({ category }) => category === 'metric').map(({ name }) => name);
  return { references, metrics, entries, hash: hashValue(entries.map(({ contentHash }) => contentHash)) };
}

/** Calls `callback` with a stored run's plug-ins registered. Throws if they changed after the run was planned. */
export async function withRunPlugins<Result>(
  { plugins }: { plugins?: PluginSet },
  callback: () => Promise<Result>,
): Promise<Result> {
  const loaded = plugins && (await loadPlugins(plugins.references));
  if (loaded?.hash !== plugins?.hash)
    throw new InputError(
      'A plug-in changed during the run, or this worker has other versions of its files or packages. Run the study again.',
    );
  return withPluginEntries(loaded?.entries, callback);
}
