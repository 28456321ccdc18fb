// A cohort's zones: the fixed zones, and the laboratory zones that its training patients support.
import type { Cohort } from '../cohort/cohort.ts';
import { queryRows } from '../storage/database.ts';
import { withEarlierResults } from '../storage/earlier-results.ts';
import { RecordAccessor } from './record-accessor.ts';
import { responsivenessMetricsTable } from './tables.ts';
import { countZonePatients, hasExcessRisk } from './zone-support.ts';
import {
  loadLaboratoryZones,
  loadZones,
  type ZonedAttribute,
  type ZoneSettings,
  type Zones,
} from './zones.ts';

export type ZoneReference = { readonly attribute: string; readonly zone: string };

/** Lists the zones that count in the results database at `path`. */
export const readCountedZones = (path: string): Promise<ZoneReference[]> =>
  withEarlierResults(path, [responsivenessMetricsTable], (database) =>
    queryRows<ZoneReference>(
      database,
      'SELECT DISTINCT attribute, zone FROM responsiveness_metrics WHERE advisory IS NOT true',
    ),
  );

/**
 * Loads the zones of `loadZones`, and those of the laboratory values that `cohort` has. A laboratory zone is critical
 * only if it has an excess risk among `trainingRows` or, in a re-audit, if it is among the `baselineZones`; otherwise
 * it is advisory.
 */
export function loadCohortZones(
  settings: ZoneSettings,
  cohort: Cohort,
  trainingRows: Int32Array,
  baselineZones?: readonly ZoneReference[],
): Zones {
  const { laboratory_zones: rule = 'excess-risk' } = settings;
  const zones = loadZones(settings);
  if (rule === 'none') return zones;
  const accessor = new RecordAccessor(cohort.layout);
  // A column that has only the attribute's name has an unknown unit.
  const attributes = loadLaboratoryZones().filter(
    ({ name }) => !zones.has(name) && accessor.findVariables(name)[0]?.variable.attribute === name,
  );
  if (attributes.length === 0) return zones;
  const countPatients = countZonePatients(cohort, trainingRows, accessor);
  const applyRule = (attribute: ZonedAttribute): ZonedAttribute => {
    if (rule === 'all') return attribute;
    const { zoneCounts, reference } = countPatients(attribute);
    const isCounted = (name: string, index: number): boolean =>
      baselineZones?.some((counted) => counted.attribute === attribute.name && counted.zone === name) ??
      hasExcessRisk(zoneCounts[index], reference);
    return {
      ...attribute,
      zones: attribute.zones.map((zone, index) =>
        zone.critical && !isCounted(zone.name, index)
          ? { ...zone, critical: false, advisory: true, expected: null }
          : zone,
      ),
    };
  };
  return new Map([
    ...zones,
    ...attributes.map((attribute) => [attribute.name, applyRule(attribute)] as const),
  ]);
}
