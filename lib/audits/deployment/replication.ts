/**
 * Repeats each of `indices` `weights[index]` times, for a computation that takes no weights. Rounding errors carry
 * over to the next index, so any range of `indices` keeps its total weight to within 1.
 */
export function replicateByWeight(indices: Int32Array, weights: Float64Array): Int32Array {
  const replicated: number[] = [];
  let cumulativeWeight = 0.5;
  for (const index of indices) {
    cumulativeWeight += weights[index];
    while (replicated.length + 1 <= cumulativeWeight) replicated.push(index);
  }
  return Int32Array.from(replicated);
}
