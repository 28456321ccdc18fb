import { range } from 'd3-array';
import { z } from 'zod';
import { defineActivity } from '../lib/dag/activity.ts';
import { selectRows } from '../lib/features/features.ts';
import { openTaskLearner } from '../lib/learners/configure.ts';
import type { ImbalanceMethod } from '../lib/learners/imbalance.ts';
import { evaluateFold, rankCandidates } from '../lib/learners/search/cross-validation.ts';
import type { Candidate } from '../lib/learners/search/grids.ts';
import { searchResultsTable } from '../lib/learners/tables.ts';
import { addWeightSupport } from '../lib/learners/weight-support.ts';
import type { Seed } from '../lib/statistics/random.ts';
import { defineJsonFile } from '../lib/storage/json-file.ts';
import { writeTable } from '../lib/storage/tables.ts';
import { openTargets } from './deployment-log.ts';
import { openCohortAndSplit, openFeatures } from './inputs.ts';

/** For each candidate, its AUROC on one fold or the reason why it has none. */
export const foldScoresFile = defineJsonFile(
  'trials.json',
  1,
  z.strictObject({ trials: z.array(z.union([z.number(), z.string()])) }),
);

export const chosenOptionsFile = defineJsonFile(
  'choice.json',
  1,
  z.strictObject({ best: z.record(z.string(), z.union([z.number(), z.string(), z.boolean(), z.null()])) }),
);

/** Reads the options that a search chose. Without a search `directory` there are none. */
export const readChosenOptions = async (directory: string | undefined): Promise<Candidate> =>
  directory ? (await chosenOptionsFile.read(directory)).best : {};

export const tryCandidatesActivity = defineActivity<{
  kind: string;
  options: Record<string, unknown>;
  imbalance: ImbalanceMethod;
  families: Candidate[][];
  folds: number;
  fold: number;
  seed: Seed;
  engine?: string;
}>()({
  name: 'tryCandidates',
  stage: 'train',
  version: 2,
  inputs: { cohort: 'one', split: 'one', features: 'one', adjustment: 'optional' },
  async run({ params, inputs, outputDirectory, reportProgress, checkpoint }) {
    const learner = addWeightSupport(openTaskLearner(params));
    const { cohort, split } = await openCohortAndSplit(inputs);
    const features = selectRows(await openFeatures(inputs.features), split.train);
    const selectTargets = await openTargets(cohort, inputs.adjustment, learner);
    const train = { features, ...selectTargets(split.train, 'train') };
    const patients = split.train.map((row) => cohort.patients[row]);
    const task = { ...params, learner, train, patients, reportProgress };
    await foldScoresFile.write(outputDirectory, { trials: await evaluateFold(task, params, checkpoint) });
  },
});

export const chooseOptionsActivity = defineActivity<{ candidates: Candidate[] }>()({
  name: 'chooseOptions',
  stage: 'train',
  version: 1,
  inputs: { trials: 'many' },
  tables: [searchResultsTable],
  async run({ params: { candidates }, inputs, outputDirectory }) {
    const scores = (await Array.fromAsync(inputs.trials, foldScoresFile.read)).flatMap(
      ({ trials }) => trials,
    );
    const scoresByFold = range(0, scores.length, candidates.length).map((start) =>
      scores.slice(start, start + candidates.length),
    );
    const { best, cvResults } = rankCandidates(candidates, scoresByFold);
    await chosenOptionsFile.write(outputDirectory, { best });
    const rows = cvResults.map(({ candidate, auroc, reason }) => ({
      options: JSON.stringify(candidate),
      auroc,
      reason,
      chosen: candidate === best,
    }));
    await writeTable(outputDirectory, searchResultsTable, rows);
  },
});
