/**
 * Computes the one-sided p-value of Fisher's exact test: the probability of at least `eventCount` events in a group of
 * `groupSize`, if its rate equals that of the reference group.
 */
export function computeFisherPValue(
  eventCount: number,
  groupSize: number,
  referenceEventCount: number,
  referenceSize: number,
): number {
  const totalEventCount = eventCount + referenceEventCount;
  const minCount = Math.max(0, totalEventCount - referenceSize);
  const maxCount = Math.min(groupSize, totalEventCount);
  // The logarithms of the hypergeometric probabilities, up to a constant.
  const logWeights = new Float64Array(maxCount - minCount + 1);
  let maxLogWeight = 0;
  for (let count = minCount; count < maxCount; count++) {
    const ratio =
      ((groupSize - count) * (totalEventCount - count)) /
      ((count + 1) * (referenceSize - totalEventCount + count + 1));
    logWeights[count - minCount + 1] = logWeights[count - minCount] + Math.log(ratio);
    maxLogWeight = Math.max(maxLogWeight, logWeights[count - minCount + 1]);
  }
  const sumWeights = (startIndex: number): number =>
    logWeights
      .subarray(startIndex)
      .reduce((total, logWeight) => total + Math.exp(logWeight - maxLogWeight), 0);
  return sumWeights(eventCount - minCount) / sumWeights(0);
}
