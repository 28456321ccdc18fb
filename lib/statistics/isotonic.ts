import { bisectRight } from 'd3-array';
import { countOutcomesByScore, type NumericArray, rankScores } from './discrimination.ts';

/** A non-decreasing piecewise linear map from score to risk. It is constant outside the first and last knot. */
export interface IsotonicCalibrator {
  readonly scores: number[];
  readonly risks: number[];
}

/** A run of adjacent scores that have the same fitted risk. */
interface Pool {
  minScore: number;
  maxScore: number;
  /** The weighted sum of the scores. */
  scoreSum: number;
  eventWeight: number;
  weight: number;
}

/**
 * Isotonic regression by pooling adjacent violators. Tied scores are pooled first, so they get one risk. If
 * `isCentered`, each pool is one knot at its mean score, so the map is strictly increasing between its ends.
 */
export function fitIsotonic(
  scores: NumericArray,
  targets: NumericArray,
  weights?: NumericArray,
  isCentered = false,
): IsotonicCalibrator {
  const ranking = rankScores(scores);
  const { events, nonEvents } = countOutcomesByScore(ranking, targets, weights);
  const getEventRate = (pool: Pool): number => pool.eventWeight / pool.weight;

  const pools: Pool[] = [];
  for (let rank = ranking.distinctScores.length - 1; rank >= 0; rank--) {
    const score = ranking.distinctScores[rank];
    const weight = events[rank] + nonEvents[rank];
    if (weight <= 0) continue;
    const pool = {
      minScore: score,
      maxScore: score,
      scoreSum: score * weight,
      eventWeight: events[rank],
      weight,
    };
    for (
      let previous = pools.at(-1);
      previous && getEventRate(previous) >= getEventRate(pool);
      previous = pools.at(-1)
    ) {
      pool.minScore = previous.minScore;
      pool.scoreSum += previous.scoreSum;
      pool.eventWeight += previous.eventWeight;
      pool.weight += previous.weight;
      pools.pop();
    }
    pools.push(pool);
  }

  const knots = pools.flatMap((pool) =>
    // Corrected targets can put a pool's rate outside 0 to 1.
    (isCentered ? [pool.scoreSum / pool.weight] : [...new Set([pool.minScore, pool.maxScore])]).map(
      (score) => ({
        score,
        risk: Math.min(1, Math.max(0, getEventRate(pool))),
      }),
    ),
  );
  return { scores: knots.map(({ score }) => score), risks: knots.map(({ risk }) => risk) };
}

export function interpolateRisks(
  { scores, risks }: IsotonicCalibrator,
  rawScores: Float64Array,
): Float64Array {
  return rawScores.map((score) => {
    const upperKnot = bisectRight(scores, score);
    if (upperKnot === 0) return risks[0];
    const lowerKnot = upperKnot - 1;
    if (upperKnot === scores.length) return risks[lowerKnot];
    const fraction = (score - scores[lowerKnot]) / (scores[upperKnot] - scores[lowerKnot]);
    return risks[lowerKnot] + fraction * (risks[upperKnot] - risks[lowerKnot]);
  });
}
