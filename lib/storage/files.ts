import { randomUUID } from 'node:crypto';
import fs, { readdir, rm, writeFile } from 'node:fs/promises';
import { join, relative, sep } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { hashBytes, hashFile } from './hash.ts';

const RENAME_TIMEOUT_MS = 10_000;

/**
 * Renames a file or directory. On Windows that fails while another process, such as a virus scanner, has it open, so
 * there it retries.
 */
export async function renamePath(source: string, destination: string): Promise<void> {
  const deadline = Date.now() + RENAME_TIMEOUT_MS;
  for (let delayMs = 10; ; delayMs = Math.min(2 * delayMs, 500)) {
    try {
      return await fs.rename(source, destination);
    } catch (error) {
      const { code = '' } = error as NodeJS.ErrnoException;
      const isLocked = process.platform === 'win32' && ['EPERM', 'EACCES', 'EBUSY'].includes(code);
      if (!isLocked || Date.now() > deadline) throw error;
      await sleep(delayMs);
    }
  }
}

/** Writes a temporary file and renames it, so that a reader or a concurrent writer never sees a partial file. */
export async function writeFileAtomic(path: string, content: Parameters<typeof writeFile>[1]): Promise<void> {
  const tempPath = `${path}.${randomUUID()}.tmp`;
  await writeFile(tempPath, content);
  await renamePath(tempPath, path);
}

/** Lists the files under `directory` recursively, as sorted relative paths with forward slashes. */
export async function listFiles(directory: string): Promise<string[]> {
  const entries = await readdir(directory, { recursive: true, withFileTypes: true });
  return entries
    .filter((entry) => !entry.isDirectory())
    .map((entry) => relative(directory, join(entry.parentPath, entry.name)).replaceAll(sep, '/'))
    .sort();
}

/** The SHA-256 of each file in a directory, by relative path. */
export type Checksums = Record<string, string>;

export async function checksumFiles(directory: string, files: readonly string[]): Promise<Checksums> {
  const checksums: Checksums = {};
  for (const file of files) checksums[file] = await hashFile(join(directory, file));
  return checksums;
}

/** Converts a user-defined `name` to a portable path segment. A hash suffix keeps sanitized names distinct. */
export function toDirectoryName(name: string): string {
  const sanitizedName = name.toLowerCase().replace(/[^a-z0-9_-]+/g, '-');
  return sanitizedName === name && name.length <= 80
    ? name
    : `${sanitizedName.slice(0, 60)}-${hashBytes(name).slice(0, 6)}`;
}

export const removePath = (path: string): Promise<void> =>
  rm(path, { recursive: true, force: true, maxRetries: 3 });
