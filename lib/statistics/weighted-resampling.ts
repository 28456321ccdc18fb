import { sum } from 'd3-array';
import type { Random } from './random.ts';

/**
 * Systematic resampling: returns `weights.length` ascending indices, in which each index occurs in proportion to its
 * weight, rounded up or down.
 */
export function resampleByWeight(weights: Float64Array, random: Random): Int32Array {
  const spacing = sum(weights) / weights.length;
  const indices: number[] = [];
  let remainder = random.uniform() * spacing;
  for (const [index, weight] of weights.entries())
    for (remainder += weight; remainder >= spacing && indices.length < weights.length; remainder -= spacing)
      indices.push(index);
  return Int32Array.from(indices);
}
