// Exact nearest-neighbor search, for knn, SMOTE, ADASYN and imputation. Ties go to the lower row index.
import { InputError } from '../errors.ts';
import { type KernelArray, loadKernel } from '../storage/kernels.ts';
import { selectSimdWidth } from '../storage/simd-width.ts';

export interface RowSource {
  readonly rowCount: number;
  /** The returned array is valid only until the next call. */
  row(index: number): Float32Array;
}

export interface NeighborQuery {
  /** At most the number of references. */
  readonly k: number;
  readonly metric?: 'euclidean' | 'manhattan';
  reportProgress?(fraction: number): void;
}

/** `k` entries for each query, nearest first. */
export interface Neighbors {
  readonly rowIndices: Int32Array;
  readonly distances: Float32Array;
}

interface NeighborsKernel {
  sketchQueries(queries: number, count: number, width: number, sketches: number): void;
  searchTile(...addressesAndSizes: number[]): void;
  computeNanEuclideanDistances(
    query: number,
    rows: number,
    count: number,
    width: number,
    distances: number,
  ): void;
  insertNeighbors(rowIndices: number, count: number, distances: number, nearest: number, k: number): void;
}

const TILE_ROWS = 32;
/** Limits memory use: only this many query values, and one tile of the references, are stored densely at a time. */
const BLOCK_VALUES = 4_000_000;

const getPaddedWidth = (source: RowSource): number => Math.ceil(source.row(0).length / 8) * 8;

function copyRows(
  source: RowSource,
  firstRow: number,
  rowCount: number,
  width: number,
  { view }: KernelArray<Float32Array>,
): void {
  for (let rowIndex = 0; rowIndex < rowCount; rowIndex++)
    view.set(source.row(firstRow + rowIndex), rowIndex * width);
}

const viewAsInt32 = (view: Float32Array): Int32Array =>
  new Int32Array(view.buffer, view.byteOffset, view.length);

/** The references nearest to each query. A missing value counts as 0, which is a scaled column's mean. */
export function findNearestNeighbors(
  references: RowSource,
  queries: RowSource,
  { k, metric, reportProgress }: NeighborQuery,
): Neighbors {
  const width = getPaddedWidth(references);
  const simdWidth = selectSimdWidth(references.rowCount * queries.rowCount * width);
  const { exports, allocate } = loadKernel<NeighborsKernel>('neighbors', simdWidth);
  const isManhattan = metric === 'manhattan';
  const maxBlockRows = Math.min(queries.rowCount, Math.ceil(BLOCK_VALUES / (width + 2 * k)));
  const tileRows = allocate(Float32Array, TILE_ROWS * width);
  const tile = allocate(Int16Array, TILE_ROWS * width);
  const sums = allocate(Int32Array, TILE_ROWS);
  const nearest = allocate(Float32Array, maxBlockRows * k * 2);
  const block = allocate(Float32Array, maxBlockRows * width);
  const sketches = allocate(Int32Array, maxBlockRows * (width + 2) + 2);
  const rowIndices = new Int32Array(queries.rowCount * k);
  const distances = new Float32Array(queries.rowCount * k);
  for (let blockStart = 0; blockStart < queries.rowCount; blockStart += maxBlockRows) {
    const queryCount = Math.min(maxBlockRows, queries.rowCount - blockStart);
    copyRows(queries, blockStart, queryCount, width, block);
    exports.sketchQueries(block.address, queryCount, width, sketches.address);
    const nearestDistances = nearest.view.fill(Number.POSITIVE_INFINITY);
    for (let tileStart = 0; tileStart < references.rowCount; tileStart += TILE_ROWS) {
      const tileRowCount = Math.min(TILE_ROWS, references.rowCount - tileStart);
      copyRows(references, tileStart, tileRowCount, width, tileRows);
      const queryArguments = [
        block.address,
        sketches.address,
        queryCount,
        width,
        +isManhattan,
        nearest.address,
        k,
      ];
      exports.searchTile(
        tileRows.address,
        tileRowCount,
        tileStart,
        tile.address,
        sums.address,
        ...queryArguments,
      );
      reportProgress?.((blockStart + (queryCount * tileStart) / references.rowCount) / queries.rowCount);
    }
    const nearestRows = viewAsInt32(nearestDistances);
    for (let index = 0; index < queryCount * k; index++) {
      distances[blockStart * k + index] = isManhattan
        ? nearestDistances[index * 2]
        : Math.sqrt(nearestDistances[index * 2]);
      rowIndices[blockStart * k + index] = nearestRows[index * 2 + 1];
    }
  }
  if (distances.includes(Number.POSITIVE_INFINITY)) {
    throw new InputError('A feature is too large to measure distances with. Clean or rescale the data.');
  }
  return { rowIndices, distances };
}

/**
 * Creates a search by scikit-learn's NaN-Euclidean distance. For a `query`, it returns a function that finds the `k`
 * nearest rows in `groups[groupIndex]`. Rows with no non-missing column in common with the query are excluded.
 */
export function createNanEuclideanSearch(
  references: RowSource,
  groups: readonly Int32Array[],
  k: number,
): (query: Float32Array) => (groupIndex: number) => number[] {
  const { exports, allocate } = loadKernel<NeighborsKernel>('neighbors');
  const width = getPaddedWidth(references);
  const groupAddresses = groups.map((rowIndices) => {
    const block = allocate(Int32Array, rowIndices.length);
    block.view.set(rowIndices);
    return block.address;
  });
  const query = allocate(Float32Array, width);
  const nearest = allocate(Float32Array, k * 2);
  const distances = allocate(Float32Array, references.rowCount);
  const referenceValues = allocate(Float32Array, references.rowCount * width);
  copyRows(references, 0, references.rowCount, width, referenceValues);
  const nearestRows = viewAsInt32(nearest.view);

  function findNearestInGroup(groupIndex: number): number[] {
    const nearestDistances = nearest.view.fill(Number.POSITIVE_INFINITY);
    exports.insertNeighbors(
      groupAddresses[groupIndex],
      groups[groupIndex].length,
      distances.address,
      nearest.address,
      k,
    );
    const rowIndices: number[] = [];
    for (let index = 0; index < k && Number.isFinite(nearestDistances[index * 2]); index++)
      rowIndices.push(nearestRows[index * 2 + 1]);
    return rowIndices;
  }
  return (values) => {
    query.view.fill(Number.NaN).set(values);
    exports.computeNanEuclideanDistances(
      query.address,
      referenceValues.address,
      references.rowCount,
      width,
      distances.address,
    );
    return findNearestInGroup;
  };
}
