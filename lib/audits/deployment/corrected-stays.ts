// Corrects an hourly audit for treatment. An averted event has no time, so stays are resampled and not relabeled.
import { group, sum } from 'd3-array';
import type { LogColumns } from '../../data-sources/tabular/log-columns.ts';
import { InputError } from '../../errors.ts';
import { applyBestCorrection, type Correction } from './corrected-performance.ts';
import { checkEventCount, type DeploymentLog, filterIndices, gatherValues } from './log.ts';
import type { MitigationInput } from './mitigations/mitigation.ts';
import { replicateByWeight } from './replication.ts';

/** Weights each release's withheld stays to represent the release. Treatment changed none of their scores or times. */
function computeHoldoutWeights({ release, shown, recorded }: DeploymentLog): Float64Array {
  const weights = new Float64Array(release.length);
  for (const rows of group(release.keys(), (row) => release[row]).values()) {
    const withheldRows = rows.filter((row) => !shown[row]);
    if (withheldRows.length === 0) throw new InputError('A release has no withheld stay.');
    for (const row of withheldRows) weights[row] = rows.length / withheldRows.length;
  }
  const liveRows = filterIndices(0, release.length, (row) => release[row] > 0 && !shown[row]);
  const reason = shown.includes(1) && checkEventCount('the withheld stays', gatherValues(recorded, liveRows));
  if (reason) throw new InputError(reason);
  return weights;
}

/** Each averted event replaces the event-free alerted stay that ranks next below a recorded event in `order`. */
function computeAssumedWeights(
  { alert, shown, recorded }: DeploymentLog,
  rate: number,
  order: Int32Array,
): Float64Array {
  const weights = new Float64Array(alert.length).fill(1);
  const alertRows = order.filter((row) => alert[row] && shown[row]);
  if (sum(alertRows, (row) => recorded[row]) > (1 - rate) * alertRows.length)
    throw new InputError('Too many alerted patients had the outcome for this share to have been averted.');
  let unmatchedWeight = 0;
  const removeUnmatchedWeight = (row: number): void => {
    const removedWeight = Math.min(weights[row], unmatchedWeight);
    weights[row] -= removedWeight;
    unmatchedWeight -= removedWeight;
  };
  for (const row of alertRows) {
    if (recorded[row]) {
      weights[row] = 1 / (1 - rate);
      unmatchedWeight += weights[row] - 1;
    } else removeUnmatchedWeight(row);
  }
  for (const row of alertRows.toReversed()) if (!recorded[row]) removeUnmatchedWeight(row);
  return weights;
}

/**
 * Returns, for the best correction that the log supports, indices of stays that represent the untreated population.
 * `input.log` has a row for each audited stay, and `peakScores` the audited model's highest score in that stay.
 */
export async function resampleUntreatedStays(
  input: MitigationInput,
  columns: LogColumns,
  peakScores: Float64Array,
): Promise<Correction<Int32Array>[]> {
  const { log } = input;
  const order = Int32Array.from(peakScores.keys()).sort((a, b) => peakScores[b] - peakScores[a] || a - b);
  // Rounding the weights within each outcome, in order of score, keeps each outcome's distribution of scores.
  const roundingOrder = order.toSorted((a, b) => log.recorded[a] - log.recorded[b]);
  const corrections = await applyBestCorrection(columns, async ({ method, rate, adjust }) => {
    if (method === 'corrected') return replicateByWeight(roundingOrder, computeHoldoutWeights(log));
    const weights = rate ? computeAssumedWeights(log, rate, order) : (await adjust(input)).weights;
    return weights ? replicateByWeight(roundingOrder, weights) : order;
  });
  return corrections.map((correction) =>
    correction.method === 'corrected' ? { ...correction, method: 'holdout' } : correction,
  );
}
