import type { Cohort } from '../cohort/cohort.ts';
import type { Predictions, Predictor } from '../learners/predictor.ts';

const BATCH_SIZE = 2048;

/** Scores `rows` of `cohort` in batches. After each batch, `onBatchScored` receives the number of rows scored so far. */
export async function predictRows(
  predictor: Predictor,
  cohort: Cohort,
  rows: Int32Array,
  onBatchScored?: (scoredCount: number) => void,
): Promise<Predictions> {
  const [score, risk] = [new Float64Array(rows.length), new Float64Array(rows.length)];
  let priority: Float64Array | undefined;
  for (let startIndex = 0; startIndex < rows.length; startIndex += BATCH_SIZE) {
    const batchPredictions = await predictor.predict(
      cohort.batch(rows.subarray(startIndex, startIndex + BATCH_SIZE)),
    );
    score.set(batchPredictions.score, startIndex);
    risk.set(batchPredictions.risk, startIndex);
    if (batchPredictions.priority) {
      priority ??= new Float64Array(rows.length);
      priority.set(batchPredictions.priority, startIndex);
    }
    onBatchScored?.(startIndex + batchPredictions.score.length);
  }
  return { score, risk, ...(priority && { priority }) };
}
