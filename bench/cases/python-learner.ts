// The overhead of `kind: python`. Neither side's time includes starting Python or importing scikit-learn.
import { readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { range } from 'd3-array';
import { type Column, createDenseFeatures } from '../../lib/features/features.ts';
import { pythonLearner } from '../../lib/learners/python/learner.ts';
import { createRandomStream } from '../../lib/statistics/random.ts';
import { type Comparison, getPeerInterpreter, measureMinSeconds, runPeer } from '../harness.ts';

const [ROW_COUNT, WIDTH, REPEAT_COUNT] = [100_000, 60, 3];
const params = { n_estimators: 20, min_samples_leaf: 5, random_state: 1 };

export default async function* (directory: string): AsyncIterable<Comparison> {
  const random = createRandomStream('python-learner');
  const values = new Float32Array(ROW_COUNT * WIDTH).map(() => random.normal());
  const targets = new Float64Array(ROW_COUNT).map(
    (_, row) => +(values[row * WIDTH] + values[row * WIDTH + 1] + random.normal() > 2),
  );
  const columns = range(WIDTH).map(
    (index): Column => ({ name: `x${index}`, variable: `x${index}`, role: 'value', centre: 0, scale: 1 }),
  );
  const features = createDenseFeatures(values, columns);
  await writeFile(join(directory, 'features'), values);
  await writeFile(join(directory, 'targets'), targets);

  const estimator = 'sklearn.ensemble.ExtraTreesClassifier';
  const options = pythonLearner.options.parse({ estimator, params, python: getPeerInterpreter('main') });
  const startupSeconds = await measureMinSeconds(1, () => pythonLearner.resolveEngine?.(options));
  let risks: Float64Array = new Float64Array();
  const fitAndScore = async (settings = options): Promise<void> => {
    const model = await pythonLearner.fit({ train: { features, targets }, seed: [1] }, settings);
    risks = model.predictProba(features);
    model.close?.();
  };
  let [seconds, peerSeconds] = [Number.POSITIVE_INFINITY, Number.POSITIVE_INFINITY];
  for (let repeat = 0; repeat < REPEAT_COUNT; repeat++) {
    seconds = Math.min(seconds, await measureMinSeconds(1, fitAndScore));
    peerSeconds = Math.min(
      peerSeconds,
      runPeer<number>('python_forest.py', { directory, width: WIDTH, params }),
    );
  }
  const isIdentical = (await readFile(join(directory, 'risks'))).equals(new Uint8Array(risks.buffer));
  // An estimator that computes nothing isolates the overhead from the variation in a forest's time.
  const dummyOptions = { ...options, estimator: 'sklearn.dummy.DummyClassifier', params: {} };
  const overheadSeconds = await measureMinSeconds(5, () => fitAndScore(dummyOptions));
  yield {
    job: `fit and score ${params.n_estimators} extra trees, 100,000 × ${WIDTH}`,
    seconds,
    peer: 'a plain script',
    peerSeconds,
    note: `${isIdentical ? 'Identical' : 'DIFFERENT'} risks; the transfers take ${overheadSeconds.toFixed(3)} s; Python started once, in ${startupSeconds.toFixed(1)} s`,
  };
}
