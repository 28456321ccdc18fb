import { groups } from 'd3-array';
import {
  createMetricAxis,
  getMetricLabel,
  groupByMetric,
  renderMeasure,
} from '../../evaluation/report/metrics.ts';
import { caseMixTable } from '../../evaluation/tables.ts';
import type { MetricSelection } from '../../rendering/audit-report.ts';
import { createDotPanel } from '../../rendering/charts.ts';
import { renderFigure } from '../../rendering/figure.ts';
import { formatInteger, SUPPRESSED_LABEL } from '../../rendering/format.ts';
import { type Content, html, renderDetails } from '../../rendering/html.ts';
import type { Measure, SubgroupMeasure } from '../../rendering/measure.ts';
import type { Results } from '../../rendering/results.ts';
import { filterRows, listDistinct, type SectionLoader, selectColumns } from '../../rendering/section.ts';
import { formatUndefinedReasons, renderTable } from '../../rendering/table.ts';
import { listMetrics, readModelMeasures, readSubgroupMeasures } from '../contributions.ts';
import { describeFairness, listComparedGroupings, readFailedSubgroupChecks } from './subgroup-brief.ts';
import { formatSubgroup, listGapFindings, listSubgroupGaps } from './subgroup-gaps.ts';

export function renderModelSubgroups(
  results: Results,
  modelMeasures: readonly SubgroupMeasure[],
  overallMeasures: readonly Measure[],
  modelIndex: number,
  { chartMetrics, tableMetrics }: MetricSelection,
): Content {
  const { model } = modelMeasures[0];
  const plottedMeasures = modelMeasures.filter(
    ({ metric, value }) => chartMetrics.includes(metric) && !Number.isNaN(value),
  );
  const metrics = [...chartMetrics, ...tableMetrics].filter(
    (metric) => filterRows(modelMeasures, { metric }).length > 0,
  );
  const formatSize = (value: number): string =>
    Number.isNaN(value) ? SUPPRESSED_LABEL : formatInteger(value);
  const content = [
    renderFigure({
      id: results.getAnchorId(`subgroups-model-${modelIndex + 1}`),
      title: `By subgroup: ${model}`,
      caption:
        'Further right is better. The upright line is the whole test split; with many subgroups, some intervals miss it by chance.',
      panelsPerRow: 2,
      panels: groupByMetric(plottedMeasures, chartMetrics).map(([metric, measures]) =>
        createDotPanel({
          x: createMetricAxis(metric),
          reference: filterRows(overallMeasures, { model, metric })[0]?.value,
          dots: measures.map((measure) => ({
            ...measure,
            ...results.getModelStyle(model),
            label: formatSubgroup(measure),
          })),
        }),
      ),
      data: selectColumns(plottedMeasures, 'grouping', 'subgroup', 'metric', 'value', 'low', 'high'),
    }),
    renderTable({
      id: results.getAnchorId(`subgroups-table-model-${modelIndex + 1}`),
      title: `Subgroup figures: ${model}`,
      caption: formatUndefinedReasons(
        modelMeasures.filter(({ metric }) => metrics.includes(metric)).map(({ reason }) => reason),
      ),
      rows: groups(modelMeasures, formatSubgroup).map(([, measures]) => measures),
      columns: [
        { label: 'Subgroup', renderCell: ([first]) => formatSubgroup(first) },
        { label: 'Records', renderCell: ([{ records }]) => formatSize(records) },
        { label: 'Events', renderCell: ([{ events }]) => formatSize(events) },
        ...metrics.map((metric) => ({
          label: getMetricLabel(metric),
          renderCell: (measures: SubgroupMeasure[]) => renderMeasure(filterRows(measures, { metric })[0]),
        })),
      ],
    }),
  ];
  return modelIndex === 0 ? content : renderDetails(`The same for ${model}`, content);
}

export const loadSubgroupsSection: SectionLoader = async (results) => {
  const measures = await readSubgroupMeasures(results);
  if (measures.length === 0) return undefined;
  const overallMeasures = await readModelMeasures(results);
  const metrics = await listMetrics('subgroupMetrics');
  const measuresByModel = listDistinct(measures, 'model').map((model) => filterRows(measures, { model }));
  const chartedMeasures = measures.filter(({ metric }) => metrics.chartMetrics.includes(metric));
  const gaps = listSubgroupGaps(chartedMeasures, overallMeasures, await results.readTable(caseMixTable));
  const failedChecks = await readFailedSubgroupChecks(results, measures);
  const findingsByModel = new Map(
    measuresByModel.map(([{ model }], modelIndex) => [
      model,
      listGapFindings(
        gaps.filter(({ measure }) => measure.model === model),
        results.getAnchorId(`subgroups-model-${modelIndex + 1}`),
      ),
    ]),
  );
  return {
    id: 'subgroups',
    title: 'Subgroups',
    question: 'Is any group served worse?',
    answer:
      failedChecks.length === 0 &&
      listComparedGroupings(measures).length > 0 &&
      gaps.every(({ cause }) => cause !== 'model') &&
      'No group is served worse by more than chance and case mix explain.',
    describeModel: (model) =>
      describeFairness(
        filterRows(measures, { model }),
        gaps.filter(({ measure }) => measure.model === model),
        findingsByModel.get(model)?.[0],
        filterRows(failedChecks, { model }),
      ),
    findings: [...findingsByModel.values()].flat(),
    render: () => [
      html`<p>Each model at its one threshold, within groups of test patients. Groups with too few patients, with or without the outcome,
        are pooled as “smaller groups” and are not judged separately. A figure that rests on 1 to 10 patients is hidden,
        along with any that would give it away by subtraction.</p>`,
      measuresByModel.map((modelMeasures, modelIndex) =>
        renderModelSubgroups(results, modelMeasures, overallMeasures, modelIndex, metrics),
      ),
    ],
  };
};
