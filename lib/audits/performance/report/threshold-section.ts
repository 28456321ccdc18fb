// The section with a threshold slider for each model, from the stored operating curve.
import { groups, least, sort } from 'd3-array';
import { hasSmallClass } from '../../../evaluation/patient-counts.ts';
import { readTestSetCounts } from '../../../evaluation/report/measures.ts';
import { readEventNoun, renderPictogram } from '../../../evaluation/report/pictogram.ts';
import { includeUnscoredRecords, readScoreCoverage } from '../../../evaluation/report/score-coverage.ts';
import { describeWorkload, readAdmissionsPerDay } from '../../../evaluation/report/workload.ts';
import { INTERSECTION_SEPARATOR } from '../../../evaluation/subgroups.ts';
import { formatPercent, SUPPRESSED_LABEL } from '../../../rendering/format.ts';
import { type Content, html, renderDetails } from '../../../rendering/html.ts';
import { getFirstInstanceFilter } from '../../../rendering/results.ts';
import { filterRows, type SectionLoader } from '../../../rendering/section.ts';
import { renderSlider } from '../../../rendering/slider.ts';
import { selectSeparatedPoints } from '../../../rendering/small-counts.ts';
import { operatingCurveTable } from '../tables.ts';
import { type CurvePoint, getAlertCounts, selectShareablePoints } from './curves.ts';

/** The slider has the shareable point nearest to each of these alert rates, and the model's own threshold. */
const STEP_ALERT_RATES = [0.01, 0.02, 0.03, 0.05, 0.075, 0.1, 0.15, 0.2, 0.25, 0.3, 0.4, 0.5, 0.6, 0.75];

function selectSteps(curve: readonly CurvePoint[]): CurvePoint[] {
  const points = selectShareablePoints(curve).filter(({ alert_rate }) => alert_rate < 1);
  const nearestPoints = STEP_ALERT_RATES.map((rate) =>
    least(points, ({ alert_rate }) => Math.abs(alert_rate - rate)),
  );
  return points.filter((point) => point.deployed || nearestPoints.includes(point));
}

/**
 * Returns the points of `steps` at which one grouping's subgroups can be shown. No subgroup's counts may be close to
 * those at another such point, or at the model's threshold, which the subgroup table publishes.
 */
function selectGroupingPoints(groupingRows: readonly CurvePoint[], steps: readonly CurvePoint[]): number[] {
  const rowsByPoint = Map.groupBy(groupingRows, ({ point }) => point);
  const getCounts = (point: number): number[] => rowsByPoint.get(point)?.flatMap(getAlertCounts) ?? [];
  const deployedPoints = filterRows(groupingRows, { deployed: true }).map(({ point }) => point);
  const candidates = sort(steps, ({ deployed }) => !deployed).map(({ point }) => point);
  return selectSeparatedPoints(candidates, getCounts, getCounts(rowsByPoint.size), deployedPoints);
}

function renderSubgroupRows(rows: readonly CurvePoint[], isShareable: (row: CurvePoint) => boolean): Content {
  const renderCell = (row: CurvePoint, column: 'alert_rate' | 'sensitivity' | 'precision'): Content =>
    html`<td class="n">${!isShareable(row) ? SUPPRESSED_LABEL : Number.isNaN(row[column]) ? '–' : formatPercent(row[column])}</td>`;
  return html`<table><thead><tr><th scope="col">Patients</th>${['Alert', 'Events caught', 'Alerts that are right'].map((label) => html`<th scope="col" class="n">${label}</th>`)}</tr></thead>
    <tbody>${rows.map(
      (row) =>
        html`<tr><th scope="row">${row.grouping ? `${row.grouping}: ${row.subgroup}` : 'All'}</th>${renderCell(row, 'alert_rate')}${renderCell(row, 'sensitivity')}${renderCell(row, 'precision')}</tr>`,
    )}</tbody></table>`;
}

export const loadThresholdSection: SectionLoader = async (results) => {
  const smallModels = (await readTestSetCounts(results)).filter(hasSmallClass).map(({ model }) => model);
  // An intersection's counts could be subtracted from those of its columns.
  const rows = (
    await results.readTable(operatingCurveTable, getFirstInstanceFilter(operatingCurveTable))
  ).filter(
    ({ model, grouping }) => !smallModels.includes(model) && !grouping.includes(INTERSECTION_SEPARATOR),
  );
  const models = groups(rows, ({ model }) => model)
    .map(([model, modelRows]) => ({
      model,
      modelRows,
      steps: selectSteps(filterRows(modelRows, { grouping: '' })),
    }))
    .filter(({ steps }) => steps.length > 1);
  if (models.length === 0) return undefined;
  const briefModel = (results.study.model_card as { model?: string } | undefined)?.model;
  const [eventNoun, admissionsPerDay] = [await readEventNoun(results), await readAdmissionsPerDay(results)];
  const coverage = await readScoreCoverage(results);
  const renderModelSlider = (
    { model, modelRows, steps }: (typeof models)[number],
    modelIndex: number,
  ): Content => {
    const pointsByGrouping = new Map(
      groups(modelRows, ({ grouping }) => grouping).map(([grouping, groupingRows]) => [
        grouping,
        selectGroupingPoints(groupingRows, steps),
      ]),
    );
    const isShareable = ({ grouping, point }: CurvePoint): boolean =>
      !grouping || !!pointsByGrouping.get(grouping)?.includes(point);
    const visibleRows = modelRows.filter(
      ({ grouping }) => !grouping || pointsByGrouping.get(grouping)?.length,
    );
    const prevalence = filterRows(modelRows, { grouping: '' }).at(-1)?.precision as number;
    const renderStep = (step: CurvePoint): Content => {
      const rates = includeUnscoredRecords(
        { ...step, prevalence, alertRate: step.alert_rate },
        filterRows(coverage, { model }),
      );
      return [
        renderPictogram(rates, eventNoun),
        html`<p>${describeWorkload(rates.alertRate, admissionsPerDay)}${rates.coverageNote && ` ${rates.coverageNote} The table has only patients with a score.`}</p>`,
        renderSubgroupRows(filterRows(visibleRows, { point: step.point }), isShareable),
      ];
    };
    const slider = renderSlider(
      results.getAnchorId(`threshold-slider-model-${modelIndex + 1}`),
      `Fewer or more alerts from ${model}`,
      steps.map((step) => ({
        label: `Threshold ${step.deployed ? 'as audited' : Number(step.threshold.toPrecision(2))}`,
        isInitial: step.deployed,
        content: renderStep(step),
      })),
    );
    return modelIndex === 0 ? slider : renderDetails(`The same for ${model}`, slider);
  };
  return {
    id: 'threshold',
    title: 'Threshold',
    question: 'What would another threshold do?',
    answer: 'A lower threshold catches more events and raises more alerts. Move the slider to see how many.',
    isExpanded: true,
    render: () => [
      sort(models, ({ model }) => model !== briefModel).map(renderModelSlider),
      html`<p class="note">The steps are far enough apart that no two differ by 1 to 10 patients, and a subgroup is hidden where it would. For a
        model that was trained several times, these are the figures of the first. A threshold that you choose here was chosen on the test patients, so confirm it on others.</p>`,
    ],
  };
};
