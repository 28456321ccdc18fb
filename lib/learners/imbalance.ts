// Balances the classes of a training set, by weighting or oversampling.
import { z } from 'zod';
import { InputError } from '../errors.ts';
import { type Features, getRowWidth, selectRows, stackRows } from '../features/features.ts';
import { findNearestNeighbors } from '../statistics/neighbors.ts';
import { createRandomStream, type Random } from '../statistics/random.ts';
import { computeEventRate, getSampleWeights } from './fitting.ts';
import type { Dataset, FitTask } from './learner.ts';

export const imbalanceOption = z
  .enum(['none', 'class-weights', 'smote', 'adasyn'])
  .default('none')
  .describe(
    'Balances the classes in the training rows, with class weights or with synthetic records of the minority class.',
  );
export type ImbalanceMethod = z.output<typeof imbalanceOption>;

type ProgressCallback = FitTask['reportProgress'];

/** imbalanced-learn's default. */
const NEIGHBOR_COUNT = 5;

/** For each of `rowIndices`, finds the nearest rows of `features` other than that row. */
function findNeighborsExcludingSelf(
  features: Features,
  rowIndices: Int32Array,
  reportProgress: ProgressCallback,
): Int32Array[] {
  const k = NEIGHBOR_COUNT + 1;
  const neighborRows = findNearestNeighbors(features, selectRows(features, rowIndices), {
    k,
    reportProgress,
  }).rowIndices;
  return Array.from(rowIndices, (rowIndex, index) =>
    neighborRows
      .subarray(index * k, (index + 1) * k)
      .filter((neighborRow) => neighborRow !== rowIndex)
      .subarray(0, NEIGHBOR_COUNT),
  );
}

/** ADASYN repeats each minority row as a source in proportion to its number of majority-class neighbors. */
function selectAdasynSourceRows(
  { features, targets }: Dataset,
  minorityRows: Int32Array,
  syntheticRowCount: number,
  reportProgress: ProgressCallback,
): number[] {
  const majorityNeighborCounts = findNeighborsExcludingSelf(features, minorityRows, reportProgress).map(
    (neighborRows) =>
      neighborRows.filter((neighborRow) => targets[neighborRow] !== targets[minorityRows[0]]).length,
  );
  const totalCount = majorityNeighborCounts.reduce((sum, count) => sum + count);
  if (totalCount === 0) {
    throw new InputError(
      '`imbalance: adasyn` found no minority-class record with a majority-class neighbour. Use `imbalance: smote` instead.',
    );
  }
  return majorityNeighborCounts.flatMap((count, sourceRow) =>
    new Array(Math.round((count / totalCount) * syntheticRowCount)).fill(sourceRow),
  );
}

/**
 * Lazily interpolates between each of `sourceRows` and one of its `neighbors`. Categories, masks and missing
 * values cannot be interpolated, so they are copied from the nearer of the two rows.
 */
function interpolateRows(
  minorityFeatures: Features,
  sourceRows: readonly number[],
  neighbors: Int32Array[],
  random: Random,
): Features {
  const { timeStepCount, columns } = minorityFeatures;
  const targetRows = sourceRows.map((sourceRow) => neighbors[sourceRow][random.integer(NEIGHBOR_COUNT)]);
  const fractions = sourceRows.map(() => random.uniform());
  const values = new Float32Array(getRowWidth(minorityFeatures));
  const interpolatedColumns = Int32Array.from(values.keys()).filter(
    (index) => !['category', 'mask'].includes(columns[index % columns.length].role),
  );
  function readRow(rowIndex: number): Float32Array {
    const isNearSource = fractions[rowIndex] < 0.5;
    const fraction = isNearSource ? fractions[rowIndex] : 1 - fractions[rowIndex];
    values.set(minorityFeatures.row(isNearSource ? sourceRows[rowIndex] : targetRows[rowIndex]));
    const fartherRow = minorityFeatures.row(isNearSource ? targetRows[rowIndex] : sourceRows[rowIndex]);
    for (let index = 0; index < interpolatedColumns.length; index++) {
      const column = interpolatedColumns[index];
      const difference = fartherRow[column] - values[column];
      if (!Number.isNaN(difference)) values[column] += fraction * difference;
    }
    return values;
  }
  return { rowCount: sourceRows.length, timeStepCount, columns, row: readRow };
}

function concatenate(values: Float64Array, extraValues: readonly number[]): Float64Array {
  const result = new Float64Array(values.length + extraValues.length);
  result.set(values);
  result.set(extraValues, values.length);
  return result;
}

/** Returns `train` with balanced classes. Synthetic rows are appended, so the original rows keep their indices. */
export function rebalanceClasses({ train, seed, reportProgress }: FitTask, method: ImbalanceMethod): Dataset {
  if (method === 'none') return train;
  const { features, targets, sampleWeights } = train;
  if (targets.some((target) => target !== 0 && target !== 1)) {
    throw new InputError(
      '`imbalance` requires binary labels (0 or 1), but the targets are corrected labels. Remove `imbalance`.',
    );
  }
  const eventRate = computeEventRate(train);
  if (method === 'class-weights') {
    const balanceWeight = (weight: number, rowIndex: number): number =>
      weight / 2 / (targets[rowIndex] ? eventRate : 1 - eventRate);
    return { features, targets, sampleWeights: getSampleWeights(train).map(balanceWeight) };
  }
  const minorityLabel = targets.filter((target) => target === 1).length * 2 <= targets.length ? 1 : 0;
  const minorityRows = Int32Array.from(targets.keys()).filter(
    (rowIndex) => targets[rowIndex] === minorityLabel,
  );
  if (minorityRows.length <= NEIGHBOR_COUNT) {
    throw new InputError(
      `\`imbalance: ${method}\` requires more than ${NEIGHBOR_COUNT} training records of each class. Use \`class-weights\`, or more records.`,
    );
  }
  const syntheticRowCount = targets.length - 2 * minorityRows.length;
  const random = createRandomStream(...seed, method);
  const sourceRows =
    method === 'smote'
      ? Array.from({ length: syntheticRowCount }, () => random.integer(minorityRows.length))
      : selectAdasynSourceRows(train, minorityRows, syntheticRowCount, reportProgress);
  const minorityFeatures = selectRows(features, minorityRows);
  const neighbors = findNeighborsExcludingSelf(
    minorityFeatures,
    Int32Array.from(minorityRows.keys()),
    reportProgress,
  );
  return {
    features: stackRows(features, interpolateRows(minorityFeatures, sourceRows, neighbors, random)),
    targets: concatenate(
      targets,
      sourceRows.map(() => minorityLabel),
    ),
    sampleWeights:
      sampleWeights &&
      concatenate(
        sampleWeights,
        sourceRows.map((sourceRow) => sampleWeights[minorityRows[sourceRow]]),
      ),
  };
}
