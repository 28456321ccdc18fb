import { readFile } from 'node:fs/promises';
import { dirname, resolve } from 'node:path';
import { sum } from 'd3-array';
import {
  type Document,
  isAlias,
  isCollection,
  isMap,
  isNode,
  isPair,
  isScalar,
  LineCounter,
  type Node,
  parseDocument,
} from 'yaml';
import { z } from 'zod';
import { getErrorMessage, InputError } from '../errors.ts';
import { withPluginEntries } from '../registry.ts';
import { InputPath, mapInputPaths, SqlInput } from '../storage/input-path.ts';
import { expandFolds } from './cross-validation.ts';
import { type Combination, expandMatrix, formatVariantName, getMatrixSchema } from './matrix.ts';
import { type LoadedPlugins, loadPlugins, pluginsOption } from './plugins/load.ts';
import { applyProtocolSettings } from './protocol.ts';
import { convertYamlDocument } from './python-floats.ts';
import { getCohortName, getStudySchema, type Study } from './schema.ts';
import { parseOrExplain, type ValidationError } from './validation-errors.ts';

export interface Variant {
  readonly name: string;
  readonly settings: Combination['settings'];
  /** One for each cohort. */
  readonly studies: readonly Study[];
}

/** An earlier results directory. Its key stands for its content, because a database's bytes differ between runs. */
export interface PublishedResults {
  readonly directory: InputPath;
  /** Absent if the directory holds no results. */
  readonly key?: string;
}

/** The settings that make a run a re-audit. */
export interface ReAudit {
  /** A date, or a time in UTC. */
  readonly asOf: string;
  /** Holds the trained models. */
  readonly frozen: PublishedResults;
  /** Absent if this audit is the baseline. */
  readonly baseline?: PublishedResults & { readonly asOf: string };
  /** The latest complete audit of an earlier date, if there is one. */
  readonly previous?: PublishedResults & { readonly asOf: string };
}

/** The stored rows of a study's queries. */
export interface Snapshots {
  /** Identifies the study and its audit, so that only a resumed run reuses the snapshots. */
  readonly id: string;
  /** The key of each snapshot's artifact. */
  readonly keys: readonly string[];
}

/** A validated study file, with its matrix expanded. Its paths are absolute. */
export interface StudyFile {
  readonly name: string;
  readonly directory: string;
  readonly variants: readonly Variant[];
  readonly transfer: boolean;
  /** The file's content before validation. */
  readonly document: unknown;
  readonly reAudit?: ReAudit;
  readonly plugins?: LoadedPlugins;
  /** Set once `resolveQueries` has replaced the study's queries. */
  readonly snapshots?: Snapshots;
}

/** Formats the location of a setting, as `study.yaml:12`. */
type LocationFormatter = (path: ValidationError['path']) => string;

/**
 * Validates a study that is given as plain values.
 *
 * @param document The keys of a study file.
 * @param directory The directory that the study's paths are relative to.
 * @returns The study, for `runStudy` or `checkStudy`.
 * @throws InputError, with one line for each invalid setting.
 * @example
 * const study = parseStudy({ name: 'demo', cohort: { format: 'synthetic-icu' }, models: ['logistic'] }, '.');
 * await runStudy(study);
 */
export function parseStudy(
  document: unknown,
  directory: string,
  formatLocation: LocationFormatter = () => 'study',
): StudyFile {
  if (hasPlugins(document))
    throw new InputError(
      `${formatLocation(['plugins'])}: \`parseStudy\` cannot import \`plugins\`. Use \`await loadStudyDocument(document, directory)\`.`,
    );
  return parseVariants(document, directory, formatLocation);
}

/**
 * Like `parseStudy`, but first imports the study's `plugins`, which runs their code.
 *
 * @example
 * await runStudy(await loadStudyDocument({ name: 'demo', plugins: ['./my-learner.ts'], cohort, models }, '.'));
 */
export async function loadStudyDocument(
  document: unknown,
  directory: string,
  formatLocation: LocationFormatter = () => 'study',
): Promise<StudyFile> {
  if (!hasPlugins(document)) return parseVariants(document, directory, formatLocation);
  const parseOrThrow = createSettingsParser(directory, formatLocation);
  const { plugins: references = [] } = parseOrThrow(z.object({ plugins: pluginsOption }), document);
  const plugins = await loadPlugins(references);
  const file = withPluginEntries(plugins.entries, () => parseVariants(document, directory, formatLocation));
  return references.length > 0 ? { ...file, plugins } : file;
}

const hasPlugins = (document: unknown): boolean =>
  (document as { plugins?: unknown } | null)?.plugins !== undefined;

/** Creates a function that validates settings, and resolves their paths against `directory`. */
function createSettingsParser(
  directory: string,
  formatLocation: LocationFormatter,
): <Output>(schema: z.ZodType<Output>, input: unknown) => Output {
  return <Output>(schema: z.ZodType<Output>, input: unknown): Output => {
    const parsed = parseOrExplain(schema, input);
    if ('data' in parsed)
      return mapInputPaths(parsed.data, (path) =>
        path instanceof SqlInput ? path : new InputPath(resolve(directory, path.location)),
      ) as Output;
    const lines = parsed.errors.map(({ path, message }) => [
      formatLocation(path),
      z.core.toDotPath(path),
      message,
    ]);
    throw new InputError(lines.map((parts) => parts.filter(Boolean).join(': ')).join('\n'));
  };
}

function parseVariants(document: unknown, directory: string, formatLocation: LocationFormatter): StudyFile {
  const parseOrThrow = createSettingsParser(directory, formatLocation);
  const fileSchema = z.looseObject(
    { matrix: getMatrixSchema().optional() },
    {
      error: 'A study is a set of keys, such as `name`, `cohort` and `models`.',
    },
  );
  const { matrix = getMatrixSchema().parse({}) } = parseOrThrow(fileSchema, document);
  const variants = expandMatrix(document as Record<string, unknown>, matrix).map(
    ({ settings, documents }) => ({
      name: formatVariantName(settings),
      settings,
      studies: documents.map((study, draw) => ({
        ...parseOrThrow(getStudySchema(), applyProtocolSettings(study)),
        ...(matrix.transfer && { draw }),
      })),
    }),
  );

  const combinationNames = variants.flatMap(({ name, studies }) =>
    studies.map(({ cohort }) => `${getCohortName(cohort)} (${name})`),
  );
  const duplicateName = combinationNames.find((name, index) => combinationNames.indexOf(name) < index);
  if (duplicateName) {
    throw new InputError(
      `${formatLocation(['matrix'])}: The matrix has ${duplicateName} twice. List each value once, and give each cohort a \`name\`.`,
    );
  }
  return {
    name: variants[0].studies[0].name,
    directory,
    variants: variants.flatMap(expandFolds),
    transfer: matrix.transfer,
    document,
  };
}

const MAX_EXPANDED_NODE_COUNT = 1_000_000;

/** Throws if an anchor contains itself, or if replacing each alias by its anchor would give too many values. */
function assertBoundedSize(yaml: Document): void {
  /** Undefined while the node is being counted. */
  const nodeCounts = new Map<unknown, number | undefined>();
  const countNodes = (node: unknown): number => {
    if (isPair(node)) return countNodes(node.key) + countNodes(node.value);
    if (isAlias(node)) {
      const target = node.resolve(yaml);
      if (nodeCounts.has(target) && nodeCounts.get(target) === undefined)
        throw new Error(
          `The alias *${node.source} is inside its own anchor. Move it outside &${node.source}.`,
        );
      return countNodes(target);
    }
    if (!isCollection(node)) return 1;
    if (!nodeCounts.has(node)) {
      nodeCounts.set(node, undefined);
      nodeCounts.set(node, 1 + sum<unknown>(node.items, countNodes));
    }
    return nodeCounts.get(node) as number;
  };
  if (countNodes(yaml.contents) > MAX_EXPANDED_NODE_COUNT)
    throw new Error(
      `Its aliases expand to more than ${MAX_EXPANDED_NODE_COUNT.toLocaleString('en')} values. Nest fewer aliases.`,
    );
}

/** Reads a study file, in YAML or JSON. */
export async function loadStudy(file: string): Promise<StudyFile> {
  const text = await readFile(file, 'utf8').catch((error) => {
    throw new InputError(
      `Cannot read the study ${file} (${error.code}). \`crashcart init <data>\` writes a starter study.`,
    );
  });
  const lineCounter = new LineCounter();
  const yaml = parseDocument(text, { lineCounter, prettyErrors: false, merge: true });
  const formatOffset = (offset: number): string => `${file}:${Math.max(1, lineCounter.linePos(offset).line)}`;
  // A data file that was given by mistake must not be quoted, so only the kind of error is shown.
  const [syntaxError] = yaml.errors;
  if (syntaxError) {
    const kind = syntaxError.code.toLowerCase().replaceAll('_', ' ');
    throw new InputError(
      `${formatOffset(syntaxError.pos[0])}: This is not valid YAML (${kind}). Check its indentation, brackets and quotes, and save it as UTF-8.`,
    );
  }

  const formatLocation: LocationFormatter = (path) => {
    const parent = yaml.getIn(path.slice(0, -1), true);
    const pair = isMap(parent)
      ? parent.items.find(({ key }) => isScalar(key) && key.value === path.at(-1))
      : undefined;
    const node = (pair?.key as Node | undefined) ?? yaml.getIn(path, true);
    if (isNode(node)) return formatOffset(node.range?.[0] ?? 0);
    return path.length > 0 ? formatLocation(path.slice(0, -1)) : file;
  };
  let document: unknown;
  try {
    // The library's limit on aliases also rejects ordinary reuse of an anchor, so the expanded size is limited instead.
    assertBoundedSize(yaml);
    document = convertYamlDocument(yaml);
  } catch (error) {
    throw new InputError(`${file}: ${getErrorMessage(error)}`);
  }
  return loadStudyDocument(document, dirname(resolve(file)), formatLocation);
}

/** Loads `study` if it is a path, and calls `callback` with the study's plug-ins registered. */
export async function withStudy<Result>(
  study: string | StudyFile,
  callback: (file: StudyFile) => Promise<Result>,
): Promise<Result> {
  const file = typeof study === 'string' ? await loadStudy(study) : study;
  return withPluginEntries(file.plugins?.entries, () => callback(file));
}
