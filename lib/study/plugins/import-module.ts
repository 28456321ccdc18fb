// Imports a plug-in's module graph, and tracks its files so that an edit changes its hash and reloads it.
import { readFileSync } from 'node:fs';
import { findPackageJSON, type ResolveHookSync, registerHooks } from 'node:module';
import { extname } from 'node:path';
import { fileURLToPath, pathToFileURL } from 'node:url';
import { InputError } from '../../errors.ts';
import { hashBytes, hashValue } from '../../storage/hash.ts';
import { resolveModule } from '../../storage/package.ts';

export interface PluginModule {
  readonly exports: Readonly<Record<string, unknown>>;
  /** The hash of the module, the local modules that it imports, and the package.json of each imported package. */
  readonly hash: string;
}

interface ModuleGraph {
  /** Each file's hash when it was imported, by path. */
  readonly fileHashes: Map<string, string>;
  /** Set once the static imports have been evaluated. */
  isComplete?: true;
}

/** Node.js caches modules by URL, so each import of a graph adds its index in `graphs` as this query parameter. */
const GRAPH_PARAMETER = 'crashcart-plugin';
const graphs: ModuleGraph[] = [];
const cache = new Map<string, { graph: ModuleGraph; module: Promise<PluginModule> }>();

/** Plug-ins are ES modules, whatever the `type` of the nearest package.json. */
const FORMATS: Readonly<Record<string, string>> = { '.ts': 'module-typescript', '.js': 'module' };

const getGraphIndex = (url?: string): string | undefined =>
  url?.includes(GRAPH_PARAMETER)
    ? (URL.parse(url)?.searchParams.get(GRAPH_PARAMETER) ?? undefined)
    : undefined;

function hashFileIfReadable(path: string): string {
  try {
    return hashBytes(readFileSync(path));
  } catch {
    return '';
  }
}

const resolvePluginImport: ResolveHookSync = (specifier, context, nextResolve) => {
  const graphIndex = getGraphIndex(specifier) ?? getGraphIndex(context.parentURL);
  if (graphIndex === undefined) return nextResolve(specifier, context);
  // The running installation, which may be global, so that a plug-in shares its registry and error classes.
  if (specifier === 'crashcart')
    return nextResolve(resolveModule('../../../index', import.meta.url).href, context);
  const resolved = nextResolve(specifier, context);
  if (!resolved.url.startsWith('file:')) return resolved;
  const { fileHashes, isComplete } = graphs[Number(graphIndex)];
  const path = fileURLToPath(resolved.url);
  if (!/^([./#]|file:)/.test(specifier)) {
    const packageJsonPath = !isComplete && findPackageJSON(resolved.url);
    if (packageJsonPath) fileHashes.getOrInsertComputed(packageJsonPath, hashFileIfReadable);
    return resolved;
  }
  if (isComplete && !fileHashes.has(path))
    throw new InputError(
      `A plug-in imports ${specifier} dynamically, so an edit to it would not invalidate cached results. Use a static \`import\`.`,
    );
  fileHashes.getOrInsertComputed(path, hashFileIfReadable);
  const url = `${pathToFileURL(path)}?${GRAPH_PARAMETER}=${graphIndex}`;
  return { ...resolved, url, format: FORMATS[extname(path)] ?? resolved.format };
};

const isUnchanged = ({ fileHashes }: ModuleGraph): boolean =>
  fileHashes.entries().every(([path, hash]) => hashFileIfReadable(path) === hash);

/** Imports the module at the absolute `path`, or returns the earlier import if none of its files has changed. */
export function importPluginModule(path: string): Promise<PluginModule> {
  const cached = cache.get(path);
  if (cached && isUnchanged(cached.graph)) return cached.module;
  if (graphs.length === 0) registerHooks({ resolve: resolvePluginImport });
  const graph: ModuleGraph = { fileHashes: new Map() };
  const module = import(`${pathToFileURL(path)}?${GRAPH_PARAMETER}=${graphs.push(graph) - 1}`).then(
    (exports) => {
      graph.isComplete = true;
      return { exports, hash: hashValue(graph.fileHashes.values().toArray().sort()) };
    },
    (error) => {
      cache.delete(path);
      throw error;
    },
  );
  cache.set(path, { graph, module });
  return module;
}
