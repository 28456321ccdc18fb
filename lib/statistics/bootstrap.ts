import { quantileSorted } from 'd3-array';
import { createRandomStream, type Seed } from './random.ts';

export interface BootstrapSettings {
  readonly resamples: number;
  /** Such as 0.95. */
  readonly confidence: number;
  readonly seed: Seed;
  reportProgress?(fraction: number): void;
}

/** Renumbers clusters from 0 with no gaps, keeping their order. */
export function renumberClusters(clusters: ArrayLike<number>): { clusters: Int32Array; count: number } {
  const distinctClusters = Int32Array.from(new Set(Array.from(clusters))).sort();
  const indexByCluster = new Int32Array((distinctClusters.at(-1) ?? 0) + 1);
  for (const [index, cluster] of distinctClusters.entries()) indexByCluster[cluster] = index;
  return {
    clusters: Int32Array.from(clusters, (cluster) => indexByCluster[cluster]),
    count: distinctClusters.length,
  };
}

/** Inlines Marsaglia's xorshift128, because a function call per draw would take longer than all the metrics. */
function drawResample(counts: Uint8Array, state: Int32Array): void {
  let [x, y, z, w] = state;
  const scale = counts.length / 2 ** 32;
  counts.fill(0);
  for (let remaining = counts.length; remaining > 0; remaining--) {
    const mixed = x ^ (x << 11);
    x = y;
    y = z;
    z = w;
    w = w ^ (w >>> 19) ^ mixed ^ (mixed >>> 8);
    counts[((w >>> 0) * scale) | 0]++;
  }
}

/** Returns `getStatistic` of each resample. `Float64Array.from` takes several times as long. */
export function collectStatistic<Resample>(
  resamples: readonly Resample[],
  getStatistic: (resample: Resample) => number,
): Float64Array {
  const statistics = new Float64Array(resamples.length);
  for (let index = 0; index < statistics.length; index++) statistics[index] = getStatistic(resamples[index]);
  return statistics;
}

/** Draws clusters with replacement, and yields how often each was drawn. The array is reused. */
export function* generateResampleCounts(
  clusterCount: number,
  { resamples, seed, reportProgress }: BootstrapSettings,
): Generator<Uint8Array> {
  const random = createRandomStream(...seed, 'bootstrap');
  const counts = new Uint8Array(clusterCount);
  const state = new Int32Array(4);
  for (let resampleIndex = 0; resampleIndex < resamples; resampleIndex++) {
    reportProgress?.(resampleIndex / resamples);
    for (let word = 0; word < state.length; word++) state[word] = random.bits();
    drawResample(counts, state);
    yield counts;
  }
}

/** If a larger fraction of the resamples is undefined, the remaining ones are not representative. */
const MAX_UNDEFINED_FRACTION = 0.1;

/** Computes the percentile interval. It is NaN if more than `MAX_UNDEFINED_FRACTION` of `statistics` is not finite. */
export function computePercentileInterval(
  statistics: Float64Array,
  confidence: number,
): [lower: number, upper: number] {
  const finiteValues = Array.from(statistics.filter(Number.isFinite).sort());
  if (finiteValues.length < statistics.length * (1 - MAX_UNDEFINED_FRACTION)) return [Number.NaN, Number.NaN];
  const tailProbability = (1 - confidence) / 2;
  return [
    quantileSorted(finiteValues, tailProbability) ?? Number.NaN,
    quantileSorted(finiteValues, 1 - tailProbability) ?? Number.NaN,
  ];
}

/** Computes the exact (Clopper–Pearson) interval of a `proportion` of 0 or 1, whose bootstrap interval has zero width. */
export function computeBoundaryInterval(
  proportion: number,
  trialCount: number,
  confidence: number,
): [lower: number, upper: number] {
  // The last bit of a power differs between versions of Node.js; those of exp and log do not.
  const bound = Math.exp(Math.log((1 - confidence) / 2) / trialCount);
  return proportion === 0 ? [0, 1 - bound] : [bound, 1];
}

/** The two-sided p-value of a difference from 0. */
export function computeBootstrapPValue(differences: Float64Array): number {
  const finiteValues = differences.filter(Number.isFinite);
  const tailCounts = [
    finiteValues.filter((value) => value <= 0).length,
    finiteValues.filter((value) => value >= 0).length,
  ];
  return Math.min(1, (2 * (Math.min(...tailCounts) + 1)) / (finiteValues.length + 1));
}
