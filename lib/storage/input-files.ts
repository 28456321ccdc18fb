import { statSync } from 'node:fs';
import { readFile } from 'node:fs/promises';
import { basename, join } from 'node:path';
import { InputError } from '../errors.ts';
import { listFiles, writeFileAtomic } from './files.ts';
import { hashFile, hashValue } from './hash.ts';
import { mapInputPaths } from './input-path.ts';
import { getWorkspacePath, type Workspace } from './workspace.ts';

/** A file modified more recently could change again within its file system's timestamp resolution. */
const MIN_CACHEABLE_AGE_MS = 2000;

/** Returns `path` if it is a file, or all the files under it if it is a directory. */
export async function listInputFiles(path: string): Promise<string[]> {
  const stats = statSync(path, { throwIfNoEntry: false });
  if (!stats)
    throw new InputError(`${path} does not exist. Paths in a study are relative to the study file.`);
  return stats.isDirectory() ? (await listFiles(path)).map((file) => join(path, file)) : [path];
}

/** Lists all files at or under the InputPaths in `value`. */
export async function listReferencedFiles(value: unknown): Promise<string[]> {
  const locations: string[] = [];
  mapInputPaths(value, ({ location }) => locations.push(location));
  return (await Promise.all(locations.map(listInputFiles))).flat();
}

/**
 * Hashes the base names and contents of `files`. Reading a whole database takes minutes, so the result is cached
 * until the size, inode, mtime or ctime of a file changes.
 */
export async function hashInputFiles(workspace: Workspace, files: readonly string[]): Promise<string> {
  const fileStats = files.map((file) => {
    const { size, ino, mtimeMs, ctimeMs } = statSync(file);
    return { file, size, ino, mtimeMs, ctimeMs };
  });
  const cachePath = getWorkspacePath(workspace, 'hashes', hashValue(fileStats));
  const cachedHash = await readFile(cachePath, 'utf8').catch(() => '');
  if (/^[0-9a-f]{64}$/.test(cachedHash)) return cachedHash;

  const isCacheable = fileStats.every(({ ctimeMs }) => Date.now() - ctimeMs > MIN_CACHEABLE_AGE_MS);
  const fileHashes = [];
  for (const file of files) fileHashes.push([basename(file), await hashFile(file)]);
  const hash = hashValue(fileHashes);
  if (isCacheable) await writeFileAtomic(cachePath, hash);
  return hash;
}
