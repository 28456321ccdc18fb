import { readFileSync } from 'node:fs';
import { findPackageJSON } from 'node:module';
import { homedir } from 'node:os';
import { dirname, extname, join } from 'node:path';

const packageJsonPath = findPackageJSON(import.meta.url) as string;

/** Resolves a file that ships with crashcart, such as `data/zones.yaml`. */
export function resolvePackagePath(path: string): string {
  return join(dirname(packageJsonPath), path);
}

/** Resolves a relative `specifier` without extension: to `.ts` in the source tree, and to `.js` in the build. */
export function resolveModule(specifier: string, parentUrl: string): URL {
  return new URL(specifier + extname(parentUrl), parentUrl);
}

/** The user's directory for what crashcart downloads or measures once on a machine. */
export const getCacheDirectory = (): string =>
  join(process.env.XDG_CACHE_HOME || join(homedir(), '.cache'), 'crashcart');

export const packageJson: { version: string; dependencies: Record<string, string> } = JSON.parse(
  readFileSync(packageJsonPath, 'utf8'),
);
