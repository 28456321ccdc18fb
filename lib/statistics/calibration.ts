// Maps a trained model's scores to risks. The map is fitted on validation rows.
import { z } from 'zod';
import type { NumericArray } from './discrimination.ts';
import { fitIsotonic, interpolateRisks } from './isotonic.ts';
import { fitLogisticCalibration, type LogisticCoefficients } from './recalibration.ts';
import { sigmoid } from './sigmoid.ts';

export const calibrationMethod = z.enum(['logistic', 'isotonic', 'none']);
export type CalibrationMethod = z.output<typeof calibrationMethod>;

const logisticCalibratorSchema = z.strictObject({
  intercept: z.number(),
  slope: z.number(),
  smoothing: z.number(),
});
type LogisticCalibrator = z.output<typeof logisticCalibratorSchema>;

export const calibratorSchema = z.union([
  z.strictObject({ scores: z.array(z.number()), risks: z.array(z.number()) }),
  logisticCalibratorSchema,
]);
export type Calibrator = z.output<typeof calibratorSchema>;

/** The first value barely changes a score. The others suit vote fractions, for which 0 does not mean certainty. */
const SMOOTHING_CANDIDATES = [1e-6, 1e-3, 1e-2, 1e-1];
/** The likelihood-ratio statistic that a fit must exceed to change the scores at all. */
const MIN_LIKELIHOOD_RATIO = 4;
/** The slope where the fitted one is not positive. Calibration never reverses or ties the ranking. */
const FALLBACK_SLOPE = 0.1;
/** Keeps a risk from rounding to 0 or 1. */
const MAX_LOGIT = 30;
const IDENTITY = { intercept: 0, slope: 1 };

function toSmoothedLogit(score: number, smoothing: number): number {
  const smoothedScore = smoothing + (1 - 2 * smoothing) * Math.min(1, Math.max(0, score));
  return Math.log(smoothedScore / (1 - smoothedScore));
}

const computeRisk = ({ intercept, slope }: LogisticCoefficients, logit: number): number =>
  sigmoid(Math.max(-MAX_LOGIT, Math.min(MAX_LOGIT, intercept + slope * logit)));

/**
 * Platt scaling on the scores' log odds, with James–Stein shrinkage towards the identity. An unshrunk fit adds its
 * sampling error to a model that was already calibrated.
 */
export function fitShrunkLogistic(
  scores: NumericArray,
  targets: NumericArray,
  sampleWeights?: NumericArray,
  minLikelihoodRatio = MIN_LIKELIHOOD_RATIO,
): LogisticCalibrator {
  const rawWeights = Float64Array.from(scores, (_, row) => sampleWeights?.[row] ?? 1);
  const totalWeight = rawWeights.reduce((sum, weight) => sum + weight, 0);
  // The weights sum to the effective sample size, so that the likelihood ratio does not depend on their scale.
  const scale = totalWeight / rawWeights.reduce((sum, weight) => sum + weight * weight, 0);
  const weights = rawWeights.map((weight) => weight * scale);
  // Half a pseudo-observation of each class keeps the fit finite when the scores separate the classes.
  const pseudoCount = 0.5 / (totalWeight * scale);
  const smoothedTargets = Float64Array.from(
    targets,
    (target) => (target + pseudoCount) / (1 + 2 * pseudoCount),
  );

  const candidates = SMOOTHING_CANDIDATES.map((smoothing, index) => {
    const logits = Float64Array.from(scores, (score) => toSmoothedLogit(score, smoothing));
    const computeDeviance = (coefficients: LogisticCoefficients): number =>
      logits.reduce((sum, logit, row) => {
        const [risk, target] = [computeRisk(coefficients, logit), smoothedTargets[row]];
        return sum - 2 * weights[row] * (target * Math.log(risk) + (1 - target) * Math.log(1 - risk));
      }, 0);
    let fit = fitLogisticCalibration(logits, smoothedTargets, { weights });
    if (!(fit.slope > 0)) {
      const offsets = logits.map((logit) => FALLBACK_SLOPE * logit);
      const { intercept } = fitLogisticCalibration(offsets, smoothedTargets, { weights, isSlopeFixed: true });
      fit = Number.isNaN(intercept) ? IDENTITY : { intercept, slope: FALLBACK_SLOPE };
    }
    const deviance = computeDeviance(fit);
    const likelihoodRatio = computeDeviance(IDENTITY) - deviance;
    const fraction = likelihoodRatio > minLikelihoodRatio ? 1 - minLikelihoodRatio / likelihoodRatio : 0;
    return {
      calibrator: { intercept: fraction * fit.intercept, slope: 1 + fraction * (fit.slope - 1), smoothing },
      cost: deviance + (index > 0 ? MIN_LIKELIHOOD_RATIO : 0),
    };
  });
  return candidates.reduce((best, candidate) => (candidate.cost < best.cost ? candidate : best)).calibrator;
}

/** Returns null for the method `none`. `isCentered` applies to `isotonic` only. */
export function fitCalibrator(
  method: CalibrationMethod,
  { scores, targets, weights }: { scores: NumericArray; targets: NumericArray; weights?: NumericArray },
  isCentered = false,
): Calibrator | null {
  if (method === 'none') return null;
  if (method === 'logistic') return fitShrunkLogistic(scores, targets, weights);
  return fitIsotonic(scores, targets, weights, isCentered);
}

export function calibrateScores(calibrator: Calibrator, scores: Float64Array): Float64Array {
  if ('risks' in calibrator) return interpolateRisks(calibrator, scores);
  return scores.map((score) => computeRisk(calibrator, toSmoothedLogit(score, calibrator.smoothing)));
}
