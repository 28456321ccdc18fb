export const BYTES_PER_FLOAT = Float32Array.BYTES_PER_ELEMENT;

/** Rounds `columnCount` up to a multiple of 4, the number of floats in a SIMD vector. */
export const padToVectorWidth = (columnCount: number): number => (columnCount + 3) & ~3;

/** A strided view of values in kernel memory, and of their loss gradients. Addresses and strides are in bytes. */
export class Matrix {
  readonly address: number;
  readonly gradientAddress: number;
  readonly rowCount: number;
  readonly columnCount: number;
  readonly rowStride: number;
  readonly columnStride: number;

  constructor(
    address: number,
    gradientAddress: number,
    rowCount: number,
    columnCount: number,
    rowStride = padToVectorWidth(columnCount) * BYTES_PER_FLOAT,
    columnStride = BYTES_PER_FLOAT,
  ) {
    this.address = address;
    this.gradientAddress = gradientAddress;
    this.rowCount = rowCount;
    this.columnCount = columnCount;
    this.rowStride = rowStride;
    this.columnStride = columnStride;
  }

  get byteLength(): number {
    return this.rowCount * this.rowStride;
  }

  get gradients(): Matrix {
    return new Matrix(
      this.gradientAddress,
      0,
      this.rowCount,
      this.columnCount,
      this.rowStride,
      this.columnStride,
    );
  }

  get transposed(): Matrix {
    return new Matrix(
      this.address,
      this.gradientAddress,
      this.columnCount,
      this.rowCount,
      this.columnStride,
      this.rowStride,
    );
  }

  /** Returns a view of `rowCount` rows from `firstRow`, `rowStep` rows apart. A `rowStep` of 0 repeats one row. */
  sliceRows(firstRow: number, rowCount: number, rowStep = 1): Matrix {
    return this.createView(firstRow * this.rowStride, rowCount, this.columnCount, rowStep * this.rowStride);
  }

  sliceColumns(firstColumn: number, columnCount: number): Matrix {
    return this.createView(firstColumn * BYTES_PER_FLOAT, this.rowCount, columnCount, this.rowStride);
  }

  /** Returns a view of the same memory from `byteOffset`, with a different shape. */
  createView(byteOffset: number, rowCount: number, columnCount: number, rowStride?: number): Matrix {
    return new Matrix(
      this.address + byteOffset,
      this.gradientAddress + byteOffset,
      rowCount,
      columnCount,
      rowStride,
    );
  }
}
