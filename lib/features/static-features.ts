// Encodes the variables that have one value per record: numbers are scaled, and categories become one-hot columns.
import { getMatchedStaticValue, type VariableMatch } from '../cohort/align.ts';
import type { PatientRecord, Variable } from '../cohort/records.ts';
import type { RowWriter } from './channel-encoder.ts';
import { type Column, computeColumnOffsets, createCategoryColumns } from './features.ts';
import { StandardScaler } from './scaling.ts';

/**
 * Returns the input variables and their columns. A category that no training row has gets no column, because a
 * model could learn nothing about it; like a missing value, it is encoded as all zeros.
 */
export function fitStaticFeatures(
  variables: readonly Variable[],
  records: readonly PatientRecord[],
): { staticFeatures: Variable[]; columns: Column[] } {
  const accumulators = variables
    .map((variable, index) => ({
      variable,
      index,
      scaler: new StandardScaler(),
      observedCategories: variable.categories && new Uint8Array(variable.categories.length),
    }))
    .filter(({ variable }) => variable.input);
  for (const { staticFeatures } of records) {
    for (const { index, scaler, observedCategories } of accumulators) {
      if (!observedCategories) scaler.add(staticFeatures[index]);
      else if (staticFeatures[index] >= 0) observedCategories[staticFeatures[index] | 0] = 1;
    }
  }
  const staticFeatures = accumulators.map(({ variable, observedCategories }) =>
    observedCategories
      ? { ...variable, categories: variable.categories?.filter((_, index) => observedCategories[index]) }
      : variable,
  );
  const columns = staticFeatures.flatMap((variable, rowIndex): Column[] =>
    variable.categories
      ? createCategoryColumns(variable)
      : [
          {
            name: variable.name,
            variable: variable.name,
            role: 'value',
            ...accumulators[rowIndex].scaler.getScaling(),
          },
        ],
  );
  return { staticFeatures, columns };
}

/** For each numeric static feature: its index in a record, its column index, and that column's scaling. */
interface NumericColumnMapping {
  readonly sources: Int32Array;
  readonly targets: Int32Array;
  readonly centres: Float64Array;
  readonly scales: Float64Array;
}

/** A separate function, because the same loop in a closure is four times as slow. */
function writeNumbers(
  { sources, targets, centres, scales }: NumericColumnMapping,
  values: Float64Array,
  missingValue: number,
  row: Float32Array,
): void {
  for (let index = 0; index < sources.length; index++) {
    const value = values[sources[index]];
    if (Number.isNaN(value)) row[targets[index]] = missingValue;
    else row[targets[index]] = (value - centres[index]) / scales[index];
  }
}

/** For each categorical static feature: its index in a record, its first column index, and its last hot column. */
interface CategoryColumnMapping {
  readonly sources: Int32Array;
  readonly conversions: readonly VariableMatch['convert'][];
  readonly firstColumns: Int32Array;
  readonly hotColumns: Int32Array;
}

function writeCategories(
  { sources, conversions, firstColumns, hotColumns }: CategoryColumnMapping,
  values: Float64Array,
  row: Float32Array,
): void {
  for (let index = 0; index < sources.length; index++) {
    if (sources[index] < 0) continue;
    const convert = conversions[index];
    let value = values[sources[index]];
    if (convert !== undefined) value = +convert(value);
    if (hotColumns[index] >= 0) row[hotColumns[index]] = 0;
    if (!(value >= 0)) continue;
    hotColumns[index] = firstColumns[index] + (value | 0);
    row[hotColumns[index]] = 1;
  }
}

/**
 * Writes static features into the last columns of each time step. A one-hot feature costs two writes whatever its
 * width, and no encoded row is stored, so a wide registry needs no more memory than its records.
 */
export function createStaticFeatureEncoder(
  staticFeatures: readonly Variable[],
  columns: readonly Column[],
  missingValue: number,
): (records: readonly PatientRecord[], matches: readonly VariableMatch[]) => RowWriter {
  const width = columns.length;
  const { offsets } = computeColumnOffsets(
    staticFeatures,
    width - computeColumnOffsets(staticFeatures, 0).end,
  );
  const [numericFeatures, categoricalFeatures] = [false, true].map((hasCategories) =>
    Int32Array.from(staticFeatures.keys()).filter(
      (featureIndex) => !!staticFeatures[featureIndex].categories === hasCategories,
    ),
  );
  const targets = numericFeatures.map((featureIndex) => offsets[featureIndex]);
  const centres = Float64Array.from(targets, (column) => columns[column].centre);
  const scales = Float64Array.from(targets, (column) => columns[column].scale);
  return (records, matches) => {
    // Numeric values are read directly from the record, unless they are absent or need conversion from another
    // schema.
    const isDirectCopy = numericFeatures.every(
      (featureIndex) => matches[featureIndex].index >= 0 && !matches[featureIndex].convert,
    );
    const sources = numericFeatures.map((featureIndex, index) =>
      isDirectCopy ? matches[featureIndex].index : index,
    );
    const mapping = { sources, targets, centres, scales };
    const converted = new Float64Array(numericFeatures.length);
    const categoryMapping = {
      sources: categoricalFeatures.map((featureIndex) => matches[featureIndex].index),
      conversions: Array.from(categoricalFeatures, (featureIndex) => matches[featureIndex].convert),
      firstColumns: categoricalFeatures.map((featureIndex) => offsets[featureIndex]),
      hotColumns: new Int32Array(categoricalFeatures.length).fill(-1),
    };
    return (rowIndex, row) => {
      const values = records[rowIndex].staticFeatures;
      for (let index = 0; !isDirectCopy && index < numericFeatures.length; index++)
        converted[index] = getMatchedStaticValue(values, matches[numericFeatures[index]]);
      writeNumbers(mapping, isDirectCopy ? values : converted, missingValue, row);
      writeCategories(categoryMapping, values, row);
      if (offsets.length === 0) return;
      for (let stepOffset = width; stepOffset < row.length; stepOffset += width)
        row.copyWithin(stepOffset + offsets[0], offsets[0], width);
    };
  };
}
