import { constants, existsSync, statSync } from 'node:fs';
import { access, cp, mkdir, mkdtempDisposable, realpath } from 'node:fs/promises';
import { basename, dirname, join } from 'node:path';
import { InputError } from '../errors.ts';
import { artifactManifestFile, isFileManagerMetadata, syncFiles, verifyChecksums } from './artifacts.ts';
import { listFiles, removePath, renamePath } from './files.ts';
import { withLock } from './lock.ts';

/** Throws if replacing `directory` would delete a file that crashcart did not write. */
export async function assertDirectoryReplaceable(directory: string): Promise<void> {
  const stats = statSync(directory, { throwIfNoEntry: false });
  if (!stats) return;
  if (!stats.isDirectory())
    throw new InputError(`${directory} is a file. Set --out to a directory for the results.`);
  const manifestChecksums = existsSync(join(directory, artifactManifestFile.fileName))
    ? (await artifactManifestFile.read(directory)).files
    : {};
  const isResultFile = (file: string): boolean =>
    Object.hasOwn(manifestChecksums, file) || file === artifactManifestFile.fileName;
  const unlistedFile = (await listFiles(directory)).find(
    (file) => !isResultFile(file) && !isFileManagerMetadata(file),
  );
  if (unlistedFile) {
    throw new InputError(
      `${directory} holds ${unlistedFile}, which crashcart did not write, and results replace their whole directory. ` +
        'Move that file, or set --out to another directory.',
    );
  }
}

/** Resolves symbolic links, so that a link to a directory on another disk is preserved. */
const resolveDestination = async (path: string): Promise<string> =>
  existsSync(path) ? realpath(path) : path;

/** Creates the parent of `directory`, and throws if `replaceResults` could not write there. */
export async function assertDirectoryWritable(directory: string): Promise<void> {
  try {
    await mkdir(dirname(directory), { recursive: true });
    const destination = await resolveDestination(directory);
    await (await mkdtempDisposable(join(dirname(destination), `.${basename(destination)}.`))).remove();
    if (existsSync(destination)) await access(destination, constants.R_OK | constants.W_OK);
  } catch (error) {
    throw new InputError(
      `Cannot write results to ${directory} (${(error as NodeJS.ErrnoException).code}). Set --out to a directory that you ` +
        'can write to, inside another that you can write to.',
    );
  }
}

/** Atomically replaces `destination` with a copy of the artifact `key` at `source`. */
export async function replaceResults(source: string, key: string, destination: string): Promise<void> {
  await mkdir(dirname(destination), { recursive: true });
  const directory = await resolveDestination(destination);
  const getSiblingPath = (suffix: string): string =>
    join(dirname(directory), `.${basename(directory)}.${suffix}`);
  const [stagingPath, backupPath] = [getSiblingPath('next'), getSiblingPath('previous')];

  await withLock(getSiblingPath('publishing'), async () => {
    // A crash between the two renames below leaves the previous results at `backupPath`.
    if (existsSync(backupPath) && !existsSync(directory)) await renamePath(backupPath, directory);
    for (const stalePath of [stagingPath, backupPath]) await removePath(stalePath);
    if (await verifyChecksums(directory, key)) return;
    await assertDirectoryReplaceable(directory);
    try {
      await mkdir(stagingPath, { mode: 0o700 });
      await cp(source, stagingPath, { recursive: true, mode: constants.COPYFILE_FICLONE });
      await syncFiles(stagingPath);
      if (existsSync(directory)) await renamePath(directory, backupPath);
      await renamePath(stagingPath, directory);
    } finally {
      await removePath(stagingPath);
    }
    await removePath(backupPath);
  });
}

/** Whether the manifest in `directory` has this `key`. The checksums are not verified. */
export const containsResults = (directory: string, key: string): Promise<boolean> =>
  artifactManifestFile.read(directory).then(
    (manifest) => manifest.key === key,
    () => false,
  );
