import { type PlotOptions, plot } from '@observablehq/plot';
import { DOMParser } from 'linkedom/worker';
import { renderCsvLink } from './download.ts';
import { type Content, Html, html } from './html.ts';
import type { SeriesStyle } from './palette.ts';

/** One chart of a figure. */
export interface Panel {
  readonly title?: string;
  /** Each axis's label carries its unit. */
  readonly plot: PlotOptions;
}

export interface LegendEntry extends SeriesStyle {
  readonly label: string;
  readonly shape?: 'line' | 'area' | 'dot' | 'ring';
}

export interface Figure {
  /** Unique in the page; also the name of the exported files. */
  readonly id: string;
  readonly title: string;
  /** Explains how to interpret the figure. */
  readonly caption: Content;
  readonly panels: readonly Panel[];
  /** Panels in a row on a wide screen; a phone shows one. */
  readonly panelsPerRow: 1 | 2 | 3;
  readonly legend?: readonly LegendEntry[];
  /** The rows of the CSV export. Include only plotted values, because the export is shared with the page. */
  readonly data: readonly object[];
}

const PANEL_SIZES = {
  1: { width: 900, height: 300 },
  2: { width: 440, height: 280 },
  3: { width: 300, height: 215 },
};
const GEOMETRY_ATTRIBUTES = [
  'd',
  'transform',
  'x',
  'y',
  'x1',
  'x2',
  'y1',
  'y2',
  'cx',
  'cy',
  'width',
  'height',
];

// An XML document, because it escapes attributes in full when it is serialised.
const document = new DOMParser().parseFromString('<svg/>', 'image/svg+xml') as unknown as Document;

/** Removes styles, ARIA labels and decimals that a static image does not need, which halves its size. */
function minifySvg(svg: Element): void {
  svg.querySelector('style')?.remove();
  for (const element of svg.querySelectorAll('*')) {
    element.removeAttribute('aria-label');
    for (const name of GEOMETRY_ATTRIBUTES) {
      const value = element.getAttribute(name);
      if (value?.includes('.')) element.setAttribute(name, value.replace(/(\.\d\d)\d+(?![\de])/g, '$1'));
    }
  }
}

function renderPanel({ title, plot: options }: Panel, { panelsPerRow, title: figureTitle }: Figure): Html {
  const svg = plot({
    ...PANEL_SIZES[panelsPerRow],
    marginTop: 24,
    marginBottom: 38,
    ...options,
    document,
    className: 'plot',
  });
  minifySvg(svg);
  svg.removeAttribute('font-family');
  svg.setAttribute('font-size', '11.5');
  svg.setAttribute('role', 'img');
  svg.setAttribute('aria-label', title ? `${figureTitle}: ${title}` : figureTitle);
  // A wide chart scrolls on a phone, and what scrolls must be reachable from the keyboard.
  return html`<div class="panel"${panelsPerRow === 1 && html` tabindex="0"`}>
    ${title && html`<p>${title}</p>`}${new Html(svg.outerHTML)}</div>`;
}

function renderLegendEntry({ label, color, dash, shape = 'line' }: LegendEntry): Html {
  const swatch = {
    line: html`<path d="M0,6H26" stroke="${color}" stroke-width="2" stroke-dasharray="${dash ?? 'none'}"/>`,
    area: html`<rect x="4" width="22" height="12" fill="${color}" stroke="#0003"/>`,
    dot: html`<circle cx="20" cy="6" r="4" fill="${color}"/>`,
    ring: html`<circle cx="20" cy="6" r="3.5" fill="#fff" stroke="${color}" stroke-width="1.5"/>`,
  }[shape];
  return html`<li><svg width="26" height="12" aria-hidden="true">${swatch}</svg><span>${label}</span></li>`;
}

/** Renders the panels as static SVG, with a legend, a caption and export controls. Returns null if `panels` is empty. */
export function renderFigure(figure: Figure): Content {
  const { id, title, caption, panels, panelsPerRow, legend = [], data } = figure;
  if (panels.length === 0) return null;
  if (panelsPerRow === 3 && panels.length < 3) return renderFigure({ ...figure, panelsPerRow: 2 });
  return html`<figure id="${id}">
    <div class="bar"><h3>${title}</h3>
      <button class="export" type="button" aria-label="SVG of ${title}">SVG</button>${renderCsvLink(id, title, data)}</div>
    ${legend.length > 0 && html`<ul class="legend">${legend.map(renderLegendEntry)}</ul>`}
    <div class="panels across-${panelsPerRow}">${panels.map((panel) => renderPanel(panel, figure))}</div>
    <figcaption>${caption}</figcaption></figure>`;
}
