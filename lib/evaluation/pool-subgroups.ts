// Pools small subgroups before any estimate is computed, so that no result carries their name, count or verdict.
import { greatest, groups, least } from 'd3-array';
import { isSmallCount, MAX_SMALL_COUNT } from '../rendering/small-counts.ts';
import type { Subgroup } from './subgroups.ts';

/** The name of the subgroup that consists of pooled subgroups only. */
export const POOLED_SUBGROUP = '(smaller groups)';
/** Follows the name of a subgroup that includes a pool which is still small. */
export const POOLED_SUFFIX = ' and smaller groups';

/** A rate over fewer patients has a small numerator or complement, so it is suppressed unless it is 0 or 1. */
const MIN_RATE_DENOMINATOR = 2 * (MAX_SMALL_COUNT + 1);

/** The records on which one model is evaluated. */
export interface EvaluatedRecords {
  /** The label of each evaluated cohort row. */
  readonly labelByRow: ReadonlyMap<number, number>;
  /** The patient of each cohort row. */
  readonly patients: Int32Array;
}

/** Counts the distinct patients of `subgroups` in each class. */
function countPatientsByClass(
  subgroups: readonly Subgroup[],
  { labelByRow, patients }: EvaluatedRecords,
): number[] {
  const patientsByClass = [new Set<number>(), new Set<number>()];
  for (const { rows } of subgroups)
    for (const row of rows) patientsByClass[labelByRow.get(row) as number].add(patients[row]);
  return patientsByClass.map(({ size }) => size);
}

const mergeRows = (subgroups: readonly Subgroup[]): number[] =>
  subgroups.flatMap(({ rows }) => rows).sort((a, b) => a - b);

/** Selects the subgroup that absorbs `pool`: the nearest if they are ordered, else the largest, which changes least. */
function selectAbsorbingSubgroup(candidates: readonly Subgroup[], pool: readonly Subgroup[]): Subgroup {
  const getSize = ({ rows }: Subgroup): number => rows.length;
  const { isOrdered, position } = greatest(pool, getSize) as Subgroup;
  const orderedCandidates = candidates.filter((candidate) => isOrdered && candidate.isOrdered);
  return (
    least(orderedCandidates, (candidate) => Math.abs(candidate.position - position)) ??
    (greatest(candidates, getSize) as Subgroup)
  );
}

/** `subgroups` partition the evaluated records. Returns no subgroup if none is large enough to be named. */
function poolGrouping(subgroups: readonly Subgroup[], records: EvaluatedRecords): Subgroup[] {
  const isSmall = (members: readonly Subgroup[]): boolean =>
    countPatientsByClass(members, records).some(isSmallCount);
  const smallSubgroups = subgroups.filter((subgroup) => isSmall([subgroup]));
  const undersizedSubgroups = subgroups.filter((subgroup) =>
    countPatientsByClass([subgroup], records).some((count) => count > 0 && count < MIN_RATE_DENOMINATOR),
  );
  // A subgroup that could be named is pooled only with another such, and only to show a larger subgroup's rates.
  const pool =
    undersizedSubgroups.length - smallSubgroups.length > 1 && undersizedSubgroups.length < subgroups.length
      ? undersizedSubgroups
      : smallSubgroups;
  const namedSubgroups = subgroups.filter((subgroup) => !pool.includes(subgroup));
  if (pool.length === 0 || namedSubgroups.length === 0) return namedSubgroups;
  if (!isSmall(pool)) {
    const { grouping, position } = subgroups.at(-1) as Subgroup;
    const rows = mergeRows(pool);
    return [...namedSubgroups, { grouping, subgroup: POOLED_SUBGROUP, position: position + 1, rows }];
  }
  // Omitting a small pool would not hide it, because subtraction from the totals gives its counts.
  const candidates = namedSubgroups.filter((subgroup) => !isSmall([subgroup, ...pool]));
  if (candidates.length === 0) return [];
  const absorbingSubgroup = selectAbsorbingSubgroup(candidates, pool);
  return namedSubgroups.map((subgroup) =>
    subgroup === absorbingSubgroup
      ? { ...subgroup, subgroup: subgroup.subgroup + POOLED_SUFFIX, rows: mergeRows([subgroup, ...pool]) }
      : subgroup,
  );
}

/**
 * Restricts `subgroups` to the evaluated records, and pools them until none has 1 to 10 patients in either class.
 * The result does not depend on scores, so it is the same for every instance of a model.
 */
export function poolSubgroups(subgroups: readonly Subgroup[], records: EvaluatedRecords): Subgroup[] {
  const evaluatedSubgroups = subgroups
    .map((subgroup) => ({ ...subgroup, rows: subgroup.rows.filter((row) => records.labelByRow.has(row)) }))
    .filter(({ rows }) => rows.length > 0);
  return groups(evaluatedSubgroups, ({ grouping }) => grouping)
    .flatMap(([, members]) => poolGrouping(members, records))
    .map(({ isOrdered, ...subgroup }) => subgroup);
}
