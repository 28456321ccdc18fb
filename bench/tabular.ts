// Helpers for the tabular learner benchmarks. Both sides start from dense float32 rows in memory.
import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { least, mean, min } from 'd3-array';
import { fitEncoder } from '../lib/features/encoders.ts';
import { createDenseFeatures, toDenseValues } from '../lib/features/features.ts';
import { learners } from '../lib/learners/index.ts';
import type { Dataset } from '../lib/learners/learner.ts';
import { computeAuroc } from '../lib/statistics/discrimination.ts';
import { loadSplitCohort } from './cohorts.ts';
import { type Comparison, measureMinSeconds, runPeer } from './harness.ts';

export interface TabularSplits {
  readonly name: string;
  readonly train: Dataset;
  readonly test: Dataset;
}

/** Returns up to `maxRowCount` training and test rows of a cohort. Rows are encoded lazily. */
export async function encodeCohortSplits(
  tempDirectory: string,
  name: string,
  cohortEntry: object,
  { imputation = 'mean', maxRowCount }: { imputation?: 'mean' | 'none'; maxRowCount?: number } = {},
): Promise<TabularSplits> {
  const { cohort, split, encodeDataset } = await loadSplitCohort(cohortEntry, join(tempDirectory, name));
  const encoder = fitEncoder(cohort.batch(split.train.subarray(0, maxRowCount)), {
    shape: 'table',
    imputation,
  });
  const [train, test] = [split.train, split.test].map((rowIndices) =>
    encodeDataset(encoder, rowIndices.subarray(0, maxRowCount)),
  );
  return { name, train, test };
}

/** Writes `table` to `directory`, and returns it as dense rows, with a function that runs the peer on the files. */
export async function writePeerTable(
  directory: string,
  table: TabularSplits,
): Promise<TabularSplits & { runTabularPeer<Output>(input: object): Output }> {
  async function writeSplit(split: 'train' | 'test'): Promise<Dataset> {
    const { features, targets } = table[split];
    const values = toDenseValues(features);
    await writeFile(join(directory, `${split}-values`), values);
    await writeFile(join(directory, `${split}-targets`), targets);
    return { features: createDenseFeatures(values, features.columns), targets };
  }
  const width = table.train.features.columns.length;
  return {
    name: `${table.name}, ${table.train.features.rowCount.toLocaleString('en')} × ${width.toLocaleString('en')}`,
    train: await writeSplit('train'),
    test: await writeSplit('test'),
    runTabularPeer: (input) => runPeer('tabular.py', { directory, width, ...input }),
  };
}

/** Times `callback` as peers/tabular.py does: the minimum of up to five runs, within about one second. */
export async function measureCall<Result>(
  callback: () => Result,
): Promise<[seconds: number, result: Awaited<Result>]> {
  let result: Awaited<Result> | undefined;
  const firstSeconds = await measureMinSeconds(1, async () => {
    result = await callback();
  });
  return [
    Math.min(firstSeconds, await measureMinSeconds(Math.min(4, Math.floor(1 / firstSeconds)), callback)),
    result as Awaited<Result>,
  ];
}

export interface LearnerSpec {
  readonly kind: string;
  readonly options?: object;
  /** For a randomized learner: the number of fits over which the AUROC is averaged. */
  readonly seedCount?: number;
}

interface Measurement {
  readonly training: number;
  readonly scoring: number;
  readonly auroc: number;
}

export type PeerMeasurement = Measurement & { readonly peer: string };

async function measureLearner(
  { train, test }: TabularSplits,
  { kind, options, seedCount = 1 }: LearnerSpec,
): Promise<Measurement> {
  const learner = learners.get(kind);
  const runs: Measurement[] = [];
  for (let seed = 0; seed < seedCount; seed++) {
    const [training, model] = await measureCall(() =>
      learner.fit({ train, seed: [seed] }, learner.options.parse(options ?? {})),
    );
    const [scoring, risks] = await measureCall(() => model.predictProba(test.features));
    runs.push({ training, scoring, auroc: computeAuroc(risks, test.targets) });
  }
  return {
    training: Number(min(runs, ({ training }) => training)),
    scoring: Number(min(runs, ({ scoring }) => scoring)),
    auroc: Number(mean(runs, (run) => run.auroc)),
  };
}

/** Compares training and scoring with the fastest peer at each. Training includes binning, on both sides. */
export async function* compareLearners(
  tempDirectory: string,
  source: TabularSplits,
  specs: readonly LearnerSpec[],
): AsyncIterable<Comparison> {
  const table = await writePeerTable(tempDirectory, source);
  const resolvedSpecs = specs.map(({ kind, options = {}, seedCount = 1 }) => ({
    kind,
    seedCount,
    options: learners.get(kind).options.parse(options),
  }));
  const peerMeasurements = table.runTabularPeer<PeerMeasurement[][]>({ learners: resolvedSpecs });
  for (const [index, spec] of specs.entries()) {
    const measurement = await measureLearner(table, spec);
    const peerAurocs = peerMeasurements[index]
      .map(({ peer, auroc }) => `${peer} ${auroc.toFixed(4)}`)
      .join(', ');
    const settings = Object.entries(spec.options ?? {})
      .map(([name, value]) => `${name} ${value}`)
      .join(', ');
    const job = `${spec.kind}${settings && ` (${settings})`}, ${table.name}`;
    // knn defers its computation to scoring, so only the total of both stages is comparable.
    const stageGroups =
      spec.kind === 'knn' ? ([['training', 'scoring']] as const) : ([['training'], ['scoring']] as const);
    for (const stageGroup of stageGroups) {
      const sumSeconds = (timings: Measurement): number =>
        [...stageGroup].reduce((sum, stage) => sum + timings[stage], 0);
      const fastestPeer = least(peerMeasurements[index], sumSeconds) ?? peerMeasurements[index][0];
      const note =
        stageGroup[0] === 'training'
          ? `Test AUROC ${measurement.auroc.toFixed(4)}; ${peerAurocs}`
          : `${table.test.features.rowCount.toLocaleString('en')} rows`;
      yield {
        job: `${stageGroup.join(' and ')} ${job}`,
        seconds: sumSeconds(measurement),
        peer: fastestPeer.peer,
        peerSeconds: sumSeconds(fastestPeer),
        note,
      };
    }
  }
}
