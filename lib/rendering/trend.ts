// Line charts over a series of re-audits.
import * as Plot from '@observablehq/plot';
import { group, pairs } from 'd3-array';
import type { TrendAudit } from './audit-report.ts';
import { type Axis, createLinePanel } from './charts.ts';
import { renderFigure } from './figure.ts';
import type { Content } from './html.ts';
import { getSeriesStyle, REFERENCE_STYLE } from './palette.ts';
import type { Estimate } from './table.ts';

export const DATE_AXIS: Axis = { type: 'utc', label: 'Audit date (UTC)', ticks: 4 };

const RELEASE_CAPTION =
  ' A vertical line marks a new release of crashcart, which may define a metric differently, so no line crosses it.';

/** The value of a model's or an input's metric in one audit. The property names are the CSV export's columns. */
export interface TrendPoint extends Estimate {
  readonly as_of: string;
  readonly subject: string;
  readonly metric: string;
}

export interface TrendFigure {
  readonly id: string;
  readonly title: string;
  readonly caption: string;
  /** The y axis of each plotted metric. */
  readonly axes: Readonly<Record<string, Axis>>;
}

/** Creates a vertical rule at `time`, with `label` to its left. Labels with different `rowIndex` do not overlap. */
export const createDateMarks = (time: number, label: string, rowIndex = 0): Plot.Markish => [
  Plot.ruleX([time], { stroke: REFERENCE_STYLE.color }),
  Plot.text([time], {
    x: Plot.identity,
    text: () => label,
    frameAnchor: 'top',
    textAnchor: 'end',
    dx: -4,
    dy: 2 + 14 * rowIndex,
    fill: 'currentColor',
    stroke: '#fff',
  }),
];

/** Lists the audits whose release differs from that of the published audit before them. */
const listReleaseChanges = (audits: readonly TrendAudit[]): TrendAudit[] =>
  pairs(audits.filter(({ release }) => release)).flatMap(([earlier, later]) =>
    earlier.release === later.release ? [] : [later],
  );

export function renderTrendFigure(
  { axes, caption, ...figureOptions }: TrendFigure,
  audits: readonly TrendAudit[],
  allPoints: readonly TrendPoint[],
): Content {
  const subjects = [...new Set(allPoints.map(({ subject }) => subject))];
  const plottedPoints = allPoints.filter(({ metric }) => metric in axes);
  const timesByDate = new Map(audits.map(({ asOf, time }) => [asOf, time]));
  const releaseChanges = listReleaseChanges(audits);
  const backgroundMarks = releaseChanges.map(({ time, release }) => createDateMarks(time, `v${release}`));
  const limits =
    audits.findLast(({ release }) => release)?.limits?.filter(({ metric }) => metric in axes) ?? [];
  const panels = Object.entries(axes).flatMap(([metric, y]) => {
    const metricPoints = plottedPoints
      .filter((point) => point.metric === metric)
      .map((point) => ({ ...point, x: timesByDate.get(point.as_of) as number }));
    const segments = group(metricPoints, ({ subject, x }) =>
      JSON.stringify([subject, releaseChanges.findLastIndex(({ time }) => time <= x)]),
    );
    const lines = Array.from(segments.values(), (points) => ({
      ...getSeriesStyle(subjects.indexOf(points[0].subject)),
      showDots: true,
      points,
    }));
    const limitValues = new Set(limits.filter((limit) => limit.metric === metric).map(({ value }) => value));
    const foregroundMarks = Plot.ruleY([...limitValues], {
      stroke: REFERENCE_STYLE.color,
      strokeDasharray: REFERENCE_STYLE.dash,
    });
    return metricPoints.some(({ value }) => value !== null)
      ? [createLinePanel({ x: DATE_AXIS, y, lines, backgroundMarks, foregroundMarks })]
      : [];
  });
  return renderFigure({
    ...figureOptions,
    caption: caption + (releaseChanges.length > 0 ? RELEASE_CAPTION : ''),
    panels,
    panelsPerRow: panels.length > 2 ? 3 : 2,
    legend: [
      ...subjects.map((label, index) => ({ label, ...getSeriesStyle(index) })),
      ...(limits.length > 0 ? [{ label: 'Policy limit', ...REFERENCE_STYLE }] : []),
    ],
    data: plottedPoints,
  });
}
