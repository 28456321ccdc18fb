// Replaces a study's queries by snapshots of their rows. A snapshot is an artifact whose key is the hash of its
// content, so every later step reads a file, and none needs the database or its connection string.

import { mkdir, readdir, stat } from 'node:fs/promises';
import { join, resolve } from 'node:path';
import { dataSources } from '../data-sources/index.ts';
import { type Extraction, runExtractions } from '../io/sql/extract.ts';
import type { QueryParameters } from '../io/sql/query-text.ts';
import {
  checksumArtifact,
  discardCorruptArtifacts,
  getArtifactPath,
  hasArtifact,
  storeArtifact,
  withAttempt,
} from '../storage/artifacts.ts';
import { renamePath } from '../storage/files.ts';
import { hashValue } from '../storage/hash.ts';
import { writeHeartbeat } from '../storage/heartbeats.ts';
import { InputPath, mapInputPaths, SqlInput } from '../storage/input-path.ts';
import type { Workspace } from '../storage/workspace.ts';
import { toEpochMilliseconds } from './audit-series.ts';
import { getWindowBounds } from './audit-window.ts';
import type { StudyFile } from './load.ts';
import { getModelName } from './model-options.ts';
import { getAuditId, listLatestRuns } from './pipeline-run.ts';
import { DAY_MS } from './re-audit-options.ts';
import type { Study } from './schema.ts';

export interface SnapshotOptions {
  /** The results directory. If its latest run is unfinished and has the same study, that run's snapshots are reused. */
  readonly outputDirectory?: string;
  /** Whether the queries of the model with this name are left unresolved. */
  readonly skipsModel?: (name: string) => boolean;
  readonly signal?: AbortSignal;
  readonly onNotice?: (line: string) => void;
}

const HEARTBEAT_INTERVAL_MS = 2000;
/** An ordinary run has no window. Every date type of both servers holds this date. */
const UNBOUNDED_START = new Date('1900-01-01');

function getQueryParameters({ reAudit, variants }: StudyFile): QueryParameters {
  const [{ cohort, re_audit }] = variants[0].studies;
  const asOf = reAudit ? toEpochMilliseconds(reAudit.asOf) : Date.now();
  const horizonHours = dataSources.get(cohort.format).getHorizonHours?.(cohort);
  if (horizonHours === undefined) return { as_of: new Date(asOf) };
  // A day's margin covers times in any zone, and `narrowToWindow` applies the exact bound.
  const { windowStart } = getWindowBounds({ ...re_audit, asOf }, horizonHours);
  return { as_of: new Date(asOf), window_start: reAudit ? new Date(windowStart - DAY_MS) : UNBOUNDED_START };
}

/** The result's `outputPath` is relative to the snapshot's artifact. */
function createRequest(study: Study, { source }: SqlInput, keys: readonly (string | number)[]): Extraction {
  const setting = keys.join('.');
  const cohort = study.cohort as { time?: string; tables?: Record<string, unknown> };
  if ('schema' in source) {
    const tables = Object.fromEntries(
      Object.entries(source.tables).filter(([table]) => cohort.tables?.[table] === undefined),
    );
    return { source: { ...source, tables }, setting, outputPath: 'schema' };
  }
  const isRowOrderTime =
    setting === 'cohort.path' && !cohort.time && 'deployment' in study && study.deployment;
  return {
    source,
    setting,
    // Readers' messages name this file.
    outputPath: `query-${setting.replace(/[^\w.-]/g, '_')}.parquet`,
    unorderedRemedy: isRowOrderTime
      ? "Without the cohort's `time`, `deployment` takes the order of rows as time. Set `time`, or add ORDER BY."
      : undefined,
  };
}

/** Returns the artifact key of each request. No artifact is stored until every query has returned its last row. */
function storeSnapshots(
  workspace: Workspace,
  requests: readonly Extraction[],
  parameters: QueryParameters,
  signal?: AbortSignal,
): Promise<string[]> {
  const attemptKey = hashValue(requests).slice(0, 32);
  return withAttempt(workspace, attemptKey, async ({ outputDirectory, tempDirectory }) => {
    // `gc` deletes an attempt that has no heartbeat.
    using _timer = setInterval(writeHeartbeat, HEARTBEAT_INTERVAL_MS, workspace, 'progress', attemptKey, '0');
    const directories = requests.map((_, index) => join(outputDirectory, String(index)));
    for (const directory of directories) await mkdir(directory);
    await runExtractions(
      requests.map((request, index) => ({
        ...request,
        outputPath: join(directories[index], request.outputPath),
      })),
      { parameters, tempDirectory, signal },
    );
    return await Array.fromAsync(directories, async (directory) => {
      const key = hashValue({ snapshot: await checksumArtifact(directory) }).slice(0, 32);
      await discardCorruptArtifacts(workspace, [key]);
      await storeArtifact(workspace, key, async (attempt) => {
        for (const name of await readdir(directory))
          await renamePath(join(directory, name), join(attempt.outputDirectory, name));
      });
      return key;
    });
  });
}

/** Returns the artifact keys of the unfinished run whose snapshots have this `id`, if they are all intact. */
async function findResumableSnapshots(
  workspace: Workspace,
  id: string,
  { onNotice }: SnapshotOptions,
): Promise<readonly string[] | undefined> {
  const keys = (await listLatestRuns(workspace)).find(({ snapshots }) => snapshots?.id === id)?.snapshots
    ?.keys;
  await discardCorruptArtifacts(workspace, keys ?? []);
  if (!keys?.every((key) => hasArtifact(workspace, key))) return undefined;
  const directory = getArtifactPath(workspace, keys[0]);
  const { mtime } = await stat(directory);
  onNotice?.(
    `Resuming an unfinished run with the database snapshot of ${mtime.toISOString().slice(0, 16)}Z. To query again instead, delete ${directory}.`,
  );
  return keys;
}

/** Returns `file` with the path of a snapshot in place of each query and schema. A file without any is returned as it is. */
export async function resolveQueries(
  workspace: Workspace,
  file: StudyFile,
  options: SnapshotOptions = {},
): Promise<StudyFile> {
  const isSkipped = ({ models }: Study, [section, index]: readonly (string | number)[]): boolean =>
    section === 'models' && !!options.skipsModel?.(getModelName(models[index as number]));
  const mapRequests = (replace: (request: Extraction) => unknown): StudyFile['variants'] =>
    file.variants.map((variant) => ({
      ...variant,
      studies: variant.studies.map(
        (study) =>
          mapInputPaths(study, (path, keys) =>
            path instanceof SqlInput && !isSkipped(study, keys)
              ? replace(createRequest(study, path, keys))
              : path,
          ) as Study,
      ),
    }));
  const requestByHash = new Map<string, Extraction>();
  mapRequests((request) => requestByHash.set(hashValue(request), request));
  if (requestByHash.size === 0) return file;

  const requestHashes = [...requestByHash.keys()];
  const { outputDirectory, signal } = options;
  const auditId = outputDirectory && (await getAuditId(workspace, resolve(outputDirectory)));
  const id = hashValue([auditId, file.document, file.reAudit?.asOf, requestHashes]);
  const keys =
    (await findResumableSnapshots(workspace, id, options)) ??
    (await storeSnapshots(workspace, [...requestByHash.values()], getQueryParameters(file), signal));
  const variants = mapRequests((request) => {
    const key = keys[requestHashes.indexOf(hashValue(request))];
    return new InputPath(join(getArtifactPath(workspace, key), request.outputPath));
  });
  return { ...file, variants, snapshots: { id, keys } };
}
