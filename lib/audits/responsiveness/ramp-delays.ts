// Scores ramps repeatedly over time, to measure the delay from the first critical value to the first alert.
import { groups, median, range, sort } from 'd3-array';
import type { Predictor } from '../../learners/predictor.ts';
import type { ExecutionContext } from '../../storage/execution-context.ts';
import type { TableRow } from '../../storage/tables.ts';
import { type CaseFamily, type CaseSet, getZones } from '../../test-cases/case-set.ts';
import { generateCases, selectCasesForPredictor } from '../../test-cases/generate.ts';
import { computeRampLevel, getHourlyTimes } from '../../test-cases/measurements.ts';
import type { ResponsivenessOptions } from '../../test-cases/options.ts';
import { createRecordTruncator } from '../../test-cases/record-accessor.ts';
import { getCaseResponse, ResponseAccumulator } from '../../test-cases/score.ts';
import { type CaseSpec, getZonedAttribute, type Ramp } from '../../test-cases/suites/suite.ts';
import { findZone, type ZonedAttribute } from '../../test-cases/zones.ts';
import type { rampDelaysTable, rampPathsTable } from './tables.ts';

export interface RampTimings {
  readonly paths: TableRow<typeof rampPathsTable>[];
  readonly delays: TableRow<typeof rampDelaysTable>[];
}

const getTargetValue = ({ coordinates = [] }: CaseSpec): number => coordinates[0];

/** Keeps one ramp of each shape into each zone: the one of median severity. */
function selectMedianRamps(family: CaseFamily, { normal }: ZonedAttribute): CaseFamily {
  const caseSpecs = groups(family.caseSpecs, ({ zone, ramp }) => `${zone} ${ramp?.shape}`).map(
    ([, zoneSpecs]) =>
      sort(zoneSpecs, (spec) => Math.abs(getTargetValue(spec) - normal))[zoneSpecs.length >> 1],
  );
  return { ...family, caseSpecs };
}

/** Returns no rows for a model with tabular input, or for one that can score only exported cases. */
export async function measureRampDelays(
  caseSet: CaseSet,
  predictor: Predictor,
  { timed_seeds, every }: ResponsivenessOptions['ramp'],
  { reportProgress }: ExecutionContext = {},
): Promise<RampTimings> {
  const timings: RampTimings = { paths: [], delays: [] };
  if (predictor.internals?.encoder.encoding.shape === 'table' || predictor.fixedCases) return timings;
  const [windowHours, zones, { threshold }] = [caseSet.layout.hours, getZones(caseSet), predictor];
  const baseRecordIndices = caseSet.pools.healthy.slice(0, timed_seeds);
  const families = selectCasesForPredictor(caseSet, predictor).families.filter(
    ({ suite }) => suite === 'ramp' && baseRecordIndices.length > 0,
  );
  const scoringHours = range(windowHours, 0, -every).reverse();

  for (const [familyIndex, fullFamily] of families.entries()) {
    const attribute = getZonedAttribute(zones, fullFamily.name);
    const family = selectMedianRamps(fullFamily, attribute);
    const cases = [
      ...generateCases({
        ...caseSet,
        pools: { ...caseSet.pools, healthy: baseRecordIndices },
        families: [family],
      }),
    ];
    const ramps = family.caseSpecs.map((spec) => {
      const ramp = spec.ramp as Ramp;
      const getLevel = (hour: number): number =>
        computeRampLevel(ramp, attribute.normal, getTargetValue(spec), hour / windowHours);
      const labels = { attribute: family.name, zone: spec.zone, shape: ramp.shape };
      return { labels, getLevel, start: ramp.from * windowHours, firstAlerts: new Map<string, number>() };
    });

    for (const hour of scoringHours) {
      const startedCases = cases.filter(({ specIndex }) => specIndex < 0 || ramps[specIndex].start <= hour);
      if (startedCases.length === baseRecordIndices.length) continue;
      const records = startedCases.map(({ record }) => record).map(createRecordTruncator(hour));
      const predictions = await predictor.predict({ layout: caseSet.layout, records });
      const accumulators = ramps.map(() => new ResponseAccumulator());
      let control = getCaseResponse(predictions, 0, threshold);
      startedCases.forEach(({ specIndex, group: { baseRecord } }, rowIndex) => {
        const response = getCaseResponse(predictions, rowIndex, threshold);
        if (specIndex < 0) control = response;
        else accumulators[specIndex].addCase(response, control);
        const firstAlerts = ramps[specIndex]?.firstAlerts;
        if (response.alerts && !control.alerts && !firstAlerts.has(baseRecord.id))
          firstAlerts.set(baseRecord.id, hour);
      });
      ramps.forEach(({ labels, getLevel }, specIndex) => {
        // The latest measurement is half an hour old.
        if (accumulators[specIndex].baseRecordCount > 0)
          timings.paths.push({
            ...labels,
            hour,
            value: getLevel(hour - 0.5),
            ...accumulators[specIndex].getMeans(),
          });
      });
      reportProgress?.(familyIndex / families.length);
    }

    for (const { labels, getLevel, firstAlerts } of ramps) {
      const criticalHour =
        getHourlyTimes(windowHours).find((hour) => findZone(attribute, getLevel(hour)).critical) ??
        windowHours;
      // The delay counts from the first scoring time at which the model could have alerted.
      const firstScoringHour = scoringHours.find((hour) => hour >= criticalHour) ?? windowHours;
      timings.delays.push({
        ...labels,
        critical_hour: criticalHour,
        seeds: baseRecordIndices.length,
        caught: firstAlerts.size / baseRecordIndices.length,
        median_hours: median(firstAlerts.values(), (hour) => hour - firstScoringHour) ?? null,
      });
    }
  }
  return timings;
}
