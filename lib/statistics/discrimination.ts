// Threshold-free metrics. A row of target y and weight w counts as w·y events and w·(1 − y) non-events,
// which covers plain labels, weighted rows and corrected labels alike. Undefined results are NaN.

export type NumericArray = ArrayLike<number>;

/** The rank order of scores, so that many sets of targets or weights can reuse one sort. */
export interface Ranking {
  /** The distinct scores, highest first. */
  readonly distinctScores: Float64Array;
  /** Each row's index in `distinctScores`. */
  readonly ranks: Int32Array;
}

export function rankScores(scores: NumericArray): Ranking {
  const sortedScores = Float64Array.from(scores).sort().reverse();
  if (Number.isNaN(sortedScores[0])) throw new Error('`scores` must not contain NaN.');
  let distinctCount = 0;
  for (let index = 0; index < sortedScores.length; index++) {
    if (distinctCount === 0 || sortedScores[index] !== sortedScores[distinctCount - 1])
      sortedScores[distinctCount++] = sortedScores[index];
  }
  const ranks = new Int32Array(scores.length);
  for (let rowIndex = 0; rowIndex < ranks.length; rowIndex++) {
    const score = scores[rowIndex];
    let low = 0;
    for (let span = distinctCount; span > 1; span -= span >> 1)
      low += (span >> 1) * +(sortedScores[low + (span >> 1)] >= score);
    ranks[rowIndex] = low;
  }
  return { distinctScores: sortedScores.subarray(0, distinctCount), ranks };
}

/** Sums the weights of the events and of the non-events for each of `distinctScores`. */
export function countOutcomesByScore(
  { distinctScores, ranks }: Ranking,
  targets: NumericArray,
  weights?: NumericArray,
): { events: Float64Array; nonEvents: Float64Array } {
  const events = new Float64Array(distinctScores.length);
  const nonEvents = new Float64Array(distinctScores.length);
  for (let rowIndex = 0; rowIndex < ranks.length; rowIndex++) {
    const weight = weights ? weights[rowIndex] : 1;
    events[ranks[rowIndex]] += weight * targets[rowIndex];
    nonEvents[ranks[rowIndex]] += weight * (1 - targets[rowIndex]);
  }
  return { events, nonEvents };
}

/** The cumulative true and false positives with each distinct score as the threshold, in descending order. */
export interface OperatingPoints {
  readonly thresholds: Float64Array;
  readonly truePositives: Float64Array;
  readonly falsePositives: Float64Array;
  readonly events: number;
  readonly nonEvents: number;
}

export function computeOperatingPoints(
  ranking: Ranking,
  targets: NumericArray,
  weights?: NumericArray,
): OperatingPoints {
  const { events: truePositives, nonEvents: falsePositives } = countOutcomesByScore(
    ranking,
    targets,
    weights,
  );
  for (let index = 1; index < truePositives.length; index++) {
    truePositives[index] += truePositives[index - 1];
    falsePositives[index] += falsePositives[index - 1];
  }
  const [events, nonEvents] = [truePositives.at(-1) ?? 0, falsePositives.at(-1) ?? 0];
  return { thresholds: ranking.distinctScores, truePositives, falsePositives, events, nonEvents };
}

export function computeRocArea({
  truePositives,
  falsePositives,
  events,
  nonEvents,
}: OperatingPoints): number {
  if (!(events > 0 && nonEvents > 0)) return Number.NaN;
  let area = truePositives[0] * falsePositives[0];
  for (let index = 1; index < truePositives.length; index++) {
    area +=
      (truePositives[index] + truePositives[index - 1]) * (falsePositives[index] - falsePositives[index - 1]);
  }
  return area / (2 * events * nonEvents);
}

/** The trapezoid area from precision 1 at recall 0, as both papers use; it is not average precision. */
export function computePrecisionRecallArea({
  truePositives,
  falsePositives,
  events,
  nonEvents,
}: OperatingPoints): number {
  if (!(events > 0 && nonEvents > 0)) return Number.NaN;
  let area = 0;
  let lastTruePositives = 0;
  let lastPrecision = 1;
  for (let index = 0; index < truePositives.length; index++) {
    const alerts = truePositives[index] + falsePositives[index];
    if (alerts === 0) continue;
    const precision = truePositives[index] / alerts;
    area += (truePositives[index] - lastTruePositives) * (precision + lastPrecision);
    lastTruePositives = truePositives[index];
    lastPrecision = precision;
  }
  return area / (2 * events);
}

/** The mean of the precision at each event's score. A constant score gives the event rate. */
export function computeAveragePrecision({
  truePositives,
  falsePositives,
  events,
  nonEvents,
}: OperatingPoints): number {
  if (!(events > 0 && nonEvents > 0)) return Number.NaN;
  let precisionSum = 0;
  let lastTruePositives = 0;
  for (let index = 0; index < truePositives.length; index++) {
    const current = truePositives[index];
    if (current !== lastTruePositives)
      precisionSum += ((current - lastTruePositives) * current) / (current + falsePositives[index]);
    lastTruePositives = current;
  }
  return precisionSum / events;
}

export const computeAuroc = (scores: NumericArray, targets: NumericArray, weights?: NumericArray): number =>
  computeRocArea(computeOperatingPoints(rankScores(scores), targets, weights));

export const computeAuprc = (scores: NumericArray, targets: NumericArray, weights?: NumericArray): number =>
  computePrecisionRecallArea(computeOperatingPoints(rankScores(scores), targets, weights));
