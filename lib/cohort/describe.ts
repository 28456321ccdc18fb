// Missingness and distributions of a cohort's cleaned values.
import { range, tickStep } from 'd3-array';
import { findTailBounds } from '../statistics/tail-bounds.ts';
import { scanColumns } from '../storage/columns.ts';
import type { Database } from '../storage/database.ts';
import { type TableRow, writeTable } from '../storage/tables.ts';
import { getAttributes } from './attributes.ts';
import type { CleaningCounts } from './clean.ts';
import type { CohortValues } from './cohort-files.ts';
import type { RecordSchema, Variable } from './records.ts';
import { cohortHistograms, cohortVariables } from './tables.ts';
import { listVariables, type VariableRef } from './variables.ts';

type BinCounts = Record<'records' | 'events' | 'event_patients' | 'non_event_patients', number>;
type Bin = Omit<TableRow<typeof cohortHistograms>, 'variable' | 'bin'> & BinCounts;

/** The value, the label and the patient weight of each record. The value is NaN if it is missing. */
interface Sample {
  readonly values: Float64Array;
  readonly labels: Uint8Array;
  /** 1 ÷ the number of the patient's records that have the same label. */
  readonly patientWeights: Float64Array;
}

const TARGET_BIN_COUNT = 24;
/** The label of a category with this many records or fewer could identify a patient. */
const MAX_SUPPRESSED_COUNT = 10;

export const isOrdered = ({ categories }: Variable): boolean =>
  categories?.every(({ score }) => score !== undefined) ?? true;

function countNonMissing(values: Float64Array): number {
  let count = 0;
  for (let row = 0; row < values.length; row++) count += Number(!Number.isNaN(values[row]));
  return count;
}

function areAllIntegers(values: Float64Array): boolean {
  for (let row = 0; row < values.length; row++)
    if (!Number.isInteger(values[row]) && !Number.isNaN(values[row])) return false;
  return true;
}

/** Counts the records in each of `binCount` bins. `sample.values` are bin indices. */
function countBins({ values, labels, patientWeights }: Sample, binCount: number): BinCounts[] {
  const recordCounts = new Int32Array(2 * binCount);
  const patientCounts = new Float64Array(2 * binCount);
  for (let row = 0; row < values.length; row++) {
    if (Number.isNaN(values[row])) continue;
    const cellIndex = 2 * (values[row] | 0) + labels[row];
    recordCounts[cellIndex]++;
    patientCounts[cellIndex] += patientWeights[row];
  }
  return range(binCount).map((binIndex) => ({
    records: recordCounts[2 * binIndex] + recordCounts[2 * binIndex + 1],
    events: recordCounts[2 * binIndex + 1],
    event_patients: patientCounts[2 * binIndex + 1],
    non_event_patients: patientCounts[2 * binIndex],
  }));
}

/** The epsilon keeps 7.35 ÷ 0.05, which evaluates to 146.99…, in the bin that starts at 7.35. */
const getGridIndex = (value: number, width: number): number => Math.floor(value / width + 1e-9);

/** Replaces each of `values` with its bin index. Those beyond a bound go to that bound's bin, and NaN is kept. */
function convertToBinIndices(
  values: Float64Array,
  lowerBound: number,
  upperBound: number,
  width: number,
): void {
  const firstGridIndex = getGridIndex(lowerBound, width);
  for (let row = 0; row < values.length; row++) {
    const clampedValue = Math.min(upperBound, Math.max(lowerBound, values[row]));
    values[row] = getGridIndex(clampedValue, width) - firstGridIndex;
  }
}

/** Overwrites `sample.values`, of which `valueCount` are not missing. */
function computeNumericBins(sample: Sample, valueCount: number, isOrdinal: boolean): Bin[] {
  if (valueCount === 0) return [];
  const [lowerBound, upperBound] = findTailBounds(sample.values, valueCount, Math.floor(valueCount / 100));
  const minWidth = isOrdinal || areAllIntegers(sample.values) ? 1 : 0;
  const width = Math.max(
    minWidth,
    upperBound > lowerBound ? tickStep(lowerBound, upperBound, TARGET_BIN_COUNT) : 1,
  );
  const firstGridIndex = getGridIndex(lowerBound, width);
  const getBinEdge = (binIndex: number): number =>
    Number(((firstGridIndex + binIndex) * width).toPrecision(12));
  convertToBinIndices(sample.values, lowerBound, upperBound, width);
  return countBins(sample, getGridIndex(upperBound, width) - firstGridIndex + 1).map((counts, binIndex) => ({
    low: getBinEdge(binIndex),
    high: getBinEdge(binIndex + 1),
    category: null,
    ...counts,
  }));
}

/** Overwrites `sample.values`. */
function computeCategoryBins(sample: Sample, { categories = [] }: Variable): Bin[] {
  const { values } = sample;
  let binCounts = countBins(sample, categories.length + 1);
  const isSuppressed = binCounts.map(({ records }) => records > 0 && records <= MAX_SUPPRESSED_COUNT);
  if (isSuppressed.includes(true)) {
    for (let row = 0; row < values.length; row++)
      if (values[row] >= 0 && isSuppressed[values[row] | 0]) values[row] = categories.length;
    binCounts = countBins(sample, categories.length + 1);
  }
  return binCounts
    .map((counts, binIndex) => ({
      low: null,
      high: null,
      category: categories[binIndex]?.label ?? '(other)',
      ...counts,
    }))
    .filter(({ records }) => records > 0);
}

/** Fills `summaries` with each record's mean over the window, its last category if unordered, or NaN if it has no value. */
export function summarizeRecords(
  { starts, hours, values, staticFeatures }: CohortValues,
  layout: RecordSchema,
  { kind, index, variable }: VariableRef,
  summaries: Float64Array,
): void {
  const hasOrder = isOrdered(variable);
  const scores = hasOrder ? variable.categories?.map(({ score }) => score as number) : undefined;
  if (kind === 'fact') {
    const featureCount = layout.staticFeatures.length;
    for (let row = 0; row < summaries.length; row++)
      summaries[row] = staticFeatures[row * featureCount + index];
    for (let row = 0; scores && row < summaries.length; row++) summaries[row] = scores[summaries[row]];
    return;
  }
  for (let row = 0; row < summaries.length; row++) {
    const start = starts[row * layout.channels.length + index];
    const end = starts[row * layout.channels.length + index + 1];
    let total = 0;
    let cursor = start;
    for (; cursor < end && hours[cursor] <= layout.hours; cursor++)
      total += scores ? scores[values[cursor]] : values[cursor];
    summaries[row] = hasOrder || cursor === start ? total / (cursor - start) : values[cursor - 1];
  }
}

/** Writes the `cohort_variables` and `cohort_histograms` tables. */
export async function describeVariables(
  database: Database,
  directory: string,
  {
    layout,
    size,
    values,
    counts,
    limitCounts,
  }: {
    layout: RecordSchema;
    size: number;
    values: CohortValues;
    counts: readonly CleaningCounts[];
    limitCounts: ReadonlyMap<string, number>;
  },
): Promise<void> {
  const labels = new Uint8Array(size);
  const cellIndices = new Int32Array(size);
  const recordCounts = new Int32Array(2 * size);
  await scanColumns(database, 'SELECT row, label, patient FROM included', ([rows, labelChunk, patients]) => {
    for (let index = 0; index < rows.length; index++) {
      labels[rows[index]] = labelChunk[index];
      cellIndices[rows[index]] = 2 * patients[index] + labelChunk[index];
      recordCounts[cellIndices[rows[index]]]++;
    }
  });
  const patientWeights = new Float64Array(size).map((_, row) => 1 / recordCounts[cellIndices[row]]);
  const summaries = new Float64Array(size);
  const histograms: TableRow<typeof cohortHistograms>[] = [];
  const variables = listVariables(layout).map((variableRef, variableIndex) => {
    const { kind, variable } = variableRef;
    const { name, attribute = null, unit = null, input } = variable;
    summarizeRecords(values, layout, variableRef, summaries);
    const measured = countNonMissing(summaries);
    const sample = { values: summaries, labels, patientWeights };
    if (input || attribute) {
      const bins = isOrdered(variable)
        ? computeNumericBins(sample, measured, !!variable.categories)
        : computeCategoryBins(sample, variable);
      histograms.push(...bins.map((content, bin) => ({ variable: name, bin, ...content })));
    }
    const label = getAttributes().get(attribute ?? '')?.label ?? name;
    return {
      position: variableIndex,
      variable: name,
      attribute,
      label,
      unit,
      kind,
      categories: variable.categories?.length ?? null,
      input,
      measured,
      missing: size - measured,
      ...counts[variableIndex],
      at_limit: limitCounts.get(name) ?? 0,
    };
  });
  await writeTable(directory, cohortVariables, variables);
  await writeTable(directory, cohortHistograms, histograms);
}
