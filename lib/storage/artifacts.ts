import { randomUUID } from 'node:crypto';
import { existsSync } from 'node:fs';
import { mkdir, open } from 'node:fs/promises';
import { join } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import { z } from 'zod';
import { type Checksums, checksumFiles, listFiles, removePath, renamePath } from './files.ts';
import { defineJsonFile } from './json-file.ts';
import { getWorkspacePath, type Workspace } from './workspace.ts';

/** Lists an artifact's other files with their checksums. */
export const artifactManifestFile = defineJsonFile(
  '.artifact.json',
  1,
  z.strictObject({ key: z.string(), files: z.record(z.string(), z.string()) }),
);

export const getArtifactPath = (workspace: Workspace, key: string): string =>
  getWorkspacePath(workspace, 'artifacts', key);

export const hasArtifact = (workspace: Workspace, key: string): boolean =>
  existsSync(getArtifactPath(workspace, key));

/** Whether `file` is metadata that Finder or Explorer creates in any directory that it displays. */
export const isFileManagerMetadata = (file: string): boolean =>
  /(^|\/)(\.DS_Store|Thumbs\.db|desktop\.ini)$/.test(file);

export async function checksumArtifact(directory: string): Promise<Checksums> {
  const files = await listFiles(directory);
  return checksumFiles(
    directory,
    files.filter((file) => file !== artifactManifestFile.fileName && !isFileManagerMetadata(file)),
  );
}

/** Whether the manifest in `directory` has this `key` and lists exactly its files, with matching checksums. */
export async function verifyChecksums(directory: string, key: string): Promise<boolean> {
  try {
    const manifest = await artifactManifestFile.read(directory);
    return manifest.key === key && isDeepStrictEqual(await checksumArtifact(directory), manifest.files);
  } catch (error) {
    // Any other error, such as a network file system's, says nothing about the artifact.
    const { code } = error as NodeJS.ErrnoException;
    if (code === undefined || code === 'ENOENT') return false;
    throw error;
  }
}

export async function syncFiles(directory: string): Promise<void> {
  for (const file of await listFiles(directory)) {
    const handle = await open(join(directory, file), 'r+');
    await handle.sync().finally(() => handle.close());
  }
}

/** Returns a unique path, because an attempt that timed out may still run concurrently with its retry. */
const createAttemptPath = (workspace: Workspace, key: string): string =>
  getWorkspacePath(workspace, 'attempts', `${key}.${randomUUID()}`);

export interface AttemptDirectories {
  readonly outputDirectory: string;
  readonly tempDirectory: string;
}

/** Creates empty `outputDirectory` and `tempDirectory`, calls `callback`, and deletes both. */
export async function withAttempt<Result>(
  workspace: Workspace,
  key: string,
  callback: (attempt: AttemptDirectories) => Promise<Result>,
): Promise<Result> {
  const directory = createAttemptPath(workspace, key);
  const attempt = { outputDirectory: join(directory, 'output'), tempDirectory: join(directory, 'scratch') };
  try {
    for (const subdirectory of Object.values(attempt)) await mkdir(subdirectory, { recursive: true });
    return await callback(attempt);
  } finally {
    await removePath(directory);
  }
}

/** Atomically stores the files that `write` creates in `outputDirectory` as the artifact `key`. */
export async function storeArtifact(
  workspace: Workspace,
  key: string,
  write: (attempt: AttemptDirectories) => Promise<void>,
): Promise<void> {
  if (hasArtifact(workspace, key)) return;
  try {
    await withAttempt(workspace, key, async (attempt) => {
      await write(attempt);
      await artifactManifestFile.write(attempt.outputDirectory, {
        key,
        files: await checksumArtifact(attempt.outputDirectory),
      });
      await syncFiles(attempt.outputDirectory);
      await renamePath(attempt.outputDirectory, getArtifactPath(workspace, key));
    });
  } catch (error) {
    // The error is ignored if a concurrent attempt has stored the artifact, which has the same content.
    if (!hasArtifact(workspace, key)) throw error;
  }
  await removePath(getWorkspacePath(workspace, 'checkpoints', key));
}

/** Deletes an artifact. It is renamed first, so that a reader never sees a partial artifact. */
export async function discardArtifact(workspace: Workspace, key: string): Promise<void> {
  const discardedPath = createAttemptPath(workspace, key);
  await renamePath(getArtifactPath(workspace, key), discardedPath).catch((error) => {
    if (error.code !== 'ENOENT') throw error;
  });
  await removePath(discardedPath);
}

/** Discards those of the stored artifacts whose checksums fail, so that they are recomputed; returns their keys. */
export async function discardCorruptArtifacts(
  workspace: Workspace,
  keys: Iterable<string>,
): Promise<string[]> {
  const corruptKeys = [];
  for (const key of new Set(keys)) {
    if (!hasArtifact(workspace, key) || (await verifyChecksums(getArtifactPath(workspace, key), key)))
      continue;
    await discardArtifact(workspace, key);
    corruptKeys.push(key);
  }
  return corruptKeys;
}

/** Throws if any of the artifacts `keys` fails its checksums, after discarding those that do. */
export async function assertArtifactsValid(workspace: Workspace, keys: Iterable<string>): Promise<void> {
  const [corruptKey] = await discardCorruptArtifacts(workspace, keys);
  if (corruptKey)
    throw new Error(`Artifact ${corruptKey} was damaged, and has been discarded. Run again to recompute it.`);
}
