// AUROC over millions of scores, with an interval that accounts for repeated scores of the same patient.
import { computeBoundaryEstimate, computeLinearizedInterval, type Estimate } from './estimates.ts';
import type { Stay } from './stays.ts';

/** With fewer patients than this in a class, the empirical variance is too low. With one patient it is 0. */
const SMALL_CLASS_SIZE = 30;

/** One stay's scores. Those from index `firstPositive` on have a positive label, and the earlier ones a negative label. */
export interface LabeledScores extends Pick<Stay, 'patient'> {
  readonly values: Float64Array;
  readonly firstPositive: number;
}

/**
 * The returned function counts the values of `sorted` below a score plus those at or below it: twice its mid-rank.
 * A table of equal-width buckets replaces most steps of the binary search, each of which would miss the cache.
 */
function createDoubleRankLookup(sorted: Float64Array): (score: number) => number {
  const bucketCount = sorted.length;
  const minScore = sorted[0];
  const scale = bucketCount / (sorted[bucketCount - 1] - minScore || 1);
  const getBucket = (score: number): number =>
    Math.max(0, Math.min(bucketCount, (score - minScore) * scale)) | 0;
  const bucketStarts = new Int32Array(bucketCount + 2);
  for (const score of sorted) bucketStarts[getBucket(score) + 1]++;
  for (let bucket = 1; bucket < bucketStarts.length; bucket++)
    bucketStarts[bucket] += bucketStarts[bucket - 1];
  const endOfTies = new Int32Array(bucketCount);
  for (let index = bucketCount - 1; index >= 0; index--)
    endOfTies[index] = sorted[index] === sorted[index + 1] ? endOfTies[index + 1] : index + 1;

  return (score) => {
    const bucket = getBucket(score);
    let low = bucketStarts[bucket];
    for (let high = bucketStarts[bucket + 1]; low < high;) {
      const middle = (low + high) >> 1;
      if (sorted[middle] < score) low = middle + 1;
      else high = middle;
    }
    return low + (low < bucketCount && sorted[low] === score ? endOfTies[low] : low);
  };
}

/**
 * Estimates the probability that a positive outranks a negative, with DeLong's variance summed within patients.
 * Only the positives, which are few, are sorted.
 */
export function computeClusteredAuroc(stays: readonly LabeledScores[]): Estimate {
  const positiveScores: number[] = [];
  let negativeCount = 0;
  for (const { values, firstPositive } of stays) {
    negativeCount += firstPositive;
    for (let index = firstPositive; index < values.length; index++) positiveScores.push(values[index]);
  }
  const positiveCount = positiveScores.length;
  if (positiveCount === 0 || negativeCount === 0) return { value: Number.NaN };
  const getDoubleRank = createDoubleRankLookup(Float64Array.from(positiveScores).sort());

  // Counts, for each stay, the pairs in which a positive outranks one of its negatives; and the negatives at each rank.
  const concordantPairs = new Float64Array(stays.length);
  const cumulativeNegatives = new Int32Array(2 * positiveCount + 1);
  stays.forEach(({ values, firstPositive }, stayIndex) => {
    let rankSum = 0;
    for (let index = 0; index < firstPositive; index++) {
      const rank = getDoubleRank(values[index]);
      cumulativeNegatives[rank]++;
      rankSum += rank;
    }
    concordantPairs[stayIndex] = positiveCount * firstPositive - rankSum / 2;
  });
  for (let rank = 1; rank < cumulativeNegatives.length; rank++)
    cumulativeNegatives[rank] += cumulativeNegatives[rank - 1];
  const value =
    concordantPairs.reduce((total, pairCount) => total + pairCount) / (positiveCount * negativeCount);

  const computeInfluence = ({ values, firstPositive }: LabeledScores, stayIndex: number): number => {
    let positivePairCount = 0;
    for (let index = firstPositive; index < values.length; index++) {
      const rank = getDoubleRank(values[index]);
      positivePairCount += (cumulativeNegatives[rank - 1] + cumulativeNegatives[rank]) / 2;
    }
    const expected =
      value * (positiveCount * firstPositive + negativeCount * (values.length - firstPositive));
    return (concordantPairs[stayIndex] + positivePairCount - expected) / (positiveCount * negativeCount);
  };
  const countPatients = (predicate: (stay: LabeledScores) => boolean): number =>
    new Set(stays.filter(predicate).map(({ patient }) => patient)).size;
  const smallerClassSize = Math.min(
    countPatients(({ values, firstPositive }) => firstPositive < values.length),
    countPatients(({ firstPositive }) => firstPositive > 0),
  );
  if (value === 0 || value === 1) return computeBoundaryEstimate(value, smallerClassSize);
  // Hanley and McNeil's variance, from the smaller class alone.
  const foldedAuroc = Math.max(value, 1 - value);
  const minVariance = (foldedAuroc ** 2 * (1 - foldedAuroc)) / (1 + foldedAuroc) / smallerClassSize;
  return computeLinearizedInterval(
    value,
    stays,
    'proportion',
    computeInfluence,
    smallerClassSize < SMALL_CLASS_SIZE ? Math.sqrt(minVariance) : 0,
  );
}
