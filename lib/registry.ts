// The registry of everything that a study can name. Each category's `index.ts` registers its built-in entries.
import { AsyncLocalStorage } from 'node:async_hooks';
import { z } from 'zod';
import { InputError } from './errors.ts';
import { formatSuggestion } from './suggestions.ts';

export interface RegistryEntry {
  /** How a study refers to the entry. Unique in its category. */
  readonly name: string;
  /** Starts at 1. Raise it whenever the same options give another output: it invalidates the entry's artifacts. */
  readonly version: number;
  /** The entry's keys in a study, each with a description. */
  readonly options: z.ZodObject;
  /** Set when a plug-in is loaded: the hash of its files and of the options that are bound to the entry. */
  readonly contentHash?: string;
}

/** The `options` of an entry that has none. */
export const noOptions = z.strictObject({});
export type NoOptions = z.ZodObject<Record<never, never>, z.core.$strict>;

export type CategoryName =
  'data source' | 'learner' | 'importer' | 'suite' | 'mitigation' | 'metric' | 'audit';

/** A typed view of the entries of one category, in order of registration. */
export interface Category<Entry extends RegistryEntry> {
  register(...entries: readonly Entry[]): void;
  find(name: string): Entry | undefined;
  /** Throws an InputError that suggests a registered name. */
  get(name: string): Entry;
  list(): Entry[];
  listNames(): string[];
}

/** What a `define…` helper returns, and a plug-in exports. */
export interface PluginDefinition extends RegistryEntry {
  readonly category: CategoryName;
  /** For a category that has no section in a study: returns the entry's methods with its parsed `options` applied. */
  readonly bindOptions?: (options: Record<string, unknown>) => object;
}

export interface PluginEntry extends PluginDefinition {
  readonly contentHash: string;
}

/** An entry as a plug-in writes it. `version` defaults to 1, since the plug-in's content is in the keys. */
export type DefinitionInput<Entry extends RegistryEntry, Options extends z.ZodObject> = Omit<
  Entry,
  'version' | 'options'
> & {
  readonly version?: number;
  readonly options?: Options;
};

/** Adds the category and the defaults to a plug-in's entry. */
export function createDefinition<Input extends { name: string; options?: z.ZodObject }>(
  category: CategoryName,
  input: Input,
): Input & { version: number; options: NonNullable<Input['options']> } {
  const { options = noOptions } = input;
  // Otherwise `z.object` would silently drop a misspelled option.
  const strictOptions = options instanceof z.ZodObject ? options.strict() : options;
  return { version: 1, ...input, options: strictOptions, category } as never;
}

const registry = new Map<CategoryName, Map<string, RegistryEntry>>();
let registrationCount = 0;

const NO_PLUGIN_ENTRIES: readonly PluginEntry[] = [];
const pluginScope = new AsyncLocalStorage<readonly PluginEntry[]>();
const getPluginScope = (): readonly PluginEntry[] => pluginScope.getStore() ?? NO_PLUGIN_ENTRIES;

/** Registers a study's plug-in `entries` for `callback` only, so that other studies in the process never see them. */
export const withPluginEntries = <Result>(
  entries: readonly PluginEntry[] | undefined,
  callback: () => Result,
): Result => pluginScope.run(entries ?? NO_PLUGIN_ENTRIES, callback);

export const listPluginEntries = (category: CategoryName): PluginEntry[] =>
  getPluginScope().filter((entry) => entry.category === category);

export const listEntries = (category: CategoryName): RegistryEntry[] => [
  ...(registry.get(category)?.values() ?? []),
  ...listPluginEntries(category),
];

export function defineCategory<Entry extends RegistryEntry>(category: CategoryName): Category<Entry> {
  const entries = registry.getOrInsert(category, new Map());
  const list = (): Entry[] => listEntries(category) as Entry[];
  const listNames = (): string[] => list().map(({ name }) => name);
  const find = (name: string): Entry | undefined =>
    (entries.get(name) ?? listPluginEntries(category).find((entry) => entry.name === name)) as
      | Entry
      | undefined;
  return {
    register(...newEntries) {
      for (const entry of newEntries) {
        if (entries.has(entry.name))
          throw new InputError(`The ${category} "${entry.name}" is already registered.`);
        entries.set(entry.name, entry);
        registrationCount++;
      }
    },
    find,
    get(name) {
      const entry = find(name);
      if (entry) return entry;
      throw new InputError(`Unknown ${category} "${name}". ${formatSuggestion(name, listNames())}`);
    },
    list,
    listNames,
  };
}

/** Caches a value that is derived from the registry, such as a schema, for each set of registered entries. */
export function memoizeUntilRegistration<Value>(compute: () => Value): () => Value {
  const caches = new WeakMap<object, { registrationCount: number; value: Value }>();
  return () => {
    let cache = caches.get(getPluginScope());
    if (cache?.registrationCount !== registrationCount) {
      cache = { registrationCount, value: compute() };
      caches.set(getPluginScope(), cache);
    }
    return cache.value;
  };
}

/**
 * Returns the versions above 1 by entry name, or undefined if there are none, for inclusion in a cache key. A
 * plug-in's entry is always included, with its `contentHash` after its name.
 */
export function getRaisedVersions(entries: readonly RegistryEntry[]): Record<string, number> | undefined {
  const raised = entries.filter(({ version, contentHash }) => version > 1 || contentHash);
  return raised.length > 0
    ? Object.fromEntries(
        raised.map(({ name, version, contentHash }) => [
          contentHash ? `${name}#${contentHash}` : name,
          version,
        ]),
      )
    : undefined;
}
