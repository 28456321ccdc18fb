import * as Plot from '@observablehq/plot';
import { groups, max } from 'd3-array';
import { correctedComparisonsTable } from '../../../evaluation/corrected-tables.ts';
import { hasSmallClass } from '../../../evaluation/patient-counts.ts';
import { createCalibrationPanel, mergeCalibrationBins } from '../../../evaluation/report/calibration.ts';
import {
  createTooFewEventsFinding,
  listPerformanceFindings,
  listThresholdFindings,
  RECORDED_OUTCOMES_TAG,
} from '../../../evaluation/report/findings.ts';
import {
  readTestMeasures,
  readTestSetCounts,
  type TestSetCounts,
} from '../../../evaluation/report/measures.ts';
import { getMetricLabel, groupByMetric, renderMeasuresTable } from '../../../evaluation/report/metrics.ts';
import { readEventNoun } from '../../../evaluation/report/pictogram.ts';
import { readScoreCoverage } from '../../../evaluation/report/score-coverage.ts';
import { readAdmissionsPerDay } from '../../../evaluation/report/workload.ts';
import { calibrationTable, comparisonsTable } from '../../../evaluation/tables.ts';
import { createDotPanel, createLinePanel, createPercentAxis } from '../../../rendering/charts.ts';
import { renderFigure } from '../../../rendering/figure.ts';
import {
  formatList,
  formatPatientCount,
  formatPercent,
  formatSigned,
  formatThreeDecimals,
} from '../../../rendering/format.ts';
import { type Content, html, renderDetails } from '../../../rendering/html.ts';
import type { Measure } from '../../../rendering/measure.ts';
import { REFERENCE_STYLE } from '../../../rendering/palette.ts';
import { getFirstInstanceFilter, type Results, type Row } from '../../../rendering/results.ts';
import {
  createModelLegend,
  filterRows,
  listDistinct,
  type SectionLoader,
  selectColumns,
} from '../../../rendering/section.ts';
import { isSmallCount } from '../../../rendering/small-counts.ts';
import { renderEstimate, renderTable } from '../../../rendering/table.ts';
import { decisionCurveTable, importanceTable, operatingCurveTable } from '../tables.ts';
import { describeAlerts } from './brief.ts';
import { renderImportanceFigure, renderOperatingCurves } from './curves.ts';

const MAIN_METRICS = ['auroc', 'auprc', 'sensitivity', 'specificity', 'precision', 'alert-rate', 'threshold'];
const ADDITIONAL_METRICS = [
  'f1',
  'balanced-accuracy',
  'brier',
  'calibration-slope',
  'calibration-intercept',
  'predicted-to-observed',
  'alerts-per-event-caught',
];

function renderDiscriminationFigure(results: Results, measures: readonly Measure[]): Content {
  const metrics = ['auroc', 'auprc'];
  const plottedMeasures = measures.filter(
    ({ metric, value }) => metrics.includes(metric) && !Number.isNaN(value),
  );
  return renderFigure({
    id: results.getAnchorId('discrimination'),
    title: 'Discrimination',
    caption:
      'Further right is better. A line is an interval from resampling patients; where two overlap widely, this test set cannot tell the models apart.',
    panelsPerRow: 2,
    panels: groupByMetric(plottedMeasures, metrics).map(([metric, metricMeasures]) =>
      createDotPanel({
        x: { label: `${getMetricLabel(metric)} (0 to 1)`, ticks: 5 },
        dots: metricMeasures.map((measure) => ({
          ...measure,
          ...results.getModelStyle(measure.model),
          label: measure.model,
        })),
      }),
    ),
    data: selectColumns(plottedMeasures, 'model', 'metric', 'value', 'low', 'high'),
  });
}

function renderCalibrationFigure(results: Results, bins: readonly Row<typeof calibrationTable>[]): Content {
  const data = groups(bins, ({ model }) => model).flatMap(([model, modelBins]) =>
    mergeCalibrationBins(modelBins.map((bin) => ({ ...bin, predicted: bin.mean_risk }))).map((point) => ({
      model,
      ...point,
    })),
  );
  return renderFigure({
    id: results.getAnchorId('calibration'),
    title: 'Calibration',
    caption: `Test patients grouped by the risk from a model's first instance. On the diagonal, a stated risk is the true one; above it, the model
      understates risk. Groups are joined until none has 1 to 10 patients with the outcome, or without it.`,
    panelsPerRow: 3,
    panels: groups(data, ({ model }) => model).map(([model, modelBins]) =>
      createCalibrationPanel(model, [{ color: results.getModelStyle(model).color, bins: modelBins }], data),
    ),
    data,
  });
}

function renderDecisionCurveFigure(
  results: Results,
  curve: readonly Row<typeof decisionCurveTable>[],
  testSetCounts: readonly TestSetCounts[],
): Content {
  // The confusion matrix can be derived from net benefit together with specificity or sensitivity.
  const getNetBenefitPer100 = ({
    model,
    net_benefit,
    true_alerts,
    false_alerts,
    fewest_patients,
  }: (typeof curve)[number]): number => {
    const [{ records, events } = { records: 0, events: 0 }] = filterRows(testSetCounts, { model });
    const counts = [true_alerts, events - true_alerts, false_alerts, records - events - false_alerts];
    return [...counts, fewest_patients].some(isSmallCount) ? Number.NaN : Math.round(1000 * net_benefit) / 10;
  };
  const allPoints = curve.map((point) => ({
    model: point.model,
    threshold: point.threshold,
    net_benefit_per_100: getNetBenefitPer100(point),
    alert_on_all_per_100: Math.round(1000 * point.alert_all) / 10,
  }));
  const positivePoints = allPoints.filter((row) => row.net_benefit_per_100 > 0);
  const data = allPoints.filter(
    ({ threshold }) => threshold <= 0.05 + (max(positivePoints, (row) => row.threshold) ?? -1),
  );
  const models = listDistinct(data, 'model');
  const axisMax = max(data, (row) => Math.max(row.net_benefit_per_100 || 0, row.alert_on_all_per_100)) ?? 1;
  const listLinePoints = (model: string, column: 'net_benefit_per_100' | 'alert_on_all_per_100') =>
    filterRows(data, { model }).map((row) => ({
      x: row.threshold,
      value: row[column] < -axisMax / 4 ? Number.NaN : row[column],
    }));
  // The net benefit of alerting on everyone depends on prevalence, so each test set has a separate panel.
  const populations = groups(
    models,
    (model) => filterRows(testSetCounts, { model }).map(({ records, events }) => `${records} ${events}`)[0],
  );
  const createPanel = (populationModels: readonly string[]) =>
    createLinePanel({
      title: populations.length > 1 ? `On the patients of ${formatList(populationModels, 2)}` : undefined,
      x: createPercentAxis('Risk at which acting is worthwhile', { ticks: 10 }),
      y: {
        label: 'Net benefit (true alerts per 100 patients)',
        domain: [-axisMax / 4, axisMax],
        nice: false,
      },
      backgroundMarks: Plot.ruleY([0]),
      lines: [
        { ...REFERENCE_STYLE, points: listLinePoints(populationModels[0], 'alert_on_all_per_100') },
        ...populationModels.map((model) => ({
          ...results.getModelStyle(model),
          points: listLinePoints(model, 'net_benefit_per_100'),
        })),
      ],
    });
  return renderFigure({
    id: results.getAnchorId('decision-curve'),
    title: 'Decision curve',
    caption: `Find the risk at which your team would act. A model is worth using there if its line is above both alerting on
      everyone and zero, which is alerting on no one. A line has a gap where 1 to 10 patients are caught, missed, falsely alerted or spared.`,
    legend: [...createModelLegend(results, models), { label: 'alert on everyone', ...REFERENCE_STYLE }],
    panelsPerRow: populations.length > 1 ? 2 : 1,
    panels: populations.map(([, populationModels]) => createPanel(populationModels)),
    data,
  });
}

function renderComparisonsTable(
  results: Results,
  rows: readonly Row<typeof comparisonsTable>[],
  isCorrected: boolean,
): Content {
  const shareableRows = rows.filter((row) => !hasSmallClass(row));
  return renderTable({
    id: results.getAnchorId('comparisons'),
    title: 'Paired comparisons',
    caption: [
      'The first model minus the second, on the same patients. An interval that includes 0 leaves the order open.',
      isCorrected &&
        ' The differences are corrected for treatment. Where the share averted is assumed, an interval spans every assumed share.',
    ],
    rows: shareableRows as (Row<typeof comparisonsTable> & { other: string })[],
    columns: [
      { label: 'Models', renderCell: ({ model, other }) => `${model} − ${other}` },
      { label: 'Measure', isText: true, renderCell: ({ metric }) => getMetricLabel(metric) },
      {
        label: 'Difference',
        renderCell: ({ value, lower, upper }) =>
          renderEstimate({ value, low: lower, high: upper }, formatSigned),
      },
      {
        label: 'p',
        renderCell: ({ p_value }) => (p_value < 0.001 ? '<0.001' : formatThreeDecimals(p_value)),
      },
    ],
  });
}

export const loadPerformanceSection: SectionLoader = async (results) => {
  const measures = await readTestMeasures(results);
  if (filterRows(measures, { metric: 'auroc' }).length === 0) return undefined;
  const testSetCounts = await readTestSetCounts(results);
  const bins = await results.readTable(calibrationTable, getFirstInstanceFilter(calibrationTable));
  const curve = await results.readTable(decisionCurveTable);
  const operatingCurves = await results.readTable(
    operatingCurveTable,
    `"grouping" = '' AND ${getFirstInstanceFilter(operatingCurveTable)}`,
  );
  const importance = await results.readTable(importanceTable);
  const comparisons = await results.readTable(comparisonsTable, "metric IN ('auroc', 'auprc', 'brier')");
  const isCorrected = (await results.readTable(correctedComparisonsTable)).length > 0;
  const isShareable = ({ model, other }: { model: string; other?: string }): boolean =>
    !testSetCounts.some((counts) => [model, other].includes(counts.model) && hasSmallClass(counts));
  const sizes = groups(testSetCounts, ({ records }) => records).map(([records, [{ events, ...counts }]]) =>
    !isSmallCount(events) && hasSmallClass({ ...counts, events })
      ? `${formatPatientCount(records)} test records`
      : `${formatPatientCount(records)} test records (${formatPatientCount(events)} with the outcome)`,
  );
  const mainTable = {
    id: results.getAnchorId('performance-table'),
    title: 'Performance on the test split',
    caption: `Means over instances, above intervals from resampling patients. Sensitivity is the share of events that alert;
      specificity, the share of other patients who do not; precision, the share of alerts that are true.
      A figure is hidden, or given as a bound, where it would reveal a count of 1 to 10 patients.`,
  };
  const additionalTable = {
    id: results.getAnchorId('further-measures'),
    title: 'Further measures',
    caption:
      'A well-calibrated model has a slope of 1, an intercept of 0 and a ratio of 1. A lower Brier score is better.',
  };
  const undefinedAurocs = filterRows(measures, { metric: 'auroc' }).filter(({ value }) =>
    Number.isNaN(value),
  );
  const aurocText = formatList(
    filterRows(measures, { metric: 'auroc' }).flatMap(({ model, value }) =>
      Number.isNaN(value) ? [] : `${formatPercent(value)} of the time with ${model}`,
    ),
  );
  const context = {
    eventNoun: await readEventNoun(results),
    admissionsPerDay: await readAdmissionsPerDay(results),
    coverage: await readScoreCoverage(results),
    isTreated: !!(results.study.cohort as { log?: unknown } | undefined)?.log,
  };
  /** The last point of a curve has the prevalence with censoring weights. Results of release 0.1.0 have neither. */
  const getPrevalence = (model: string): number =>
    filterRows(operatingCurves, { model }).at(-1)?.precision ??
    filterRows(testSetCounts, { model }).map(({ events, records }) => events / records)[0];
  return {
    id: 'performance',
    title: 'Performance',
    question: 'How well does it predict?',
    answer:
      aurocText &&
      `Given two patients, one with the outcome and one without, the higher score goes to the right one ${aurocText}.`,
    describeModel: (model) => describeAlerts(filterRows(measures, { model }), getPrevalence(model), context),
    findings: [
      ...undefinedAurocs.map(({ model }) => createTooFewEventsFinding(model, mainTable.id)),
      ...listThresholdFindings(measures, mainTable.id),
      ...listPerformanceFindings(measures, mainTable.id).map((finding) => ({
        ...finding,
        tag: RECORDED_OUTCOMES_TAG,
      })),
    ],
    render: () => [
      html`<p>How each model does on patients that it never saw${sizes.length > 0 && `: ${formatList(sizes)}`}.${sizes.length > 1 && ' Where the patients differ, use the paired comparisons.'}</p>`,
      renderMeasuresTable(mainTable, measures, MAIN_METRICS),
      listDistinct(measures, 'model').length > 1 && renderDiscriminationFigure(results, measures),
      renderOperatingCurves(results, operatingCurves.filter(isShareable)),
      renderCalibrationFigure(results, bins),
      renderDecisionCurveFigure(results, curve, testSetCounts),
      renderImportanceFigure(results, importance.filter(isShareable)),
      renderDetails('Further measures and paired comparisons', [
        renderMeasuresTable(additionalTable, measures, [
          ...ADDITIONAL_METRICS,
          ...(results.manifest.plugins?.metrics ?? []),
        ]),
        renderComparisonsTable(results, comparisons.filter(isShareable), isCorrected),
      ]),
    ],
  };
};
