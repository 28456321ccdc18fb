import * as Plot from '@observablehq/plot';
import { groups } from 'd3-array';
import { createLinePanel, createPercentAxis } from '../../../rendering/charts.ts';
import { renderFigure } from '../../../rendering/figure.ts';
import { formatPercent } from '../../../rendering/format.ts';
import type { Content } from '../../../rendering/html.ts';
import { REFERENCE_STYLE } from '../../../rendering/palette.ts';
import type { Results, Row } from '../../../rendering/results.ts';
import { selectColumns } from '../../../rendering/section.ts';
import { MAX_SMALL_COUNT } from '../../../rendering/small-counts.ts';
import type { repairFrontierTable } from '../../../repair/frontier.ts';

type FrontierRow = Row<typeof repairFrontierTable>;

/** Limits `fraction` so that neither it nor its complement is a small count of `total`, and rounds it to a percent. */
function coarsenFraction(fraction: number, total: number): number {
  const minPercent = Math.ceil((100 * (MAX_SMALL_COUNT + 1)) / total);
  return Math.max(minPercent, Math.min(100 - minPercent, Math.round(100 * fraction))) / 100;
}

/** Selects the whole and the chosen strengths of the models that have enough validation patients, in shareable form. */
export const selectShareablePoints = (rows: readonly FrontierRow[]): FrontierRow[] =>
  rows
    .filter(({ strength, chosen }) => chosen || Number.isInteger(strength))
    .filter(({ events, critical_records }) => Math.min(events, critical_records) > 2 * (MAX_SMALL_COUNT + 1))
    .map((row) => ({
      ...row,
      events_caught: coarsenFraction(row.events_caught, row.events),
      critical_alerted: coarsenFraction(row.critical_alerted, row.critical_records),
    }));

export function renderFrontierFigure(results: Results, rows: readonly FrontierRow[]): Content {
  const points = selectShareablePoints(rows);
  if (points.length === 0) return undefined;
  const position = { x: 'critical_alerted', y: 'events_caught' };
  return renderFigure({
    id: results.getAnchorId('repair-frontier'),
    title: 'Real events caught against critical patients alerted',
    caption: `Each dot is an offset of the strength beside it, on the validation patients and at one alert rate. Strength 0 is the
      unrepaired model. To pick another point, give the repair a strength, critical_alerted or events_caught. A dot within
      ${MAX_SMALL_COUNT} patients of 0% or 100% is drawn at that distance.`,
    legend: [{ label: 'the strength in use', color: REFERENCE_STYLE.color, shape: 'ring' }],
    panelsPerRow: 2,
    panels: groups(points, ({ model }) => model).map(([model, modelPoints]) =>
      createLinePanel({
        title: `${model}, alerting on ${formatPercent(Math.round(100 * modelPoints[0].alert_rate) / 100)}`,
        x: createPercentAxis('Critical patients alerted', { domain: [0, 1] }),
        y: createPercentAxis('Real events caught', { domain: [0, 1] }),
        lines: [
          {
            ...results.getModelStyle(model),
            showDots: true,
            points: modelPoints.map((point) => ({ x: point.critical_alerted, value: point.events_caught })),
          },
        ],
        foregroundMarks: [
          Plot.dot(
            modelPoints.filter(({ chosen }) => chosen),
            { ...position, r: 6, stroke: REFERENCE_STYLE.color },
          ),
          Plot.text(selectLabeledPoints(modelPoints), { ...position, text: 'strength', dy: -13 }),
        ],
      }),
    ),
    data: selectColumns(points, 'model', 'strength', 'chosen', 'critical_alerted', 'events_caught'),
  });
}

/** The least horizontal distance between two labels, as a fraction of the axis. */
const MIN_LABEL_DISTANCE = 0.05;

/** Selects the points whose labels do not overlap, the chosen ones first. */
function selectLabeledPoints(points: readonly FrontierRow[]): FrontierRow[] {
  const labeledPoints: FrontierRow[] = [];
  for (const point of points.toSorted((a, b) => Number(b.chosen) - Number(a.chosen)))
    if (
      labeledPoints.every(
        (other) => Math.abs(other.critical_alerted - point.critical_alerted) >= MIN_LABEL_DISTANCE,
      )
    )
      labeledPoints.push(point);
  return labeledPoints;
}
