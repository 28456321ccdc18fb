// Risk along a deterioration path: a ramp over time, or gradient ascent on the model's risk.
import * as Plot from '@observablehq/plot';
import { extent, groups } from 'd3-array';
import { createLinePanel } from '../../../rendering/charts.ts';
import { downsampleRows } from '../../../rendering/downsample.ts';
import { renderFigure } from '../../../rendering/figure.ts';
import {
  formatHeading,
  formatMeasurement,
  formatName,
  formatOneDecimal,
  formatPercent,
  SUPPRESSED_LABEL,
} from '../../../rendering/format.ts';
import { type Content, renderDetails } from '../../../rendering/html.ts';
import { getSeriesStyle } from '../../../rendering/palette.ts';
import type { Row } from '../../../rendering/results.ts';
import {
  createModelLegend,
  filterRows,
  listDistinct,
  type SectionLoader,
  selectColumns,
} from '../../../rendering/section.ts';
import { renderTable } from '../../../rendering/table.ts';
import { MULTIPLE_BASE_RECORDS_FILTER, ZONE_LEGEND } from '../../../test-cases/report/zones.ts';
import { gradientCrossingsTable, gradientPathsTable, rampDelaysTable, rampPathsTable } from '../tables.ts';
import {
  createRiskAxis,
  createThresholdRule,
  loadRiskChartContext,
  PRIORITY_NOTE,
  type RiskChartContext,
  THRESHOLD_LEGEND_ENTRY,
} from './risk-curves.ts';

type DelayRow = Row<typeof rampDelaysTable>;

function renderRampFigure(
  { results, zoneIndex, getThreshold }: RiskChartContext,
  rows: readonly Row<typeof rampPathsTable>[],
  delays: readonly DelayRow[],
  modelIndex: number,
): Content {
  const { model } = rows[0];
  const shapes = listDistinct(rows, 'shape');
  const axisMax = Math.max(1.1 * getThreshold(model) || 0, ...rows.map(({ mean_priority }) => mean_priority));
  const panels = groups(rows, (row) => zoneIndex.formatLabel(row)).map(([title, zoneRows]) => {
    const { attribute, zone } = zoneRows[0];
    const lines = shapes.map((shape, shapeIndex) => ({
      ...getSeriesStyle(shapeIndex),
      points: filterRows(zoneRows, { shape }).map(({ hour, mean_priority }) => ({
        x: hour,
        value: mean_priority,
      })),
    }));
    const onsetRules = filterRows(delays, { model, attribute, zone }).map(({ shape, critical_hour }) =>
      Plot.ruleX([critical_hour], {
        stroke: getSeriesStyle(shapes.indexOf(shape)).color,
        strokeOpacity: 0.45,
      }),
    );
    const y = createRiskAxis(getThreshold(model), { domain: [0, axisMax] });
    return createLinePanel({
      title,
      x: { label: 'Hours from admission' },
      y,
      lines,
      backgroundMarks: [onsetRules, createThresholdRule(getThreshold(model))],
      height: 165,
    });
  });
  const figure = renderFigure({
    id: results.getAnchorId(`ramps-model-${modelIndex + 1}`),
    title: `Risk as a patient deteriorates: ${model}`,
    caption: `Mean risk hour by hour, given only what was recorded by then. Each upright line is when the ramp of that colour turns
      critical; the sooner after it the curve crosses the threshold, the better. ${PRIORITY_NOTE}`,
    legend: [
      ...shapes.map((shape, shapeIndex) => ({ label: shape, ...getSeriesStyle(shapeIndex) })),
      THRESHOLD_LEGEND_ENTRY,
    ],
    panelsPerRow: 3,
    panels,
    data: selectColumns(rows, 'attribute', 'zone', 'shape', 'hour', 'value', 'mean_risk', 'mean_priority'),
  });
  return modelIndex === 0 ? figure : renderDetails(`The same ramps for ${model}`, figure);
}

function renderDelaysTable({ results, zoneIndex }: RiskChartContext, delays: readonly DelayRow[]): Content {
  const formatDelay = (rampDelays: readonly DelayRow[], model: string): string => {
    const [delay] = filterRows(rampDelays, { model });
    if (!delay) return '–';
    return delay.caught > 0
      ? `${formatOneDecimal(delay.median_hours)} h (${formatPercent(delay.caught)})`
      : 'never';
  };
  return renderTable({
    id: results.getAnchorId('ramp-delays'),
    title: 'Hours from turning critical to the first alert',
    caption:
      'The median among cases that were caught at any hour, with their share in brackets. 0 is an alert at the first scoring after turning critical, and a negative time is an alert that came first.',
    rows: groups(delays, (row) => `${zoneIndex.formatLabel(row)}, ${row.shape}`),
    columns: [
      { label: 'Ramp', renderCell: ([label]) => label },
      ...listDistinct(delays, 'model').map((model) => ({
        label: model,
        renderCell: ([, rampDelays]: [string, DelayRow[]]) => formatDelay(rampDelays, model),
      })),
    ],
  });
}

function renderGradientFigure(
  { results, zoneIndex, getThreshold }: RiskChartContext,
  rows: readonly Row<typeof gradientPathsTable>[],
  isMultiAttribute: boolean,
): Content {
  const models = listDistinct(rows, 'model');
  const paths = groups(rows, ({ attribute }) => attribute).map(([attribute, attributeRows]) => ({
    attribute,
    steps: models.flatMap((model) =>
      downsampleRows(filterRows(attributeRows, { model }), ({ step }) => step, 40),
    ),
  }));
  const panels = paths.map(({ attribute, steps }) => {
    const domain = extent([
      ...steps.map(({ value }) => value),
      ...zoneIndex.listZones(attribute).flatMap(({ low, high }) => [low, high]),
    ]) as number[];
    const listPathPoints = (model: string) =>
      filterRows(steps, { model }).map(({ value, mean_priority }) => ({ x: value, value: mean_priority }));
    return createLinePanel({
      x: { ...zoneIndex.createAxis(attribute), domain },
      y: createRiskAxis(0),
      backgroundMarks: zoneIndex.createShadingMarks(attribute, domain),
      lines: models.map((model) => ({ ...results.getModelStyle(model), points: listPathPoints(model) })),
      foregroundMarks: models.map((model) => {
        const { color } = results.getModelStyle(model);
        return [
          createThresholdRule(getThreshold(model), color),
          Plot.dot(listPathPoints(model).slice(0, 1), { x: 'x', y: 'value', stroke: color, fill: '#fff' }),
        ];
      }),
      height: 180,
    });
  });
  return renderFigure({
    id: results.getAnchorId(isMultiAttribute ? 'gradient-several' : 'gradient-single'),
    title: `Gradient ascent on ${isMultiAttribute ? 'several attributes at once' : 'one attribute'}`,
    caption: `From a healthy start, values are moved in whichever direction most raises the model's risk, until it alerts. A sound
      path crosses the threshold as it enters an orange zone; one that goes deep into it first shows a late alert. ${PRIORITY_NOTE}`,
    legend: [
      ...createModelLegend(results, models),
      { label: 'start', color: '#000', shape: 'ring' },
      THRESHOLD_LEGEND_ENTRY,
      ...ZONE_LEGEND,
    ],
    panelsPerRow: 3,
    panels,
    data: selectColumns(
      paths.flatMap(({ steps }) => steps),
      'model',
      'attribute',
      'step',
      'value',
      'mean_risk',
      'mean_priority',
    ),
  });
}

function renderCrossingsTable(
  { results, zoneIndex }: RiskChartContext,
  rows: readonly Row<typeof gradientCrossingsTable>[],
): Content {
  const formatCrossingValue = (row: (typeof rows)[number]): string => {
    if (!(row.crossed > 0)) return '–';
    return row.crossed * row.seeds < 1.5
      ? SUPPRESSED_LABEL
      : `${formatMeasurement(row.median_value)} (${formatName(row.zone)})`;
  };
  return renderTable({
    id: results.getAnchorId('gradient-crossings'),
    title: 'Where the gradient paths cross the threshold',
    rows,
    columns: [
      { label: 'Attribute', renderCell: ({ attribute }) => zoneIndex.createAxis(attribute).label },
      { label: 'Model', isText: true, renderCell: ({ model }) => model },
      {
        label: 'Moved',
        isText: true,
        renderCell: ({ ascent }) => (ascent === 'several' ? formatHeading(ascent) : 'Alone'),
      },
      { label: 'Paths that cross', renderCell: ({ crossed }) => formatPercent(crossed) },
      { label: 'Median value there', renderCell: formatCrossingValue },
    ],
  });
}

export const loadPathsSection: SectionLoader = async (results) => {
  const ramps = await results.readTable(rampPathsTable, MULTIPLE_BASE_RECORDS_FILTER);
  const ascents = await results.readTable(gradientPathsTable, MULTIPLE_BASE_RECORDS_FILTER);
  if (ramps.length + ascents.length === 0) return undefined;
  const delays = await results.readTable(rampDelaysTable, MULTIPLE_BASE_RECORDS_FILTER);
  const crossings = await results.readTable(gradientCrossingsTable, MULTIPLE_BASE_RECORDS_FILTER);
  const context = await loadRiskChartContext(results);
  return {
    id: 'paths',
    title: 'Ramps and gradients',
    question: 'How does it respond to a gradual decline?',
    answer: 'The paths show when each model alerts as a patient gets steadily worse.',
    render: () => [
      groups(ramps, ({ model }) => model).map(([, modelRows], modelIndex) =>
        renderRampFigure(context, modelRows, delays, modelIndex),
      ),
      renderGradientFigure(
        context,
        ascents.filter(({ ascent }) => ascent !== 'several'),
        false,
      ),
      renderGradientFigure(context, filterRows(ascents, { ascent: 'several' }), true),
      renderDetails('Times to alert, and crossing points', [
        renderDelaysTable(context, delays),
        renderCrossingsTable(context, crossings),
      ]),
    ],
  };
};
