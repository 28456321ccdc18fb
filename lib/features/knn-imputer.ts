// Fills each missing value with its mean among the nearest training rows that have it, as scikit-learn's
// KNNImputer does. Distances are between scaled columns.
import { groups, range } from 'd3-array';
import { createNanEuclideanSearch } from '../statistics/neighbors.ts';
import { createRandomStream } from '../statistics/random.ts';
import { type Features, selectRows } from './features.ts';
import { type PackedRows, packRows } from './packed-rows.ts';

const NEIGHBOR_COUNT = 5;
/** Every incomplete row is compared with every donor row, so a larger training set is subsampled. */
const MAX_DONORS = 10_000;

export function sampleDonors(training: Features): PackedRows {
  const rowIndices = createRandomStream('donors').shuffle(range(training.rowCount)).slice(0, MAX_DONORS);
  return packRows(selectRows(training, Int32Array.from(rowIndices).sort()));
}

/** Returns a function that creates a view of `features` in which missing values are imputed. */
export function createKnnImputer(donors: PackedRows): (features: Features) => Features {
  const { rowCount, width } = donors;
  const values = new Float32Array(rowCount * width);
  for (let row = 0; row < rowCount; row++) values.set(donors.row(row), row * width);
  const getObservedMask = (column: number): Uint8Array =>
    new Uint8Array(rowCount).map((_, row) => +!Number.isNaN(values[row * width + column]));
  // Columns with the same missingness pattern, such as the statistics of one window, use one neighbour search.
  const patterns = groups(range(width), (column) => Buffer.from(getObservedMask(column)).toString('latin1'));
  const patternByColumn = new Int32Array(width);
  const donorsByPattern = patterns.map(([, columns], pattern) => {
    for (const column of columns) patternByColumn[column] = pattern;
    const observedMask = getObservedMask(columns[0]);
    return Int32Array.from(observedMask.keys()).filter((row) => observedMask[row]);
  });
  const searchNeighbors = createNanEuclideanSearch(donors, donorsByPattern, NEIGHBOR_COUNT);

  /** Returns a value for each of `missingColumns`. A column with no donor gets 0, which is its scaled mean. */
  function computeImputedValues(row: Float32Array, missingColumns: readonly number[]): Float32Array {
    const findNeighbors = searchNeighbors(row);
    const neighborsByPattern: number[][] = [];
    return Float32Array.from(missingColumns, (column) => {
      neighborsByPattern[patternByColumn[column]] ??= findNeighbors(patternByColumn[column]);
      const neighbors = neighborsByPattern[patternByColumn[column]];
      return neighbors.reduce((sum, donor) => sum + values[donor * width + column] / neighbors.length, 0);
    });
  }

  return (features) => {
    const imputedRow = new Float32Array(width);
    const imputedValueCache: Float32Array[] = new Array(features.rowCount);
    function row(index: number): Float32Array {
      imputedRow.set(features.row(index));
      const missingColumns: number[] = [];
      for (let column = 0; column < width; column++)
        if (Number.isNaN(imputedRow[column])) missingColumns.push(column);
      if (missingColumns.length > 0)
        imputedValueCache[index] ??= computeImputedValues(imputedRow, missingColumns);
      for (let missingIndex = 0; missingIndex < missingColumns.length; missingIndex++)
        imputedRow[missingColumns[missingIndex]] = imputedValueCache[index][missingIndex];
      return imputedRow;
    }
    return {
      rowCount: features.rowCount,
      timeStepCount: features.timeStepCount,
      columns: features.columns,
      row,
    };
  };
}
