// The figures of one deployment scenario.
import { extent, groups } from 'd3-array';
import { createCalibrationPanel, mergeCalibrationBins } from '../../../evaluation/report/calibration.ts';
import { createMetricAxis } from '../../../evaluation/report/metrics.ts';
import { type Axis, createLinePanel, createPercentAxis } from '../../../rendering/charts.ts';
import { renderFigure } from '../../../rendering/figure.ts';
import { formatExactPercent, formatName } from '../../../rendering/format.ts';
import type { Content } from '../../../rendering/html.ts';
import {
  getOrdinalStyle,
  getSeriesStyle,
  REFERENCE_STYLE,
  type SeriesStyle,
} from '../../../rendering/palette.ts';
import type { Row } from '../../../rendering/results.ts';
import { filterRows, listDistinct, selectColumns } from '../../../rendering/section.ts';
import { isSmallCount } from '../../../rendering/small-counts.ts';
import type { deploymentCalibrationTable, deploymentIntervalsTable } from '../tables.ts';

/** One metric of one arm, as a mean over replicates. */
export type ArmMetric = Row<typeof deploymentIntervalsTable>;

/** The two evaluations that differ most: the true prospective effect, and what a hospital's records would show. */
export const VIEWS = [
  { title: 'True effect on later patients', where: { period: 'prospective', truth: 'untreated' } },
  { title: 'What the hospital would see', where: { period: 'current', truth: 'recorded' } },
] as const;

export interface ArmComparison {
  readonly id: string;
  readonly title: string;
  readonly caption: string;
  readonly arms: readonly ArmMetric[];
  /** Each metric has one panel per view. */
  readonly metrics: readonly string[];
  readonly views?: readonly { readonly title?: string; readonly where: Partial<ArmMetric> }[];
}

interface SeriesOptions {
  readonly x: 'round' | 'rate';
  readonly axis: Axis;
  /** Returns the label of the series that `arm` belongs to. */
  getLabel(arm: ArmMetric): string;
  getStyle(arm: ArmMetric): SeriesStyle;
}

/** Metrics that count simulated outcomes of real patients, so that small values are suppressed. */
const COUNT_METRICS = /^(inversions|outcomes-|invalid-predictions)/;

function renderComparisonFigure(
  { arms, metrics, views = VIEWS, ...figureOptions }: ArmComparison,
  series: SeriesOptions,
): Content {
  const plottedArms = arms
    .filter(
      (arm) =>
        metrics.includes(arm.metric) &&
        !Number.isNaN(arm.mean) &&
        !(COUNT_METRICS.test(arm.metric) && isSmallCount(arm.mean)),
    )
    .filter((arm) => views.some(({ where }) => filterRows([arm], where).length > 0))
    .sort((a, b) => a[series.x] - b[series.x]);
  const legend = groups(arms, series.getLabel).map(([label, [arm]]) => ({ label, ...series.getStyle(arm) }));
  const panels = views.flatMap(({ title, where }) =>
    metrics.flatMap((metric) => {
      const panelArms = filterRows(plottedArms, { ...where, metric });
      const lines = groups(panelArms, series.getLabel).map(([, line]) => ({
        ...series.getStyle(line[0]),
        showDots: true,
        points: line.map((arm) => ({ x: arm[series.x], value: arm.mean, low: arm.low, high: arm.high })),
      }));
      // All views use the same y domain, so that their panels are comparable.
      const valuesInAllViews = filterRows(plottedArms, { metric })
        .flatMap(({ mean, low, high }) => [mean, low, high])
        .filter(Number.isFinite);
      const y = createMetricAxis(metric, { domain: extent(valuesInAllViews) });
      return panelArms.length > 0 ? createLinePanel({ title, x: series.axis, y, lines }) : [];
    }),
  );
  const columns = ['period', 'truth', 'outcome', 'mitigation', 'rate', 'round', 'metric'] as const;
  const data = selectColumns(plottedArms, ...columns, 'mean', 'low', 'high');
  return renderFigure({
    ...figureOptions,
    legend,
    panelsPerRow: panels.length > 4 || panels.length === 3 ? 3 : 2,
    panels,
    data,
  });
}

/** Plots one line per rate against the retraining round. */
export function renderRoundFigure(comparison: ArmComparison): Content {
  const rates = listDistinct(comparison.arms, 'rate')
    .filter((rate) => rate > 0)
    .sort((a, b) => a - b);
  return renderComparisonFigure(comparison, {
    x: 'round',
    axis: { label: 'Round (1 is before deployment)', interval: 1, tickFormat: 'd' },
    getLabel: ({ rate }) =>
      rate === 0 ? 'never acted on' : `${formatExactPercent(rate)} of true alerts averted`,
    getStyle: ({ rate }) =>
      rate === 0 ? REFERENCE_STYLE : getOrdinalStyle(rates.indexOf(rate), rates.length),
  });
}

const MITIGATION_STYLE_ORDER = ['corrected', 'none', 'weighting', 'holdout', 'drop', 'feature'];

function getMitigationStyle(mitigation: string): SeriesStyle {
  if (mitigation === 'never-retrained') return REFERENCE_STYLE;
  if (mitigation === 'fixed-alert-rate') return { ...getMitigationStyle('none'), dash: REFERENCE_STYLE.dash };
  return getSeriesStyle(
    MITIGATION_STYLE_ORDER.includes(mitigation)
      ? MITIGATION_STYLE_ORDER.indexOf(mitigation)
      : MITIGATION_STYLE_ORDER.length,
  );
}

export const getMitigationLabel = (mitigation: string): string =>
  mitigation === 'none' ? 'no mitigation' : formatName(mitigation);

/** Plots one line per mitigation against the rate. */
export const renderMitigationFigure = (comparison: ArmComparison): Content =>
  renderComparisonFigure(comparison, {
    x: 'rate',
    axis: createPercentAxis('True alerts whose outcome is averted'),
    getLabel: ({ mitigation }) => getMitigationLabel(mitigation),
    getStyle: ({ mitigation }) => getMitigationStyle(mitigation),
  });

/** Plots one line per live model, with and without rescoring, against the rate. */
export function renderOutcomeFigure(comparison: ArmComparison): Content {
  const outcomes = listDistinct(comparison.arms, 'outcome');
  return renderComparisonFigure(comparison, {
    x: 'rate',
    axis: createPercentAxis('Predictions acted on'),
    getLabel: ({ outcome, mitigation }) =>
      mitigation === 'none' ? formatName(outcome) : `${formatName(outcome)}, with ${formatName(mitigation)}`,
    getStyle: ({ outcome, mitigation }) => ({
      color: getSeriesStyle(outcomes.indexOf(outcome)).color,
      dash: mitigation === 'none' ? undefined : REFERENCE_STYLE.dash,
    }),
  });
}

export function renderCalibrationFigure(
  id: string,
  bins: readonly Row<typeof deploymentCalibrationTable>[],
): Content {
  const views = VIEWS.map(({ title, where }) => ({
    title,
    curves: groups(filterRows(bins, where), ({ mitigation }) => mitigation).map(
      ([mitigation, mitigationBins]) => ({
        ...getMitigationStyle(mitigation),
        bins: mergeCalibrationBins(mitigationBins).map((point) => ({ ...where, mitigation, ...point })),
      }),
    ),
  }));
  const data = views.flatMap(({ curves }) => curves.flatMap((curve) => curve.bins));
  return renderFigure({
    id,
    title: `Calibration of the last model, at a rate of ${formatExactPercent(bins[0]?.rate)}`,
    caption:
      'On the diagonal, a stated risk is the true one. A model trained on averted outcomes lies above it: it understates risk.',
    legend: listDistinct(data, 'mitigation').map((name) => ({
      label: getMitigationLabel(name),
      ...getMitigationStyle(name),
    })),
    panelsPerRow: 2,
    panels:
      data.length > 0 ? views.map(({ title, curves }) => createCalibrationPanel(title, curves, data)) : [],
    data,
  });
}
