// The ROC and precision-recall curves, and permutation importance.
import * as Plot from '@observablehq/plot';
import { groups, sort } from 'd3-array';
import { createDotPanel, createLinePanel, createPercentAxis } from '../../../rendering/charts.ts';
import { renderFigure } from '../../../rendering/figure.ts';
import type { Content } from '../../../rendering/html.ts';
import { REFERENCE_STYLE } from '../../../rendering/palette.ts';
import type { Results, Row } from '../../../rendering/results.ts';
import { createModelLegend, filterRows, listDistinct, selectColumns } from '../../../rendering/section.ts';
import { selectSeparatedPoints } from '../../../rendering/small-counts.ts';
import type { importanceTable, operatingCurveTable } from '../tables.ts';

export type CurvePoint = Row<typeof operatingCurveTable>;

export const getAlertCounts = (point: CurvePoint): number[] => [
  point.true_alerts,
  point.false_alerts,
  point.true_alert_patients,
  point.false_alert_patients,
];

/** The deployed threshold has priority, because the performance table publishes its counts. */
export function selectShareablePoints(curve: readonly CurvePoint[]): CurvePoint[] {
  const candidates = sort(curve, ({ deployed }) => !deployed);
  return sort(
    selectSeparatedPoints(candidates, getAlertCounts, getAlertCounts(curve[curve.length - 1])),
    ({ point }) => point,
  );
}

export function renderOperatingCurves(results: Results, allPoints: readonly CurvePoint[]): Content {
  const points = groups(allPoints, ({ model }) => model).flatMap(([, curve]) => selectShareablePoints(curve));
  const models = listDistinct(points, 'model');
  const createAxis = (label: string) => createPercentAxis(label, { domain: [0, 1] });
  const createPanel = (
    title: string,
    [xLabel, yLabel]: string[],
    toPoint: (point: CurvePoint) => { x: number; value: number },
    isRoc = false,
  ) =>
    createLinePanel({
      title,
      x: createAxis(xLabel),
      y: createAxis(yLabel),
      height: 380,
      backgroundMarks: isRoc
        ? Plot.line(
            [
              [0, 0],
              [1, 1],
            ],
            { stroke: REFERENCE_STYLE.color, strokeDasharray: REFERENCE_STYLE.dash },
          )
        : null,
      lines: models.map((model) => ({
        ...results.getModelStyle(model),
        points: [...(isRoc ? [{ x: 0, value: 0 }] : []), ...filterRows(points, { model }).map(toPoint)],
      })),
      foregroundMarks: filterRows(points, { deployed: true }).map((point) =>
        Plot.dot([toPoint(point)], {
          x: 'x',
          y: 'value',
          r: 5,
          stroke: results.getModelStyle(point.model).color,
        }),
      ),
    });
  return renderFigure({
    id: results.getAnchorId('roc-and-precision-recall'),
    title: 'ROC and precision-recall curves',
    caption: `Each line follows the threshold of a model's first instance. Thresholds that differ by 1 to 10 patients are left out,
      so the area under a line is not exactly the tabulated one.`,
    legend: [
      ...createModelLegend(results, models),
      { label: "the model's threshold", color: '#000', shape: 'ring' },
    ],
    panelsPerRow: 2,
    panels:
      points.length > models.length
        ? [
            createPanel(
              'ROC',
              ['1 − specificity', 'Sensitivity'],
              (point) => ({ x: 1 - point.specificity, value: point.sensitivity }),
              true,
            ),
            createPanel('Precision-recall', ['Sensitivity (recall)', 'Precision'], (point) => ({
              x: point.sensitivity,
              value: point.precision,
            })),
          ]
        : [],
    data: selectColumns(points, 'model', 'sensitivity', 'specificity', 'precision', 'deployed'),
  });
}

const MAX_PLOTTED_VARIABLES = 20;

export function renderImportanceFigure(
  results: Results,
  rows: readonly Row<typeof importanceTable>[],
): Content {
  const sortedRows = sort(rows, ({ auroc_loss }) => -auroc_loss);
  return renderFigure({
    id: results.getAnchorId('importance'),
    title: 'Permutation importance',
    caption: `The fall in test AUROC when one variable is shuffled among patients, with one standard deviation over the shuffles. It shows
      what a model relies on, and not what causes the outcome. Correlated variables hide each other. At most ${MAX_PLOTTED_VARIABLES} are drawn.`,
    panelsPerRow: 2,
    panels: listDistinct(rows, 'model').map((model) =>
      createDotPanel({
        title: model,
        x: { label: 'Fall in AUROC', domain: undefined, ticks: 5 },
        reference: 0,
        dots: filterRows(sortedRows, { model })
          .slice(0, MAX_PLOTTED_VARIABLES)
          .map(({ variable, auroc_loss: value, sd }) => ({
            label: variable,
            value,
            low: value - sd,
            high: value + sd,
            color: results.getModelStyle(model).color,
          })),
      }),
    ),
    data: selectColumns(sortedRows, 'model', 'variable', 'auroc_loss', 'sd'),
  });
}
