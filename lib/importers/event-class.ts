// A label encoder sorts its labels, so a model trained on `Dead` and `Living` has survival as class 1.
import { InputError } from '../errors.ts';
import { computeAuroc } from '../statistics/discrimination.ts';

/** A model without any signal falls this many standard errors below an AUROC of 0.5 in 1 of 740 audits. */
const MAX_STANDARD_ERRORS = 3;

/** Throws if `scores`, which are assumed to be those of the adverse event, are significantly lower in its records. */
export function checkAssumedEventClass(scores: Float64Array, outcomes: number[]): void {
  const eventCount = outcomes.filter(Boolean).length;
  const standardError = Math.sqrt((scores.length + 1) / (12 * eventCount * (scores.length - eventCount)));
  if (!(computeAuroc(scores, outcomes) < 0.5 - MAX_STANDARD_ERRORS * standardError)) return;
  throw new InputError(
    "The model does not name its classes, and its score for class 1 is lower in records with the cohort's `outcome.event`. " +
      'Set `event_class: 0` if class 0 is the adverse event, as when a label encoder sorts `Dead` before `Living`, or `event_class: 1` to audit the score as it is.',
  );
}
