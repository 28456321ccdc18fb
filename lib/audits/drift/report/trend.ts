// The trend page's chapter on drift and missingness.
import { group, max, min, sort } from 'd3-array';
import type { TrendAudit, TrendChapter } from '../../../rendering/audit-report.ts';
import { createPercentAxis } from '../../../rendering/charts.ts';
import { formatPercent, formatThreeDecimals, isFiniteNumber } from '../../../rendering/format.ts';
import { type Content, html } from '../../../rendering/html.ts';
import { filterRows } from '../../../rendering/section.ts';
import { renderTrendFigure, type TrendFigure, type TrendPoint } from '../../../rendering/trend.ts';
import type { InputSummary } from './summary.ts';

/** More lines than this cannot be distinguished. */
const MAX_INPUT_SERIES = 8;

/** An input is listed as changed if its PSI, or its fraction of missing values, changes by at least this much. */
const [NOTABLE_DRIFT, NOTABLE_MISSINGNESS] = [0.1, 0.05];

const FIGURES: readonly TrendFigure[] = [
  {
    id: 'drift-trend',
    title: 'Drift from the baseline audit',
    caption:
      'The inputs that moved most. By convention, 0.1 is a modest shift and 0.25 a large one; a few hundred records reach 0.05 by chance.',
    axes: { 'input-drift': { label: 'Population stability index', zero: true } },
  },
  {
    id: 'missing-trend',
    title: 'Missingness',
    caption: 'The inputs whose missingness moved most. A sudden rise usually means that a feed has broken.',
    axes: { 'missing-share': createPercentAxis('Records without it', { zero: true }) },
  },
];

/** A suppressed fraction has only bounds. Returns NaN if there is no value and no bound. */
const getValueOrLowerBound = ({ value, low }: TrendPoint): number => value ?? low ?? Number.NaN;

const listInputPoints = ({ asOf, summary }: TrendAudit): TrendPoint[] =>
  ((summary?.inputs ?? []) as InputSummary[]).map(({ variable, metric, value, low, high }) => ({
    as_of: asOf,
    subject: variable,
    metric,
    value,
    low,
    high,
  }));

/** Plots the `MAX_INPUT_SERIES` inputs whose values have the widest range. */
function renderInputTrend(audits: readonly TrendAudit[], figure: TrendFigure): Content {
  const pointsByInput = group(
    audits.flatMap(listInputPoints).filter(({ metric }) => metric in figure.axes),
    ({ subject }) => subject,
  );
  const computeRange = (points: readonly TrendPoint[]): number =>
    (max(points, getValueOrLowerBound) ?? 0) - (min(points, getValueOrLowerBound) ?? 0);
  const sortedSeries = sort(pointsByInput.values(), (points) => -computeRange(points));
  return renderTrendFigure(figure, audits, sortedSeries.slice(0, MAX_INPUT_SERIES).flat());
}

function formatFractionOrBound({ value, low, high }: TrendPoint): string {
  if (isFiniteNumber(value)) return formatPercent(value);
  return low ? `at least ${Math.floor(100 * low)}%` : `at most ${Math.ceil(100 * Number(high))}%`;
}

function describeChange(before: TrendPoint, now: TrendPoint): Content {
  const change = Math.abs(getValueOrLowerBound(now) - getValueOrLowerBound(before));
  return now.metric === 'input-drift'
    ? change >= NOTABLE_DRIFT &&
        html`The drift of <b>${now.subject}</b> went from ${formatThreeDecimals(before.value)} to ${formatThreeDecimals(now.value)}.`
    : change >= NOTABLE_MISSINGNESS &&
        html`Records without <b>${now.subject}</b> went from ${formatFractionOrBound(before)} to ${formatFractionOrBound(now)}.`;
}

export const inputsChapter: TrendChapter = {
  order: 500,
  id: 'inputs',
  title: 'Inputs',
  render: (audits) =>
    audits.some(({ summary }) => summary) && FIGURES.map((figure) => renderInputTrend(audits, figure)),
  listChanges(previous, latest) {
    const previousPoints = listInputPoints(previous);
    return listInputPoints(latest)
      .flatMap((now) =>
        filterRows(previousPoints, { subject: now.subject, metric: now.metric }).map((before) =>
          describeChange(before, now),
        ),
      )
      .filter(Boolean);
  },
};
