import { quickselect } from 'd3-array';

const SAMPLE_SIZE = 512;

/** Returns the item of zero-based `rank` in the ascending order of `sign × values`, given a `cutoff` that is likely above it. */
function selectBelow(values: Float64Array, sign: number, rank: number, cutoff: number): number {
  const candidates: number[] = [];
  let tieCount = 0;
  for (let index = 0; index < values.length; index++) {
    const value = sign * values[index];
    if (value < cutoff) candidates.push(value);
    else if (value === cutoff) tieCount++;
  }
  if (rank < candidates.length) return quickselect(new Float64Array(candidates), rank)[rank];
  return rank < candidates.length + tieCount ? cutoff : selectBelow(values, sign, rank, Infinity);
}

/**
 * Returns the least and the greatest of `values` after `tailCount` of them are removed from each end.
 * NaN is ignored, and `valueCount`, the number of other values, must exceed `tailCount`. `values` is neither changed nor copied.
 */
export function findTailBounds(
  values: Float64Array,
  valueCount: number,
  tailCount: number,
): [lower: number, upper: number] {
  const stride = Math.ceil(values.length / SAMPLE_SIZE);
  const sample = Float64Array.from(
    { length: Math.floor(values.length / stride) },
    (_, index) => values[index * stride],
  )
    .filter((value) => !Number.isNaN(value))
    .sort();
  // The margin makes a cutoff inside the tail, which costs a second pass, improbable.
  const cutoffIndex = Math.floor((2 * sample.length * tailCount) / valueCount) + 5;
  return [
    selectBelow(values, 1, tailCount, sample[cutoffIndex] ?? Infinity),
    -selectBelow(values, -1, tailCount, -(sample[sample.length - 1 - cutoffIndex] ?? -Infinity)),
  ];
}
