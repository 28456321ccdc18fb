import { range } from 'd3-array';
import { createDenseFeatures } from '../../lib/features/features.ts';
import type { Dataset } from '../../lib/learners/learner.ts';
import { createRandomStream } from '../../lib/statistics/random.ts';
import { sigmoid } from '../../lib/statistics/sigmoid.ts';
import type { Comparison } from '../harness.ts';
import { compareLearners } from '../tabular.ts';

const columns = range(60).map((index) => ({
  name: `x${index}`,
  variable: `x${index}`,
  role: 'value' as const,
  centre: 0,
  scale: 1,
}));

/** Correlated normal columns, of which five set the risk, with an interaction and a U shape. */
function generateDataset(split: string, rowCount: number): Dataset {
  const random = createRandomStream('boosting', split);
  const values = new Float32Array(rowCount * columns.length);
  const targets = new Float64Array(rowCount).map((_, rowIndex) => {
    const commonFactor = random.normal();
    const x = columns.map(() => 0.5 * commonFactor + random.normal());
    values.set(x, rowIndex * columns.length);
    return +(random.uniform() < sigmoid(x[0] + 0.5 * x[1] * x[2] + Math.abs(x[3]) - 0.3 * x[4] - 3));
  });
  return { features: createDenseFeatures(values, columns), targets };
}

export default async function* (tempDirectory: string): AsyncIterable<Comparison> {
  const test = generateDataset('test', 50_000);
  for (const rowCount of [5000, 200_000]) {
    const table = { name: 'generated', train: generateDataset('train', rowCount), test };
    yield* compareLearners(tempDirectory, table, [
      { kind: 'gradient-boosting', options: { trees: 100, depth: 6 } },
    ]);
  }
}
