// What a repair catches and costs on PhysioNet 2012, as a mean over splits. The peer is the unrepaired model.
import { join } from 'node:path';
import { mean } from 'd3-array';
import { splitCohort } from '../../lib/cohort/split.ts';
import { timeSeriesBoostingOptions } from '../../lib/learners/trees/gradient-boosting.ts';
import { loadSplitCohort } from '../cohorts.ts';
import { createEpisodeEvaluator, type EpisodeMetrics, vitals } from '../episodes.ts';
import type { Comparison } from '../harness.ts';
import { isNetworkSelected } from '../networks.ts';
import { physionetOptions } from '../physionet.ts';
import { type ModelRecipe, trainRepairableModel } from '../repair.ts';

const attributes = vitals.map(({ name }) => name);
const repairs = {
  unrepaired: undefined,
  'offset, five vitals': { method: 'offset', attributes },
  'cases, five vitals': { method: 'cases', attributes },
  'offset, all zones': { method: 'offset' },
  'cases, all zones': { method: 'cases' },
};

interface Job extends ModelRecipe {
  readonly name: string;
  readonly features: 'all' | [];
  readonly repairs: Readonly<Record<string, object | undefined>>;
  readonly splitSeeds: readonly number[];
}

const boosting = { kind: 'gradient-boosting', splitSeeds: [1, 2, 3, 4, 5, 6, 7, 8] };
const jobs: Job[] = [
  {
    ...boosting,
    name: "boosting, the paper's features",
    features: [],
    options: {},
    encoding: { shape: 'table', imputation: 'none' },
    repairs: { unrepaired: undefined },
  },
  {
    ...boosting,
    name: 'boosting',
    features: 'all',
    options: timeSeriesBoostingOptions,
    encoding: { shape: 'table', imputation: 'none', recency: true },
    repairs,
  },
  {
    kind: 'lstm',
    name: 'lstm',
    features: 'all',
    options: {},
    encoding: { shape: 'sequence' },
    repairs,
    splitSeeds: [1, 2, 3, 4],
  },
];

const formatMetrics = (splitMetrics: readonly EpisodeMetrics[]): string =>
  (Object.keys(splitMetrics[0]) as (keyof EpisodeMetrics)[])
    .map((name) => `${name} ${mean(splitMetrics, (metrics) => metrics[name])?.toFixed(3)}`)
    .join(', ');

export default async function* (tempDirectory: string): AsyncIterable<Comparison> {
  for (const job of jobs.filter(isNetworkSelected)) {
    const { cohort } = await loadSplitCohort(
      { ...physionetOptions, features: job.features },
      join(tempDirectory, job.name),
    );
    const results = Object.entries(job.repairs).map(([name, repair]) => ({
      name,
      repair,
      seconds: 0,
      metrics: [] as EpisodeMetrics[],
    }));
    let trainingSeconds = 0;
    for (const seed of job.splitSeeds) {
      const split = splitCohort(cohort, {}, seed);
      const evaluate = createEpisodeEvaluator(cohort, split.test);
      const trainingStartTime = performance.now();
      const createPredictor = await trainRepairableModel(cohort, split, job, seed);
      trainingSeconds += (performance.now() - trainingStartTime) / 1000;
      for (const result of results) {
        const startTime = performance.now();
        const predictor = await createPredictor(result.repair);
        result.seconds += (performance.now() - startTime) / 1000;
        result.metrics.push(await evaluate(predictor));
      }
    }
    for (const { name, seconds, metrics } of results)
      yield {
        job: `${job.name}, ${name}: ${job.splitSeeds.length} splits`,
        seconds: trainingSeconds + seconds,
        peer: 'no repair',
        peerSeconds: trainingSeconds,
        note: formatMetrics(metrics),
      };
  }
}
