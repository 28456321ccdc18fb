import { getRaisedVersions } from '../registry.ts';
import { hashValue } from '../storage/hash.ts';
import { hashInputFiles, listReferencedFiles } from '../storage/input-files.ts';
import { mapInputPaths } from '../storage/input-path.ts';
import type { Workspace } from '../storage/workspace.ts';
import { type Stage, stages } from './activity.ts';
import type { DagNode, ExplorerEntry, Labels } from './builder.ts';

/** The user's files that a task reads, and their hash when the DAG was compiled. */
export interface SourceFiles {
  readonly files: readonly string[];
  readonly hash: string;
}

/** One call to an activity. Its key names the artifact that it produces. */
export interface Task {
  readonly key: string;
  readonly activityName: string;
  readonly stage: Stage;
  readonly title: string;
  /** Estimated seconds on a cohort of 10,000 records. */
  readonly cost: number;
  readonly params: unknown;
  /** The keys of its input artifacts, by input name. */
  readonly inputs: Readonly<Record<string, string | readonly string[]>>;
  readonly sources?: SourceFiles;
  /** It depends on a model that can change with identical inputs, so recomputing it may give other bits. */
  readonly volatile?: boolean;
}

/** One use of an artifact in the results. Each model or variant that shares an artifact has its own binding. */
export interface ResultBinding {
  readonly key: string;
  readonly title: string;
  readonly labels: Labels;
  readonly tables: readonly string[];
  readonly exportAs?: readonly string[];
}

/** A compiled study. Tasks are in topological order. */
export interface Dag {
  readonly tasks: readonly Task[];
  readonly resultBindings: readonly ResultBinding[];
  readonly explorerEntries?: readonly ExplorerEntry[];
}

export const getDependencies = (task: Pick<Task, 'inputs'>): string[] => [
  ...new Set(Object.values(task.inputs).flat()),
];

async function hashSourceFiles(workspace: Workspace, node: DagNode): Promise<SourceFiles | undefined> {
  const files = (await node.listFiles?.()) ?? (await listReferencedFiles(node.params));
  return files.length > 0 ? { files, hash: await hashInputFiles(workspace, files) } : undefined;
}

function resolveInputKeys(node: DagNode, keys: ReadonlyMap<DagNode, string>): Task['inputs'] {
  const getKey = (input: DagNode): string => {
    const key = keys.get(input);
    if (key && stages.indexOf(input.activity.stage) <= stages.indexOf(node.activity.stage)) return key;
    throw new Error(`Task "${node.title}" depends on "${input.title}", which comes later in the DAG.`);
  };
  return Object.fromEntries(
    Object.entries(node.inputs)
      .filter(([, input]) => input !== undefined)
      .map(([name, input]) => [name, Array.isArray(input) ? input.map(getKey) : getKey(input as DagNode)]),
  );
}

/**
 * Keys each node by its activity's version, its parameters, its files' content and its inputs' keys, and merges
 * equal nodes. `getAuditId` returns the value that separates volatile nodes from those of earlier audits.
 */
export async function compileDag(
  workspace: Workspace,
  nodes: readonly DagNode[],
  getAuditId: () => Promise<string>,
): Promise<Dag> {
  const keys = new Map<DagNode, string>();
  const tasks = new Map<string, Task>();
  const resultBindings = new Map<string, ResultBinding>();
  for (const node of nodes) {
    const { activity, title, params, labels, exportAs, cost = 1 } = node;
    const inputs = resolveInputKeys(node, keys);
    const sources = await hashSourceFiles(workspace, node);
    const volatile =
      node.isVolatile || getDependencies({ inputs }).some((key) => tasks.get(key)?.volatile) || undefined;
    // Renaming a property of this object would change every key, and so invalidate every stored artifact.
    const key = hashValue({
      step: activity.name,
      version: activity.version,
      entries: getRaisedVersions(node.entries ?? []),
      // Hashed as text, because the order in which a study lists attributes, for example, can change a result.
      params: JSON.stringify(mapInputPaths(params, () => 'path')),
      inputs,
      sources: sources?.hash,
      audit: node.isVolatile ? await getAuditId() : undefined,
    }).slice(0, 32);
    keys.set(node, key);
    const { name: activityName, stage } = activity;
    tasks.getOrInsert(key, { key, activityName, stage, title, cost, params, inputs, sources, volatile });
    if (node.isUnpublished) continue;
    const tables = activity.tables?.map(({ name }) => name) ?? [];
    resultBindings.set(hashValue([key, labels]), { key, title, labels, tables, exportAs });
  }
  const explorerEntries = nodes.flatMap((node) =>
    node.explorerUses.map((use) => ({ key: keys.get(node) as string, ...use })),
  );
  return {
    tasks: tasks.values().toArray(),
    resultBindings: resultBindings.values().toArray(),
    explorerEntries,
  };
}
