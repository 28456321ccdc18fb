// The baseline characteristics of a cohort's numeric variables. `cohort_histograms` counts the categorical ones.
import { deviation, mean, quantileSorted } from 'd3-array';
import type { TableRow } from '../storage/tables.ts';
import type { Cohort } from './cohort.ts';
import type { CohortValues } from './cohort-files.ts';
import { isOrdered, summarizeRecords } from './describe.ts';
import type { cohortCharacteristics } from './tables.ts';
import { listVariables } from './variables.ts';

/** The labels of each value of the `population` column. */
const POPULATION_LABELS = { all: [0, 1], event: [1], 'no-event': [0] };

export function computeCharacteristics(
  { layout, size, labels, patients }: Cohort,
  cohortValues: CohortValues,
): TableRow<typeof cohortCharacteristics>[] {
  const summaries = new Float64Array(size);
  const buffer = new Float64Array(size);
  const isCounted = new Uint8Array(size);
  return listVariables(layout)
    .filter(({ variable }) => (variable.input || variable.attribute) && isOrdered(variable))
    .flatMap((variableRef) => {
      summarizeRecords(cohortValues, layout, variableRef, summaries);
      return Object.entries(POPULATION_LABELS).map(([population, populationLabels]) => {
        let [recordCount, patientCount] = [0, 0];
        isCounted.fill(0);
        for (let row = 0; row < size; row++) {
          if (Number.isNaN(summaries[row]) || !populationLabels.includes(labels[row])) continue;
          buffer[recordCount++] = summaries[row];
          patientCount += 1 - isCounted[patients[row]];
          isCounted[patients[row]] = 1;
        }
        const values = buffer.subarray(0, recordCount).sort();
        const [q1, median, q3] = [0.25, 0.5, 0.75].map(
          (fraction) => quantileSorted(values as unknown as number[], fraction) ?? null,
        );
        return {
          variable: variableRef.variable.name,
          population,
          measured: recordCount,
          patients: patientCount,
          mean: mean(values) ?? null,
          sd: deviation(values) ?? null,
          q1,
          median,
          q3,
        };
      });
    });
}
