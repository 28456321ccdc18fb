// Scores splits by XGBoost's gain. With no penalty, and residuals of ± the weight, it equals the decrease in Gini
// impurity. All values are in the quantized units of the moments.

export let l2: f64 = 0;
let l1: f64 = 0;
export let minChildWeight: i32 = 1;
/** The address of the best split, as six f64: column, bin, missingLeft, left residual, left weight and score. */
let bestSplit: usize = 0;

export let nodeMoment: i64 = 0;
/** Bounds on the leaf values in the node's subtree. */
export let lowerBound: f64 = 0;
export let upperBound: f64 = 0;
export let bestScore: f64 = 0;

export function getWeight(moment: i64): i32 {
  return i32(moment);
}

export function getResidual(moment: i64): i32 {
  return i32(moment >> 32);
}

export function setPenalties(l1Penalty: f64, l2Penalty: f64, minWeight: i32, result: usize): void {
  l1 = l1Penalty;
  l2 = l2Penalty;
  minChildWeight = minWeight;
  bestSplit = result;
}

export function computeLeafValue(residual: f64, weight: f64, minValue: f64, maxValue: f64): f64 {
  return min(max(copysign(max(abs(residual) - l1, 0), residual) / (weight + l2), minValue), maxValue);
}

/** Computes twice the decrease in loss from assigning `value` to the rows. */
function computeLeafScore(residual: f64, weight: f64, value: f64): f64 {
  return value * (2 * residual - value * (weight + l2)) - 2 * l1 * abs(value);
}

/** Starts the split search at a node, and returns the node's score without a split. */
export function beginNode(residual: i32, weight: i32, minValue: f64, maxValue: f64, minGain: f64): f64 {
  nodeMoment = (i64(residual) << 32) + weight;
  lowerBound = minValue;
  upperBound = maxValue;
  const score = computeLeafScore(residual, weight, computeLeafValue(residual, weight, minValue, maxValue));
  bestScore = score + minGain;
  store<f64>(bestSplit, -1);
  return score;
}

/** A fast test without division. It is true for every split that can exceed `bestScore`, and for some others. */
export function canImproveBest(left: i64): bool {
  const leftResidual = f64(getResidual(left));
  const rightResidual = f64(getResidual(nodeMoment - left));
  const leftWeight = getWeight(left) + l2;
  const rightWeight = getWeight(nodeMoment - left) + l2;
  return (
    leftResidual * leftResidual * rightWeight + rightResidual * rightResidual * leftWeight >
    bestScore * leftWeight * rightWeight
  );
}

/** Records the split if it exceeds `bestScore`. `direction` is the column's monotone constraint. */
export function evaluateSplit(left: i64, column: i32, bin: usize, missingLeft: bool, direction: i32): void {
  const right = nodeMoment - left;
  if (min(getWeight(left), getWeight(right)) < minChildWeight) return;
  const leftValue = computeLeafValue(getResidual(left), getWeight(left), lowerBound, upperBound);
  const rightValue = computeLeafValue(getResidual(right), getWeight(right), lowerBound, upperBound);
  const score =
    computeLeafScore(getResidual(left), getWeight(left), leftValue) +
    computeLeafScore(getResidual(right), getWeight(right), rightValue);
  if (score <= bestScore || (rightValue - leftValue) * direction < 0) return;
  bestScore = score;
  store<f64>(bestSplit, column);
  store<f64>(bestSplit, f64(bin), 8);
  store<f64>(bestSplit, f64(missingLeft), 16);
  store<f64>(bestSplit, getResidual(left), 24);
  store<f64>(bestSplit, getWeight(left), 32);
  store<f64>(bestSplit, score, 40);
}

/** Evaluates the split that sends right the rows in which the indicator `column` is 1. */
export function evaluateIndicatorSplit(activeMoment: i64, column: usize): void {
  if (canImproveBest(activeMoment))
    evaluateSplit(
      nodeMoment - activeMoment,
      load<i32>(column),
      load<usize>(column, 8),
      true,
      load<i32>(column, 12),
    );
}
