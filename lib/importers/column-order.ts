// Detects permuted columns for a model without column names, from its split points or its scaler's means.
import { mean, quantileSorted } from 'd3-array';
import { InputError } from '../errors.ts';
import { convertToNumbers, type Frame } from './frame.ts';

/** Values that were typical in the model's training data, each with the index of its input column. */
export type ColumnReferenceValues = readonly { readonly column: number; readonly value: number }[];

/** Fewer records do not estimate a column's range. */
const MIN_RECORD_COUNT = 50;
/** Testing every rotation of three columns is too slow for a model with more columns. */
const MAX_COLUMNS_FOR_ROTATION = 30;
/** The total increase in coverage that rejects the order. Each input's coverage is from 0 to 1. */
const MIN_COVERAGE_GAIN = 0.6;

/** Throws if swapping two columns or rotating three puts far more `referenceValues` inside their columns' ranges. */
export function checkColumnOrder(referenceValues: ColumnReferenceValues, { columns }: Frame): void {
  if (referenceValues.length === 0) return;
  const valuesByInput = Map.groupBy(referenceValues, ({ column }) => column);
  const ranges = columns.map((column) => {
    const sortedValues = convertToNumbers(column)
      .filter((value) => !Number.isNaN(value))
      .sort();
    if (sortedValues.length < MIN_RECORD_COUNT) return undefined;
    return [0.005, 0.995].map(
      (probability) => quantileSorted(sortedValues as unknown as number[], probability) as number,
    );
  });
  // The fraction of an input's reference values inside a column's range. NaN if undefined, which is never a gain.
  const computeCoverage = (inputIndex: number, columnIndex: number): number => {
    const [low, high] = ranges[columnIndex] ?? [];
    if (low === undefined || low === high) return Number.NaN;
    return (
      mean(valuesByInput.get(inputIndex) ?? [], ({ value }) => +(value >= low && value <= high)) ?? Number.NaN
    );
  };
  const currentCoverage = columns.map((_, inputIndex) => computeCoverage(inputIndex, inputIndex));
  const rotationIndices = columns.length <= MAX_COLUMNS_FOR_ROTATION ? [...columns.keys()] : [];
  for (let inputIndex = 0; inputIndex < columns.length; inputIndex++) {
    if (!(currentCoverage[inputIndex] < 0.5)) continue;
    const computeGain = (targetIndex: number, columnIndex: number): number =>
      computeCoverage(targetIndex, columnIndex) - currentCoverage[targetIndex];
    const betterColumnIndex = currentCoverage.findIndex((_, secondIndex) => {
      const firstGain = computeGain(inputIndex, secondIndex);
      if (!(firstGain > 0)) return false;
      // The gain of the other inputs, for the swap and for each rotation with a third column.
      const thirdIndices = rotationIndices.filter(
        (thirdIndex) => thirdIndex !== inputIndex && thirdIndex !== secondIndex,
      );
      const remainingGains = [
        computeGain(secondIndex, inputIndex),
        ...thirdIndices.map(
          (thirdIndex) => computeGain(secondIndex, thirdIndex) + computeGain(thirdIndex, inputIndex),
        ),
      ];
      return remainingGains.some((remainingGain) => firstGain + remainingGain >= MIN_COVERAGE_GAIN);
    });
    if (betterColumnIndex < 0) continue;
    throw new InputError(
      `The columns seem to be in the wrong order: input ${inputIndex + 1} receives \`${columns[inputIndex].name}\`, but was trained ` +
        `on values like those of \`${columns[betterColumnIndex].name}\`. List them in the model's order in \`columns\`. ` +
        'If the order is correct, set `reference`, which replaces this check.',
    );
  }
}
