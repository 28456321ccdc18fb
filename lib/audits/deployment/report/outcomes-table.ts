// The table that leads a scenario: what each arm's alerts achieved, and the state of its last model.
import { getMetricFormatter, getMetricLabel } from '../../../evaluation/report/metrics.ts';
import { formatExactPercent, formatOneDecimal, formatPatientCount } from '../../../rendering/format.ts';
import type { Content } from '../../../rendering/html.ts';
import { filterRows } from '../../../rendering/section.ts';
import { isSmallCount } from '../../../rendering/small-counts.ts';
import { renderEstimate, renderTable, type TableColumn } from '../../../rendering/table.ts';
import { type ArmMetric, getMitigationLabel } from './charts.ts';
import { computeTotalCount, listFinalArms, type ScenarioResults, selectFinalArms } from './findings.ts';

export function createMetricColumn(scenarioResults: ScenarioResults, metric: string): TableColumn<ArmMetric> {
  return {
    label: getMetricLabel(metric),
    renderCell({ mitigation }) {
      const [arm] = filterRows(selectFinalArms(scenarioResults, metric), { mitigation });
      return renderEstimate({ ...arm, value: arm?.mean }, getMetricFormatter(metric));
    },
  };
}

export function renderOutcomesTable(scenarioResults: ScenarioResults): Content {
  const createCountColumn = (label: string, metric: string): TableColumn<ArmMetric> => ({
    label,
    renderCell({ mitigation }) {
      const count = computeTotalCount(scenarioResults, mitigation, metric);
      return Number.isNaN(count) ? '–' : formatPatientCount(count);
    },
  });
  function formatAlertsPerOutcome({ mitigation }: ArmMetric): string {
    const [alertCount, avertedCount] = ['alerts-raised', 'outcomes-averted'].map((metric) =>
      computeTotalCount(scenarioResults, mitigation, metric),
    );
    const ratio = alertCount / avertedCount;
    return Number.isFinite(ratio) && !isSmallCount(avertedCount) ? formatOneDecimal(ratio) : '–';
  }
  return renderTable({
    id: scenarioResults.getAnchorId('outcomes-table'),
    title: `Outcomes averted and alerts raised, with ${formatExactPercent(scenarioResults.rate)} of true alerts averted`,
    caption: `Counts cover the whole time that a model is live. The price of a holdout is the outcomes that its withheld alerts would have
      averted. The last three columns are for the last model, on untreated outcomes. Two of them move its threshold to the alert rate or the
      sensitivity of a model trained before any was acted on, so they show only changes in ranking.`,
    rows: listFinalArms(scenarioResults),
    columns: [
      { label: 'Mitigation', renderCell: ({ mitigation }) => getMitigationLabel(mitigation) },
      createCountColumn('Outcomes averted', 'outcomes-averted'),
      createCountColumn('Alerts raised', 'alerts-raised'),
      { label: 'Alerts per outcome averted', renderCell: formatAlertsPerOutcome },
      createCountColumn('Outcomes caused', 'outcomes-caused'),
      createCountColumn('Price of the holdout', 'outcomes-not-averted'),
      ...['predicted-observed', 'sensitivity-at-equal-alert-rate', 'specificity-at-equal-sensitivity'].map(
        (metric) => createMetricColumn(scenarioResults, metric),
      ),
    ],
  });
}
