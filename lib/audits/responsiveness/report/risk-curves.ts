// Risk as a function of one or two attributes.
import * as Plot from '@observablehq/plot';
import { extent, groups, range } from 'd3-array';
import { readTestMeasures } from '../../../evaluation/report/measures.ts';
import { type Axis, createLinePanel, createPercentAxis } from '../../../rendering/charts.ts';
import { downsampleRows } from '../../../rendering/downsample.ts';
import { type Panel, renderFigure } from '../../../rendering/figure.ts';
import { formatHeading } from '../../../rendering/format.ts';
import { createHeatmapPanel } from '../../../rendering/grids.ts';
import { type Content, renderDetails } from '../../../rendering/html.ts';
import type { Measure } from '../../../rendering/measure.ts';
import { REFERENCE_STYLE, RISK_COLORS } from '../../../rendering/palette.ts';
import type { Results, Row } from '../../../rendering/results.ts';
import {
  createModelLegend,
  filterRows,
  listDistinct,
  type SectionLoader,
  selectColumns,
} from '../../../rendering/section.ts';
import { MULTIPLE_BASE_RECORDS_FILTER, ZONE_LEGEND, ZoneIndex } from '../../../test-cases/report/zones.ts';
import { curvesTable } from '../../../test-cases/tables.ts';

type CurvePoint = Row<typeof curvesTable>;

/** The inputs that all risk charts use. */
export interface RiskChartContext {
  readonly results: Results;
  readonly zoneIndex: ZoneIndex;
  readonly getThreshold: (model: string) => number;
}

export async function loadRiskChartContext(results: Results): Promise<RiskChartContext> {
  const thresholds: Measure[] = filterRows(await readTestMeasures(results), { metric: 'threshold' });
  const getThreshold = (model: string): number => filterRows(thresholds, { model })[0]?.value ?? Number.NaN;
  return { results, zoneIndex: await ZoneIndex.read(results), getThreshold };
}

const isPointScale = (threshold: number): boolean => threshold > 1;

export const createRiskAxis = (threshold: number, scale: Plot.ScaleOptions = { zero: true }): Axis =>
  isPointScale(threshold) ? { label: 'Score (points)', ...scale } : createPercentAxis('Risk', scale);

export const createThresholdRule = (threshold: number, color = REFERENCE_STYLE.color): Plot.Markish =>
  Plot.ruleY([threshold], {
    stroke: color,
    strokeDasharray: '1 3',
    strokeWidth: 1.5,
    strokeLinecap: 'round',
  });

export const PRIORITY_NOTE = 'Where a repair gives a priority, that is drawn in place of the risk.';

export const THRESHOLD_LEGEND_ENTRY = { label: 'alert threshold', color: REFERENCE_STYLE.color, dash: '2 3' };

/** The lines and thresholds of more models cannot be distinguished in one panel. */
const MAX_MODELS_PER_PANEL = 3;

function renderCurveFigure(
  { results, zoneIndex, getThreshold }: RiskChartContext,
  points: readonly CurvePoint[],
  partIndex: number,
  partCount: number,
): Content {
  const models = listDistinct(points, 'model');
  const axisMax = Math.max(
    ...points.map(({ mean_priority }) => mean_priority),
    ...models.map((model) => 1.1 * getThreshold(model) || 0),
  );
  const panels = groups(points, ({ attribute }) => attribute).map(([attribute, attributePoints]) => {
    const domain = extent(attributePoints, ({ x }) => x) as [number, number];
    return createLinePanel({
      x: { ...zoneIndex.createAxis(attribute), domain },
      y: createRiskAxis(getThreshold(models[0]), { domain: [0, axisMax] }),
      backgroundMarks: zoneIndex.createShadingMarks(attribute, domain),
      lines: models.map((model) => ({
        ...results.getModelStyle(model),
        points: filterRows(attributePoints, { model }).map(({ x, mean_priority }) => ({
          x,
          value: mean_priority,
        })),
      })),
      foregroundMarks: models.map((model) =>
        createThresholdRule(getThreshold(model), results.getModelStyle(model).color),
      ),
    });
  });
  return renderFigure({
    id: results.getAnchorId(`risk-by-attribute-part-${partIndex + 1}`),
    title: `Risk against each attribute${partCount > 1 ? ` (${partIndex + 1} of ${partCount})` : ''}`,
    caption: `One attribute is set across its range in otherwise healthy patients, and the line is their mean risk. In each orange
      zone, a responsive model's line rises above its own dotted threshold. A flat line there is a danger that it cannot see. ${PRIORITY_NOTE}`,
    legend: [...createModelLegend(results, models), THRESHOLD_LEGEND_ENTRY, ...ZONE_LEGEND],
    panelsPerRow: 3,
    panels,
    data: selectColumns(
      points,
      'model',
      'attribute',
      'x',
      'zone',
      'mean_risk',
      'mean_priority',
      'control_risk',
      'alerted',
      'caught',
    ),
  });
}

function renderCurveFigures(context: RiskChartContext, points: readonly CurvePoint[]): Content {
  // Points and probabilities cannot share an axis.
  const modelGroups = groups(listDistinct(points, 'model'), (model) =>
    isPointScale(context.getThreshold(model)),
  ).flatMap(([, models]) =>
    range(0, models.length, MAX_MODELS_PER_PANEL).map((startIndex) =>
      models.slice(startIndex, startIndex + MAX_MODELS_PER_PANEL),
    ),
  );
  return modelGroups.map((models, partIndex) =>
    renderCurveFigure(
      context,
      points.filter(({ model }) => models.includes(model)),
      partIndex,
      modelGroups.length,
    ),
  );
}

/** Risk as a multiple of the model's threshold, which puts every model on one scale. */
const RISK_LEVELS = [
  { below: 0.25, color: RISK_COLORS.lowest, label: 'under ¼ of the threshold' },
  { below: 0.5, color: RISK_COLORS.lower, label: '¼ to ½' },
  { below: 1, color: RISK_COLORS.low, label: '½ to the threshold' },
  { below: 1.5, color: RISK_COLORS.raised, label: '1 to 1½ times' },
  { below: Infinity, color: RISK_COLORS.high, label: 'more' },
];

function createHeatmapPanels(
  { zoneIndex, getThreshold }: RiskChartContext,
  points: readonly CurvePoint[],
): Panel[] {
  const { model, attribute } = points[0];
  const [xAttribute, yAttribute, zAttribute] = attribute.split(' + ');
  const [xDomain, yDomain] = [extent(points, ({ x }) => x), extent(points, ({ y }) => y)] as number[][];
  const boundaryStyle = { stroke: '#000', strokeDasharray: '4 3' };
  const getColor = (risk: number): string =>
    RISK_LEVELS.find(({ below }) => risk / getThreshold(model) < below)?.color ?? '#ddd';
  const getIntegerTicks = ([low, high]: number[]): Plot.ScaleOptions =>
    high - low <= 5 && Number.isInteger(low) && Number.isInteger(high) && attribute.startsWith('gcs')
      ? { ticks: range(low, high + 1), tickFormat: 'd' }
      : {};
  return groups(points, ({ z }) => z)
    .sort(([a], [b]) => a - b)
    .map(([z, slicePoints]) =>
      createHeatmapPanel({
        title: Number.isNaN(z) ? undefined : `${formatHeading(zAttribute ?? 'level')} ${z}`,
        x: { ...zoneIndex.createAxis(xAttribute), ...getIntegerTicks(xDomain) },
        y: { ...zoneIndex.createAxis(yAttribute ?? ''), ...getIntegerTicks(yDomain) },
        cells: slicePoints.map(({ x, y, mean_priority }) => ({ x, y, color: getColor(mean_priority) })),
        foregroundMarks: [
          Plot.ruleX(zoneIndex.listCriticalBoundaries(xAttribute, xDomain), boundaryStyle),
          Plot.ruleY(zoneIndex.listCriticalBoundaries(yAttribute, yDomain), boundaryStyle),
        ],
      }),
    );
}

const MAX_GRID_SIZE = 16;

function renderHeatmapFigure(
  context: RiskChartContext,
  model: string,
  points: readonly CurvePoint[],
  modelIndex: number,
): Content {
  const families = groups(
    points,
    ({ suite }) => suite,
    ({ attribute }) => attribute,
  )
    .sort(([a], [b]) => Number(a === 'gcs') - Number(b === 'gcs'))
    .flatMap(([, suiteGroups]) => suiteGroups.sort(([, [a]], [, [b]]) => Number(a.z > 0) - Number(b.z > 0)))
    .map(([, attributePoints]) =>
      downsampleRows(
        downsampleRows(attributePoints, ({ x }) => x, MAX_GRID_SIZE),
        ({ y }) => y,
        MAX_GRID_SIZE,
      ),
    );
  const figure = renderFigure({
    id: context.results.getAnchorId(`pair-maps-model-${modelIndex + 1}`),
    title: `Two attributes at a time: ${model}`,
    caption: `Colour is the mean risk, against the model's threshold: red is above it and grey below. Dashed lines are where an
      attribute turns critical, so grey beyond them is a miss. A white gap is a combination that no patient could have. ${PRIORITY_NOTE}`,
    legend: RISK_LEVELS.map((level) => ({ ...level, shape: 'area' })),
    panelsPerRow: 3,
    panels: families.flatMap((attributePoints) => createHeatmapPanels(context, attributePoints)),
    data: selectColumns(families.flat(), 'attribute', 'x', 'y', 'z', 'mean_risk', 'mean_priority'),
  });
  return modelIndex === 0 ? figure : renderDetails(`The same maps for ${model}`, figure);
}

export const loadRiskCurvesSection: SectionLoader = async (results) => {
  const sustainedFilter = `shape = 'sustained' AND x IS NOT NULL AND ${MULTIPLE_BASE_RECORDS_FILTER}`;
  const sweeps = await results.readTable(
    curvesTable,
    `${sustainedFilter} AND y IS NULL AND attribute IN (SELECT attribute FROM zone_support)`,
  );
  const grids = await results.readTable(curvesTable, `${sustainedFilter} AND y IS NOT NULL`);
  if (sweeps.length + grids.length === 0) return undefined;
  const context = await loadRiskChartContext(results);
  const curves = groups(sweeps, ({ attribute }) => attribute).flatMap(([, attributePoints]) => {
    const suitePoints = filterRows(attributePoints, {
      suite: listDistinct(attributePoints, 'suite').includes('single') ? 'single' : attributePoints[0].suite,
    });
    return downsampleRows(suitePoints, ({ x }) => x, 60).sort((a, b) => a.x - b.x);
  });
  return {
    id: 'risk-curves',
    title: 'Risk curves and maps',
    question: 'How does risk follow each vital sign?',
    answer:
      'A responsive model crosses its threshold wherever a value turns critical. The curves and maps show where each model does.',
    render: () => [
      renderCurveFigures(context, curves),
      groups(grids, ({ model }) => model).map(([model, modelPoints], modelIndex) =>
        renderHeatmapFigure(context, model, modelPoints, modelIndex),
      ),
    ],
  };
};
