// Line and dot panels, which most figures use.
import * as Plot from '@observablehq/plot';
import { extent } from 'd3-array';
import type { Panel } from './figure.ts';
import { isFiniteNumber } from './format.ts';
import { REFERENCE_STYLE, type SeriesStyle } from './palette.ts';
import type { Estimate } from './table.ts';

export type Axis = Plot.ScaleOptions & { readonly label: string | null };

/** Creates an axis that labels fractions from 0 to 1 as percentages. */
export const createPercentAxis = (label: string, scale: Plot.ScaleOptions = {}): Axis => ({
  tickFormat: (fraction: number) => `${Number((100 * fraction).toFixed(1))}%`,
  ...scale,
  label,
});

export const createXScale = (axis: Axis): Plot.ScaleOptions => ({
  ticks: 5,
  labelAnchor: 'center',
  labelArrow: false,
  ...axis,
});

export interface LinePoint extends Estimate {
  readonly x: number;
}

export interface Line extends SeriesStyle {
  readonly points: readonly LinePoint[];
  /** Draws a dot at each point. Use it for lines with few points. */
  readonly showDots?: boolean;
}

function createLineMarks({ points, color, dash, showDots }: Line): Plot.Markish {
  const stroke = { stroke: color, strokeWidth: 1.75, strokeDasharray: dash };
  return [
    points.some(({ low }) => isFiniteNumber(low)) &&
      Plot.areaY(points, { x: 'x', y1: 'low', y2: 'high', fill: color, fillOpacity: 0.09 }),
    Plot.line(points, { x: 'x', y: 'value', ...stroke }),
    (showDots || points.length === 1) && Plot.dot(points, { x: 'x', y: 'value', fill: color, r: 2.2 }),
  ].filter((mark) => mark !== false);
}

export interface LineChart {
  readonly title?: string;
  readonly x: Axis;
  readonly y: Axis;
  /** A point without a value leaves a gap; an interval is drawn as a band. */
  readonly lines: readonly Line[];
  readonly backgroundMarks?: Plot.Markish;
  readonly foregroundMarks?: Plot.Markish;
  /** In pixels. Overrides the figure's default. */
  readonly height?: number;
}

export const createLinePanel = ({
  title,
  x,
  y,
  lines,
  backgroundMarks,
  foregroundMarks,
  height,
}: LineChart): Panel => ({
  title,
  plot: {
    ...(height && { height }),
    marginLeft: 44,
    marginRight: 14,
    x: createXScale({ type: 'linear', ...x }),
    y: { type: 'linear', ticks: 4, nice: true, labelArrow: false, ...y },
    marks: [backgroundMarks, Plot.gridY({ ticks: 4 }), lines.map(createLineMarks), foregroundMarks],
  },
});

/** Creates a y axis of `labels`, truncated to `margin` pixels. A tooltip shows the full text. */
const createLabelAxis = (labels: readonly string[], margin: number): Plot.Markish =>
  Plot.axisY({
    tickSize: 0,
    label: null,
    tickFormat: (index: number) => labels[index],
    textOverflow: 'ellipsis-middle',
    lineWidth: (margin - 8) / 11.5,
  });

const computeLabelMargin = (labels: readonly string[], maxMargin: number): number =>
  Math.min(maxMargin, 24 + 6.4 * Math.max(0, ...labels.map((name) => name.length)));

export interface Dot extends Estimate {
  /** Dots with the same `label` are drawn in the same row. */
  readonly label: string;
  readonly color: string;
  readonly hollow?: boolean;
}

export interface DotChart {
  readonly title?: string;
  readonly x: Axis;
  readonly dots: readonly Dot[];
  /** The x value of a vertical reference line. */
  readonly reference?: number;
}

/** A narrower x domain would make a difference of 0.001 look substantial. */
const MIN_DOMAIN_SPAN = 0.1;

/** Plots estimates from 0 to 1 with their intervals, one row per label. */
export function createDotPanel({ title, x, dots, reference }: DotChart): Panel {
  const labels = [...new Set(dots.map(({ label }) => label))];
  const getRowIndex = ({ label }: Dot): number => labels.indexOf(label);
  const marginLeft = computeLabelMargin(labels, 150);
  const [minValue = 0, maxValue = 1] = extent(
    [...dots.flatMap(({ value, low, high }) => [value, low, high]), reference].filter(isFiniteNumber),
  );
  const padding = Math.max(0, MIN_DOMAIN_SPAN - (maxValue - minValue)) / 2;
  const domain = [x.zero ? 0 : Math.max(0, minValue - padding), Math.min(1, maxValue + padding)];
  const getFill = ({ hollow, color }: Dot): string => (hollow ? '#fff' : color);
  return {
    title,
    plot: {
      height: 48 + 22 * labels.length,
      marginTop: 6,
      marginLeft,
      x: createXScale({ type: 'linear', ticks: 3, nice: true, grid: true, inset: 6, domain, ...x }),
      y: { type: 'band', domain: labels.keys() },
      color: { type: 'identity' },
      marks: [
        createLabelAxis(labels, marginLeft),
        isFiniteNumber(reference) ? Plot.ruleX([reference], { stroke: REFERENCE_STYLE.color }) : null,
        Plot.ruleY(dots, { y: getRowIndex, x1: 'low', x2: 'high', stroke: 'color', strokeWidth: 2 }),
        Plot.dot(dots, { y: getRowIndex, x: 'value', stroke: 'color', fill: getFill, r: 3.5 }),
      ],
    },
  };
}
