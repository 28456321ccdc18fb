import { range } from 'd3-array';
import { chooseOptionsActivity, tryCandidatesActivity } from '../activities/search.ts';
import type { DagNode } from '../lib/dag/builder.ts';
import { configureLearner, createFileLister } from '../lib/learners/configure.ts';
import { selectLearnerOptions } from '../lib/learners/model-options.ts';
import { groupCandidatesByFit, resolveSearch } from '../lib/learners/search/grids.ts';
import { getModelName, type TrainedModelOptions } from '../lib/study/model-options.ts';
import type { DagContext } from './context.ts';

/** Cheap fits are batched to about this many seconds, so that they share a fold's resampling and bins. */
const BATCH_SECONDS = 12;

/** Adds a model's hyperparameter search, if it has one. All instances use the options that it chooses. */
export function addSearch(
  { dag, study, cohort, split }: DagContext,
  model: TrainedModelOptions,
  { features, adjustment }: { features: DagNode; adjustment: DagNode | undefined },
): DagNode | undefined {
  const { kind, imbalance } = model;
  const learner = configureLearner(kind, model);
  const search = resolveSearch(learner, model.search);
  if (!search) return undefined;
  const { folds } = search;
  const options = selectLearnerOptions(learner, model);
  const engine = learner.resolveEngine?.(options);
  const seed = [study.seed, kind, 'search'];
  const labels = { model: getModelName(model) };
  const families = groupCandidatesByFit(search.candidates);
  const fitSeconds = learner.estimateFitSeconds?.(options) ?? 2;
  const batchSize = Math.ceil(BATCH_SECONDS / fitSeconds);
  const batches = range(0, families.length, batchSize).map((start) =>
    families.slice(start, start + batchSize),
  );
  const trials = range(folds).flatMap((fold) =>
    batches.map((batch, batchIndex) =>
      dag.add(tryCandidatesActivity, {
        title: `search ${labels.model}, fold ${fold + 1}, part ${batchIndex + 1}`,
        params: { kind, options, imbalance, families: batch, folds, fold, seed, engine },
        inputs: { cohort, split: adjustment ?? split, features, adjustment },
        entries: [learner],
        listFiles: createFileLister(learner, options),
        labels,
        cost: fitSeconds * batch.length,
      }),
    ),
  );
  return dag.add(chooseOptionsActivity, {
    title: `choose the options of ${labels.model}`,
    params: { candidates: families.flat() },
    inputs: { trials },
    labels,
    cost: 0.1,
  });
}
