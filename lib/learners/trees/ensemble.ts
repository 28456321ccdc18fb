import { copyRows, type Features } from '../../features/features.ts';
import { sigmoid } from '../../statistics/sigmoid.ts';
import { loadKernel } from '../../storage/kernels.ts';
import { assertRowWidth } from '../fitting.ts';
import { createTreePacker, type Tree } from './packed-trees.ts';

export type { Tree };

/** A row's score is `link` applied to the sum of `base` and the row's leaf values. */
export interface Ensemble {
  readonly width: number;
  readonly base: number;
  readonly link: 'logistic' | 'identity';
  readonly trees: readonly Tree[];
}

interface EnsembleKernel {
  makeKeys(
    values: number,
    rowBytes: number,
    usedColumns: number,
    usedColumnCount: number,
    keys: number,
    keyStride: number,
  ): number;
  sumLeaves(
    trees: number,
    treeCount: number,
    keys: number,
    hasMissingValues: number,
    rowCount: number,
    exitIndices: number,
    sums: number,
  ): void;
}

/** The rows whose keys in one column fill a cache line. */
const GROUP_ROWS = 16;
/** Limits the keys in a block, so that they stay in the L2 cache while every tree reads them. */
const BLOCK_VALUES = 65536;
const MAX_BLOCK_GROUPS = 31;

/** Compiles an ensemble for scoring. NaN is a missing value. */
export function createEnsembleScorer({
  width,
  base,
  link,
  trees,
}: Ensemble): (features: Features) => Float64Array {
  const { exports, allocate } = loadKernel<EnsembleKernel>('ensemble');
  const packer = createTreePacker(trees, width);
  const usedColumnCount = packer.usedColumns.length;
  // With an odd number of cache lines per column, the columns' keys spread over all cache sets.
  const maxBlockRows =
    GROUP_ROWS * (Math.min(MAX_BLOCK_GROUPS, BLOCK_VALUES / GROUP_ROWS / usedColumnCount) | 1);
  const treesAddress = packer.pack(allocate, maxBlockRows * 4);
  const usedColumns = allocate(Int32Array, usedColumnCount);
  const values = allocate(Float32Array, GROUP_ROWS * width);
  const keys = allocate(Int32Array, maxBlockRows * usedColumnCount);
  const exitIndices = allocate(Uint8Array, maxBlockRows);
  const sums = allocate(Float64Array, maxBlockRows);
  usedColumns.view.set(packer.usedColumns);

  return (features) => {
    assertRowWidth(features, width);
    const scores = new Float64Array(features.rowCount);
    const [groupValues, leafSums] = [values.view, sums.view];
    for (let blockStart = 0; blockStart < scores.length; blockStart += maxBlockRows) {
      const blockRowCount = Math.min(maxBlockRows, scores.length - blockStart);
      let hasMissingValues = 0;
      for (let rowIndex = 0; rowIndex < blockRowCount; rowIndex += GROUP_ROWS) {
        copyRows(
          features,
          blockStart + rowIndex,
          Math.min(GROUP_ROWS, blockRowCount - rowIndex),
          groupValues,
        );
        hasMissingValues |= exports.makeKeys(
          values.address,
          width * 4,
          usedColumns.address,
          usedColumnCount,
          keys.address + rowIndex * 4,
          maxBlockRows * 4,
        );
      }
      exports.sumLeaves(
        treesAddress,
        trees.length,
        keys.address,
        hasMissingValues,
        blockRowCount,
        exitIndices.address,
        sums.address,
      );
      for (let rowIndex = 0; rowIndex < blockRowCount; rowIndex++) {
        scores[blockStart + rowIndex] =
          link === 'logistic' ? sigmoid(base + leafSums[rowIndex]) : base + leafSums[rowIndex];
      }
    }
    return scores;
  };
}
