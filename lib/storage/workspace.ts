import { randomBytes } from 'node:crypto';
import { existsSync } from 'node:fs';
import { chmod, mkdir, readdir, realpath, writeFile } from 'node:fs/promises';
import { join, relative, resolve } from 'node:path';
import { z } from 'zod';
import { InputError } from '../errors.ts';
import { defineJsonFile } from './json-file.ts';
import { withLock } from './lock.ts';

const subdirectories = [
  'artifacts',
  'attempts',
  'audits',
  'campaigns',
  'checkpoints',
  'hashes',
  'progress',
  'published',
  'schedules',
  'server',
  'workers',
] as const;
export type WorkspaceSubdirectory = (typeof subdirectories)[number];

/** The directory that stores artifacts, runs and the local server's state. It contains patient data. */
export interface Workspace {
  readonly root: string;
  /** A random id, which does not depend on where the directory is mounted. */
  readonly id: string;
}

export const workspaceFile = defineJsonFile('workspace.json', 1, z.strictObject({ id: z.string() }));

export const getWorkspacePath = (
  { root }: Workspace,
  subdirectory: WorkspaceSubdirectory,
  ...names: string[]
): string => join(root, subdirectory, ...names);

/** Restricts `directory` to its owner (mode 0700), and adds a `.gitignore` that excludes all of it. */
export async function makeDirectoryPrivate(directory: string): Promise<void> {
  await chmod(directory, 0o700);
  await writeFile(join(directory, '.gitignore'), '*\n');
}

async function createWorkspace(root: string): Promise<void> {
  if (existsSync(join(root, workspaceFile.fileName))) return;
  const isAllowedEntry = (name: string): boolean =>
    name.startsWith(workspaceFile.fileName) || ['.create.lock', '.DS_Store', 'lost+found'].includes(name);
  if (!(await readdir(root)).every(isAllowedEntry)) {
    throw new InputError(
      `${root} holds other files, so it cannot be the workspace. Set --workspace to a new or empty directory.`,
    );
  }
  await workspaceFile.write(root, { id: randomBytes(6).toString('hex') });
}

/** Opens the workspace in `directory`, creating it if the directory is absent or empty. */
export async function openWorkspace(
  directory = process.env.CRASHCART_WORKSPACE || '.crashcart',
): Promise<Workspace> {
  await mkdir(directory, { recursive: true });
  const root = await realpath(directory);
  if (!existsSync(join(root, workspaceFile.fileName)))
    await withLock(join(root, '.create'), () => createWorkspace(root));
  const { id } = await workspaceFile.read(root);
  if (!existsSync(join(root, '.gitignore'))) await makeDirectoryPrivate(root);
  for (const subdirectory of subdirectories) await mkdir(join(root, subdirectory), { recursive: true });
  return { root, id };
}

/** Checks a name that arrived in a Temporal payload before it becomes part of a path. */
export function parseHash(name: unknown): string {
  if (typeof name === 'string' && /^[0-9a-f]{16,64}$/.test(name)) return name;
  throw new InputError('A workflow may name only what the workspace stores, by its hash.');
}

/**
 * Resolves a `path` that was stored by a host on which the workspace was at `storedRoot`. Returns the same path
 * relative to the current `root` if that exists, as it does on the workspace's mount; otherwise `path` itself.
 */
export function relocatePath({ root }: Workspace, storedRoot: string, path: string): string {
  const relocatedPath = resolve(root, relative(storedRoot, path));
  return root !== storedRoot && existsSync(relocatedPath) ? relocatedPath : path;
}
