// The records that an imported model did not score, compared with those that it scored.
import { sum } from 'd3-array';
import type { CoverageRow } from '../../evaluation/report/score-coverage.ts';
import { OUTCOME_GROUPING } from '../../evaluation/score-coverage.ts';
import {
  formatHeading,
  formatPatientCount,
  formatPatientFraction,
  formatPercent,
  SUPPRESSED_LABEL,
} from '../../rendering/format.ts';
import type { Content } from '../../rendering/html.ts';
import { renderTable } from '../../rendering/table.ts';

/** Describes one model's `rows`: the fraction of unscored records and, unless it is suppressed, their event rate. */
export function describeScoreCoverage(model: string, rows: readonly CoverageRow[]): string {
  const outcomeRows = rows.filter(({ grouping }) => grouping === OUTCOME_GROUPING);
  const [recordCount, unscoredCount] = [
    sum(outcomeRows, ({ records }) => records),
    sum(outcomeRows, ({ unscored }) => unscored),
  ];
  const events = outcomeRows.find(({ position }) => position === 1);
  const fraction = formatPatientFraction(unscoredCount / recordCount, recordCount);
  const comparison =
    events && !outcomeRows.some(({ isSuppressed }) => isSuppressed)
      ? ` The outcome occurred in ${formatPercent(events.unscored / unscoredCount)} of them, and in ${formatPercent((events.records - events.unscored) / (recordCount - unscoredCount))} of the scored records.`
      : '';
  return `${model} gives no score to ${fraction === SUPPRESSED_LABEL || !events ? 'some' : fraction} of the records.${comparison}`;
}

export const renderScoreCoverage = (id: string, rows: readonly CoverageRow[]): Content =>
  renderTable({
    id,
    title: 'Records without a score',
    caption: 'Where these shares differ, the scored records do not represent the whole cohort.',
    rows,
    columns: [
      {
        label: 'Group',
        renderCell: ({ grouping, subgroup }) =>
          grouping === OUTCOME_GROUPING ? `Records ${subgroup}` : `${formatHeading(grouping)}: ${subgroup}`,
      },
      { label: 'Model', isText: true, renderCell: ({ model }) => model },
      {
        label: 'Records',
        renderCell: (row) => (row.isSuppressed ? SUPPRESSED_LABEL : formatPatientCount(row.records)),
      },
      {
        label: 'Without a score',
        renderCell: (row) =>
          row.isSuppressed ? SUPPRESSED_LABEL : formatPercent(row.unscored / row.records),
      },
    ],
  });
