import * as Plot from '@observablehq/plot';
import { createLinePanel } from '../../../rendering/charts.ts';
import { type Panel, renderFigure } from '../../../rendering/figure.ts';
import { formatPercent, formatTwoDecimals } from '../../../rendering/format.ts';
import { type Content, html, renderList } from '../../../rendering/html.ts';
import { getSeriesStyle, REFERENCE_STYLE } from '../../../rendering/palette.ts';
import { createDateMarks, DATE_AXIS } from '../../../rendering/trend.ts';
import { DETECTION_POWER } from '../chart.ts';
import type { Population } from '../series.ts';
import type { ChartSummary } from './summary.ts';

const POPULATION_LABELS: Record<Population, string> = {
  all: 'all patients, since the cohort has no log of treatment',
  withheld: 'patients who raised no alert, or whose alert was withheld',
  untreated: 'patients whose care no alert changed',
  unalerted: 'patients who raised no alert',
};

const STATISTIC_STYLE = getSeriesStyle(0);

function describeChart({ model, population, reason, detectable_shift, points }: ChartSummary): Content {
  if (reason) return html`<b>${model}</b> has no chart. ${reason}`;
  const power =
    detectable_shift === null
      ? 'They have too few events for the chart to detect a loss within a year.'
      : `At their present number of events, it has a ${formatPercent(DETECTION_POWER)} chance of detecting within a year a rise of ${formatTwoDecimals(detectable_shift)} in the log odds, which multiplies the odds by ${formatTwoDecimals(Math.exp(detectable_shift))}.`;
  return html`The chart of <b>${model}</b> monitors ${POPULATION_LABELS[population]}. ${power}${points.length === 0 && ' Too few events have followed its reference period to draw it yet.'}`;
}

function createChartPanel({ model, points, change_week, alarm_week }: ChartSummary): Panel {
  const createPoints = (key: 'statistic' | 'limit'): { x: number; value: number | null }[] =>
    points.map((point) => ({ x: Date.parse(point.week), value: point[key] }));
  return createLinePanel({
    title: model,
    x: { ...DATE_AXIS, label: 'Week of admission' },
    y: { label: 'Cumulative calibration error, in events', zero: true },
    lines: [
      { ...REFERENCE_STYLE, points: createPoints('limit') },
      { ...STATISTIC_STYLE, points: createPoints('statistic') },
    ],
    foregroundMarks:
      change_week && alarm_week
        ? Plot.marks(
            createDateMarks(Date.parse(change_week), `Change ${change_week}`, 0),
            createDateMarks(Date.parse(alarm_week), `Alarm ${alarm_week}`, 1),
          )
        : null,
  });
}

export function renderCharts(id: string, charts: readonly ChartSummary[]): Content {
  const drawnCharts = charts.filter(({ points }) => points.length > 0);
  return [
    renderFigure({
      id,
      title: 'CUSUM chart of calibration',
      caption:
        'The line accumulates the difference between observed events and those that earlier weeks predict at the same scores. Crossing the limit is an alarm. Weeks with few events are drawn together.',
      panels: drawnCharts.map(createChartPanel),
      panelsPerRow: drawnCharts.length > 1 ? 2 : 1,
      legend: [
        { label: 'CUSUM', ...STATISTIC_STYLE },
        { label: 'Control limit', ...REFERENCE_STYLE },
      ],
      data: drawnCharts.flatMap(({ model, points }) => points.map((point) => ({ model, ...point }))),
    }),
    renderList(charts.map(describeChart)),
  ];
}
