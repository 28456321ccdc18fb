// Exact nearest neighbors. Rows are f32, padded with zeros to a `width` that is a multiple of 8. A query's
// `nearest` list is `k` pairs of an f32 distance and an i32 row index, nearest first, with ties to the lower index.
//
// Most Euclidean distances are never computed. Each row's direction is quantized to 16-bit integers, whose dot
// products are twice as fast and skip a query's zeros. With the quantization error bounded, they exclude all
// but a few rows.
import { VectorPair } from './simd/vector-pair';

export { simdWidth } from './simd/vector-pair';

const TILE_ROWS: usize = 32;
/** The Euclidean norm of a quantized direction. */
const QUANTIZED_NORM: f32 = 32000;
/** Allows for f32 rounding error in the test that excludes a row. */
const ROUNDING_MARGIN: f32 = 0.9999;

function sumLanes(lanes: v128): f32 {
  const pairs = f32x4.add(lanes, v128.shuffle<f32>(lanes, lanes, 2, 3, 0, 1));
  return f32x4.extract_lane(pairs, 0) + f32x4.extract_lane(pairs, 1);
}

// biome-ignore lint/complexity/noStaticOnlyClass: inlining compiles a loop for each metric
class Distance {
  /** The Manhattan distance, or else the square of the Euclidean one. V8 widens the loop because `sums` is stored. */
  @inline static compute(isManhattan: bool, first: usize, second: usize, width: usize, sums: usize): f32 {
    let low = f32x4.splat(0);
    let high = low;
    for (const end = first + width * 4; first < end; first += 32, second += 32) {
      const lowDifference = f32x4.sub(v128.load(first), v128.load(second));
      const highDifference = f32x4.sub(v128.load(first, 16), v128.load(second, 16));
      low = f32x4.add(low, isManhattan ? f32x4.abs(lowDifference) : f32x4.mul(lowDifference, lowDifference));
      high = f32x4.add(
        high,
        isManhattan ? f32x4.abs(highDifference) : f32x4.mul(highDifference, highDifference),
      );
    }
    VectorPair.store(sums, low, high);
    return sumLanes(f32x4.add(v128.load(sums), v128.load(sums, 16)));
  }
}

function computeDistance(first: usize, second: usize, width: usize, isManhattan: bool, sums: usize): f32 {
  if (isManhattan) return Distance.compute(true, first, second, width, sums);
  return Distance.compute(false, first, second, width, sums);
}

function insertNeighbor(nearest: usize, k: usize, distance: f32, rowIndex: usize): void {
  let address = nearest + (k - 1) * 8;
  if (!(distance < load<f32>(address))) return;
  for (; address > nearest && distance < load<f32>(address - 8); address -= 8)
    store<u64>(address, load<u64>(address - 8));
  store<f32>(address, distance);
  store<usize>(address, rowIndex, 4);
}

/** Replaces a row's missing values with 0, and returns its Euclidean norm. */
function zeroMissingAndComputeNorm(row: usize, width: usize): f32 {
  let squares = f32x4.splat(0);
  for (let address = row; address < row + width * 4; address += 16) {
    const values = v128.and(v128.load(address), f32x4.eq(v128.load(address), v128.load(address)));
    v128.store(address, values);
    squares = f32x4.add(squares, f32x4.mul(values, values));
  }
  return sqrt<f32>(sumLanes(squares));
}

/** Quantizes two adjacent values of a direction into the halves of an i32. */
function quantizePair(values: usize, norm: f32): i32 {
  const scaled = f32x4.mul(v128.load64_zero(values), f32x4.splat(QUANTIZED_NORM / norm));
  const quantized = i32x4.trunc_sat_f32x4_s(f32x4.nearest(scaled));
  return i32x4.extract_lane(i16x8.narrow_i32x4_s(quantized, quantized), 0);
}

/** A query's sketch is its norm, the sketch's end address, then (tile offset, quantized pair) for each non-zero pair. */
export function sketchQueries(queries: usize, queryCount: usize, width: usize, sketches: usize): void {
  for (const end = queries + queryCount * width * 4; queries < end; queries += width * 4) {
    const norm = zeroMissingAndComputeNorm(queries, width);
    let next = sketches + 8;
    for (let pair: usize = 0; pair < width >> 1; pair++) {
      const quantized = quantizePair(queries + pair * 8, norm);
      store<usize>(next, pair * TILE_ROWS * 4);
      store<i32>(next, quantized, 4);
      next += usize(quantized !== 0) * 8;
    }
    store<f32>(sketches, norm);
    store<usize>(sketches, next, 4);
    sketches = next;
  }
}

const ROW_NORMS = memory.data(32 * 4, 16);

/** Sets a bit for each of four rows whose squared distance, minus the query's squared norm, may be within `limit`. */
function computeInRangeMask(sums: usize, offset: usize, factor: v128, limit: v128): u32 {
  const norm = v128.load(offset, ROW_NORMS);
  const crossTerm = f32x4.mul(f32x4.convert_i32x4_s(v128.load(sums + offset)), factor);
  const lowerBound = f32x4.mul(norm, f32x4.sub(f32x4.mul(norm, f32x4.splat(ROUNDING_MARGIN)), crossTerm));
  return i32x4.bitmask(f32x4.le(lowerBound, limit));
}

/** Sets a bit for each row of the tile whose squared distance to the query may be below `maxDistance`. */
function computeCandidateMask(
  sketch: usize,
  tile: usize,
  errorBound: i32,
  maxDistance: f32,
  sums: usize,
): u32 {
  let a = i32x4.splat(errorBound);
  let b = a;
  let c = a;
  let d = a;
  let e = a;
  let f = a;
  let g = a;
  let h = a;
  for (let address = sketch + 8, end = load<usize>(sketch, 4); address < end; address += 8) {
    const pairs = tile + load<usize>(address);
    const pair = v128.load32_splat(address, 4);
    a = i32x4.add(a, i32x4.dot_i16x8_s(v128.load(pairs), pair));
    b = i32x4.add(b, i32x4.dot_i16x8_s(v128.load(pairs, 16), pair));
    c = i32x4.add(c, i32x4.dot_i16x8_s(v128.load(pairs, 32), pair));
    d = i32x4.add(d, i32x4.dot_i16x8_s(v128.load(pairs, 48), pair));
    e = i32x4.add(e, i32x4.dot_i16x8_s(v128.load(pairs, 64), pair));
    f = i32x4.add(f, i32x4.dot_i16x8_s(v128.load(pairs, 80), pair));
    g = i32x4.add(g, i32x4.dot_i16x8_s(v128.load(pairs, 96), pair));
    h = i32x4.add(h, i32x4.dot_i16x8_s(v128.load(pairs, 112), pair));
  }
  VectorPair.store(sums, a, b);
  VectorPair.store(sums + 32, c, d);
  VectorPair.store(sums + 64, e, f);
  VectorPair.store(sums + 96, g, h);
  const norm = load<f32>(sketch);
  const factor = f32x4.splat((2 * norm) / (QUANTIZED_NORM * QUANTIZED_NORM));
  const limit = f32x4.splat(maxDistance - ROUNDING_MARGIN * norm * norm);
  let bits: u32 = 0;
  for (let row: u32 = 0; row < 32; row += 4) bits |= computeInRangeMask(sums, row * 4, factor, limit) << row;
  return bits;
}

/**
 * Updates each query's `nearest` list with up to 32 rows, indexed from `firstRow`. `tile` receives their directions,
 * and `sums` is scratch memory for 32 values.
 */
export function searchTile(
  rows: usize,
  rowCount: usize,
  firstRow: usize,
  tile: usize,
  sums: usize,
  queries: usize,
  sketches: usize,
  queryCount: usize,
  width: usize,
  isManhattan: bool,
  nearest: usize,
  k: usize,
): void {
  for (let rowIndex: usize = 0; rowIndex < rowCount; rowIndex++) {
    const values = rows + rowIndex * width * 4;
    const norm = zeroMissingAndComputeNorm(values, width);
    store<f32>(rowIndex * 4, norm, ROW_NORMS);
    for (let pair: usize = 0; pair < width >> 1; pair++) {
      store<i32>(tile + (pair * TILE_ROWS + rowIndex) * 4, quantizePair(values + pair * 8, norm));
    }
  }
  // The quantization error of a direction has a norm of at most √width ÷ 2.
  const errorBound = i32(QUANTIZED_NORM * (sqrt<f32>(f32(width)) + 1)) + i32(width);
  const rowMask = u32.MAX_VALUE >> (32 - u32(rowCount));
  for (const end = nearest + queryCount * k * 8; nearest < end; nearest += k * 8, queries += width * 4) {
    let bits = isManhattan
      ? rowMask
      : rowMask & computeCandidateMask(sketches, tile, errorBound, load<f32>(nearest + (k - 1) * 8), sums);
    for (; bits !== 0; bits &= bits - 1) {
      const rowIndex = usize(ctz(bits));
      insertNeighbor(
        nearest,
        k,
        computeDistance(queries, rows + rowIndex * width * 4, width, isManhattan, sums),
        firstRow + rowIndex,
      );
    }
    sketches = load<usize>(sketches, 4);
  }
}

/** Each row's mean squared difference from the query over the columns that both have; NaN if there are none. */
export function computeNanEuclideanDistances(
  query: usize,
  rows: usize,
  rowCount: usize,
  width: usize,
  distances: usize,
): void {
  for (let rowIndex: usize = 0; rowIndex < rowCount; rowIndex++) {
    let squares = f32x4.splat(0);
    let commonCounts = i32x4.splat(0);
    for (let address = query; address < query + width * 4; address += 32, rows += 32) {
      const low = f32x4.sub(v128.load(address), v128.load(rows));
      const high = f32x4.sub(v128.load(address, 16), v128.load(rows, 16));
      const lowIsPresent = f32x4.eq(low, low);
      const highIsPresent = f32x4.eq(high, high);
      squares = f32x4.add(
        squares,
        f32x4.add(
          v128.and(f32x4.mul(low, low), lowIsPresent),
          v128.and(f32x4.mul(high, high), highIsPresent),
        ),
      );
      commonCounts = i32x4.sub(commonCounts, i32x4.add(lowIsPresent, highIsPresent));
    }
    store<f32>(distances + rowIndex * 4, sumLanes(squares) / sumLanes(f32x4.convert_i32x4_s(commonCounts)));
  }
}

/** Updates one `nearest` list with the row indices in `rows`, at the precomputed `distances`. */
export function insertNeighbors(
  rows: usize,
  rowCount: usize,
  distances: usize,
  nearest: usize,
  k: usize,
): void {
  for (const end = rows + rowCount * 4; rows < end; rows += 4) {
    const distance = load<f32>(distances + load<usize>(rows) * 4);
    if (distance < load<f32>(nearest + (k - 1) * 8)) insertNeighbor(nearest, k, distance, load<usize>(rows));
  }
}
