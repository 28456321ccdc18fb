// Counts the training patients in each zone, which distinguishes an unresponsive model from a lack of training data.
import type { Cohort } from '../cohort/cohort.ts';
import { computeFisherPValue } from '../statistics/fisher.ts';
import type { TableRow } from '../storage/tables.ts';
import { readPresentState } from './present-state.ts';
import type { RecordAccessor } from './record-accessor.ts';
import type { zoneSupportTable } from './tables.ts';
import { isCriticalOrAdvisory, type ZonedAttribute } from './zones.ts';

const MIN_PATIENT_COUNT = 30;
const SIGNIFICANCE_LEVEL = 0.05;

/** The distinct patients of a group, and those of them who had the outcome. */
interface PatientCounts {
  readonly patients: number;
  readonly events: number;
}

/**
 * Returns a function that counts the patients of `rowIndices` whose present state is in each zone of an attribute.
 * `reference` is the group with which the critical zones are compared.
 */
export function countZonePatients(
  cohort: Cohort,
  rowIndices: Int32Array,
  accessor: RecordAccessor,
): (attribute: ZonedAttribute) => { zoneCounts: PatientCounts[]; reference: PatientCounts } {
  const { records } = cohort.batch(rowIndices);
  const countPatients = (rows: readonly number[] = []): PatientCounts => {
    const countDistinct = (selectedRows: readonly number[]): number =>
      new Set(selectedRows.map((row) => cohort.patients[row])).size;
    return { patients: countDistinct(rows), events: countDistinct(rows.filter((row) => cohort.labels[row])) };
  };
  return (attribute) => {
    const rowsByZone = Map.groupBy(
      rowIndices,
      (_, index) => readPresentState(accessor, records[index], attribute)?.zone,
    );
    // The normal zone may be empty: a node-positive cohort has no N0, and a troponin may be recorded only when raised.
    const candidates = attribute.zones.filter((zone) => !isCriticalOrAdvisory(zone) && rowsByZone.has(zone));
    return {
      zoneCounts: attribute.zones.map((zone) => countPatients(rowsByZone.get(zone))),
      reference: countPatients(rowsByZone.get(candidates.find(({ normal }) => normal) ?? candidates[0])),
    };
  };
}

/** Whether `group` has a higher event rate than `reference`, by Fisher's exact test. */
export const hasExcessRisk = (group: PatientCounts, reference: PatientCounts): boolean =>
  computeFisherPValue(group.events, group.patients, reference.events, reference.patients) <
  SIGNIFICANCE_LEVEL;

/** For each zone, counts the patients of `rowIndices` whose present state is in it, and their events. */
export function computeZoneSupport(
  cohort: Cohort,
  rowIndices: Int32Array,
  accessor: RecordAccessor,
  attributes: readonly ZonedAttribute[],
): TableRow<typeof zoneSupportTable>[] {
  const countPatients = countZonePatients(cohort, rowIndices, accessor);
  return attributes
    .filter(({ name }) => accessor.hasAttribute(name))
    .flatMap((attribute) => {
      const { zoneCounts, reference } = countPatients(attribute);
      return attribute.zones.map((zone, index) => {
        const { name, low, high, source } = zone;
        const counts = zoneCounts[index];
        const critical = isCriticalOrAdvisory(zone);
        const isSupported = reference.patients === 0 || hasExcessRisk(counts, reference);
        const support =
          counts.patients < MIN_PATIENT_COUNT
            ? 'too-few-patients'
            : isSupported
              ? 'supported'
              : 'no-excess-risk';
        return {
          attribute: attribute.name,
          zone: name,
          unit: accessor.findVariables(attribute.name)[0].variable.unit ?? null,
          low,
          high,
          critical,
          source,
          ...counts,
          support: critical ? support : null,
          counted: zone.critical,
        };
      });
    });
}
