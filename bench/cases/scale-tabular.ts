// Boosting on a registry of SEER's size. Run it alone: the peak memory is that of the whole process.
import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { learners } from '../../lib/learners/index.ts';
import type { Dataset } from '../../lib/learners/learner.ts';
import { computeAuroc } from '../../lib/statistics/discrimination.ts';
import { type Comparison, runPeer } from '../harness.ts';
import { encodeCohortSplits, measureCall, type PeerMeasurement } from '../tabular.ts';

/** The peers get a sparse matrix, on which they are fastest: a row, a column and a value for each entry. */
async function writeSparseSplit(
  directory: string,
  split: string,
  { features, targets }: Dataset,
): Promise<void> {
  function* generateEntryChunks(): Iterable<Float32Array> {
    for (let firstRow = 0; firstRow < features.rowCount; firstRow += 1000) {
      const triples: number[] = [];
      for (let rowIndex = firstRow; rowIndex < Math.min(firstRow + 1000, features.rowCount); rowIndex++) {
        const values = features.row(rowIndex);
        for (let column = 0; column < values.length; column++)
          if (values[column]) triples.push(rowIndex, column, values[column]);
      }
      yield Float32Array.from(triples);
    }
  }
  await writeFile(join(directory, `${split}-values`), generateEntryChunks());
  await writeFile(join(directory, `${split}-targets`), targets);
}

export default async function* (tempDirectory: string): AsyncIterable<Comparison> {
  const { train, test } = await encodeCohortSplits(tempDirectory, 'registry', {
    format: 'synthetic-cancer',
    size: 312_500,
  });
  const learner = learners.get('gradient-boosting');
  const options = learner.options.parse({});
  const [seconds, model] = await measureCall(() => learner.fit({ train, seed: [1] }, options));
  const auroc = computeAuroc(model.predictProba(test.features), test.targets);
  const peakGigabytes = process.resourceUsage().maxRSS / 1e6;

  await writeSparseSplit(tempDirectory, 'train', train);
  await writeSparseSplit(tempDirectory, 'test', test);
  const width = train.features.columns.length;
  const peerInput = {
    directory: tempDirectory,
    width,
    sparse: true,
    learners: [{ kind: learner.name, options, seedCount: 1 }],
  };
  const [peers] = runPeer<PeerMeasurement[][]>('tabular.py', peerInput);
  const [fastestPeer] = peers.toSorted((first, second) => first.training - second.training);
  yield {
    job: `training gradient-boosting, one-hot registry, ${train.features.rowCount.toLocaleString('en')} × ${width.toLocaleString('en')}`,
    seconds,
    peer: fastestPeer.peer,
    peerSeconds: fastestPeer.training,
    note: `Test AUROC ${auroc.toFixed(4)}; the peer's ${fastestPeer.auroc.toFixed(4)}. Peak memory ${peakGigabytes.toFixed(2)} GB, with the cohort`,
  };
}
