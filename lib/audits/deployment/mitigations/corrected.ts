import { noOptions } from '../../../registry.ts';
import { crossFitAverted } from '../cross-fitting.ts';
import { selectEffectModifiers } from '../effect-modifiers.ts';
import { correctLabels, estimateAverted, estimateNeglect } from '../effects.ts';
import type { Adjustment, Mitigation, MitigationInput } from './mitigation.ts';

/**
 * Correction multiplies a label's variance by about 1 ÷ (1 − averted) for a shown alert, and by (p + neglect) ÷ p for
 * a shown non-alert of risk p. Weighting by the inverse keeps a flexible model from fitting that noise.
 */
function computeAdjustment(input: MitigationInput): Adjustment {
  const { log } = input;
  const isHeterogeneous = selectEffectModifiers(input).names.length > 0;
  const effects = {
    averted: isHeterogeneous ? crossFitAverted(input) : estimateAverted(log, []),
    neglect: estimateNeglect(log),
  };
  const targets = correctLabels(log, effects);
  const createSums = (): { recorded: number; corrected: number } => ({ recorded: 0, corrected: 0 });
  const [nonAlertSums, alertSums] = [createSums(), createSums()];
  targets.forEach((target, row) => {
    if (!log.shown[row]) return;
    const sums = log.alert[row] ? alertSums : nonAlertSums;
    sums.recorded += log.recorded[row];
    sums.corrected += target;
  });
  const nonAlertReliability = nonAlertSums.recorded > 0 ? nonAlertSums.corrected / nonAlertSums.recorded : 1;
  const reliability = targets.map((_, row) => {
    if (!log.shown[row]) return 1;
    return Math.min(1, Math.max(0.1, log.alert[row] ? 1 - effects.averted[row] : nonAlertReliability));
  });
  const estimates = {
    'estimated-rate': 1 - alertSums.recorded / alertSums.corrected,
    'estimated-neglect': effects.neglect,
    'estimated-heterogeneity': +isHeterogeneous,
  };
  return { targets, reliability, estimates };
}

/** Keeps every record, and corrects its label for the effect of showing the score, estimated from a holdout. */
export const corrected: Mitigation = {
  name: 'corrected',
  version: 1,
  options: noOptions,
  requiredCapabilities: ['softTargets'],
  logRequirements: ['withheld-patients', 'unaverted-outcomes'],
  estimates: ['estimated-rate', 'estimated-neglect', 'estimated-heterogeneity'],
  adjust: (input) => (input.log.shown.includes(1) ? computeAdjustment(input) : {}),
};
