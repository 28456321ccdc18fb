// The label, number format and axis of each metric.
import type { ScaleOptions } from '@observablehq/plot';
import { groups } from 'd3-array';
import { type Axis, createPercentAxis } from '../../rendering/charts.ts';
import {
  formatHeading,
  formatMeasurement,
  formatOneDecimal,
  formatPercent,
  formatThreeDecimals,
  formatTwoDecimals,
  type NumberFormatter,
} from '../../rendering/format.ts';
import type { Content } from '../../rendering/html.ts';
import type { Measure } from '../../rendering/measure.ts';
import { filterRows, listDistinct } from '../../rendering/section.ts';
import { formatUndefinedReasons, renderEstimate, renderTable } from '../../rendering/table.ts';

const FRACTION_METRICS =
  /sensitivity|specificity|precision|accuracy|alert-rate|caught$|alerted$|share|steps$|^risk-(rises|falls)/;

export function getMetricFormatter(metric: string): NumberFormatter {
  if (/per-event|per-100|lead-time/.test(metric)) return formatOneDecimal;
  if (/^calibration|predicted/.test(metric)) return formatTwoDecimals;
  if (/^(auroc|auprc|f1|brier|net-benefit)/.test(metric)) return formatThreeDecimals;
  return FRACTION_METRICS.test(metric) ? formatPercent : formatMeasurement;
}

const METRIC_LABELS: Readonly<Record<string, string>> = {
  'alerts-per-100': 'Alerts per 100 patients',
  'alerts-per-100-patient-days': 'Alerts per 100 patient-days',
  'critical-caught': 'Critical cases caught',
  'critical-patients-alerted': 'Real critical patients who alert',
  'wrong-way-steps': 'Wrong-way steps',
  inversions: 'Labels inverted so far',
  'lead-time': 'Median lead time (hours)',
  'news2-event-sensitivity': 'NEWS2 with as many alerts',
  'scored-share': 'Due scores present',
  'predicted-observed': 'Predicted ÷ observed',
  'predicted-to-observed': 'Predicted ÷ observed',
  'predicted-to-observed-per-prediction': 'Predicted ÷ observed per prediction',
};

export const getMetricLabel = (metric: string): string =>
  Object.hasOwn(METRIC_LABELS, metric) ? METRIC_LABELS[metric] : formatHeading(metric);

export const renderMeasure = (measure?: Measure): Content =>
  measure ? (measure.hidden ?? renderEstimate(measure, getMetricFormatter(measure.metric))) : '–';

/** Groups `measures` by metric, in the order of `metrics`. */
export const groupByMetric = <Item extends Measure>(
  measures: readonly Item[],
  metrics: readonly string[],
): [string, Item[]][] =>
  groups(measures, ({ metric }) => metric).sort(([a], [b]) => metrics.indexOf(a) - metrics.indexOf(b));

export const createMetricAxis = (metric: string, scale: ScaleOptions = {}): Axis =>
  getMetricFormatter(metric) === formatPercent
    ? createPercentAxis(getMetricLabel(metric), scale)
    : { ...scale, label: getMetricLabel(metric) };

/** Renders a table with a row per model, and a column for each of `metrics` that has a measure. */
export function renderMeasuresTable(
  tableOptions: { id: string; title: string; caption: Content },
  measures: readonly Measure[],
  metrics: readonly string[],
): Content {
  const selectedMeasures = measures.filter(({ metric }) => metrics.includes(metric));
  return renderTable({
    ...tableOptions,
    caption: [tableOptions.caption, formatUndefinedReasons(listDistinct(selectedMeasures, 'reason'))],
    rows: listDistinct(selectedMeasures, 'model'),
    columns: [
      { label: 'Model', renderCell: (model) => model },
      ...metrics
        .filter((metric) => filterRows(selectedMeasures, { metric }).length > 0)
        .map((metric) => ({
          label: getMetricLabel(metric),
          renderCell: (model: string) => renderMeasure(filterRows(selectedMeasures, { model, metric })[0]),
        })),
    ],
  });
}
