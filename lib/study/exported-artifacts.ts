// The artifacts that a results directory holds copies of: models, feature tables, and what the explorer opens.
import { cp } from 'node:fs/promises';
import { join } from 'node:path';
import { z } from 'zod';
import { explorerEntrySchema } from '../dag/builder.ts';
import type { Dag } from '../dag/compile.ts';
import { artifactManifestFile, getArtifactPath, hasArtifact } from '../storage/artifacts.ts';
import { toDirectoryName } from '../storage/files.ts';
import { defineJsonFile } from '../storage/json-file.ts';
import type { Workspace } from '../storage/workspace.ts';

/** `directory` is relative to the results directory, and cannot lead out of it. */
export const explorerIndexFile = defineJsonFile(
  'explorer.json',
  1,
  z.strictObject({
    entries: z.array(
      explorerEntrySchema.omit({ key: true }).extend({ directory: z.string().regex(/^[\w-]+(\/[\w-]+)*$/) }),
    ),
  }),
);

type ScopeLabels = Readonly<Record<string, string | number>>;

/** Returns a function that gives an export's relative directory. With a matrix, each cohort and variant has its own. */
export function createExportLocator(
  scopes: readonly ScopeLabels[],
): (scope: ScopeLabels, segments: readonly string[]) => string {
  const varyingLabels = ['cohort', 'variant'].filter(
    (label) => new Set(scopes.map((scope) => scope[label])).size > 1,
  );
  return (scope, [kind, ...names]) =>
    [kind, ...varyingLabels.map((label) => String(scope[label])), ...names].map(toDirectoryName).join('/');
}

export async function exportArtifacts(
  workspace: Workspace,
  dag: Dag,
  outputDirectory: string,
): Promise<void> {
  const locateExport = createExportLocator(dag.resultBindings.map(({ labels }) => labels));
  const directoryByKey = new Map<string, string>();
  const copyArtifact = (key: string, directory: string): Promise<void> => {
    directoryByKey.set(key, directory);
    return cp(getArtifactPath(workspace, key), join(outputDirectory, directory), {
      recursive: true,
      filter: (path) => !path.endsWith(artifactManifestFile.fileName),
    });
  };
  for (const { key, labels, exportAs } of dag.resultBindings)
    if (exportAs && hasArtifact(workspace, key)) await copyArtifact(key, locateExport(labels, exportAs));
  const availableEntries = dag.explorerEntries?.filter(({ key }) => hasArtifact(workspace, key)) ?? [];
  // Variants share most of these artifacts, so each is copied once.
  for (const { key } of availableEntries)
    if (!directoryByKey.has(key)) await copyArtifact(key, `explorer/${key}`);
  const entries = availableEntries.map(({ key, ...entry }) => ({
    ...entry,
    directory: directoryByKey.get(key) as string,
  }));
  await explorerIndexFile.write(outputDirectory, { entries });
}
