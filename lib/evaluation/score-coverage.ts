// Compares the records that an imported model did not score with those that it scored.
import type { Cohort } from '../cohort/cohort.ts';
import { defineTable, instanceLabels, type TableRow } from '../storage/tables.ts';
import { type Grouping, listSubgroups } from './subgroups.ts';

export const OUTCOME_GROUPING = '(outcome)';

/** Unscored records by outcome and by subgroup. A model that scored every eligible record has no rows. */
export const scoreCoverageTable = defineTable({
  name: 'score_coverage',
  labels: instanceLabels,
  columns: {
    grouping: 'VARCHAR',
    /** In the grouping `(outcome)`, position 1 has the event and position 2 does not. */
    position: 'INTEGER',
    subgroup: 'VARCHAR',
    records: 'INTEGER',
    unscored: 'INTEGER',
  },
  key: ['grouping', 'position'],
});

/** `scoredRows` is a subset of `eligibleRows`. Sex and age are added to `groupings`. */
export function measureScoreCoverage(
  cohort: Cohort,
  eligibleRows: Int32Array,
  scoredRows: readonly number[],
  groupings: readonly Grouping[],
): TableRow<typeof scoreCoverageTable>[] {
  if (scoredRows.length === eligibleRows.length) return [];
  const [eligibleSet, scoredSet] = [new Set(eligibleRows), new Set(scoredRows)];
  const outcomeGroups = ['with the event', 'without the event'].map((subgroup, index) => ({
    grouping: OUTCOME_GROUPING,
    position: index + 1,
    subgroup,
    rows: [...eligibleRows].filter((row) => cohort.labels[row] === 1 - index),
  }));
  return [...outcomeGroups, ...listSubgroups(cohort, groupings, true)].flatMap(
    ({ grouping, position, subgroup, rows: groupRows }) => {
      const rows = groupRows.filter((row) => eligibleSet.has(row));
      const unscored = rows.filter((row) => !scoredSet.has(row)).length;
      return rows.length > 0 ? { grouping, position, subgroup, records: rows.length, unscored } : [];
    },
  );
}
