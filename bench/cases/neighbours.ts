import { mean } from 'd3-array';
import { toDenseValues } from '../../lib/features/features.ts';
import { createKnnImputer, sampleDonors } from '../../lib/features/knn-imputer.ts';
import { rebalanceClasses } from '../../lib/learners/imbalance.ts';
import type { Comparison } from '../harness.ts';
import { physionetOptions } from '../physionet.ts';
import { encodeCohortSplits, measureCall, writePeerTable } from '../tabular.ts';

type Timings = [seconds: number, result: number][];

export default async function* (tempDirectory: string): AsyncIterable<Comparison> {
  const table = await writePeerTable(
    tempDirectory,
    await encodeCohortSplits(tempDirectory, 'PhysioNet 2012', physionetOptions),
  );
  for (const method of ['smote', 'adasyn'] as const) {
    const [[peerSeconds, peerRowCount]] = table.runTabularPeer<Timings>({ preprocessors: [method] });
    // Synthetic rows are generated lazily, so the timing includes reading all of them.
    const [seconds, values] = await measureCall(() =>
      toDenseValues(rebalanceClasses({ train: table.train, seed: [1] }, method).features),
    );
    const note = `${values.length / table.train.features.columns.length} rows; the peer's ${peerRowCount}`;
    yield { job: `${method}, ${table.name}`, seconds, peer: 'imbalanced-learn', peerSeconds, note };
  }

  const incomplete = await encodeCohortSplits(tempDirectory, 'PhysioNet 2012 with gaps', physionetOptions, {
    imputation: 'none',
  });
  const { name, train, test, runTabularPeer } = await writePeerTable(tempDirectory, incomplete);
  const [[peerSeconds, peerMeanMagnitude]] = runTabularPeer<Timings>({ preprocessors: ['nearest'] });
  const [seconds, values] = await measureCall(() =>
    toDenseValues(createKnnImputer(sampleDonors(train.features))(test.features)),
  );
  const note = `Mean size of a value ${mean(values, Math.abs)?.toFixed(5)}; the peer's ${peerMeanMagnitude.toFixed(5)}`;
  yield { job: `nearest-neighbour imputation, ${name}`, seconds, peer: 'scikit-learn', peerSeconds, note };
}
