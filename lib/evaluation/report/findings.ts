// Findings about performance on real patients.

import { formatPercent, formatTwoDecimals } from '../../rendering/format.ts';
import { html } from '../../rendering/html.ts';
import type { Measure } from '../../rendering/measure.ts';
import type { Finding } from '../../rendering/section.ts';
import { getUnsuppressedEstimate } from './measures.ts';

/** Below this an AUROC is commonly called poor. */
const POOR_AUROC = 0.7;
/** A model is reported as miscalibrated if its mean risk is this factor above or below the event rate. */
export const MISCALIBRATION_RATIO = 1.25;

/** Tags findings that are valid only if no alert changed the recorded outcomes. */
export const RECORDED_OUTCOMES_TAG = 'recorded-outcomes';
export const createTooFewEventsFinding = (model: string, evidenceId: string): Finding => ({
  tone: 'doubtful',
  weight: 1,
  text: html`<b>${model}</b> cannot be judged on real patients: 10 or fewer of the test patients had the outcome, or were spared it.`,
  evidenceId,
  headline: 'there are too few events to judge',
  action: 'Audit it again on more patients, or over a longer period.',
});

/** Lists findings of poor discrimination and miscalibration. */
export function listPerformanceFindings(measures: readonly Measure[], evidenceId: string): Finding[] {
  return measures.flatMap(({ model, metric, value, low, high, eventCount }): Finding | [] => {
    const isAuroc = metric === 'auroc' || metric === 'auroc-per-prediction';
    if (isAuroc && value < 1 - POOR_AUROC) {
      return {
        tone: 'bad',
        weight: 1 - value,
        eventCount,
        text: html`<b>${model}</b> ranks patients backwards: its AUROC is ${formatTwoDecimals(value)}, where chance gives 0.50.`,
        evidenceId,
        headline: 'risk is lowest for those with the outcome',
        action:
          "Check that the model's output is the risk of the adverse event (`event_class`, or a formula's sign), and the outcome's `event`.",
      };
    }
    if (isAuroc && value < POOR_AUROC) {
      return {
        tone: 'bad',
        weight: 1 - value,
        eventCount,
        text: html`<b>${model}</b> barely tells patients with the outcome from the rest: its AUROC is ${formatTwoDecimals(value)}, where chance gives 0.50.`,
        evidenceId,
        cases: { kind: 'patients', model, filter: 'missed' },
        headline: 'discrimination is poor',
        action:
          'Check that the model gets the columns and units that it expects. If it does, it is not fit for these patients.',
      };
    }
    const intervalExcludesOne = (low ?? 1) > 1 || (high ?? 1) < 1;
    if (
      metric !== 'predicted-to-observed' ||
      !intervalExcludesOne ||
      Math.max(value, 1 / value) < MISCALIBRATION_RATIO
    )
      return [];
    return {
      tone: 'doubtful',
      weight: 1 - Math.min(value, 1 / value),
      eventCount,
      text: html`<b>${model}</b> ${value > 1 ? 'overstates' : 'understates'} risk: it predicts ${formatPercent(value)} of the events that happened.`,
      evidenceId,
      headline: 'stated risks are miscalibrated',
      action: 'Recalibrate the model on your own patients before its risks are shown to anyone.',
    };
  });
}

/** A lower sensitivity or specificity suggests a misconfigured threshold. */
const MIN_PLAUSIBLE_RATE = 0.1;

const LOW_RATE_DESCRIPTIONS = new Map([
  ['sensitivity', 'almost none of the patients who have the outcome'],
  ['specificity', 'almost all of the patients who do not have the outcome'],
]);

/** Lists findings of a misconfigured threshold, which affects neither discrimination nor calibration. */
export const listThresholdFindings = (measures: readonly Measure[], evidenceId: string): Finding[] =>
  measures
    .filter(
      (measure) =>
        LOW_RATE_DESCRIPTIONS.has(measure.metric) &&
        getUnsuppressedEstimate(measure).value < MIN_PLAUSIBLE_RATE,
    )
    .map(({ model, metric, eventCount }) => ({
      tone: 'bad',
      weight: 0.9,
      eventCount: metric === 'sensitivity' ? eventCount : undefined,
      text: html`At its threshold, <b>${model}</b> alerts for ${LOW_RATE_DESCRIPTIONS.get(metric)}.`,
      evidenceId,
      cases: { kind: 'patients', model, filter: metric === 'sensitivity' ? 'missed' : 'false-alerts' },
      headline: 'the threshold separates almost nobody',
      action:
        "Check the model's `threshold` and, if the model is imported, that it is on the `scale` of the scores.",
    }));
