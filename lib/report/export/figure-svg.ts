// Lays out a rendered figure's title, legend and panels as one SVG document.
import { max } from 'd3-array';
import { type Html, html } from '../../rendering/html.ts';

const FONT_SIZE = 12;
const LINE_HEIGHT = 20;
const PADDING = 8;
const SWATCH_WIDTH = 30;
const MIN_WIDTH = 440;

/** A generous estimate, since no font metrics are available. */
const estimateTextWidth = (text: string): number => Math.ceil(0.6 * FONT_SIZE * text.length);

export const getText = (element: Element | null | undefined): string =>
  element?.textContent?.replace(/\s+/g, ' ').trim() ?? '';

const renderText = (text: string, x: number, top: number, weight = 'normal'): Html =>
  html`<text x="${x}" y="${top + FONT_SIZE}" font-weight="${weight}">${text}</text>`;

/** Serializes an SVG element as XML. An HTML serializer would leave `<` and `&` unescaped in attributes. */
function serializeElement(node: Element): Html {
  if (node.nodeType === node.TEXT_NODE) return html`${node.textContent}`;
  const attributes = [...node.attributes].map(({ name, value }) => html` ${name}="${value}"`);
  const children = [...node.childNodes].map((child) => serializeElement(child as Element));
  return html`<${node.localName}${attributes}>${children}</${node.localName}>`;
}

const translate = (svg: Element, x: number, y: number): Html =>
  html`<g transform="translate(${x},${y})">${serializeElement(svg)}</g>`;

/** `figure` is an element from `renderFigure`. */
export function createFigureSvg(figure: Element): string {
  const panels = [...figure.querySelectorAll('.panel')].map((panel) => {
    const svg = panel.querySelector('svg') as Element;
    const title = getText(panel.querySelector('p'));
    const [width, height] = ['width', 'height'].map((name) => Number(svg.getAttribute(name)));
    return { svg, title, width: Math.max(width, estimateTextWidth(title)), height };
  });
  const panelsPerRow = Number(figure.querySelector('.panels')?.className.match(/\d/)?.[0]);
  const columnWidth = max(panels, ({ width }) => width) ?? 0;
  const title = getText(figure.querySelector('h3'));
  const width = Math.max(
    MIN_WIDTH,
    estimateTextWidth(title),
    columnWidth * Math.min(panelsPerRow, panels.length),
  );

  const parts = [renderText(title, 0, 0, 'bold')];
  let [x, y] = [width, 0];
  for (const entry of figure.querySelectorAll('.legend li')) {
    const entryWidth = SWATCH_WIDTH + estimateTextWidth(getText(entry)) + PADDING;
    if (x + entryWidth > width) [x, y] = [0, y + LINE_HEIGHT];
    parts.push(
      translate(entry.querySelector('svg') as Element, x, y + 2),
      renderText(getText(entry), x + SWATCH_WIDTH, y),
    );
    x += entryWidth;
  }
  y += LINE_HEIGHT + PADDING;
  for (let start = 0; start < panels.length; start += panelsPerRow) {
    const row = panels.slice(start, start + panelsPerRow);
    const titleHeight = row.some((panel) => panel.title) ? LINE_HEIGHT : 0;
    for (const [column, panel] of row.entries())
      parts.push(
        renderText(panel.title, column * columnWidth, y, 'bold'),
        translate(panel.svg, column * columnWidth, y + titleHeight),
      );
    y += titleHeight + (max(row, ({ height }) => height) ?? 0) + PADDING;
  }
  const [outerWidth, outerHeight] = [width + 2 * PADDING, y + PADDING];
  return html`<svg xmlns="http://www.w3.org/2000/svg" xmlns:xlink="http://www.w3.org/1999/xlink" width="${outerWidth}" height="${outerHeight}"
    viewBox="0 0 ${outerWidth} ${outerHeight}" font-family="Helvetica, Arial, sans-serif" font-size="${FONT_SIZE}">
    <desc>${getText(figure.querySelector('figcaption'))}</desc><rect width="100%" height="100%" fill="#fff"/>
    <g transform="translate(${PADDING},${PADDING})">${parts}</g></svg>
`.markup;
}
