import { existsSync, readdirSync } from 'node:fs';
import { mkdir, writeFile } from 'node:fs/promises';
import { delimiter, join } from 'node:path';
import which from 'which';
import { getErrorMessage } from '../lib/errors.ts';
import { removePath } from '../lib/storage/files.ts';
import { withLock } from '../lib/storage/lock.ts';
import { getCacheDirectory } from '../lib/storage/package.ts';

const getInstallDirectory = (): string => join(getCacheDirectory(), 'temporal');
/** The marker is written last, so that an interrupted installation is not treated as complete. */
const getInstallMarkerPath = (): string => join(getInstallDirectory(), 'installed');

function findInstalledBinary(): string | null {
  if (!existsSync(getInstallMarkerPath())) return null;
  const downloadedFile = readdirSync(getInstallDirectory()).find((file) => file.startsWith('temporal-'));
  if (downloadedFile) return join(getInstallDirectory(), downloadedFile);
  const path = ['bin', 'Library/bin']
    .map((directory) => join(getInstallDirectory(), directory))
    .join(delimiter);
  return which.sync('temporal', { path, nothrow: true });
}

async function installFromConda(): Promise<void> {
  const { execa } = await import('execa');
  await execa({
    stdin: 'ignore',
    stdout: 'ignore',
  })`micromamba create --yes --quiet --prefix ${getInstallDirectory()}
      --override-channels -c conda-forge temporalio-cli`;
}

/** The SDK has no download-only API, so this starts the server and stops it again. */
async function installFromSdk(): Promise<void> {
  await mkdir(getInstallDirectory());
  const { TestWorkflowEnvironment } = await import('@temporalio/testing');
  const executable = { type: 'cached-download', downloadDir: getInstallDirectory() } as const;
  await (await TestWorkflowEnvironment.createLocal({ server: { executable } })).teardown();
}

async function installServer(onNotice: (line: string) => void): Promise<string> {
  const failureReasons = [];
  for (const runInstaller of which.sync('micromamba', { nothrow: true })
    ? [installFromConda, installFromSdk]
    : [installFromSdk]) {
    onNotice(`Installing the Temporal server into ${getInstallDirectory()}. This happens once.`);
    try {
      await removePath(getInstallDirectory());
      await runInstaller();
      await writeFile(getInstallMarkerPath(), '');
      const binary = findInstalledBinary();
      if (binary) return binary;
    } catch (error) {
      failureReasons.push(getErrorMessage(error).trim().split('\n').at(-1));
    }
  }
  throw new Error(
    `crashcart needs the Temporal CLI and could not install it (${failureReasons.join('; ')}). ` +
      'Put `temporal` on your PATH (https://docs.temporal.io/cli, or temporalio-cli from conda-forge), ' +
      'or set TEMPORAL_ADDRESS to a running server.',
  );
}

/** Returns the Temporal CLI's path. Tries PATH, a previous installation, conda-forge and the SDK's download, in order. */
export async function findServerBinary(onNotice: (line: string) => void): Promise<string> {
  const existingBinary = which.sync('temporal', { nothrow: true }) ?? findInstalledBinary();
  if (existingBinary) return existingBinary;
  await mkdir(getCacheDirectory(), { recursive: true });
  return withLock(getInstallDirectory(), async () => findInstalledBinary() ?? installServer(onNotice));
}
