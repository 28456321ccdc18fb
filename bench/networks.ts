// Helpers for the network benchmarks: synthetic data with the papers' shapes, and its export to the Python peers.
import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { min, pairs, range } from 'd3-array';
import type { PatientRecord, RecordSchema, Variable } from '../lib/cohort/records.ts';
import { fitEncoder } from '../lib/features/encoders.ts';
import { selectRows, toDenseValues } from '../lib/features/features.ts';
import { learners } from '../lib/learners/index.ts';
import type { Dataset, Model } from '../lib/learners/learner.ts';
import { createRandomStream, type Random } from '../lib/statistics/random.ts';
import { sigmoid } from '../lib/statistics/sigmoid.ts';

/** Writes each split as raw float32 values, and returns the input of peers/networks_common.py. */
export async function writePeerSplits(
  directory: string,
  name: string,
  splits: Record<string, Dataset>,
): Promise<object> {
  const files: Record<string, string> = {};
  for (const [split, { features, targets }] of Object.entries(splits)) {
    files[split] = join(directory, `${name}-${split}.f32`);
    await writeFile(files[split], [toDenseValues(features), Float32Array.from(targets)]);
  }
  const [{ features }] = Object.values(splits);
  return {
    files,
    steps: features.timeStepCount,
    variables: features.columns.map(({ variable }) => variable),
  };
}

/** A variable of width 1 is numeric, and a wider one is one-hot encoded. */
const createVariables = (widths: number[]): Variable[] =>
  widths.map((width, index) => ({
    name: `v${index}`,
    input: true,
    normal: 0,
    categories: width > 1 ? range(width).map((label) => ({ label: String(label) })) : undefined,
  }));

/** Category k is about 1/k as frequent as the first. A higher `severity` shifts the sample to later categories. */
function sampleValue(width: number, severity: number, random: Random): number {
  const level = 0.5 * severity + 0.87 * random.normal();
  return width === 1 ? level : Math.floor((width + 1) ** sigmoid(1.7 * level)) - 1;
}

type Splits = Record<'train' | 'test', Dataset>;

/** Generates records with `sampleRecord`, and encodes them as a pipeline run does. */
function generateSplits(
  trainRowCount: number,
  testRowCount: number,
  layout: RecordSchema,
  sampleRecord: (severity: number, random: Random) => PatientRecord,
): Splits {
  const random = createRandomStream('network-benchmark');
  const severities = new Float64Array(trainRowCount + testRowCount).map(() => random.normal());
  const targets = severities.map((severity) => +(random.uniform() < sigmoid(2 * severity - 2.5)));
  const batch = { layout, records: Array.from(severities, (severity) => sampleRecord(severity, random)) };
  const features = fitEncoder(
    batch,
    layout.hours ? { shape: 'sequence' } : { shape: 'table', imputation: 'mean' },
  ).encode(batch);
  const sliceDataset = (start: number, end: number): Dataset => ({
    features: selectRows(features, range(start, end)),
    targets: targets.slice(start, end),
  });
  return {
    train: sliceDataset(0, trainRowCount),
    test: sliceDataset(trainRowCount, trainRowCount + testRowCount),
  };
}

/** MIMIC's 48 × 76: twelve numbers, five one-hot channels, and masks. Six channels are measured most hours. */
export function generateMimicShapedSplits(trainRowCount: number, testRowCount: number): Splits {
  const widths = [2, 1, 1, 8, 12, 13, 12, ...Array(10).fill(1)];
  return generateSplits(
    trainRowCount,
    testRowCount,
    { channels: createVariables(widths), staticFeatures: [], hours: 48 },
    (severity, random) => ({
      staticFeatures: new Float64Array(),
      series: widths.map((width, channel) => {
        const hours = Float64Array.from(
          range(0.5, 48).filter(() => random.uniform() < (channel > 10 ? 0.9 : 0.25)),
        );
        return { hours, values: hours.map(() => sampleValue(width, severity, random)) };
      }),
    }),
  );
}

/** SEER's 1,418 columns, 96% of them zero: seven numbers and fifty one-hot fields. */
export function generateSeerShapedSplits(trainRowCount: number, testRowCount: number): Splits {
  const widths = [
    ...Array(7).fill(1),
    ...Array(25).fill(5),
    ...Array(18).fill(20),
    66,
    80,
    100,
    120,
    160,
    180,
    220,
  ];
  return generateSplits(
    trainRowCount,
    testRowCount,
    { channels: [], staticFeatures: createVariables(widths), hours: 0 },
    (severity, random) => ({
      series: [],
      staticFeatures: Float64Array.from(widths, (width) => sampleValue(width, severity, random)),
    }),
  );
}

/** CRASHCART_NETWORKS, such as `lstm,mlp`, restricts a benchmark to those kinds. */
export const isNetworkSelected = ({ kind }: { kind: string }): boolean =>
  process.env.CRASHCART_NETWORKS?.split(',').includes(kind) ?? true;

export interface PeerResult {
  readonly peer: string;
  /** The duration in seconds of the fastest epoch after the first. */
  readonly training: number;
  readonly scoring: number;
  readonly scores: number[];
}

/** Fits with the defaults, and times the fastest epoch after the first. */
export async function timeEpochs(
  kind: string,
  train: Dataset,
  epochs: number,
): Promise<{ model: Model; seconds: number }> {
  const learner = learners.get(kind);
  const epochEndTimes: number[] = [];
  const checkpoint = {
    load: async () => undefined,
    save: async () => void epochEndTimes.push(performance.now()),
  };
  const model = await learner.fit({ train, seed: [1], checkpoint }, learner.options.parse({ epochs }));
  return { model, seconds: min(pairs(epochEndTimes), ([start, end]) => (end - start) / 1000) as number };
}
