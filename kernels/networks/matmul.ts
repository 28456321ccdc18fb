// Dense matrix multiplication in tiles of 4 rows × 2 registers, the largest that fit in 16 registers without spilling.
// Every output is summed in order of depth, so the tile's shape does not change it.
import { VectorPair } from '../simd/vector-pair';
import { SimdMath } from './simd-math';

/** The build defines `SIMD_WIDTH`, in bits. */
const PANEL_COLUMNS = SIMD_WIDTH / 16;
const PANEL_ROW_BYTES = <usize>PANEL_COLUMNS * 4;
/** The right-hand matrix is packed into panels, one block of this size at a time. */
const BLOCK_DEPTH = 320;
const BLOCK_COLUMNS = 304;
const packedBlock = memory.data(BLOCK_DEPTH * BLOCK_COLUMNS * 4 + 256, 64);
const zeros = memory.data((BLOCK_DEPTH + BLOCK_COLUMNS) * 4, 64);

/** Packs 4 column-major columns of `b` into `panel`. It can write up to 3 rows past `depth`. */
function packTransposed(panel: usize, b: usize, columnStride: usize, depth: i32, columnCount: i32): void {
  const b1 = columnCount > 1 ? b + columnStride : zeros;
  const b2 = columnCount > 2 ? b + 2 * columnStride : zeros;
  const b3 = columnCount > 3 ? b + 3 * columnStride : zeros;
  for (let offset: usize = 0; offset < <usize>depth * 4; offset += 16) {
    const c0 = v128.load(b + offset);
    const c1 = v128.load(b1 + offset);
    const c2 = v128.load(b2 + offset);
    const c3 = v128.load(b3 + offset);
    const low01 = f32x4.shuffle(c0, c1, 0, 4, 1, 5);
    const low23 = f32x4.shuffle(c2, c3, 0, 4, 1, 5);
    const high01 = f32x4.shuffle(c0, c1, 2, 6, 3, 7);
    const high23 = f32x4.shuffle(c2, c3, 2, 6, 3, 7);
    const target = panel + offset * (PANEL_ROW_BYTES / 4);
    v128.store(target, i64x2.shuffle(low01, low23, 0, 2));
    v128.store(target, i64x2.shuffle(low01, low23, 1, 3), PANEL_ROW_BYTES);
    v128.store(target, i64x2.shuffle(high01, high23, 0, 2), 2 * PANEL_ROW_BYTES);
    v128.store(target, i64x2.shuffle(high01, high23, 1, 3), 3 * PANEL_ROW_BYTES);
  }
}

/** Packs `b` into `panels`, which needs 256 spare bytes at its end. `rowStride` or `columnStride` must be 4. */
export function packPanels(
  panels: usize,
  b: usize,
  rowStride: usize,
  columnStride: usize,
  depth: i32,
  columnCount: i32,
): void {
  for (let column = 0; column < columnCount; column += PANEL_COLUMNS) {
    const panel = panels + <usize>(column * depth * 4);
    const source = b + <usize>column * columnStride;
    if (columnStride === 4) {
      for (let k: usize = 0; k < <usize>depth; k++) {
        const sourceRow = source + k * rowStride;
        const panelRow = panel + k * PANEL_ROW_BYTES;
        VectorPair.store(panelRow, v128.load(sourceRow), v128.load(sourceRow, 16));
        if (PANEL_COLUMNS > 8 && columnCount - column > 8)
          VectorPair.store(panelRow + 32, v128.load(sourceRow, 32), v128.load(sourceRow, 48));
      }
    } else {
      for (let index = 0; index < min(PANEL_COLUMNS, columnCount - column); index += 4)
        packTransposed(
          panel + <usize>index * 4,
          source + <usize>index * columnStride,
          columnStride,
          depth,
          columnCount - column - index,
        );
    }
  }
}

// biome-ignore lint/complexity/noStaticOnlyClass: inlining compiles a loop for each `vectorCount`
class PanelProduct {
  @inline static storeRow(
    vectorCount: i32,
    target: usize,
    sum0: v128,
    sum1: v128,
    sum2: v128,
    sum3: v128,
  ): void {
    if (vectorCount > 3) v128.store(target, sum3, 48);
    if (vectorCount > 2) v128.store(target, sum2, 32);
    VectorPair.storePartial(vectorCount > 1, target, sum0, sum1);
  }

  /** Multiplies every row of `a` by the first `vectorCount` vectors of each row of `panel`. */
  // biome-ignore format: one line for each row of the tile
  @inline static multiplyRows(
    vectorCount: i32, c: usize, cStride: usize, addend: usize, addendStride: usize,
    a: usize, aRowStride: usize, aColumnStride: usize, panel: usize, rowCount: i32, depth: i32,
  ): void {
    const panelEnd = panel + <usize>depth * PANEL_ROW_BYTES;
    for (let row = 0; row < rowCount; row += 4) {
      // A last tile of fewer than four rows repeats its final row.
      const r0 = <usize>row;
      const r1 = <usize>min(row + 1, rowCount - 1);
      const r2 = <usize>min(row + 2, rowCount - 1);
      const r3 = <usize>min(row + 3, rowCount - 1);
      const source0 = addend + r0 * addendStride;
      const source1 = addend + r1 * addendStride;
      const source2 = addend + r2 * addendStride;
      const source3 = addend + r3 * addendStride;
      let s00 = v128.load(source0, 0), s01 = v128.load(source0, 16), s02 = v128.load(source0, 32), s03 = v128.load(source0, 48);
      let s10 = v128.load(source1, 0), s11 = v128.load(source1, 16), s12 = v128.load(source1, 32), s13 = v128.load(source1, 48);
      let s20 = v128.load(source2, 0), s21 = v128.load(source2, 16), s22 = v128.load(source2, 32), s23 = v128.load(source2, 48);
      let s30 = v128.load(source3, 0), s31 = v128.load(source3, 16), s32 = v128.load(source3, 32), s33 = v128.load(source3, 48);
      let a0 = a + r0 * aRowStride;
      const a1 = (r1 - r0) * aRowStride, a2 = (r2 - r0) * aRowStride, a3 = (r3 - r0) * aRowStride;
      let b = panel;
      do {
        const b0 = v128.load(b, 0);
        const b1 = vectorCount > 1 ? v128.load(b, 16) : b0;
        const b2 = vectorCount > 2 ? v128.load(b, 32) : b0;
        const b3 = vectorCount > 3 ? v128.load(b, 48) : b0;
        const x0 = v128.load32_splat(a0);
        s00 = SimdMath.addProduct(s00, x0, b0);
        if (vectorCount > 1) s01 = SimdMath.addProduct(s01, x0, b1);
        if (vectorCount > 2) s02 = SimdMath.addProduct(s02, x0, b2);
        if (vectorCount > 3) s03 = SimdMath.addProduct(s03, x0, b3);
        const x1 = v128.load32_splat(a0 + a1);
        s10 = SimdMath.addProduct(s10, x1, b0);
        if (vectorCount > 1) s11 = SimdMath.addProduct(s11, x1, b1);
        if (vectorCount > 2) s12 = SimdMath.addProduct(s12, x1, b2);
        if (vectorCount > 3) s13 = SimdMath.addProduct(s13, x1, b3);
        const x2 = v128.load32_splat(a0 + a2);
        s20 = SimdMath.addProduct(s20, x2, b0);
        if (vectorCount > 1) s21 = SimdMath.addProduct(s21, x2, b1);
        if (vectorCount > 2) s22 = SimdMath.addProduct(s22, x2, b2);
        if (vectorCount > 3) s23 = SimdMath.addProduct(s23, x2, b3);
        const x3 = v128.load32_splat(a0 + a3);
        s30 = SimdMath.addProduct(s30, x3, b0);
        if (vectorCount > 1) s31 = SimdMath.addProduct(s31, x3, b1);
        if (vectorCount > 2) s32 = SimdMath.addProduct(s32, x3, b2);
        if (vectorCount > 3) s33 = SimdMath.addProduct(s33, x3, b3);
        a0 += aColumnStride;
        b += PANEL_ROW_BYTES;
      } while (b < panelEnd);
      PanelProduct.storeRow(vectorCount, c + r0 * cStride, s00, s01, s02, s03);
      PanelProduct.storeRow(vectorCount, c + r1 * cStride, s10, s11, s12, s13);
      PanelProduct.storeRow(vectorCount, c + r2 * cStride, s20, s21, s22, s23);
      PanelProduct.storeRow(vectorCount, c + r3 * cStride, s30, s31, s32, s33);
    }
  }
}

/** c = addend + a × panels. `addend` can be `c` itself, or a bias with an `addendStride` of 0. */
export function multiplyPacked(
  c: usize,
  cStride: usize,
  addend: usize,
  addendStride: usize,
  a: usize,
  aRowStride: usize,
  aColumnStride: usize,
  panels: usize,
  rowCount: i32,
  depth: i32,
  columnCount: i32,
): void {
  for (let column = 0; column < columnCount; column += PANEL_COLUMNS) {
    const target = c + <usize>column * 4;
    const source = addend + <usize>column * 4;
    const panel = panels + <usize>(column * depth * 4);
    const remainingCount = columnCount - column;
    // biome-ignore format: one line for each width
    if (PANEL_COLUMNS > 8 && remainingCount > 12)
      PanelProduct.multiplyRows(4, target, cStride, source, addendStride, a, aRowStride, aColumnStride, panel, rowCount, depth);
    else if (PANEL_COLUMNS > 8 && remainingCount > 8)
      PanelProduct.multiplyRows(3, target, cStride, source, addendStride, a, aRowStride, aColumnStride, panel, rowCount, depth);
    else if (remainingCount > 4)
      PanelProduct.multiplyRows(2, target, cStride, source, addendStride, a, aRowStride, aColumnStride, panel, rowCount, depth);
    else
      PanelProduct.multiplyRows(1, target, cStride, source, addendStride, a, aRowStride, aColumnStride, panel, rowCount, depth);
  }
}

/** c = addend + a × b, where an `addend` address of 0 means zeros. Swapping an operand's strides transposes it. */
export function multiplyMatrices(
  c: usize,
  cStride: usize,
  addend: usize,
  addendStride: usize,
  a: usize,
  aRowStride: usize,
  aColumnStride: usize,
  b: usize,
  bRowStride: usize,
  bColumnStride: usize,
  rowCount: i32,
  depth: i32,
  columnCount: i32,
): void {
  for (let column = 0; column < columnCount; column += BLOCK_COLUMNS) {
    const blockColumns = min(BLOCK_COLUMNS, columnCount - column);
    const target = c + <usize>column * 4;
    let source = addend ? addend + <usize>column * 4 : zeros;
    let sourceStride = addend ? addendStride : 0;
    for (let k = 0; k < depth; k += BLOCK_DEPTH) {
      const blockDepth = min(BLOCK_DEPTH, depth - k);
      packPanels(
        packedBlock,
        b + <usize>k * bRowStride + <usize>column * bColumnStride,
        bRowStride,
        bColumnStride,
        blockDepth,
        blockColumns,
      );
      multiplyPacked(
        target,
        cStride,
        source,
        sourceStride,
        a + <usize>k * aColumnStride,
        aRowStride,
        aColumnStride,
        packedBlock,
        rowCount,
        blockDepth,
        blockColumns,
      );
      source = target;
      sourceStride = cStride;
    }
  }
}
