import type { Predictor } from './predictor.ts';

/** Smaller than any meaningful difference between risks, and large enough for a double to resolve. */
const TIE_BREAK_SCALE = 1e-10;

/**
 * Raises each of `priorities` by under `TIE_BREAK_SCALE`, in the order of `scores`. Records whose calibrated risks are
 * tied then rank as the unrepaired model ranks them, so that a change in AUROC is due to the repair alone. No
 * record crosses `threshold`.
 */
export function breakTies(
  priorities: Float64Array,
  scores: Float64Array,
  { inPoints, threshold = Number.NaN }: Partial<Pick<Predictor, 'inPoints' | 'threshold'>>,
): Float64Array {
  return priorities.map((priority, rowIndex) => {
    const scoreFraction = 0.5 + scores[rowIndex] / (2 + 2 * Math.abs(scores[rowIndex]));
    const raised = priority + TIE_BREAK_SCALE * scoreFraction * (inPoints ? 1 : 1 - priority);
    return priority < threshold && raised >= threshold ? priority : raised;
  });
}

/** Returns a predictor that ranks and alerts as `retrained` does, and states the calibrated risk of `unrepaired`. */
export const wrapWithUnrepairedRisk = (retrained: Predictor, unrepaired: Predictor): Predictor => ({
  ...retrained,
  async predict(batch) {
    const { score, risk } = await retrained.predict(batch);
    return {
      score,
      risk: (await unrepaired.predict(batch)).risk,
      priority: breakTies(risk, score, retrained),
    };
  },
});
