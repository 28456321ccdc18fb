// The results directories that a workspace has published, which `verify` checks even after `gc` has removed their runs.
import { existsSync } from 'node:fs';
import { mkdir, readdir } from 'node:fs/promises';
import { z } from 'zod';
import { hashValue } from '../storage/hash.ts';
import { defineJsonFile } from '../storage/json-file.ts';
import { getWorkspacePath, relocatePath, type Workspace } from '../storage/workspace.ts';

/** `root` is where the workspace was mounted when `directory` was recorded. */
export const publishedDirectoryFile = defineJsonFile(
  'published.json',
  1,
  z.strictObject({ root: z.string(), directory: z.string() }),
);

export async function recordPublishedDirectory(workspace: Workspace, directory: string): Promise<void> {
  const entryPath = getWorkspacePath(workspace, 'published', hashValue(directory).slice(0, 16));
  await mkdir(entryPath, { recursive: true });
  await publishedDirectoryFile.write(entryPath, { root: workspace.root, directory });
}

export async function listPublishedDirectories(workspace: Workspace): Promise<string[]> {
  const entryPaths = (await readdir(getWorkspacePath(workspace, 'published')))
    .map((name) => getWorkspacePath(workspace, 'published', name))
    .filter((path) => existsSync(`${path}/${publishedDirectoryFile.fileName}`));
  const entries = await Array.fromAsync(entryPaths, publishedDirectoryFile.read);
  return entries.map(({ root, directory }) => relocatePath(workspace, root, directory));
}
