// Two models side by side, from one run or from two.
import { createMetricAxis, getMetricLabel, renderMeasure } from '../lib/evaluation/report/metrics.ts';
import { createDotPanel } from '../lib/rendering/charts.ts';
import { renderFigure } from '../lib/rendering/figure.ts';
import { formatInteger } from '../lib/rendering/format.ts';
import { type Content, renderNote } from '../lib/rendering/html.ts';
import { getSeriesStyle } from '../lib/rendering/palette.ts';
import { filterRows, listDistinct, selectColumns } from '../lib/rendering/section.ts';
import { renderTable } from '../lib/rendering/table.ts';
import { listMetrics, readModelMeasures } from '../lib/report/contributions.ts';
import { queryPredictions } from './predictions.ts';
import type { ExplorerScope } from './scope.ts';

interface ComparedModel {
  readonly scope: ExplorerScope;
  readonly model: string;
}

const SIDE_LABELS = ['A', 'B'];

/** Records are matched by id and outcome, so the counts mean something only if both runs use the same ids. */
async function renderAgreement(models: readonly ComparedModel[]): Promise<Content> {
  const [first, second] = await Promise.all(
    models.map(({ scope, model }) => queryPredictions(scope, model, (table) => `FROM ${table}`)),
  );
  const secondById = new Map(second.map((row) => [row.record, row]));
  const rows = ['Neither', 'Only B', 'Only A', 'Both'].map((name) => ({ name, counts: [0, 0] }));
  for (const { record, label, alert } of first) {
    const other = secondById.get(record);
    if (other?.label === label) rows[2 * Number(alert) + Number(other.alert)].counts[label]++;
  }
  if (rows.every(({ counts }) => counts[0] + counts[1] === 0))
    return renderNote('The two have no test record in common.');
  const isHourly = models.some(({ scope }) => scope.results.study.prediction);
  return renderTable({
    id: 'agreement',
    title: 'Who alerts',
    caption: `The test records that have the same id and outcome in both, with the first instance of each model.${
      isHourly ? ' An alert at any hour of the stay counts, even if it is too early to catch the event.' : ''
    }`,
    rows: rows.toReversed(),
    columns: [
      { label: 'Alerts', renderCell: ({ name }) => name },
      { label: 'With the outcome', renderCell: ({ counts }) => formatInteger(counts[1]) },
      { label: 'Without it', renderCell: ({ counts }) => formatInteger(counts[0]) },
    ],
  });
}

export async function renderComparison(models: readonly ComparedModel[]): Promise<Content> {
  const measuresBySide = await Array.fromAsync(models, async ({ scope, model }, side) =>
    filterRows(await readModelMeasures(scope.results), { model }).map((measure) => ({
      ...measure,
      label: `${SIDE_LABELS[side]}: ${model}`,
      color: getSeriesStyle(side).color,
    })),
  );
  const measures = measuresBySide.flat();
  const { chartMetrics } = await listMetrics('subgroupMetrics');
  const plottedMeasures = measures.filter(
    ({ metric, value }) => chartMetrics.includes(metric) && !Number.isNaN(value),
  );
  return [
    renderFigure({
      id: 'comparison-chart',
      title: 'Main figures',
      caption: "Each is on its own run's test split, with a 95% interval.",
      panelsPerRow: 2,
      panels: listDistinct(plottedMeasures, 'metric').map((metric) =>
        createDotPanel({ x: createMetricAxis(metric), dots: filterRows(plottedMeasures, { metric }) }),
      ),
      data: selectColumns(plottedMeasures, 'label', 'metric', 'value', 'low', 'high'),
    }),
    await renderAgreement(models),
    renderTable({
      id: 'comparison-table',
      title: 'All figures',
      rows: listDistinct(measures, 'metric'),
      columns: [
        { label: 'Measure', renderCell: getMetricLabel },
        ...models.map(({ model }, side) => ({
          label: `${SIDE_LABELS[side]}: ${model}`,
          renderCell: (metric: string) => renderMeasure(filterRows(measuresBySide[side], { metric })[0]),
        })),
      ],
    }),
  ];
}
