import { loadKernel } from '../storage/kernels.ts';
import type { ColumnsKernel } from './column-moments.ts';

/** Converts rows to sparse form, so that a loop over one-hot columns visits only the active ones. */
export interface NonZeroScanner {
  /** Writes the ascending indices of the values in `row` that are not 0 to `columns`, and returns their count. */
  scanRow(row: Float32Array): number;
  readonly columns: Int32Array;
}

export function createNonZeroScanner(width: number): NonZeroScanner {
  const { exports, allocate } = loadKernel<ColumnsKernel>('columns');
  const paddedWidth = Math.ceil(width / 64) * 64;
  const values = allocate(Float32Array, paddedWidth);
  const indices = allocate(Int32Array, paddedWidth + 4);
  const { view } = values;
  return {
    scanRow(row) {
      view.set(row);
      return exports.findNonZeros(values.address, paddedWidth, indices.address);
    },
    columns: indices.view,
  };
}
