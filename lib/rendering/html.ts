import { escape as escapeText } from 'html-escaper';

/** Markup that is safe to insert into a page. Only `html` and the helpers in this directory construct it. */
export class Html {
  readonly markup: string;

  constructor(markup: string) {
    this.markup = markup;
  }
}

/** A template value. Strings are escaped; `false`, null and undefined render as an empty string. */
export type Content = Html | string | number | false | null | undefined | readonly Content[];

function toMarkup(content: Content): string {
  if (content instanceof Html) return content.markup;
  if (Array.isArray(content)) return content.map(toMarkup).join('');
  return content === false || content === null || content === undefined ? '' : escapeText(String(content));
}

/** Template tag that escapes interpolated strings, for both element content and quoted attributes. */
export function html(parts: TemplateStringsArray, ...contents: Content[]): Html {
  const stripIndentation = (part: string): string => part.replace(/\n\s+/g, '\n');
  return new Html(parts.map((part, index) => stripIndentation(part) + toMarkup(contents[index])).join(''));
}

/** Renders a caveat paragraph. */
export const renderNote = (content: Content): Html => html`<p class="note">${content}</p>`;

/** Renders `content` collapsed on screen and expanded in print. */
export const renderDetails = (summary: Content, content: Content): Html =>
  html`<details><summary>${summary}</summary>${content}</details>`;

export const renderList = (items: readonly Content[]): Content =>
  items.length > 0 && html`<ul>${items.map((item) => html`<li>${item}</li>`)}</ul>`;

/** Renders a colored badge. `label` must convey the meaning without the color. */
export const renderBadge = (tone: Tone, label: string): Html =>
  html`<span class="badge ${tone}">${label}</span>`;

export type Tone = 'bad' | 'doubtful' | 'good' | 'neutral';
