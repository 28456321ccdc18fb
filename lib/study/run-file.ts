// A pipeline run, and its stored form in campaign.json.

import { z } from 'zod';
import { stages } from '../dag/activity.ts';
import { explorerEntrySchema } from '../dag/builder.ts';
import type { Dag } from '../dag/compile.ts';
import { InputPath, mapInputPaths } from '../storage/input-path.ts';
import { defineJsonFile, renameKeys, type Stored } from '../storage/json-file.ts';
import type { ReAudit, Snapshots, Variant } from './load.ts';
import type { PluginSet } from './plugins/load.ts';
import type { Study } from './schema.ts';

/** One row of the `variants` table, and the parts of its study that the report describes. */
export interface RunVariant extends Pick<Study, 'models' | 'prediction'> {
  readonly variant: string;
  readonly seed: number;
  readonly settings: Variant['settings'];
}

export interface PipelineRun {
  readonly id: string;
  readonly release: string;
  /** The first variant's study, for what all variants share: the name and the policy. */
  readonly study: Study;
  /** The directory of the study file. */
  readonly studyDirectory: string;
  readonly reAudit?: ReAudit;
  readonly snapshots?: Snapshots;
  /** The results directory. */
  readonly outputDirectory: string;
  readonly variants: readonly RunVariant[];
  readonly dag: Dag;
  readonly plugins?: PluginSet;
  /** The versions of the audits that are past version 1. They are part of the results' key. */
  readonly auditVersions?: Readonly<Record<string, number>>;
}

const strings = z.array(z.string());
const models = z.array(z.looseObject({ kind: z.string() }));
const publishedKeys = { folder: z.strictObject({ $path: z.string() }), key: z.string().optional() };

/** Study options and task parameters were validated when the study was parsed, and vary with the release. */
const storedRun = z.strictObject({
  id: z.string(),
  release: z.string(),
  auditVersions: z.record(z.string(), z.int()).optional(),
  study: z.looseObject({ name: z.string(), models, policy: z.array(z.looseObject({ metric: z.string() })) }),
  plugins: z
    .strictObject({ references: z.array(z.looseObject({})), metrics: strings, hash: z.string() })
    .optional(),
  folder: z.string(),
  reAudit: z
    .strictObject({
      asOf: z.string(),
      frozen: z.strictObject(publishedKeys),
      baseline: z.strictObject({ asOf: z.string(), ...publishedKeys }).optional(),
      previous: z.strictObject({ asOf: z.string(), ...publishedKeys }).optional(),
    })
    .optional(),
  snapshots: z.strictObject({ id: z.string(), keys: strings }).optional(),
  out: z.string(),
  variants: z.array(
    z.looseObject({
      variant: z.string(),
      seed: z.int(),
      settings: z.record(z.string(), z.unknown()),
      models,
    }),
  ),
  plan: z.strictObject({
    tasks: z.array(
      z.strictObject({
        key: z.string(),
        step: z.string(),
        stage: z.enum(stages),
        title: z.string(),
        cost: z.number(),
        params: z.unknown(),
        inputs: z.record(z.string(), z.union([z.string(), strings])),
        sources: z.strictObject({ files: strings, hash: z.string() }).optional(),
        volatile: z.boolean().optional(),
      }),
    ),
    explorer: z.array(explorerEntrySchema).optional(),
    contributions: z.array(
      z.strictObject({
        key: z.string(),
        title: z.string(),
        labels: z.record(z.string(), z.union([z.string(), z.number()])),
        tables: strings,
        exportAs: strings.optional(),
      }),
    ),
  }),
});
type StoredRun = Stored<typeof storedRun>;

/** `root` is where the workspace was mounted when the run was planned. */
export const runFile = defineJsonFile(
  'campaign.json',
  1,
  z.strictObject({ root: z.string(), campaign: storedRun }),
);

/** An InputPath is stored as `{ $path }`. */
export function encodeRun({
  studyDirectory,
  reAudit,
  outputDirectory,
  dag,
  ...commonKeys
}: PipelineRun): StoredRun {
  const run = {
    ...commonKeys,
    folder: studyDirectory,
    reAudit: reAudit && {
      asOf: reAudit.asOf,
      frozen: renameKeys(reAudit.frozen, { directory: 'folder' }),
      baseline: reAudit.baseline && renameKeys(reAudit.baseline, { directory: 'folder' }),
      previous: reAudit.previous && renameKeys(reAudit.previous, { directory: 'folder' }),
    },
    out: outputDirectory,
    plan: {
      tasks: dag.tasks.map((task) => renameKeys(task, { activityName: 'step' })),
      explorer: dag.explorerEntries,
      contributions: dag.resultBindings,
    },
  };
  return mapInputPaths(run, ({ location }) => ({ $path: location })) as StoredRun;
}

/** `relocate` maps the location of each InputPath to this host. */
export function decodeRun(
  { folder, reAudit, out, plan, ...commonKeys }: StoredRun,
  relocate: (path: string) => string,
): PipelineRun {
  const run = {
    ...commonKeys,
    studyDirectory: folder,
    reAudit: reAudit && {
      asOf: reAudit.asOf,
      frozen: renameKeys(reAudit.frozen, { folder: 'directory' }),
      baseline: reAudit.baseline && renameKeys(reAudit.baseline, { folder: 'directory' }),
      previous: reAudit.previous && renameKeys(reAudit.previous, { folder: 'directory' }),
    },
    outputDirectory: out,
    dag: {
      tasks: plan.tasks.map((task) => renameKeys(task, { step: 'activityName' })),
      resultBindings: plan.contributions,
      explorerEntries: plan.explorer,
    },
  };
  return JSON.parse(JSON.stringify(run), (_, value) =>
    typeof value?.$path === 'string' ? new InputPath(relocate(value.$path)) : value,
  );
}
