// The files that the explorer's page loads, all from this package and its dependencies.
import { createHash } from 'node:crypto';
import { readdirSync, readFileSync } from 'node:fs';
import { stripTypeScriptTypes } from 'node:module';
import { extname } from 'node:path';
import { Html, html } from '../lib/rendering/html.ts';
import { resolvePackagePath } from '../lib/storage/package.ts';

export interface Asset {
  readonly type: string;
  readonly content: string;
}

const LIBRARY_PATHS = { preact: 'preact.js', 'preact/hooks': 'preact-hooks.js' };

const IMPORT_MAP = JSON.stringify({
  imports: Object.fromEntries(
    Object.entries(LIBRARY_PATHS).map(([specifier, path]) => [specifier, `./${path}`]),
  ),
});

/** The page can load from and connect to its own server only. */
export const CONTENT_SECURITY_POLICY = [
  "default-src 'none'",
  `script-src 'self' 'sha256-${createHash('sha256').update(IMPORT_MAP).digest('base64')}'`,
  "style-src 'self' 'unsafe-inline'",
  "connect-src 'self'",
  'img-src data:',
  "base-uri 'none'",
  "form-action 'none'",
  "frame-ancestors 'none'",
].join('; ');

/** `.ts` in the source tree, and `.js` in the build. */
const MODULE_EXTENSION = extname(import.meta.url);

const PAGE = html`<!doctype html>
  <html lang="en"><head><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
  <title>crashcart explorer</title><link rel="icon" href="data:,"><link rel="stylesheet" href="style.css">
  <script type="importmap">${new Html(IMPORT_MAP)}</script><script type="module" src="main${MODULE_EXTENSION}"></script></head><body></body></html>`;

/** Returns the assets by their path under the explorer's URL. */
export function loadAssets(): Map<string, Asset> {
  const createScript = (content: string): Asset => ({ type: 'text/javascript', content });
  const styles = ['report/page.css', 'explorer/explorer.css'].map((path) =>
    readFileSync(resolvePackagePath(`data/${path}`), 'utf8'),
  );
  const assets = new Map<string, Asset>([
    ['', { type: 'text/html', content: PAGE.markup }],
    ['style.css', { type: 'text/css', content: styles.join('') }],
  ]);
  for (const [specifier, path] of Object.entries(LIBRARY_PATHS))
    assets.set(path, createScript(readFileSync(new URL(import.meta.resolve(specifier)), 'utf8')));
  const appUrl = new URL('app/', import.meta.url);
  for (const name of readdirSync(appUrl).filter((fileName) => extname(fileName) === MODULE_EXTENSION)) {
    const source = readFileSync(new URL(name, appUrl), 'utf8');
    assets.set(name, createScript(MODULE_EXTENSION === '.ts' ? stripTypeScriptTypes(source) : source));
  }
  return assets;
}
