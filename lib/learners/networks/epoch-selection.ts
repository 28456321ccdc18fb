// Epoch selection as in Pias et al. 2025: of the three best epochs by validation AUPRC, the one with the lowest loss.
import { least, sum } from 'd3-array';
import { computeAuprc } from '../../statistics/discrimination.ts';
import { sigmoid } from '../../statistics/sigmoid.ts';
import type { Dataset, EpochRecord } from '../learner.ts';
import { computeLogLoss } from './batches.ts';

export type EpochMetrics = Omit<EpochRecord, 'chosen'>;

const CANDIDATE_COUNT = 3;

export function computeValidationMetrics(
  logits: Float64Array,
  { targets, sampleWeights }: Dataset,
): Pick<EpochMetrics, 'validationLoss' | 'validationAuprc'> {
  const loss = sum(
    logits,
    (logit, rowIndex) => (sampleWeights?.[rowIndex] ?? 1) * computeLogLoss(logit, targets[rowIndex]),
  );
  const auprc = computeAuprc(logits.map(sigmoid), targets, sampleWeights);
  return {
    validationLoss: loss / (sampleWeights ? sum(sampleWeights) : logits.length),
    validationAuprc: Number.isNaN(auprc) ? null : auprc,
  };
}

/** Returns the epochs that `selectBestEpoch` can still select. Ties go to the lower loss, then the earlier epoch. */
export function listCandidateEpochs(history: readonly EpochMetrics[]): EpochMetrics[] {
  if (history[0].validationLoss === null) return history.slice(-1);
  const rankedEpochs = history.toSorted(
    (a, b) =>
      (b.validationAuprc ?? 0) - (a.validationAuprc ?? 0) ||
      (a.validationLoss ?? 0) - (b.validationLoss ?? 0),
  );
  return rankedEpochs.slice(0, CANDIDATE_COUNT);
}

export function selectBestEpoch(history: readonly EpochMetrics[]): number {
  return (least(listCandidateEpochs(history), ({ validationLoss }) => validationLoss ?? 0) as EpochMetrics)
    .epoch;
}
