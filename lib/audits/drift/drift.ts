// Measures how the input distributions of one audit differ from those of the baseline audit.
import { bisectLeft, group, min, quantile, range, rollup, sum } from 'd3-array';
import type { RecordBatch } from '../../cohort/records.ts';
import { isCategorical, listVariables, summarizeVariable } from '../../cohort/variables.ts';
import { countDistinctPatients } from '../../evaluation/patient-counts.ts';
import type { TableRow } from '../../storage/tables.ts';
import type { inputBinsTable, inputMetricsTable } from './tables.ts';

export type InputBin = TableRow<typeof inputBinsTable> & { variable: string; records: number };
type InputMetric = TableRow<typeof inputMetricsTable>;
type Bin = Pick<InputBin, 'upper' | 'category' | 'records'>;

/** Computes the population stability index from bin counts. Adds 0.5 to each count, so that an empty bin stays finite. */
export function computePsi(baseline: readonly number[], current: readonly number[]): number {
  const toFractions = (counts: readonly number[]): number[] => {
    const total = sum(counts) + counts.length / 2;
    return counts.map((count) => (count + 0.5) / total);
  };
  const [baselineFractions, currentFractions] = [toFractions(baseline), toFractions(current)];
  return sum(
    currentFractions,
    (fraction, binIndex) =>
      (fraction - baselineFractions[binIndex]) * Math.log(fraction / baselineFractions[binIndex]),
  );
}

/** A value that spans several deciles gets a separate bin. Otherwise a decrease from it would stay in the same bin. */
function computeDecileCuts(values: Float64Array): number[] {
  const deciles = range(1, 10).map((decile) => quantile(values, decile / 10) ?? 0);
  const getValueBelow = (cut: number): number => cut - 1e-9 * Math.max(1, Math.abs(cut));
  return [
    ...new Set(
      deciles.flatMap((cut, index) => (cut === deciles[index + 1] ? [getValueBelow(cut), cut] : cut)),
    ),
  ];
}

function binNumbers(values: Float64Array, baseline: readonly Bin[]): Bin[] {
  const upperBounds =
    baseline.length > 0 ? baseline.flatMap(({ upper }) => upper ?? []) : computeDecileCuts(values);
  const bins = [...upperBounds, null].map((upper) => ({ upper, category: null, records: 0 }));
  for (const value of values) bins[bisectLeft(upperBounds, value)].records++;
  return bins;
}

/** Returns bins for the baseline's categories, followed by any new categories. */
function binCategories(labels: readonly string[], baseline: readonly Bin[]): Bin[] {
  const counts = rollup(
    labels,
    (equalLabels) => equalLabels.length,
    (label) => label,
  );
  const categories = new Set([
    ...baseline.flatMap(({ category }) => category ?? []),
    ...[...counts.keys()].sort(),
  ]);
  return [...categories].map((category) => ({ upper: null, category, records: counts.get(category) ?? 0 }));
}

function computeDrift(bins: readonly Bin[], baseline: readonly Bin[]): Pick<InputMetric, 'value' | 'reason'> {
  const [baselineCounts, currentCounts] = [
    bins.map((_, binIndex) => baseline[binIndex]?.records ?? 0),
    bins.map(({ records }) => records),
  ];
  if (sum(currentCounts) === 0) return { value: null, reason: 'No record has it.' };
  if (sum(baselineCounts) === 0) return { value: null, reason: 'No record of the baseline audit has it.' };
  if ((bins[0].category === null) !== (baseline[0].category === null)) {
    return { value: null, reason: 'It holds numbers in one audit and text in the other.' };
  }
  return { value: computePsi(baselineCounts, currentCounts), reason: null };
}

/**
 * The returned `bins` are cut on this batch's values, so that any audit can be a later one's baseline. Without
 * `baselineBins`, drift is 0. `importedModelInputs` names variables to profile in addition to the cohort's inputs.
 */
export function profileInputs(
  { layout, records }: RecordBatch,
  baselineBins?: readonly InputBin[],
  importedModelInputs: readonly string[] = [],
  patients: Int32Array = Int32Array.from(records.keys()),
): { bins: InputBin[]; metrics: InputMetric[] } {
  const baselineBinsByVariable = group(baselineBins ?? [], ({ variable }) => variable);
  const profile = { bins: [] as InputBin[], metrics: [] as InputMetric[] };
  for (const variableRef of listVariables(layout).filter(
    ({ variable }) => variable.input || importedModelInputs.includes(variable.name),
  )) {
    const { name: variable, categories = [] } = variableRef.variable;
    const summaries = Float64Array.from(records, (record) =>
      summarizeVariable(variableRef, record, layout.hours),
    );
    const values = summaries.filter((value) => !Number.isNaN(value));
    const patientCounts = [false, true].map((isMissing) =>
      countDistinctPatients(patients, (row) => Number.isNaN(summaries[row]) === isMissing),
    );
    const binValues = (reference: readonly Bin[]): Bin[] =>
      isCategorical(variableRef)
        ? binCategories(
            Array.from(values, (value) => categories[value].label),
            reference,
          )
        : binNumbers(values, reference);
    const bins = binValues([]);
    const baseline = baselineBins ? (baselineBinsByVariable.get(variable) ?? []) : bins;
    profile.bins.push(...bins.map((binColumns, binIndex) => ({ variable, bin: binIndex, ...binColumns })));
    profile.metrics.push(
      {
        variable,
        metric: 'input-drift',
        ...computeDrift(binValues(baseline), baseline),
        records: values.length,
        fewest_patients: patientCounts[0],
      },
      {
        variable,
        metric: 'missing-share',
        value: 1 - values.length / records.length,
        reason: null,
        records: records.length,
        fewest_patients: min(patientCounts, (count) => count || undefined) ?? 0,
      },
    );
  }
  return profile;
}
