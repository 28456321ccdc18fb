import { createHash } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { resolvePackagePath } from '../storage/package.ts';
import { type Content, Html, html } from './html.ts';

/** A top-level part of a page, with an entry in the table of contents. */
export interface Chapter {
  readonly id: string;
  readonly title: string;
  /** Default: `title`. */
  readonly heading?: string;
  readonly body: Content;
}

export interface Page {
  readonly title: string;
  /** The page type, shown above the title. */
  readonly kind: string;
  readonly subtitle: Content;
  readonly chapters: readonly Chapter[];
}

// Browsers hash a script after turning CRLF, which a Windows checkout has, into LF.
const readAsset = (name: string): string =>
  readFileSync(resolvePackagePath(`data/report/${name}`), 'utf8').replaceAll('\r\n', '\n');

/** Renders a self-contained HTML document. Its Content Security Policy allows no requests and only its inline script. */
export function renderPage({ title, kind, subtitle, chapters }: Page): string {
  const script = readAsset('page.js');
  const digest = createHash('sha256').update(script).digest('base64');
  const contentSecurityPolicy = `default-src 'none'; img-src data:; style-src 'unsafe-inline'; script-src 'sha256-${digest}'`;
  return html`<!doctype html>
    <html lang="en"><head><meta charset="utf-8">
    <meta http-equiv="Content-Security-Policy" content="${contentSecurityPolicy}">
    <meta name="viewport" content="width=device-width, initial-scale=1">
    <title>${title}: ${kind}</title><link rel="icon" href="data:,">
    <style>${new Html(readAsset('page.css') + readAsset('brief.css'))}</style></head>
    <body><header><p class="kind">crashcart · ${kind}</p><h1>${title}</h1><p>${subtitle}</p></header>
    <main>${chapters.map(({ id, title, heading = title, body }) => html`<section id="${id}"><h2>${heading}</h2>${body}</section>`)}</main>
    <nav aria-label="Contents"><ol>${chapters.map(({ id, title }) => html`<li><a href="#${id}">${title}</a></li>`)}</ol></nav>
    <script type="module">${new Html(script)}</script></body></html>
`.markup;
}
