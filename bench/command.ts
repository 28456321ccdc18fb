import { execa, type ResultPromise } from 'execa';
import { resolvePackagePath } from '../lib/storage/package.ts';

const outputOptions = { stdin: 'ignore', stdout: 'ignore', lines: true, reject: false } as const;

/**
 * Starts the built crashcart command in `directory`, pinned to `core` if given, which requires Linux's `taskset`.
 * The result has the lines of stderr, and does not reject if the command fails.
 */
export function startCommand(
  directory: string,
  args: readonly string[],
  core?: number,
): ResultPromise<typeof outputOptions> {
  const affinityPrefix = core === undefined ? [] : ['taskset', '-c', String(core)];
  const command = [...affinityPrefix, process.execPath, resolvePackagePath('dist/cli/main.js'), ...args];
  return execa(command[0], command.slice(1), { ...outputOptions, cwd: directory });
}

/** Returns the duration of the command in seconds, from its start to its exit. Throws if it fails. */
export async function timeCommand(directory: string, args: readonly string[]): Promise<number> {
  const result = await startCommand(directory, args);
  if (result.failed) throw result;
  return result.durationMs / 1000;
}
