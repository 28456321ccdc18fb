// Measures how often a model alerts on real test patients who are critical at the end of the window.
import { sum } from 'd3-array';
import type { Cohort } from '../../cohort/cohort.ts';
import { createEvaluationSet, createResampler, type UnitWeights } from '../../evaluation/evaluation-set.ts';
import { getPriorities, type Predictor } from '../../learners/predictor.ts';
import { computeBoundaryInterval, computePercentileInterval } from '../../statistics/bootstrap.ts';
import type { ExecutionContext } from '../../storage/execution-context.ts';
import type { TableRow } from '../../storage/tables.ts';
import { readPresentState } from '../../test-cases/present-state.ts';
import { RecordAccessor } from '../../test-cases/record-accessor.ts';
import { CONFIDENCE } from '../../test-cases/result-sums.ts';
import type { criticalPatientsTable } from '../../test-cases/tables.ts';
import { isCriticalOrAdvisory, type ZonedAttribute } from '../../test-cases/zones.ts';

export interface CriticalPatientsInput {
  readonly cohort: Cohort;
  /** The test rows. */
  readonly rowIndices: Int32Array;
  readonly attributes: readonly ZonedAttribute[];
  readonly seed: number;
}

export type CriticalPatientsRow = TableRow<typeof criticalPatientsTable>;

interface CriticalGroup {
  readonly attribute: string;
  readonly zone: string;
  readonly counted: boolean;
  readonly rows: Set<number>;
}

function listCriticalGroups({ cohort, rowIndices, attributes }: CriticalPatientsInput): CriticalGroup[] {
  const accessor = new RecordAccessor(cohort.layout);
  const { records } = cohort.batch(rowIndices);
  const groups = new Map<string, CriticalGroup>();
  for (const attribute of attributes.filter(({ name }) => accessor.hasAttribute(name))) {
    records.forEach((record, index) => {
      const zone = readPresentState(accessor, record, attribute)?.zone;
      if (!zone || !isCriticalOrAdvisory(zone)) return;
      const levels = [
        // Sedation keeps a fifth of ICU patients at a low GCS, and they would outnumber the other critical patients.
        zone.critical && attribute.group !== 'consciousness' && ['all', 'all'],
        zone.critical && [attribute.name, 'all'],
        [attribute.name, zone.name],
      ];
      for (const level of levels.filter((candidate) => candidate !== false))
        groups
          .getOrInsertComputed(JSON.stringify(level), () => ({
            attribute: level[0],
            zone: level[1],
            counted: zone.critical,
            rows: new Set(),
          }))
          .rows.add(rowIndices[index]);
    });
  }
  return [...groups.values()];
}

/** Returns a row for each critical zone in which a test patient ends the window, and the pooled rows. */
export async function scoreCriticalPatients(
  input: CriticalPatientsInput,
  instances: readonly Predictor[],
  { reportProgress }: ExecutionContext = {},
): Promise<CriticalPatientsRow[]> {
  const { cohort, seed } = input;
  const groups = listCriticalGroups(input);
  const criticalRows = [...new Set(groups.flatMap(({ rows }) => [...rows]))];
  if (criticalRows.length === 0) return [];
  const alertCounts = new Int32Array(cohort.size);
  for (const predictor of instances) {
    const priorities = getPriorities(await predictor.predict(cohort.batch(criticalRows)));
    for (const [index, row] of criticalRows.entries())
      alertCounts[row] += Number(priorities[index] >= predictor.threshold);
    reportProgress?.(0);
  }
  const settings = { resamples: 1000, confidence: CONFIDENCE, seed: [seed, 'critical-patients'] };
  const samples = groups.map(({ rows: rowSet, ...labels }) => {
    const rows = [...rowSet];
    const resampler = createResampler(createEvaluationSet(cohort, rows));
    const computeAlertRate = (weights: UnitWeights): number =>
      sum(resampler.units, (unit, index) => weights[unit] * (alertCounts[rows[index]] / instances.length)) /
      sum(resampler.units, (unit) => weights[unit]);
    return { labels, rows, resampler, computeAlertRate, resampledValues: [] as number[] };
  });
  // Under censoring, all groups use the same resamples, so that the censoring model is estimated once for each.
  for (const batch of cohort.censoring ? [samples] : samples.map((sample) => [sample])) {
    for (const weights of batch[0].resampler.generateWeights(settings)) {
      for (const { computeAlertRate, resampledValues } of batch)
        resampledValues.push(computeAlertRate(weights));
      reportProgress?.(1);
    }
  }
  return samples.map(({ labels, rows, resampler, computeAlertRate, resampledValues }) => {
    const patients = new Set(rows.map((row) => cohort.patients[row])).size;
    const value = computeAlertRate(resampler.fullSampleWeights);
    const [lower, upper] =
      value === 0 || value === 1
        ? computeBoundaryInterval(value, patients, CONFIDENCE)
        : computePercentileInterval(Float64Array.from(resampledValues), CONFIDENCE);
    return { ...labels, patients, records: rows.length, value, lower, upper };
  });
}
