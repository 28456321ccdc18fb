// The chapter that compares all cohorts and variants of a matrix.
import { groups } from 'd3-array';
import {
  createMetricAxis,
  getMetricLabel,
  groupByMetric,
  renderMeasure,
} from '../evaluation/report/metrics.ts';
import { createDotPanel } from '../rendering/charts.ts';
import { renderFigure } from '../rendering/figure.ts';
import { html, renderNote } from '../rendering/html.ts';
import type { Measure } from '../rendering/measure.ts';
import type { Chapter } from '../rendering/page.ts';
import type { Results } from '../rendering/results.ts';
import { createModelLegend, filterRows, listDistinct, selectColumns } from '../rendering/section.ts';
import { formatSettings } from '../rendering/settings.ts';
import { renderTable } from '../rendering/table.ts';
import { variantsTable } from '../study/tables.ts';
import { listMetrics, readModelMeasures } from './contributions.ts';

/** Names a scope by those of its labels that vary among `scopes`. */
export function getScopeName({ scope }: Results, scopes: readonly Results[]): string {
  const varyingKeys = (['cohort', 'variant'] as const).filter((key) =>
    scopes.some((other) => other.scope[key] !== scope[key]),
  );
  return varyingKeys.map((key) => scope[key]).join(', ');
}

export async function createComparisonChapter(
  scopes: readonly Results[],
  renderedScopeCount: number,
): Promise<Chapter> {
  const { chartMetrics, tableMetrics } = await listMetrics('comparisonMetrics');
  const metrics = [...chartMetrics, ...tableMetrics];
  const measures: (Measure & { name: string; settings: string })[] = [];
  for (const results of scopes) {
    const [variant] = await results.queryTable<{ settings: string }>(
      variantsTable,
      'SELECT settings, $cohort FROM variants WHERE variant = $variant',
    );
    const scopeColumns = {
      name: getScopeName(results, scopes),
      settings: formatSettings(JSON.parse(variant?.settings ?? '{}')),
    };
    const scopeMeasures = await readModelMeasures(results);
    measures.push(
      ...scopeMeasures
        .filter(({ metric }) => metrics.includes(metric))
        .map((measure) => ({ ...measure, ...scopeColumns })),
    );
  }
  const plottedMeasures = measures.filter(
    ({ metric, value }) => chartMetrics.includes(metric) && !Number.isNaN(value),
  );
  const chart = renderFigure({
    id: 'comparison-chart',
    title: 'Every cohort and variant',
    caption:
      'A row for each cohort and variant, and a dot for each model. Further right is better. The table has the intervals.',
    legend: createModelLegend(scopes[0], listDistinct(plottedMeasures, 'model')).map((entry) => ({
      ...entry,
      shape: 'dot',
    })),
    panelsPerRow: 2,
    panels: groupByMetric(plottedMeasures, chartMetrics).map(([metric, metricMeasures]) =>
      createDotPanel({
        x: createMetricAxis(metric),
        dots: metricMeasures.map(({ name, model, value }) => ({
          label: name,
          value,
          ...scopes[0].getModelStyle(model),
        })),
      }),
    ),
    data: selectColumns(plottedMeasures, 'name', 'model', 'metric', 'value'),
  });
  const table = renderTable({
    id: 'comparison-table',
    title: 'Main figures',
    rows: groups(measures, ({ name, model }) => JSON.stringify([name, model])).map(
      ([, rowMeasures]) => rowMeasures,
    ),
    columns: [
      {
        label: 'Cohort and variant',
        renderCell: ([{ name, settings }]) => html`${name} <small>${settings}</small>`,
      },
      { label: 'Model', isText: true, renderCell: ([{ model }]) => model },
      ...metrics
        .filter((metric) => filterRows(measures, { metric }).length > 0)
        .map((metric) => ({
          label: getMetricLabel(metric),
          renderCell: (rowMeasures: Measure[]) => renderMeasure(filterRows(rowMeasures, { metric })[0]),
        })),
    ],
  });
  const omissionNote = `The sections below cover the first ${renderedScopeCount} of these. For the others, query results.duckdb.`;
  return {
    id: 'comparison',
    title: 'Comparison',
    body: [chart, table, scopes.length > renderedScopeCount && renderNote(omissionNote)],
  };
}
