// Wraps a Scorer as a Predictor: applies `scale` and `threshold`, and rejects invalid scores.
import { toRawBatch } from '../cohort/raw-values.ts';
import type { RecordBatch } from '../cohort/records.ts';
import { InputError } from '../errors.ts';
import type { Predictions, Predictor } from '../learners/predictor.ts';
import { sigmoid } from '../statistics/sigmoid.ts';
import type { AuditOptions, Scorer } from './importer.ts';

/** Keeps a batch of hourly grids to a few megabytes. */
const BATCH_SIZE = 1024;
/** A forest that sums single-precision votes can exceed the range 0 to 1 by this much. */
const RANGE_TOLERANCE = 1e-5;

/** Beyond these logits, the sigmoid approaches the precision of a double. */
const [MIN_EXACT_LOGIT, MAX_EXACT_LOGIT] = [-600, 20];

/**
 * The sigmoid, within 3e-9. Its tails decay as 1 / logit, so that extreme logits keep their order instead of all
 * rounding to a risk of 0 or 1.
 */
function convertLogitToRisk(logit: number): number {
  if (logit > MAX_EXACT_LOGIT) return 1 - (sigmoid(-MAX_EXACT_LOGIT) * MAX_EXACT_LOGIT) / logit;
  return logit < MIN_EXACT_LOGIT ? (sigmoid(MIN_EXACT_LOGIT) * MIN_EXACT_LOGIT) / logit : sigmoid(logit);
}

export const riskConverters = {
  probability: (score: number): number => Math.min(Math.max(score, 0), 1),
  percent: (score: number): number => Math.min(Math.max(score / 100, 0), 1),
  logit: convertLogitToRisk,
  points: (score: number): number => score,
};

/** Converts a `threshold` or a reference score to a risk. Both are already probabilities on the logit scale. */
export const convertStatedRisk = (value: number, scale: AuditOptions['scale']): number =>
  scale === 'percent' ? value / 100 : value;

/** The model returned a score that is not finite, or that is outside its `scale`. */
export class InvalidScoreError extends InputError {}

function checkScores(scores: Float64Array, scale: AuditOptions['scale']): void {
  const maxScore = { probability: 1, percent: 100, logit: undefined, points: undefined }[scale];
  for (let rowIndex = 0; rowIndex < scores.length; rowIndex++) {
    if (!Number.isFinite(scores[rowIndex])) {
      throw new InvalidScoreError(
        'The model returned NaN, infinity or no score for a record. If it does not accept missing values, set ' +
          '`missing` to the values imputed in deployment. An equation must also be defined over the whole range of each attribute that has zones.',
      );
    }
    if (maxScore && Math.abs(scores[rowIndex] / maxScore - 0.5) > 0.5 + RANGE_TOLERANCE) {
      throw new InvalidScoreError(
        `The model returned a score outside 0 to ${maxScore}, so its output is not a ${scale}. ` +
          'Set `scale` to probability, percent, logit or points.',
      );
    }
  }
}

/** Returns the records that a `Scorer` receives: those before range cleaning, unless the model sets `clean`. */
export const toDeployedBatch = (batch: RecordBatch, { clean }: Pick<AuditOptions, 'clean'>): RecordBatch =>
  clean ? batch : toRawBatch(batch);

export function createImportedPredictor(scorer: Scorer, options: AuditOptions): Predictor {
  const { scale, threshold: statedThreshold } = options;
  const threshold = convertStatedRisk(statedThreshold, scale);
  const convertToRisk = riskConverters[scale];
  // In single precision 0.7 is 0.69999999, on which the original model would still alert.
  const float32Threshold = scale === 'logit' ? Number.NaN : Math.fround(statedThreshold);

  async function predict(batch: RecordBatch): Promise<Predictions> {
    const { layout, records } = toDeployedBatch(batch, options);
    const score = new Float64Array(records.length);
    const risk = new Float64Array(records.length);
    for (let start = 0; start < records.length; start += BATCH_SIZE) {
      const batchScores = await scorer.score({ layout, records: records.slice(start, start + BATCH_SIZE) });
      checkScores(batchScores, scale);
      score.set(batchScores, start);
      for (let rowIndex = 0; rowIndex < batchScores.length; rowIndex++)
        risk[start + rowIndex] =
          batchScores[rowIndex] === float32Threshold ? threshold : convertToRisk(batchScores[rowIndex]);
    }
    return { score, risk };
  }
  const { inputs, internals, fixedCases, hasRecordedScores, close } = scorer;
  return {
    inputs,
    threshold,
    predict,
    internals,
    fixedCases,
    hasRecordedScores,
    optionalInputs: scorer.listUnmeasuredParameters || fixedCases ? inputs : (options.unmeasured ?? []),
    close,
    inPoints: scale === 'points',
  };
}
