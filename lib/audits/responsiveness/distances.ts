// The Wasserstein distance between each family's cases and the training data.
import { mean, sum } from 'd3-array';
import type { PatientRecord, RecordBatch, Series } from '../../cohort/records.ts';
import { listVariables, toClinicalValue, type VariableRef } from '../../cohort/variables.ts';
import {
  computeWassersteinDistance,
  createDistribution,
  type Distribution,
} from '../../statistics/wasserstein.ts';
import type { ExecutionContext } from '../../storage/execution-context.ts';
import type { TableRow } from '../../storage/tables.ts';
import type { CaseSet } from '../../test-cases/case-set.ts';
import { countCases, generateCases } from '../../test-cases/generate.ts';
import { createRecordTruncator, RecordAccessor } from '../../test-cases/record-accessor.ts';
import type { distancesTable } from './tables.ts';

/** Values are binned at this resolution, which bounds memory and changes a distance by under 0.001. */
const BINS_PER_UNIT = 1024;

/** The pooled values of one variable. A series that many cases share is counted once, with a weight. */
class Histogram {
  private readonly variableRef: VariableRef;
  private readonly counts = new Map<number, number>();
  private pendingSeries: Series | undefined;
  private repeatCount = 0;

  constructor(variableRef: VariableRef) {
    this.variableRef = variableRef;
  }

  addRecord({ series, staticFeatures }: PatientRecord): void {
    const { kind, index } = this.variableRef;
    if (kind === 'fact') this.addValue(staticFeatures[index], 1);
    else if (series[index] === this.pendingSeries) this.repeatCount++;
    else this.flushSeries(series[index]);
  }

  private addValue(storedValue: number, weight: number): void {
    const bin = Math.round(toClinicalValue(this.variableRef.variable, storedValue) * BINS_PER_UNIT);
    if (!Number.isNaN(bin)) this.counts.set(bin, (this.counts.get(bin) ?? 0) + weight);
  }

  private flushSeries(nextSeries?: Series): void {
    for (const value of this.pendingSeries?.values ?? []) this.addValue(value, this.repeatCount);
    this.pendingSeries = nextSeries;
    this.repeatCount = 1;
  }

  getDistribution(): Distribution {
    this.flushSeries();
    const { values, probabilities } = createDistribution(this.counts);
    return { values: values.map((bin) => bin / BINS_PER_UNIT), probabilities };
  }
}

function computeStandardDeviation({ values, probabilities }: Distribution): number {
  const meanValue = sum(values, (value, index) => value * probabilities[index]);
  return Math.sqrt(sum(values, (value, index) => (value - meanValue) ** 2 * probabilities[index]));
}

/** Computes the distance for each numeric or ordinal input that both the cases and the training records have. */
export function computeCaseDistances(
  caseSet: CaseSet,
  training: RecordBatch,
  { reportProgress }: ExecutionContext = {},
): TableRow<typeof distancesTable>[] {
  const trainingAccessor = new RecordAccessor(training.layout);
  const records = training.records.map(createRecordTruncator(training.layout.hours));
  const references = listVariables(caseSet.layout).flatMap((variableRef) => {
    const { name, attribute = name } = variableRef.variable;
    const trainingVariable =
      trainingAccessor.findVariables(name)[0] ?? trainingAccessor.findVariables(attribute)[0];
    if (!trainingVariable?.variable.input) return [];
    const histogram = new Histogram(trainingVariable);
    for (const record of records) histogram.addRecord(record);
    const distribution = histogram.getDistribution();
    return distribution.values.length > 1
      ? { variableRef, distribution, sd: computeStandardDeviation(distribution) }
      : [];
  });

  // Real episodes need no distance, and a case that changes no input has the distance of its base record.
  const families = caseSet.families.filter(
    (family) =>
      family.suite !== 'transplant' &&
      Object.keys(family.control).some((name) => trainingAccessor.findVariables(name)[0]?.variable.input),
  );
  const histogramsByFamily = new Map(
    families.map((family) => [family, references.map(({ variableRef }) => new Histogram(variableRef))]),
  );
  const caseCount = countCases({ ...caseSet, families });
  let processedCount = 0;
  for (const { record, group, specIndex } of generateCases({ ...caseSet, families })) {
    if (++processedCount % 4096 === 0) reportProgress?.(processedCount / caseCount);
    if (specIndex >= 0)
      for (const histogram of histogramsByFamily.get(group.family) ?? []) histogram.addRecord(record);
  }

  return [...histogramsByFamily].flatMap(([{ suite, name, pool = 'healthy' }, histograms]) => {
    const familyColumns = { suite, attribute: name, seeds: caseSet.pools[pool].length };
    const rows = references.flatMap(({ variableRef, distribution, sd }, index) => {
      const caseDistribution = histograms[index].getDistribution();
      const raw = computeWassersteinDistance(distribution, caseDistribution);
      return caseDistribution.values.length > 0
        ? { ...familyColumns, variable: variableRef.variable.name, raw, standardised: raw / sd }
        : [];
    });
    const [raw = null, standardised = null] = [
      mean(rows, (row) => row.raw),
      mean(rows, (row) => row.standardised),
    ];
    return [
      { ...familyColumns, variable: 'all', raw, standardised },
      ...rows.filter(({ variable }) => variable !== 'all'),
    ];
  });
}
