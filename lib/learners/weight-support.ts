import { selectRows } from '../features/features.ts';
import { createRandomStream } from '../statistics/random.ts';
import { resampleByWeight } from '../statistics/weighted-resampling.ts';
import type { Dataset, FitTask, Learner } from './learner.ts';

/** With `keepsRows`, every row keeps its index and the extra copies are appended, because ranked pairs refer to rows. */
function resampleDataset(dataset: Dataset, seed: FitTask['seed'], keepsRows = false): Dataset {
  const { features, targets, sampleWeights } = dataset;
  if (!sampleWeights) return dataset;
  const drawnRows = resampleByWeight(sampleWeights, createRandomStream(...seed, 'weights'));
  const rows = keepsRows
    ? Int32Array.from([...targets.keys(), ...drawnRows.filter((row, index) => row === drawnRows[index - 1])])
    : drawnRows;
  return { features: selectRows(features, rows), targets: Float64Array.from(rows, (row) => targets[row]) };
}

/** If `learner` lacks the `weights` capability, wraps it to train on rows that are resampled by their weights. */
export function addWeightSupport(learner: Learner): Learner {
  if (learner.capabilities.includes('weights')) return learner;
  const fit: Learner['fit'] = (task, options) =>
    learner.fit(
      {
        ...task,
        train: resampleDataset(task.train, task.seed, task.pairs !== undefined),
        validation: task.validation && resampleDataset(task.validation, task.seed),
      },
      options,
    );
  return Object.create(learner, { fit: { value: fit } });
}
