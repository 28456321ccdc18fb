import { groups } from 'd3-array';
import { getMetricFormatter, getMetricLabel } from '../../../evaluation/report/metrics.ts';
import { createDotPanel, createLinePanel, createPercentAxis } from '../../../rendering/charts.ts';
import { renderFigure } from '../../../rendering/figure.ts';
import {
  formatName,
  formatPercent,
  formatPercentagePoints,
  formatSigned,
  SUPPRESSED_LABEL,
} from '../../../rendering/format.ts';
import { type Content, html, renderDetails } from '../../../rendering/html.ts';
import { getSeriesStyle, REFERENCE_STYLE } from '../../../rendering/palette.ts';
import type { Results, Row } from '../../../rendering/results.ts';
import {
  type Finding,
  filterRows,
  listDistinct,
  type SectionLoader,
  selectColumns,
} from '../../../rendering/section.ts';
import { isSmallCount, revealsSmallCount } from '../../../rendering/small-counts.ts';
import { renderEstimate, renderTable } from '../../../rendering/table.ts';
import { repairFrontierTable } from '../../../repair/frontier.ts';
import { repairComparisonTable, repairTradeOffTable } from '../tables.ts';
import { renderFrontierFigure } from './frontier.ts';

type MetricChange = Row<typeof repairComparisonTable> & { readonly hidden: boolean };

/** In display order. */
const SCOPE_LABELS: Readonly<Record<string, (name: string) => string>> = {
  used: () => 'Families used',
  unused: () => 'Families not used',
  suite: (name) => `Suite: ${name}`,
  'left-out': (name) => `Left out: ${formatName(name)}`,
  patients: () => 'Real test patients',
  'critical-patients': () => 'Real patients in a critical zone',
};

const getScopeLabel = ({ scope, name }: { scope: string; name: string }): string =>
  Object.hasOwn(SCOPE_LABELS, scope) ? SCOPE_LABELS[scope](name) : SCOPE_LABELS.suite(scope);

function dependsOnSmallCount({
  scope,
  metric,
  before,
  after,
  records,
  events,
}: Row<typeof repairComparisonTable>): boolean {
  if (!scope.endsWith('patients')) return false;
  const denominator = { sensitivity: events, 'event-sensitivity': events, 'alert-rate': records }[metric];
  return (
    isSmallCount(events) ||
    isSmallCount(records - events) ||
    (!!denominator && [before, after].some((fraction) => revealsSmallCount(fraction, denominator)))
  );
}

/** Whether the alerts less the events caught leave a small count of false alerts, or of true negatives. */
function revealsFalseAlerts(
  alertRate: Row<typeof repairComparisonTable>,
  sensitivity: Row<typeof repairComparisonTable>,
): boolean {
  const { records, events } = alertRate;
  return (['before', 'after'] as const).some((side) => {
    const falseAlertCount = alertRate[side] * records - sensitivity[side] * events;
    return revealsSmallCount(falseAlertCount / (records - events), records - events);
  });
}

function markSuppressedRows(rows: readonly Row<typeof repairComparisonTable>[]): MetricChange[] {
  const scopeOrder = Object.keys(SCOPE_LABELS);
  return rows
    .map((row) => {
      const { model, threshold, scope } = row;
      // A suppressed sensitivity could be derived from the alert rate and specificity.
      const derivableRows =
        row.metric === 'alert-rate'
          ? filterRows(rows, { model, threshold, scope, metric: 'sensitivity' })
          : [];
      const hidden =
        [row, ...derivableRows].some(dependsOnSmallCount) ||
        derivableRows.some((sensitivity) => revealsFalseAlerts(row, sensitivity));
      return { ...row, hidden };
    })
    .sort((a, b) => scopeOrder.indexOf(a.scope) - scopeOrder.indexOf(b.scope));
}

function renderCaughtFigure(results: Results, changes: readonly MetricChange[]): Content {
  const caught = filterRows(changes, { metric: 'critical-caught', threshold: 'own' }).filter(
    ({ after }) => !Number.isNaN(after),
  );
  return renderFigure({
    id: results.getAnchorId('repair-caught'),
    title: 'Critical cases caught, before and after',
    caption: `A ring is the model before, and a dot the same model after. Gains on families used in the repair are to be expected;
      an offset or a guard responds to its own zones by construction. The other families come from another generator, or change other attributes.`,
    legend: [
      { label: 'before', color: REFERENCE_STYLE.color, shape: 'ring' },
      { label: 'after', color: REFERENCE_STYLE.color, shape: 'dot' },
    ],
    panelsPerRow: 2,
    panels: groups(caught, ({ model }) => model).map(([model, modelRows]) =>
      createDotPanel({
        title: `${model} (${modelRows[0].method})`,
        x: createPercentAxis('Critical cases caught', { domain: [0, 1] }),
        dots: modelRows.flatMap((row) => [
          { label: getScopeLabel(row), value: row.before, color: REFERENCE_STYLE.color, hollow: true },
          { label: getScopeLabel(row), value: row.after, color: results.getModelStyle(model).color },
        ]),
      }),
    ),
    data: selectColumns(caught, 'model', 'method', 'scope', 'name', 'before', 'after'),
  });
}

function renderChangeTable(results: Results, changes: readonly MetricChange[], modelIndex: number): Content {
  const { model, method } = changes[0];
  const formatValue = (row: MetricChange | undefined, side: 'before' | 'after'): string =>
    row ? (row.hidden ? SUPPRESSED_LABEL : getMetricFormatter(row.metric)(row[side])) : '–';
  const renderDifference = (row: MetricChange): Content =>
    row.hidden
      ? SUPPRESSED_LABEL
      : renderEstimate(
          { value: row.difference, low: row.lower, high: row.upper },
          getMetricFormatter(row.metric) === formatPercent ? formatPercentagePoints : formatSigned,
        );
  const table = renderTable({
    id: results.getAnchorId(`repair-table-model-${modelIndex + 1}`),
    title: `Before and after: ${model} (${method})`,
    caption: [
      'Intervals are paired. The last column moves the threshold until as many real patients alert as before, so that no catch is bought with more alerts.',
      filterRows(changes, { threshold: 'equal-alert-rate' }).length === 0 &&
        ' Here no threshold gives so few alerts, because of tied scores or a guard’s own alerts.',
      method === 'guard' &&
        " Under a guard, “before” is the model's own alerts, and the change is what the rules add.",
      method === 'offset' &&
        ' AUROC, AUPRC and alerts follow the priority. The risk, and so its calibration, is unchanged.',
    ],
    rows: filterRows(changes, { threshold: 'own' }),
    columns: [
      { label: 'Judged on', renderCell: getScopeLabel },
      { label: 'Measure', isText: true, renderCell: ({ metric }) => getMetricLabel(metric) },
      { label: 'Before', renderCell: (row) => formatValue(row, 'before') },
      { label: 'After', renderCell: (row) => formatValue(row, 'after') },
      { label: 'Change', renderCell: renderDifference },
      {
        label: 'After, at an equal alert rate',
        renderCell: ({ scope, name, metric }) =>
          formatValue(
            filterRows(changes, { scope, name, metric, threshold: 'equal-alert-rate' })[0],
            'after',
          ),
      },
    ],
  });
  return modelIndex === 0 ? table : renderDetails(`The same table for ${model}`, table);
}

function renderTradeOffFigure(
  results: Results,
  allRows: readonly Row<typeof repairTradeOffTable>[],
): Content {
  const scopes = ['used', 'unused', 'patients'];
  const rows = allRows.filter(
    ({ scope, caught, records }) =>
      scopes.includes(scope) && !(scope === 'patients' && revealsSmallCount(caught, records)),
  );
  const getLineStyle = (scope: string, side: string) => ({
    color: getSeriesStyle(scopes.indexOf(scope)).color,
    dash: side === 'before' ? REFERENCE_STYLE.dash : undefined,
  });
  return renderFigure({
    id: results.getAnchorId('repair-trade-off'),
    title: 'What each alert rate would catch',
    caption:
      'Each line follows the threshold down. A repair helps where its solid line is above the dashed one, and harms where real events fall below it.',
    legend: [
      ...scopes.map((scope) => ({
        label: scope === 'patients' ? 'Real events' : SCOPE_LABELS[scope](''),
        ...getLineStyle(scope, 'after'),
      })),
      { label: 'before the repair', ...REFERENCE_STYLE },
    ],
    panelsPerRow: 2,
    panels: groups(rows, ({ model }) => model).map(([model, modelRows]) =>
      createLinePanel({
        title: model,
        x: createPercentAxis('Real patients alerted'),
        y: createPercentAxis('Caught', { domain: [0, 1] }),
        lines: groups(modelRows, ({ scope, side }) => `${scope} ${side}`).map(([, line]) => ({
          ...getLineStyle(line[0].scope, line[0].side),
          points: line.map(({ alert_rate, caught }) => ({ x: alert_rate, value: caught })),
        })),
      }),
    ),
    data: selectColumns(rows, 'model', 'side', 'scope', 'alert_rate', 'caught'),
  });
}

/** The finding's tone is `good` only if the lower bound of the gain exceeds this. */
const MIN_REPAIR_GAIN = 0.1;
/** The finding's tone is `doubtful` if the whole interval shows a larger loss of sensitivity than this. */
const MAX_SENSITIVITY_LOSS = 0.05;

/** Only `offset` has a `strength`, and resampling has no `attributes`. */
function getCostlyRepairAction(method: string): string {
  const cause = 'Critical patients displace patients who have the outcome.';
  if (method === 'offset')
    return `${cause} List fewer \`attributes\` in the repair, lower its \`strength\`, or raise the alert rate.`;
  return method === 'cases' || method === 'monotone'
    ? `${cause} List fewer \`attributes\` in the repair, or raise the alert rate.`
    : 'Remove a change that catches fewer real events, or raise the alert rate.';
}

const formatChange = ({ before, after, metric }: MetricChange): string =>
  `from ${getMetricFormatter(metric)(before)} to ${getMetricFormatter(metric)(after)}`;

function listRepairFindings(
  results: Results,
  changes: readonly MetricChange[],
  modelIndex: number,
): Finding[] {
  const findChange = (scope: string, metric: string, name = ''): MetricChange | undefined =>
    filterRows(changes, { threshold: 'own', scope, metric, name, hidden: false }).find(
      ({ after }) => !Number.isNaN(after),
    );
  const describeChanges = (entries: readonly (readonly [MetricChange | undefined, string])[]): string =>
    new Intl.ListFormat('en-GB').format(
      entries.flatMap(([change, subject]) => (change ? `${subject} ${formatChange(change)}` : [])),
    );
  const { model, method } = changes[0];
  const hasRules = method === 'offset' || method === 'guard';
  const [criticalPatients, transplants] = [
    findChange('critical-patients', 'alert-rate'),
    findChange('suite', 'critical-caught', 'transplant'),
  ];
  const [used, unused] = [findChange('used', 'critical-caught'), findChange('unused', 'critical-caught')];
  const syntheticCases = transplants ? undefined : hasRules ? used : (unused ?? used);
  const gain = transplants ?? syntheticCases ?? criticalPatients;
  const sensitivity = findChange('patients', 'sensitivity') ?? findChange('patients', 'event-sensitivity');
  const price = describeChanges([
    [sensitivity, 'the events caught'],
    [findChange('patients', 'auroc'), 'AUROC'],
    [findChange('patients', 'alert-rate'), 'the alert rate'],
    [findChange('patients', 'alerts-per-100-patient-days'), 'the alerts per 100 patient-days'],
  ]);
  const response = describeChanges([
    [criticalPatients, 'the real critical patients alerted'],
    [transplants, 'the transplanted episodes caught'],
    [
      syntheticCases,
      syntheticCases === unused
        ? 'the synthetic cases caught in the families that it did not use'
        : 'the synthetic cases caught like those it was repaired with',
    ],
  ]);
  const isCostly = (sensitivity?.upper ?? 0) < -MAX_SENSITIVITY_LOSS;
  const subject = html`For <b>${model}</b>, <i>${method}</i>`;
  const baseFinding = {
    weight: 1 + (gain?.difference ?? 0),
    evidenceId: results.getAnchorId(`repair-table-model-${modelIndex + 1}`),
  };
  // The cost is a separate finding, so that it never carries the tone of the gain.
  const costFinding: Finding = {
    ...baseFinding,
    ...(isCostly ? { tone: 'doubtful', action: getCostlyRepairAction(method) } : { tone: 'neutral' }),
    text: html`${subject} changes, on real patients, ${price}.`,
  };
  const gainFinding: Finding = {
    ...baseFinding,
    tone: !isCostly && !hasRules && gain && gain.lower > MIN_REPAIR_GAIN ? 'good' : 'neutral',
    text: html`${subject} ${hasRules && 'responds to its own zones by construction, which '}takes ${response}.`,
  };
  return [...(price ? [costFinding] : []), ...(response ? [gainFinding] : [])];
}

export const loadRepairSection: SectionLoader = async (results) => {
  const changes = markSuppressedRows(await results.readTable(repairComparisonTable));
  if (changes.length === 0) return undefined;
  const tradeOffs = await results.readTable(repairTradeOffTable);
  const frontier = await results.readTable(repairFrontierTable);
  const rowsByModel = listDistinct(changes, 'model').map((model) => filterRows(changes, { model }));
  return {
    id: 'repair',
    title: 'Repair',
    question: 'What does a repair gain and cost?',
    findings: rowsByModel.flatMap((modelRows, modelIndex) =>
      listRepairFindings(results, modelRows, modelIndex),
    ),
    render: () => [
      html`<p>Each model beside itself without its repair or resampling. Passing synthetic cases is not clinical validation, so the effect on real patients is shown too.</p>`,
      renderFrontierFigure(results, frontier),
      renderCaughtFigure(results, changes),
      renderTradeOffFigure(results, tradeOffs),
      rowsByModel.map((modelRows, modelIndex) => renderChangeTable(results, modelRows, modelIndex)),
    ],
  };
};
