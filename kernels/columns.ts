// Sums over a table's columns, a row at a time. A row is f32, and its last vector may overlap the next row.
import { addPair, loadPair, sumPair } from './columns/pairs';

export { findNonZeros } from './columns/non-zeros';

function addDeviations(row: usize, origin: usize, weight: v128, sums: usize, squareSums: usize): void {
  const deviations = f64x2.sub(loadPair(row), loadPair(origin));
  const weighted = f64x2.mul(deviations, weight);
  addPair(sums, weighted);
  addPair(squareSums, f64x2.mul(weighted, deviations));
}

/** Adds a row's weighted deviations from `origin`, and their squares, as f64. Counts the values that are not 0. */
function accumulateRowMoments(
  row: usize,
  width: usize,
  weight: f64,
  origin: usize,
  sums: usize,
  squareSums: usize,
  nonZeroCounts: usize,
): void {
  const weights = f64x2.splat(weight);
  for (let offset: usize = 0; offset < width * 4; offset += 16) {
    addDeviations(row + offset, origin + offset, weights, sums + offset * 2, squareSums + offset * 2);
    addDeviations(
      row + offset + 8,
      origin + offset + 8,
      weights,
      sums + offset * 2 + 16,
      squareSums + offset * 2 + 16,
    );
    v128.store(
      nonZeroCounts + offset,
      i32x4.sub(v128.load(nonZeroCounts + offset), f32x4.ne(v128.load(row + offset), f32x4.splat(0))),
    );
  }
}

/** Calls `accumulateRowMoments` for each row whose f64 weight is not 0. */
export function accumulateMoments(
  rows: usize,
  rowCount: usize,
  columnCount: usize,
  weights: usize,
  origin: usize,
  sums: usize,
  squareSums: usize,
  nonZeroCounts: usize,
): void {
  for (const end = weights + rowCount * 8; weights < end; weights += 8, rows += columnCount * 4) {
    const weight = load<f64>(weights);
    if (weight !== 0)
      accumulateRowMoments(rows, columnCount, weight, origin, sums, squareSums, nonZeroCounts);
  }
}

function computeGaussianExponent(values: v128, means: usize, halfPrecisions: usize): v128 {
  const deviations = f64x2.sub(values, v128.load(means));
  return f64x2.mul(f64x2.mul(deviations, deviations), v128.load(halfPrecisions));
}

/**
 * Computes a row's log-likelihood ratio of the second Gaussian to the first, without the constant term. `parameters`
 * is four arrays of f64: the first Gaussian's means and 1 ÷ (2 × variance), then the second's.
 */
export function computeGaussianLogRatio(row: usize, width: usize, parameters: usize): f64 {
  const arrayBytes = width * 8;
  let sums = f64x2.splat(0);
  for (const end = parameters + arrayBytes; parameters < end; parameters += 16, row += 8) {
    const values = loadPair(row);
    const secondParameters = parameters + 2 * arrayBytes;
    sums = f64x2.add(
      sums,
      f64x2.sub(
        computeGaussianExponent(values, parameters, parameters + arrayBytes),
        computeGaussianExponent(values, secondParameters, secondParameters + arrayBytes),
      ),
    );
  }
  return sumPair(sums);
}
