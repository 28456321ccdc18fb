// `repair: cases`: adds critical cases and their controls to a model's training rows.
import { range } from 'd3-array';
import type { RecordBatch } from '../cohort/records.ts';
import { InputError } from '../errors.ts';
import type { Encoder } from '../features/encoder.ts';
import { type Features, stackRows } from '../features/features.ts';
import { getSampleWeights } from '../learners/fitting.ts';
import type { Dataset, FitTask, Learner, Model } from '../learners/learner.ts';
import { createRandomStream } from '../statistics/random.ts';
import { hasLowFinalNews2 } from '../test-cases/base-records.ts';
import { createRecordBuilderFactory } from '../test-cases/generate.ts';
import { listUnmeasuredVariables, RecordAccessor } from '../test-cases/record-accessor.ts';
import type { ZonedAttribute, ZoneSettings, Zones } from '../test-cases/zones.ts';
import { createPairSamplers } from './episode-pairs.ts';
import type { CasesRepair } from './options.ts';

/** Pairs for each real training row. At two rows a pair, training takes under twice as long. */
const PAIRS_PER_ROW = 0.3;
/** With fewer pairs, some zones would get almost no case. More would only use memory. */
const [MIN_PAIR_COUNT, MAX_PAIR_COUNT] = [200, 30_000];
/** The minimum under distillation, whose targets agree with those of the real rows, so that more pairs add no bias. */
const MIN_DISTILLED_PAIR_COUNT = 2000;
/** A network would memorize one epoch's pairs, so it samples them from a pool that is this many times as large. */
const NETWORK_POOL_FACTOR = 5;
/** The fraction of cases based on patients with a low final NEWS2, whose risk is furthest from the threshold. */
const LOW_NEWS2_FRACTION = 0.6;
/** Under `loss: both`, the weight of a pair's ranking loss as a fraction of a case's weight. */
const RANKING_WEIGHT_FRACTION = 1 / 3;

export interface RepairData {
  readonly encoder: Encoder;
  /** The records of the task's first training rows. Cases are generated only from these. */
  readonly training: RecordBatch;
  /** The same task's model without a repair. If distillation needs it and it is absent, it is fitted first. */
  readonly unrepaired?: Model;
  /** The zones of `loadCohortZones`, which include laboratory values. Default: the zones of the repair's settings. */
  readonly cohortZones?: Zones;
}

interface AugmentationOptions {
  readonly attributes: readonly ZonedAttribute[];
  readonly zones?: ZoneSettings;
  /** Computes the targets of generated records. Default: 1 for a case, and the patient's own for its control. */
  computeTargets?(batch: RecordBatch, features: Features): Float64Array;
}

/** Returns a function that appends pairs to a dataset: each case, then its control. */
function createPairAppender(
  task: FitTask,
  { encoder, training }: RepairData,
  { attributes, zones: zoneSettings, computeTargets }: AugmentationOptions,
): (dataset: Dataset, pairCount: number, weight: number) => Dataset {
  const { layout, records } = training;
  const unmeasuredVariables = listUnmeasuredVariables(training);
  const accessor = new RecordAccessor(layout, unmeasuredVariables);
  const { site = 'breast' } = zoneSettings ?? {};
  const createRecordBuilder = createRecordBuilderFactory({
    layout,
    unmeasuredVariables,
    site,
    coherent: true,
  });
  const random = createRandomStream(...task.seed, 'repair');
  const samplers = createPairSamplers(records, attributes, { accessor, createRecordBuilder, random });
  if (samplers.length === 0)
    throw new InputError('`repair: cases` found no zoned attribute measured in the training split.');
  const lowNews2Cache: boolean[] = [];
  const hasLowNews2 = (rowIndex: number): boolean => {
    lowNews2Cache[rowIndex] ??= hasLowFinalNews2(accessor, records[rowIndex]);
    return lowNews2Cache[rowIndex];
  };
  const sampleRowIndex = (): number => {
    let rowIndex = random.integer(records.length);
    // A cohort may have almost no patients with a low NEWS2, so the number of attempts is bounded.
    for (
      let remainingAttempts = random.uniform() < LOW_NEWS2_FRACTION ? 20 : 0;
      remainingAttempts > 0 && !hasLowNews2(rowIndex);
      remainingAttempts--
    )
      rowIndex = random.integer(records.length);
    return rowIndex;
  };

  return (dataset, pairCount, weight) => {
    const rowIndices = range(pairCount).map(sampleRowIndex);
    const pairRecords = rowIndices.flatMap((rowIndex, pairIndex) =>
      samplers[pairIndex % samplers.length](records[rowIndex]),
    );
    const batch = { layout, records: pairRecords };
    const features = encoder.encode(batch);
    const targets =
      computeTargets?.(batch, features) ??
      rowIndices.flatMap((rowIndex) => [1, task.train.targets[rowIndex]]);
    return {
      features: stackRows(dataset.features, features),
      targets: Float64Array.from([...dataset.targets, ...targets]),
      sampleWeights: Float64Array.from([...getSampleWeights(dataset), ...pairRecords.map(() => weight)]),
    };
  };
}

/** Returns `task` with cases generated from the training patients. Calibration and threshold tuning do not use them. */
export function augmentWithCases(
  task: FitTask,
  { name: learnerName, capabilities, isNetwork }: Learner,
  data: RepairData,
  options: AugmentationOptions,
  {
    weight,
    loss = capabilities.includes('pairs') && !options.computeTargets ? 'both' : 'labels',
  }: CasesRepair,
): FitTask {
  if (loss !== 'labels' && !capabilities.includes('pairs'))
    throw new InputError(
      `\`loss: ${loss}\` needs ranked pairs, which ${learnerName} does not support. Remove the repair's \`loss\`.`,
    );
  const appendPairs = createPairAppender(task, data, options);
  const minPairCount = options.computeTargets ? MIN_DISTILLED_PAIR_COUNT : MIN_PAIR_COUNT;
  const requestedPairCount = Math.max(minPairCount, Math.round(PAIRS_PER_ROW * data.training.records.length));
  const pairsPerEpoch = Math.min(requestedPairCount, MAX_PAIR_COUNT);
  const pairCount = isNetwork ? Math.min(NETWORK_POOL_FACTOR * pairsPerEpoch, MAX_PAIR_COUNT) : pairsPerEpoch;
  // When the pair count is capped, each pair weighs more, so that their total weight stays proportional to the cohort.
  // In a small cohort, the minimum count of pairs would outweigh the real rows, and a network would forget them.
  const smallCohortFactor = isNetwork ? Math.min(1, data.training.records.length / pairsPerEpoch) : 1;
  const caseWeight = (smallCohortFactor * weight * requestedPairCount) / pairsPerEpoch;

  const train = appendPairs(task.train, pairCount, loss === 'pairs' ? 0 : caseWeight);
  const higher = Int32Array.from(
    range(pairCount),
    (pairIndex) => task.train.features.rowCount + 2 * pairIndex,
  );
  const rankingWeight = { labels: 0, pairs: caseWeight, both: RANKING_WEIGHT_FRACTION * caseWeight }[loss];
  const pairs = { higher, lower: higher.map((rowIndex) => rowIndex + 1), weight: rankingWeight };
  if (!isNetwork) return { ...task, train, ...(rankingWeight > 0 && { pairs }) };
  return { ...task, train, pairs: { ...pairs, pairsPerEpoch } };
}
