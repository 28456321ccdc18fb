import { groups, least } from 'd3-array';
import { listPerformanceFindings, RECORDED_OUTCOMES_TAG } from '../../../evaluation/report/findings.ts';
import { readTestMeasures } from '../../../evaluation/report/measures.ts';
import { getMetricFormatter, getMetricLabel } from '../../../evaluation/report/metrics.ts';
import { formatExactPercent, formatPercent } from '../../../rendering/format.ts';
import { type Content, html } from '../../../rendering/html.ts';
import type { Measure } from '../../../rendering/measure.ts';
import type { Row } from '../../../rendering/results.ts';
import { type Finding, filterRows, listDistinct, type SectionLoader } from '../../../rendering/section.ts';
import { renderEstimate, renderFields, renderTable } from '../../../rendering/table.ts';
import { correctedPerformanceTable } from '../tables.ts';

type CorrectedRow = Row<typeof correctedPerformanceTable>;

const METRICS = ['auroc', 'sensitivity', 'specificity', 'precision', 'event-rate', 'predicted-observed'];

const METHOD_LABELS: Readonly<Record<string, string>> = {
  recorded: 'As recorded',
  corrected: 'Corrected by the holdout',
  weighting: 'Weighted by adherence',
  assumed: 'With an assumed share averted',
};

const getMethodLabel = ({ method, assumed_rate }: CorrectedRow): string =>
  method === 'assumed' ? `If ${formatExactPercent(assumed_rate)} were averted` : METHOD_LABELS[method];

/**
 * Selects the best estimate of `metric` that the log supports. If all rates are assumed, selects the most favorable,
 * so that a finding holds under every assumption.
 */
function selectBestEstimate(rows: readonly CorrectedRow[], metric: string): CorrectedRow | undefined {
  const definedRows = filterRows(rows, { metric }).filter(({ value }) => !Number.isNaN(value));
  const [identifiedRow] = ['corrected', 'weighting'].flatMap((method) => filterRows(definedRows, { method }));
  return identifiedRow ?? least(definedRows, ({ value }) => Math.abs(Math.log(value)));
}

function listCorrectedFindings(model: string, rows: readonly CorrectedRow[], evidenceId: string): Finding[] {
  const metricNames = { auroc: 'auroc', 'predicted-observed': 'predicted-to-observed' };
  const measures = Object.entries(metricNames).flatMap(([name, metric]): Measure | [] => {
    const row = selectBestEstimate(rows, name);
    return row ? { model, metric, value: row.value, low: row.low, high: row.high } : [];
  });
  return listPerformanceFindings(measures, evidenceId).map((finding) => ({
    ...finding,
    text: html`Even allowing for treatment, ${finding.text}`,
  }));
}

const HETEROGENEITY_METRIC = 'uniform-effect-p-value';

function listHeterogeneityFindings(rows: readonly CorrectedRow[], evidenceId: string): Finding[] {
  const [row] = filterRows(rows, { metric: HETEROGENEITY_METRIC });
  if (!row) return [];
  const text = `${row.assumptions} A test of a uniform effect gives ${row.value < 0.001 ? 'p < 0.001' : `p = ${row.value.toFixed(3)}`}.`;
  if (row.value >= 0.05) return [{ tone: 'neutral', weight: 0.5, text, evidenceId }];
  return [
    {
      tone: 'doubtful',
      weight: 0.5,
      text: `${text} The corrected figures allow for that.`,
      evidenceId,
      headline: 'alerts help some patients more than others',
      action: 'Review what is done after an alert for the patients in whom it averts few outcomes.',
    },
  ];
}

export const loadCorrectedSection: SectionLoader = async (results) => {
  const unsortedRows = await results.readTable(correctedPerformanceTable);
  if (unsortedRows.length === 0) return undefined;
  const performanceRows = unsortedRows.filter(({ metric }) => metric !== HETEROGENEITY_METRIC);
  const rowsByMethod = Object.keys(METHOD_LABELS).map((method) => filterRows(performanceRows, { method }));
  const rows = rowsByMethod.flat();
  const measures = await readTestMeasures(results);
  // A metric that is suppressed on the recorded outcomes is suppressed for every method.
  const renderValue = (row: CorrectedRow): Content =>
    filterRows(measures, {
      model: row.model,
      metric: METRICS.indexOf(row.metric) < 4 ? row.metric : 'auroc',
    })[0]?.hidden ??
    renderEstimate(row, row.metric === 'event-rate' ? formatPercent : getMetricFormatter(row.metric));
  const rowsByModel = groups(rows, ({ model }) => model);
  const getTableId = (modelIndex: number): string => results.getAnchorId(`corrected-model-${modelIndex + 1}`);
  const renderModelTable = ([model, modelRows]: [string, CorrectedRow[]], modelIndex: number): Content =>
    renderTable({
      id: getTableId(modelIndex),
      title: `Recorded and corrected performance: ${model}`,
      caption: [
        'On the test split, with 95% intervals from resampling patients.',
        listDistinct(modelRows, 'reason')
          .filter(Boolean)
          .map((reason) => ` Where undefined: ${reason}`),
      ],
      rows: groups(modelRows, getMethodLabel).map(([, estimates]) => estimates),
      columns: [
        { label: 'Outcomes', renderCell: ([first]) => getMethodLabel(first) },
        ...METRICS.map((metric) => ({
          label: getMetricLabel(metric),
          renderCell: (estimates: CorrectedRow[]) => renderValue(filterRows(estimates, { metric })[0]),
        })),
      ],
    });
  return {
    id: 'corrected',
    title: 'Allowing for treatment',
    question: 'How good is it, allowing for treatment?',
    // Averted outcomes make a good model look worse, so the corrected estimates replace those on recorded outcomes.
    supersededTags: [RECORDED_OUTCOMES_TAG],
    findings: [
      {
        tone: 'neutral',
        weight: 1,
        text: 'A model was live when these outcomes were recorded, so figures on them understate a model that works.',
        evidenceId: getTableId(0),
      },
      ...listHeterogeneityFindings(unsortedRows, getTableId(0)),
      ...rowsByModel.flatMap(([model, modelRows], modelIndex) =>
        filterRows(measures, { model, metric: 'auroc' })[0]?.hidden
          ? []
          : listCorrectedFindings(model, modelRows, getTableId(modelIndex)),
      ),
    ],
    render: () => [
      html`<p>A model was live when these outcomes were recorded. Each outcome that an alert averted counts against a model that
        saw it coming, so the other sections understate a model that works. These figures estimate performance had nobody seen a score.</p>`,
      rowsByModel.map(renderModelTable),
      html`<h3>What each assumes</h3>`,
      renderFields(
        rowsByMethod.flatMap(([first]) =>
          first ? [[METHOD_LABELS[first.method], first.assumptions] as const] : [],
        ),
      ),
    ],
  };
};
