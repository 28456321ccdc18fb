import { copyRows, type Features } from '../features/features.ts';
import type { Kernel } from '../storage/kernels.ts';

/** Keeps a block of rows in the L1 cache. */
const BLOCK_VALUES = 4096;
/** The number of values past a row's end that a kernel may read. */
const OVERRUN_VALUES = 64;

/** Copies consecutive rows into a kernel's memory, without padding between them. */
export interface RowBlockReader {
  readonly address: number;
  readonly maxRowCount: number;
  /** Calls `processBlock` after copying each block. Zeros follow the block's last row. */
  forEachBlock(features: Features, processBlock: (firstRow: number, rowCount: number) => void): void;
}

export function createRowBlockReader(allocate: Kernel<unknown>['allocate'], width: number): RowBlockReader {
  const maxRowCount = Math.ceil(BLOCK_VALUES / (width + 1));
  const block = allocate(Float32Array, maxRowCount * width + OVERRUN_VALUES);
  return {
    address: block.address,
    maxRowCount,
    forEachBlock(features, processBlock) {
      for (let firstRow = 0; firstRow < features.rowCount; firstRow += maxRowCount) {
        const rowCount = Math.min(maxRowCount, features.rowCount - firstRow);
        copyRows(features, firstRow, rowCount, block.view);
        if (rowCount < maxRowCount) block.view.fill(0, rowCount * width, rowCount * width + OVERRUN_VALUES);
        processBlock(firstRow, rowCount);
      }
    },
  };
}
