// The section on models that score repeatedly during a stay: events caught, lead time and alert rate.
import * as Plot from '@observablehq/plot';
import { groups, max } from 'd3-array';
import { createTooFewEventsFinding, listPerformanceFindings } from '../../../evaluation/report/findings.ts';
import { getUnsuppressedEstimate, readTestMeasures } from '../../../evaluation/report/measures.ts';
import { createMetricAxis, renderMeasuresTable } from '../../../evaluation/report/metrics.ts';
import { createLinePanel } from '../../../rendering/charts.ts';
import { renderFigure } from '../../../rendering/figure.ts';
import {
  formatHeading,
  formatList,
  formatMeasurement,
  formatOneDecimal,
  formatPatientCount,
  formatPercent,
  isFiniteNumber,
  SUPPRESSED_LABEL,
} from '../../../rendering/format.ts';
import { type Content, html, renderDetails } from '../../../rendering/html.ts';
import type { Measure } from '../../../rendering/measure.ts';
import { REFERENCE_STYLE } from '../../../rendering/palette.ts';
import { getFirstInstanceFilter, type Results, type Row } from '../../../rendering/results.ts';
import {
  type BriefAnswers,
  createModelLegend,
  type Finding,
  filterRows,
  listDistinct,
  type SectionLoader,
  selectColumns,
} from '../../../rendering/section.ts';
import { renderSlider } from '../../../rendering/slider.ts';
import {
  getGroupSuppressionMask,
  isSmallCount,
  revealsSmallCount,
  selectSeparatedPoints,
} from '../../../rendering/small-counts.ts';
import { renderTable } from '../../../rendering/table.ts';
import type { PredictionOptions } from '../options.ts';
import { alertCurveTable, hourlyCountsTable } from '../tables.ts';

type CurvePoint = Row<typeof alertCurveTable>;
type CountRow = Row<typeof hourlyCountsTable>;

/** Selects thresholds such that no two differ by a small count of events. The deployed threshold has priority. */
function selectShareablePoints(curve: readonly CurvePoint[]): CurvePoint[] {
  const candidates = curve
    .filter(({ events }) => !isSmallCount(events))
    .sort((a, b) => Number(b.deployed) - Number(a.deployed));
  return selectSeparatedPoints(candidates, (point) => [point.events_caught], [curve[0]?.events]).sort(
    (a, b) => a.point - b.point,
  );
}

function renderAlertCurveFigure(
  results: Results,
  allPoints: readonly CurvePoint[],
  deployedPoints: readonly CurvePoint[],
): Content {
  const models = listDistinct(allPoints, 'model');
  const maxAlertRate =
    max(filterRows(allPoints, { scorer: 'model' }), (point) => point.alerts_per_100_patient_days) ?? 0;
  const comparator = filterRows(allPoints, { model: models[0], scorer: 'news2' }).filter(
    (point) => point.alerts_per_100_patient_days <= 1.25 * maxAlertRate,
  );
  const curves = [
    { ...REFERENCE_STYLE, rows: selectShareablePoints(comparator) },
    ...models.map((model) => ({
      ...results.getModelStyle(model),
      rows: selectShareablePoints(filterRows(allPoints, { model, scorer: 'model' })),
    })),
  ];
  const createPanel = (metric: string, column: 'event_sensitivity' | 'lead_time') =>
    createLinePanel({
      x: createMetricAxis('alerts-per-100-patient-days', { zero: true }),
      y: createMetricAxis(metric, { zero: true }),
      lines: curves.map(({ rows, ...style }) => ({
        ...style,
        showDots: true,
        points: rows.map((row) => ({ x: row.alerts_per_100_patient_days, value: row[column] })),
      })),
      foregroundMarks: deployedPoints
        .filter((point) => !revealsSmallCount(point.event_sensitivity, point.events))
        .map((point) =>
          Plot.dot([point], {
            x: 'alerts_per_100_patient_days',
            y: column,
            r: 6,
            stroke: results.getModelStyle(point.model).color,
          }),
        ),
    });
  const rows = curves.flatMap((curve) => curve.rows);
  return renderFigure({
    id: results.getAnchorId('alert-curve'),
    title: 'Events caught against alert burden',
    caption: `Each dot is a threshold. Find the number of alerts that your ward could bear: the highest line there catches most.
      Thresholds that catch or miss only 1 to 10 events, or differ by so few, are left out.`,
    legend: [
      ...createModelLegend(results, models),
      ...(comparator.length > 0 ? [{ label: `NEWS2 on the stays of ${models[0]}`, ...REFERENCE_STYLE }] : []),
      { label: "the model's threshold", color: '#000', shape: 'ring' },
    ],
    panelsPerRow: 2,
    panels:
      rows.length > 0
        ? [createPanel('event-sensitivity', 'event_sensitivity'), createPanel('lead-time', 'lead_time')]
        : [],
    data: selectColumns(
      rows,
      'model',
      'scorer',
      'threshold',
      'alerts_per_100_patient_days',
      'event_sensitivity',
      'lead_time',
    ),
  });
}

function renderThresholdSlider(results: Results, curve: readonly CurvePoint[], modelIndex: number): Content {
  const steps = selectShareablePoints(curve)
    .toReversed()
    .map((point) => ({
      label: `Threshold ${point.deployed ? 'as audited' : Number(point.threshold.toPrecision(2))}`,
      isInitial: point.deployed,
      content: html`<p>It catches ${formatPercent(point.event_sensitivity)} of events, with ${formatOneDecimal(point.alerts_per_100_patient_days)} alerts a day for every 100 occupied beds.</p>`,
    }));
  return renderSlider(
    results.getAnchorId(`threshold-slider-model-${modelIndex + 1}`),
    `Fewer or more alerts from ${curve[0].model}`,
    steps,
  );
}

function renderCountsTable(results: Results, counts: readonly CountRow[]): Content {
  // The excluded and audited stays add up to a total that the cohort flow may publish.
  const exclusionsByModel = groups(
    counts.filter(({ item }) => /^stays-(?!audited)/.test(item)),
    ({ model }) => model,
  );
  const suppressedRows = new Set(
    exclusionsByModel.flatMap(([, modelCounts]) => {
      const mask = getGroupSuppressionMask(modelCounts.map(({ count }) => [count]));
      return modelCounts.filter(({ count }, index) => mask[index] && !isSmallCount(count));
    }),
  );
  const formatCountCell = (row?: CountRow): string =>
    row && suppressedRows.has(row) ? SUPPRESSED_LABEL : formatPatientCount(row?.count ?? 0);
  return renderTable({
    id: results.getAnchorId('hourly-counts'),
    title: 'Every stay and score, accounted for',
    rows: listDistinct(
      counts.filter(({ count }) => count > 0),
      'item',
    ).sort(),
    columns: [
      { label: 'Count', renderCell: formatHeading },
      ...listDistinct(counts, 'model').map((model) => ({
        label: model,
        renderCell: (item: string) => formatCountCell(filterRows(counts, { model, item })[0]),
      })),
    ],
  });
}

/** A log that covers a smaller fraction of the stays, or of their hours, understates the alert rate. */
const MIN_COVERAGE = 0.9;

function describeFraction(measure: Measure): string {
  if (measure.hidden !== SUPPRESSED_LABEL) return measure.hidden ?? formatPercent(measure.value);
  return getUnsuppressedEstimate(measure).value < 0.5 ? 'under half' : 'half or more';
}

function listModelFindings(
  results: Results,
  model: string,
  measures: readonly Measure[],
  counts: readonly CountRow[],
  { horizon }: PredictionOptions,
): Finding[] {
  const getMeasure = (metric: string): Measure =>
    filterRows(measures, { model, metric })[0] ?? { model, metric, value: Number.NaN };
  const [sensitivity, news2] = ['event-sensitivity', 'news2-event-sensitivity'].map(getMeasure);
  const [alertRate, scoredFraction] = ['alerts-per-100-patient-days', 'scored-share'].map(
    (metric) => getMeasure(metric).value,
  );
  const [modelEstimate, comparator] = [sensitivity, news2].map(getUnsuppressedEstimate);
  const findings: Finding[] = [];
  if (Number.isNaN(modelEstimate.value))
    findings.push(createTooFewEventsFinding(model, results.getAnchorId('hourly-table')));
  else {
    const missesMost = modelEstimate.value < 0.5;
    const isNews2 = results.modelEntries.some(({ name, kind }) => name === model && kind === 'news2');
    const isWorseThanNews2 = (modelEstimate.high ?? 1) < comparator.value;
    findings.push({
      tone: isWorseThanNews2 ? 'bad' : missesMost ? 'doubtful' : 'neutral',
      weight: 1 - modelEstimate.value,
      eventCount: sensitivity.eventCount,
      text: html`<b>${model}</b> alerted in the ${formatMeasurement(horizon)} hours before ${describeFraction(sensitivity)} of events, at ${formatOneDecimal(alertRate)} alerts per
        100 patient-days.${!Number.isNaN(comparator.value) && !isNews2 && ` NEWS2 catches ${describeFraction(news2)} with as many alerts.`}`,
      evidenceId: results.getAnchorId('alert-curve'),
      ...(missesMost && {
        headline: 'most events get no timely alert',
        action:
          'Choose the threshold from the curve of events caught against alert burden, with the staff who will answer the alerts.',
      }),
      ...(isWorseThanNews2 && {
        headline: 'NEWS2 catches more for the same alerts',
        action: 'Ask what the model adds before using it in place of NEWS2.',
      }),
    });
  }
  const getCount = (item: string): number => filterRows(counts, { model, item })[0]?.count ?? 0;
  const excludedEventCount = getCount('events-after-the-measurements-end');
  if (excludedEventCount > 0) {
    findings.push({
      tone: 'doubtful',
      weight: 0.6,
      text: html`The figures for <b>${model}</b> leave out ${formatPatientCount(excludedEventCount)} events that came after the cohort's measurements end.`,
      evidenceId: results.getAnchorId('hourly-counts'),
      headline: 'later events could not be judged',
      action: 'Export measurements for the whole of each stay.',
    });
  }
  const unloggedStayCount = getCount('stays-not-in-log');
  const gaps = [
    unloggedStayCount > (1 - MIN_COVERAGE) * (unloggedStayCount + getCount('stays-audited')) &&
      `${formatPatientCount(unloggedStayCount)} of the cohort's stays are not in it`,
    scoredFraction < MIN_COVERAGE &&
      `it has a score for ${formatPercent(scoredFraction)} of the times that one was due`,
  ].filter(Boolean);
  if (gaps.length === 0) return findings;
  const text = html`The log of <b>${model}</b> has gaps: ${gaps.join(', and ')}.`;
  const action =
    'Check that the log covers the same stays and period as the cohort, and that `prediction.every` is how often the model scores.';
  return [
    ...findings,
    {
      tone: 'doubtful',
      weight: 0.5,
      text,
      evidenceId: results.getAnchorId('hourly-counts'),
      action,
      headline: 'the log has gaps',
    },
  ];
}

/** `measures` are those of one model. */
function describeAlerts(measures: readonly Measure[], { horizon }: PredictionOptions): BriefAnswers {
  const [sensitivity, alertRate, patientsAlerted] = [
    'event-sensitivity',
    'alerts-per-100-patient-days',
    'patients-alerted-per-event-caught',
  ].map((metric) => filterRows(measures, { metric }).at(0));
  if (!sensitivity || !alertRate || Number.isNaN(getUnsuppressedEstimate(sensitivity).value)) return {};
  const burden = isFiniteNumber(patientsAlerted?.value)
    ? ` For each event that it catches, ${formatOneDecimal(patientsAlerted.value)} patients alert.`
    : '';
  return {
    alerts: {
      text: `It alerts in the ${formatMeasurement(horizon)} hours before ${describeFraction(sensitivity)} of events.${burden}`,
    },
    workload: {
      text: `About ${formatOneDecimal(alertRate.value)} alerts a day for every 100 occupied beds.`,
    },
  };
}

const describePopulation = ({ stays, events }: CurvePoint): string =>
  `${formatPatientCount(stays)} stays${isSmallCount(stays - events) ? '' : ` (${formatPatientCount(events)} with an event)`}`;

const ALERT_METRICS = [
  'threshold',
  'event-sensitivity',
  'news2-event-sensitivity',
  'lead-time',
  'alerts-per-100-patient-days',
  'patients-alerted-per-event-caught',
];

export const loadHourlySection: SectionLoader = async (results) => {
  const curves = await results.readTable(alertCurveTable, getFirstInstanceFilter(alertCurveTable));
  if (curves.length === 0) return undefined;
  const options = results.study.prediction as PredictionOptions;
  const models = listDistinct(curves, 'model');
  const measures = (await readTestMeasures(results)).filter(({ model }) => models.includes(model));
  const counts = await results.readTable(hourlyCountsTable);
  const alertTable = {
    id: results.getAnchorId('hourly-table'),
    title: 'What a ward would feel',
    caption:
      'Means over instances, with 95% intervals by patient. Lead time runs from the first alert within the horizon to the event. The curves below are of the first instance.',
  };
  const rankingTable = {
    id: results.getAnchorId('hourly-ranking'),
    title: 'Ranking and calibration',
    caption: `Per prediction, every score is judged by whether the event followed within the horizon. Per stay, each stay is judged by its highest
      score, however early. They answer different questions, so compare a vendor's figure only with its like.`,
  };
  return {
    id: 'hourly',
    title: 'Through the stay',
    question: 'Does it alert in time, and how often?',
    describeModel: (model) => describeAlerts(filterRows(measures, { model }), options),
    findings: [
      ...models.flatMap((model) => listModelFindings(results, model, measures, counts, options)),
      ...listPerformanceFindings(measures, rankingTable.id),
    ],
    render: () => [
      html`<p>Each model scores a patient every ${formatMeasurement(options.every)} h. An alert silences others for ${formatMeasurement(options.silence)} h, and catches an event that
        follows within ${formatMeasurement(options.horizon)} h. Judged on ${formatList(groups(curves, describePopulation).map(([stays, populationPoints]) => `${stays} for ${formatList(listDistinct(populationPoints, 'model'), 3)}`))}.</p>`,
      renderMeasuresTable(alertTable, measures, ALERT_METRICS),
      renderAlertCurveFigure(results, curves, filterRows(curves, { deployed: true })),
      models.map((model, modelIndex) =>
        renderThresholdSlider(results, filterRows(curves, { model, scorer: 'model' }), modelIndex),
      ),
      renderMeasuresTable(rankingTable, measures, [
        'auroc-per-prediction',
        'auroc-per-stay',
        'predicted-to-observed-per-prediction',
        'scored-share',
      ]),
      renderDetails('Stays and scores that were left out', renderCountsTable(results, counts)),
    ],
  };
};
