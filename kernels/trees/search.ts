// Finds a node's best split among all columns, from its histogram.
import {
  bestScore,
  canImproveBest,
  evaluateIndicatorSplit,
  evaluateSplit,
  getWeight,
  l2,
  lowerBound,
  minChildWeight,
  nodeMoment,
  upperBound,
} from './gain';
import { BIN_BYTES, COLUMN_BYTES, GROUP_BYTES, getCellAddress, getLastBin, lastBins } from './table';

/** The node's constants. Loaded from memory they stay in registers; V8 would redo a splat in each pass of a loop. */
const NODE_CONSTANTS = memory.data(36, 8);

function writeNodeConstants(): void {
  const totalWeight = f32(getWeight(nodeMoment)) + f32(l2) + f32(l2);
  const minWeight = minChildWeight + l2;
  store<i64>(NODE_CONSTANTS, nodeMoment);
  store<i32>(NODE_CONSTANTS, minChildWeight, 8);
  store<f32>(NODE_CONSTANTS, f32(l2), 12);
  store<f32>(NODE_CONSTANTS, f32(lowerBound), 16);
  store<f32>(NODE_CONSTANTS, f32(upperBound), 20);
  store<f32>(NODE_CONSTANTS, totalWeight, 24);
  store<f32>(NODE_CONSTANTS, f32(nodeMoment >> 32) / totalWeight, 28);
  store<f32>(NODE_CONSTANTS, f32(0.999 * minWeight * (totalWeight - minWeight)), 32);
}

function computeChildScores(
  residuals: v128,
  weights: v128,
  ridge: v128,
  minValue: v128,
  maxValue: v128,
): v128 {
  const residual = f32x4.convert_i32x4_s(residuals);
  const weight = f32x4.add(f32x4.convert_i32x4_s(weights), ridge);
  const value = f32x4.pmin(f32x4.pmax(f32x4.div(residual, weight), minValue), maxValue);
  return f32x4.mul(value, f32x4.sub(f32x4.add(residual, residual), f32x4.mul(value, weight)));
}

/** For four slots, computes the best score without the monotone direction and L1, from the initial left-child sums. */
function computeScoreBounds(cells: usize, lastBin: usize, residuals: v128, weights: v128): v128 {
  // Bounds that no monotone constraint has tightened are symmetric, and too wide to be worth applying.
  return lowerBound === -upperBound
    ? computeUnconstrainedBounds(cells, lastBin, residuals, weights)
    : computeConstrainedBounds(cells, lastBin, residuals, weights);
}

/** Uses g₁²/h₁ + g₂²/h₂ = g²/h + h·(g₁ − h₁·g/h)²/(h₁·h₂), which needs half the operations. */
function computeUnconstrainedBounds(cells: usize, lastBin: usize, residuals: v128, weights: v128): v128 {
  const ridge = v128.load32_splat(NODE_CONSTANTS, 12);
  const totalWeight = v128.load32_splat(NODE_CONSTANTS, 24);
  const mean = v128.load32_splat(NODE_CONSTANTS, 28);
  const minProduct = v128.load32_splat(NODE_CONSTANTS, 32);
  let bounds = f32x4.splat(0);
  for (const lastAddress = cells + lastBin * BIN_BYTES; cells < lastAddress; cells += BIN_BYTES) {
    residuals = i32x4.add(residuals, loadResiduals(cells + BIN_BYTES));
    weights = i32x4.add(weights, loadWeights(cells + BIN_BYTES));
    const weight = f32x4.add(f32x4.convert_i32x4_s(weights), ridge);
    const excess = f32x4.sub(f32x4.convert_i32x4_s(residuals), f32x4.mul(mean, weight));
    const product = f32x4.mul(weight, f32x4.sub(totalWeight, weight));
    const gains = f32x4.div(f32x4.mul(excess, excess), product);
    // The gains are non-negative, so they can be compared as integers, which is faster.
    bounds = i32x4.max_s(bounds, v128.and(gains, f32x4.ge(product, minProduct)));
  }
  return f32x4.mul(totalWeight, f32x4.add(f32x4.mul(mean, mean), bounds));
}

function computeConstrainedBounds(cells: usize, lastBin: usize, residuals: v128, weights: v128): v128 {
  const totalResidual = v128.load32_splat(NODE_CONSTANTS, 4);
  const totalWeight = v128.load32_splat(NODE_CONSTANTS);
  const minWeight = v128.load32_splat(NODE_CONSTANTS, 8);
  const ridge = v128.load32_splat(NODE_CONSTANTS, 12);
  const minValue = v128.load32_splat(NODE_CONSTANTS, 16);
  const maxValue = v128.load32_splat(NODE_CONSTANTS, 20);
  let bounds = f32x4.splat(f32.NEGATIVE_INFINITY);
  for (const lastAddress = cells + lastBin * BIN_BYTES; cells < lastAddress; cells += BIN_BYTES) {
    residuals = i32x4.add(residuals, loadResiduals(cells + BIN_BYTES));
    weights = i32x4.add(weights, loadWeights(cells + BIN_BYTES));
    const rightWeights = i32x4.sub(totalWeight, weights);
    const scores = f32x4.add(
      computeChildScores(residuals, weights, ridge, minValue, maxValue),
      computeChildScores(i32x4.sub(totalResidual, residuals), rightWeights, ridge, minValue, maxValue),
    );
    // A child below the minimum weight makes the score NaN, which `pmax` ignores.
    const isTooLight = i32x4.gt_s(minWeight, i32x4.min_s(weights, rightWeights));
    bounds = f32x4.pmax(bounds, v128.or(scores, isTooLight));
  }
  return bounds;
}

function loadResiduals(cells: usize): v128 {
  return v128.shuffle<i32>(v128.load(cells), v128.load(cells, 16), 1, 3, 5, 7);
}

function loadWeights(cells: usize): v128 {
  return v128.shuffle<i32>(v128.load(cells), v128.load(cells, 16), 0, 2, 4, 6);
}

function scanColumn(histogram: usize, column: usize): void {
  const slot = load<usize>(column, 4);
  const direction = load<i32>(column, 12);
  const cells = getCellAddress(histogram, slot, 0);
  const missingMoment = load<i64>(cells);
  const lastBin = load<usize>(lastBins + slot * 4);
  let leftMoment: i64 = 0;
  for (let bin: usize = 1; bin <= lastBin; bin++) {
    leftMoment += load<i64>(cells + bin * BIN_BYTES);
    // If no training row in the node has a missing value, missing values go to the child with more weight.
    if (canImproveBest(leftMoment)) {
      evaluateSplit(
        leftMoment,
        load<i32>(column),
        bin,
        missingMoment === 0 && getWeight(leftMoment) > getWeight(nodeMoment - leftMoment),
        direction,
      );
    }
    if (missingMoment !== 0 && canImproveBest(leftMoment + missingMoment))
      evaluateSplit(leftMoment + missingMoment, load<i32>(column), bin, true, direction);
  }
}

/**
 * Searches `columns` in `histogram`. The first `orderedCount` are ordered columns by ascending slot, and the rest are
 * indicators. A SIMD pass bounds each column's score, and only columns that can exceed the best are scanned exactly.
 */
export function searchHistogram(
  histogram: usize,
  columns: usize,
  orderedCount: usize,
  columnCount: usize,
  bounds: usize,
): void {
  writeNodeConstants();
  const indicators = columns + orderedCount * COLUMN_BYTES;
  for (let column = indicators; column < columns + columnCount * COLUMN_BYTES; column += COLUMN_BYTES) {
    evaluateIndicatorSplit(
      load<i64>(getCellAddress(histogram, load<usize>(column, 4), load<usize>(column, 8))),
      column,
    );
  }
  for (let column = columns, previousGroup = usize.MAX_VALUE; column < indicators; column += COLUMN_BYTES) {
    const group = load<usize>(column, 4) >> 2;
    if (group === previousGroup) continue;
    previousGroup = group;
    const cells = histogram + group * GROUP_BYTES;
    let maxBound = computeScoreBounds(cells, getLastBin(group), i32x4.splat(0), i32x4.splat(0));
    if (v128.any_true(loadWeights(cells))) {
      maxBound = f32x4.pmax(
        maxBound,
        computeScoreBounds(cells, getLastBin(group), loadResiduals(cells), loadWeights(cells)),
      );
    }
    v128.store(bounds + group * 16, maxBound);
  }
  while (true) {
    let bestColumn: usize = 0;
    let maxBound = f32(bestScore);
    for (let column = columns; column < indicators; column += COLUMN_BYTES) {
      const bound = load<f32>(bounds + load<usize>(column, 4) * 4);
      if (bound <= maxBound) continue;
      maxBound = bound;
      bestColumn = column;
    }
    if (bestColumn === 0) return;
    store<f32>(bounds + load<usize>(bestColumn, 4) * 4, f32.NEGATIVE_INFINITY);
    scanColumn(histogram, bestColumn);
  }
}
