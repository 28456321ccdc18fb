// Shareable counts of unscored records, and alert rates that count those records as raising no alert.
import { groups } from 'd3-array';
import type { Results, Row } from '../../rendering/results.ts';
import { filterRows } from '../../rendering/section.ts';
import { getGroupSuppressionMask } from '../../rendering/small-counts.ts';
import { OUTCOME_GROUPING, scoreCoverageTable } from '../score-coverage.ts';
import type { AlertRates } from './pictogram.ts';

export type CoverageRow = Row<typeof scoreCoverageTable> & { readonly isSuppressed: boolean };

export async function readScoreCoverage(results: Results): Promise<CoverageRow[]> {
  const rows = await results.readTable(scoreCoverageTable);
  return groups(rows, ({ model, grouping }) => JSON.stringify([model, grouping])).flatMap(([, groupRows]) => {
    const mask = getGroupSuppressionMask(groupRows.map((row) => [row.unscored, row.records - row.unscored]));
    return groupRows.map((row, index) => ({ ...row, isSuppressed: mask[index] }));
  });
}

interface AdmissionRates extends AlertRates {
  readonly alertRate: number;
  /** Says whether unscored records are included. Absent if the model scored every record. */
  readonly coverageNote?: string;
}

/**
 * Converts `rates` among scored records to rates among all records. `coverage` has one model's rows. If its counts by
 * outcome are suppressed, `rates` are returned unchanged, since the two versions together would reveal those counts.
 */
export function includeUnscoredRecords(
  rates: AdmissionRates,
  coverage: readonly CoverageRow[],
): AdmissionRates {
  const outcomeRows = filterRows(coverage, { grouping: OUTCOME_GROUPING });
  if (outcomeRows.length === 0) return rates;
  const [eventCoverage, nonEventCoverage] = [1, 2].map(
    (position) => filterRows(outcomeRows, { position }).map((row) => 1 - row.unscored / row.records)[0],
  );
  if (outcomeRows.some(({ isSuppressed }) => isSuppressed) || !(eventCoverage * nonEventCoverage > 0))
    return { ...rates, coverageNote: 'These figures omit patients with no score, who never alert.' };
  const eventWeight = rates.prevalence / eventCoverage;
  const totalWeight = eventWeight + (1 - rates.prevalence) / nonEventCoverage;
  return {
    prevalence: eventWeight / totalWeight,
    sensitivity: rates.sensitivity * eventCoverage,
    specificity: 1 - (1 - rates.specificity) * nonEventCoverage,
    alertRate: rates.alertRate / totalWeight,
    coverageNote: 'These figures include patients with no score, who never alert.',
  };
}
