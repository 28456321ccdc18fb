// Compares every export of export_classifiers.py with the original classifier, on each `scale`.
// Usage: node test/python/onnx-sweep.ts EXPORT_DIRECTORY. Exits with status 1 if any import gives wrong scores.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { median } from 'd3-array';
import { InputError } from '#lib/errors.ts';
import { checkAssumedEventClass } from '#lib/importers/event-class.ts';
import { createTableBatch, withModel } from '../importers/support.ts';

const exportDirectory = process.argv[2];
const { rows, exports } = JSON.parse(readFileSync(join(exportDirectory, 'manifest.json'), 'utf8'));
const batch = createTableBatch(rows.map(([a, b, c]) => ({ a, b, c })));
const isClose = (actual, expected) =>
  expected?.every((value, index) => Math.abs(value - actual[index]) < 1e-4);

/** Any score is correct as `points` if it ranks the records as the original does. */
const hasSameRanking = (actual, expected) =>
  expected?.every((first, firstIndex) =>
    expected.every(
      (second, secondIndex) => first - second < 1e-4 || actual[firstIndex] >= actual[secondIndex],
    ),
  );

async function compareExport({ fileName, event, probabilities, margins }, scale) {
  if (!probabilities && !margins) return 'unverifiable';
  const entry = { kind: 'onnx', path: join(exportDirectory, fileName), scale };
  try {
    const { risk, score } = await withModel(
      entry,
      { ...batch, eventLabel: String(event) },
      async (predictor, scorer) => {
        const predictions = await predictor.predict(batch);
        await scorer.checkOutputs(batch);
        const expected = probabilities ?? margins;
        const outcomes = expected.map((value) => Number(value > median(expected) || value === 1));
        if (scorer.isEventClassAssumed) checkAssumedEventClass(predictions.score, outcomes);
        return predictions;
      },
    );
    if (scale === 'points')
      return hasSameRanking(score, margins) || hasSameRanking(score, probabilities) ? 'correct' : 'wrong';
    if (isClose(risk, probabilities)) return 'correct';
    if (scale !== 'logit') return 'wrong';
    // The original's margins are not log odds, so `scale: logit` is a false declaration, which the file cannot reveal.
    if (isClose(score, margins)) return probabilities ? 'misdeclared' : 'correct';
    return !probabilities && fileName.includes('.multiclass.') ? 'unverifiable' : 'wrong';
  } catch (error) {
    if (!(error instanceof InputError)) throw error;
    if (process.env.VERBOSE)
      console.log('rejected', fileName, scale, error.message.replace(exportDirectory, ''));
    return 'rejected';
  }
}

const counts = {
  exports: exports.length,
  readable: 0,
  correct: 0,
  rejected: 0,
  unverifiable: 0,
  misdeclared: 0,
  wrong: 0,
};
for (const exported of exports) {
  const outcomes = [];
  for (const scale of ['probability', 'logit', 'points']) {
    const outcome = await compareExport(exported, scale);
    counts[outcome]++;
    outcomes.push(outcome);
    if (outcome === 'wrong') console.log('wrong', exported.fileName, scale);
  }
  if (outcomes.includes('correct')) counts.readable++;
}
console.log(counts);
process.exitCode = counts.wrong > 0 ? 1 : 0;
