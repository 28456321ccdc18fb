// Grid and heatmap panels.
import * as Plot from '@observablehq/plot';
import { groups, sort } from 'd3-array';
import { type Axis, createXScale } from './charts.ts';
import type { Panel } from './figure.ts';
import { isFiniteNumber, type NumberFormatter, type OptionalNumber } from './format.ts';

export interface GridChart {
  readonly title?: string;
  readonly rowLabels: readonly string[];
  readonly columnLabels: readonly string[];
  /** Returns the value, from 0 to 1, of the cell at these indices. */
  getFraction(rowIndex: number, columnIndex: number): OptionalNumber;
  readonly format: NumberFormatter;
  /** The text of a cell that has no value. */
  readonly missingLabel: string;
}

const LABEL_WIDTH = 205;
/** Pixels between a row label and its first cell, including a margin for wide fonts. */
const LABEL_GAP = 20;
const CHARACTER_WIDTH = 6.1;

/** Two grids fit side by side if `columnCount` is at most 3. */
export const getGridPanelsPerRow = (columnCount: number): 1 | 2 => (columnCount > 3 ? 1 : 2);

/** Wraps `name` onto at most `maxLines` lines of `width` pixels, preferably after hyphens and spaces. */
function wrapLabel(name: string, width: number, maxLines: number): string {
  const maxLineLength = Math.max(2, Math.floor(width / CHARACTER_WIDTH));
  const lines =
    name.match(
      new RegExp(`.{1,${maxLineLength}}$|.{1,${maxLineLength - 1}}[- ]|.{1,${maxLineLength}}`, 'gu'),
    ) ?? [];
  const visibleLines =
    lines.length > maxLines
      ? [...lines.slice(0, maxLines - 1), `…${[...name].slice(1 - maxLineLength).join('')}`]
      : lines;
  return visibleLines.map((line) => line.trim()).join('\n');
}

/** Creates a labelled grid of fractions, colored from white at 0 to blue at 1. */
export function createGridPanel({
  title,
  rowLabels,
  columnLabels,
  getFraction,
  format,
  missingLabel,
}: GridChart): Panel {
  const cells = rowLabels.flatMap((_, y) =>
    columnLabels.map((_, x) => ({ x, y, fraction: getFraction(y, x) ?? null })),
  );
  const width = getGridPanelsPerRow(columnLabels.length) === 1 ? 900 : 440;
  const headings = columnLabels.map((name) =>
    wrapLabel(name, (width - LABEL_WIDTH) / columnLabels.length, 3),
  );
  const wrappedRowLabels = rowLabels.map((name) => wrapLabel(name, LABEL_WIDTH - LABEL_GAP, 2));
  const marginTop = 8 + 12 * Math.max(...headings.map((heading) => heading.split('\n').length));
  const rowHeight = wrappedRowLabels.some((label) => label.includes('\n')) ? 28 : 22;
  const getTextColor = ({ fraction }: { fraction: OptionalNumber }): string =>
    isFiniteNumber(fraction) && fraction > 0.62 ? '#fff' : '#1b232b';
  const axis = { tickSize: 0, label: null };
  return {
    title,
    plot: {
      width,
      height: marginTop + rowHeight * rowLabels.length,
      marginTop,
      marginBottom: 0,
      marginLeft: LABEL_WIDTH,
      marginRight: 0,
      x: { type: 'band', domain: columnLabels.keys(), padding: 0 },
      y: { type: 'band', domain: rowLabels.keys(), padding: 0 },
      color: { type: 'linear', scheme: 'Blues', domain: [-0.08, 1.04], unknown: '#fff' },
      marks: [
        Plot.axisY({ ...axis, tickFormat: (index: number) => wrappedRowLabels[index] }),
        Plot.axisX({ ...axis, anchor: 'top', tickFormat: (index: number) => headings[index] }),
        Plot.cell(cells, { x: 'x', y: 'y', fill: 'fraction', inset: 1, rx: 2 }),
        Plot.text(cells, {
          x: 'x',
          y: 'y',
          text: ({ fraction }) => (isFiniteNumber(fraction) ? format(fraction) : missingLabel),
          fill: { value: getTextColor, scale: null },
        }),
      ],
    },
  };
}

export interface HeatmapChart {
  readonly title?: string;
  readonly x: Axis;
  readonly y: Axis;
  readonly cells: readonly { readonly x: number; readonly y: number; readonly color: string }[];
  readonly foregroundMarks?: Plot.Markish;
}

/** Maps each axis value to the extent of its cells, which ends halfway to each adjacent value. */
function computeCellSpans(values: readonly number[]): Map<number, [number, number]> {
  const sorted = sort(new Set(values));
  const getEdge = (index: number, direction: 1 | -1): number => {
    const value = sorted[index];
    return (
      (value + (sorted[index + direction] ?? 2 * value - (sorted[index - direction] ?? value - direction))) /
      2
    );
  };
  return new Map(sorted.map((value, index) => [value, [getEdge(index, -1), getEdge(index, 1)]]));
}

/** Creates a heatmap with discrete colors. One path per color is much smaller than one rectangle per cell. */
export function createHeatmapPanel({ title, x, y, cells, foregroundMarks }: HeatmapChart): Panel {
  const [xSpans, ySpans] = [
    computeCellSpans(cells.map(({ x }) => x)),
    computeCellSpans(cells.map(({ y }) => y)),
  ];
  const runs: { color: string; left: number; right: number; y: number }[] = [];
  for (const { x, y, color } of sort(
    cells,
    ({ y }) => y,
    ({ x }) => x,
  )) {
    const [left, right] = xSpans.get(x) as [number, number];
    const lastRun = runs.at(-1);
    if (lastRun?.color === color && lastRun.y === y && lastRun.right === left) lastRun.right = right;
    else runs.push({ color, left, right, y });
  }
  const toPolygon = ({ left, right, y }: (typeof runs)[number]): number[][][] => {
    const [low, high] = ySpans.get(y) as [number, number];
    return [
      [
        [left, low],
        [right, low],
        [right, high],
        [left, high],
        [left, low],
      ],
    ];
  };
  const shapes = groups(runs, ({ color }) => color).map(([fill, colorRuns]) =>
    Plot.geo(
      { type: 'MultiPolygon', coordinates: colorRuns.map(toPolygon) },
      { fill, shapeRendering: 'crispEdges' },
    ),
  );
  const getDomain = (spans: Map<number, number[]>): number[] => {
    const edges = [...spans.values()].flat();
    return [edges[0], edges[edges.length - 1]];
  };
  return {
    title,
    plot: {
      projection: null,
      marginLeft: 44,
      marginRight: 14,
      x: createXScale({ type: 'linear', domain: getDomain(xSpans), ...x }),
      y: { type: 'linear', domain: getDomain(ySpans), ticks: 4, labelArrow: false, ...y },
      marks: [shapes, foregroundMarks],
    },
  };
}
