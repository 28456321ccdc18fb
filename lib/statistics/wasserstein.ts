/** Distinct values in ascending order, with probabilities that sum to 1. */
export interface Distribution {
  readonly values: Float64Array;
  readonly probabilities: Float64Array;
}

/** Creates the empirical distribution from a map of each value to its count. */
export function createDistribution(counts: ReadonlyMap<number, number>): Distribution {
  const values = Float64Array.from(counts.keys()).sort();
  const weights = values.map((value) => counts.get(value) as number);
  const totalCount = weights.reduce((sum, weight) => sum + weight, 0);
  return { values, probabilities: weights.map((weight) => weight / totalCount) };
}

/** The first Wasserstein distance: the area between two cumulative distributions. */
export function computeWassersteinDistance(first: Distribution, second: Distribution): number {
  let [area, cdfDifference, previousValue] = [0, 0, 0];
  for (
    let firstIndex = 0, secondIndex = 0;
    firstIndex < first.values.length || secondIndex < second.values.length;
  ) {
    const isFromFirst =
      secondIndex === second.values.length || first.values[firstIndex] <= second.values[secondIndex];
    const value = isFromFirst ? first.values[firstIndex] : second.values[secondIndex];
    area += Math.abs(cdfDifference) * (value - previousValue);
    cdfDifference += isFromFirst ? first.probabilities[firstIndex++] : -second.probabilities[secondIndex++];
    previousValue = value;
  }
  return area;
}
