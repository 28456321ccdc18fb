// Selects a learner's options by cross-validated AUROC on the training rows.
import { groups, mean, range } from 'd3-array';
import { InputError } from '../../errors.ts';
import { selectRows } from '../../features/features.ts';
import { computeAuroc } from '../../statistics/discrimination.ts';
import { createRandomStream, type Seed } from '../../statistics/random.ts';
import type { Checkpoint } from '../../storage/checkpoint.ts';
import { LearnerError } from '../fitting.ts';
import { type ImbalanceMethod, rebalanceClasses } from '../imbalance.ts';
import type { Dataset, FitTask, Learner } from '../learner.ts';
import { type Candidate, groupCandidatesByFit, type SearchSpace } from './grids.ts';

export interface SearchTask extends Pick<FitTask, 'train' | 'seed' | 'monotone' | 'reportProgress'> {
  readonly learner: Learner;
  /** The values of the options that a candidate does not override. */
  readonly options: Record<string, unknown>;
  /** Each training row's patient. */
  readonly patients: ArrayLike<number>;
  /** Applied inside each fold, so that no synthetic row is derived from a held-out row. */
  readonly imbalance?: ImbalanceMethod;
}

/** A candidate's AUROC on one held-out fold, or the reason that it is undefined. */
export type FoldScore = number | string;

/** Returns each row's fold index. Folds are grouped by patient and stratified by whether the patient has the event. */
export function assignFolds(
  patients: ArrayLike<number>,
  targets: Float64Array,
  foldCount: number,
  seed: Seed,
): Uint8Array {
  const rowsByPatient = groups(range(targets.length), (rowIndex) => patients[rowIndex]).map(
    ([, rowIndices]) => rowIndices,
  );
  createRandomStream(...seed, 'folds').shuffle(rowsByPatient);
  const patientsByClass = [true, false].map((hasEvent) =>
    rowsByPatient.filter((rowIndices) => rowIndices.some((rowIndex) => targets[rowIndex] > 0.5) === hasEvent),
  );
  if (patientsByClass.some(({ length }) => length < foldCount)) {
    throw new InputError(
      `A search with \`folds: ${foldCount}\` requires at least ${foldCount} training patients with the event and ${foldCount} without it. Use fewer folds or more records.`,
    );
  }
  const rowFolds = new Uint8Array(targets.length);
  for (const [patientIndex, rowIndices] of patientsByClass.flat().entries())
    for (const rowIndex of rowIndices) rowFolds[rowIndex] = patientIndex % foldCount;
  return rowFolds;
}

function selectDatasetRows(
  { features, targets, sampleWeights }: Dataset,
  rowIndices: readonly number[],
): Dataset {
  const gatherValues = (values: Float64Array): Float64Array =>
    Float64Array.from(rowIndices, (rowIndex) => values[rowIndex]);
  return {
    features: selectRows(features, rowIndices),
    targets: gatherValues(targets),
    sampleWeights: sampleWeights && gatherValues(sampleWeights),
  };
}

async function evaluateCandidateGroup(
  { learner, options }: SearchTask,
  fitTask: FitTask,
  heldOut: Dataset,
  candidateGroup: readonly Candidate[],
): Promise<FoldScore[]> {
  const largestCandidate = candidateGroup.reduce((largest, candidate) =>
    Number(candidate.trees) > Number(largest.trees) ? candidate : largest,
  );
  try {
    const model = await learner.fit(fitTask, { ...options, ...largestCandidate });
    using _model = { [Symbol.dispose]: () => model.close?.() };
    return candidateGroup.map(({ trees }) => {
      const scores =
        model.stagedDecisionFunction?.(heldOut.features, trees as number | undefined) ??
        model.predictProba(heldOut.features);
      const auroc = computeAuroc(scores, heldOut.targets, heldOut.sampleWeights);
      return Number.isNaN(auroc) ? 'A held-out fold has only one class.' : auroc;
    });
  } catch (error) {
    if (!(error instanceof InputError) || (error instanceof LearnerError && error.isTransient)) throw error;
    return candidateGroup.map(() => error.message);
  }
}

interface FoldCheckpoint {
  /** The scores of each completed candidate group. */
  readonly finished: FoldScore[][];
  /** The checkpoint of the fit in progress. */
  readonly fit?: unknown;
}

/** Scores each candidate on the zero-based `fold`. `families` is the output of `groupCandidatesByFit`. */
export async function evaluateFold(
  task: SearchTask,
  {
    families: candidateGroups,
    folds: foldCount,
    fold: foldIndex,
  }: { families: readonly (readonly Candidate[])[]; folds: number; fold: number },
  checkpoint?: Checkpoint,
): Promise<FoldScore[]> {
  const rowFolds = assignFolds(task.patients, task.train.targets, foldCount, task.seed);
  const [training, heldOut] = [false, true].map((isHeldOut) =>
    selectDatasetRows(
      task.train,
      range(rowFolds.length).filter((rowIndex) => (rowFolds[rowIndex] === foldIndex) === isHeldOut),
    ),
  );
  const seed = [...task.seed, 'fold', foldIndex];
  const balanced = rebalanceClasses(
    { train: training, seed, reportProgress: () => task.reportProgress?.(0) },
    task.imbalance ?? 'none',
  );
  const features =
    task.learner.precomputeFeatures?.(balanced.features, range(balanced.features.rowCount)) ??
    balanced.features;

  const savedState = await checkpoint?.load<FoldCheckpoint>();
  const finishedScores = [...(savedState?.finished ?? [])];
  for (const candidateGroup of candidateGroups.slice(finishedScores.length)) {
    const fitTask: FitTask = {
      train: { ...balanced, features },
      seed,
      monotone: task.monotone,
      reportProgress: (fraction) =>
        task.reportProgress?.((finishedScores.length + fraction) / candidateGroups.length),
      checkpoint: checkpoint && {
        load: async <State>() =>
          finishedScores.length === savedState?.finished.length ? (savedState.fit as State) : undefined,
        save: (state) => checkpoint.save({ finished: finishedScores, fit: state }),
      },
    };
    finishedScores.push(await evaluateCandidateGroup(task, fitTask, heldOut, candidateGroup));
    await checkpoint?.save({ finished: finishedScores });
  }
  return finishedScores.flat();
}

export interface CvResult {
  readonly candidate: Candidate;
  /** The mean over the folds; null, with a reason, if any fold has none. */
  readonly auroc: number | null;
  readonly reason: string | null;
}

export interface SearchResult {
  readonly best: Candidate;
  readonly cvResults: readonly CvResult[];
}

/** `foldScores` has one array for each fold, in the order of `candidates`. Ties go to the earlier candidate. */
export function rankCandidates(
  candidates: readonly Candidate[],
  foldScores: readonly (readonly FoldScore[])[],
): SearchResult {
  const cvResults = candidates.map((candidate, candidateIndex): CvResult => {
    const candidateScores = foldScores.map((scores) => scores[candidateIndex]);
    const reason = candidateScores.find((score) => typeof score === 'string') ?? null;
    return {
      candidate,
      auroc: reason === null ? (mean(candidateScores as number[]) as number) : null,
      reason,
    };
  });
  const bestResult = cvResults.reduce((best, result) =>
    (result.auroc ?? -1) > (best.auroc ?? -1) ? result : best,
  );
  if (bestResult.auroc === null)
    throw new InputError(`No candidate in the search could be evaluated. ${bestResult.reason}`);
  return { best: bestResult.candidate, cvResults };
}

/** Runs every fold of a search in the current thread. Fit the final model with `{ ...options, ...best }`. */
export async function runSearch(
  task: SearchTask,
  { folds: foldCount, candidates }: SearchSpace,
): Promise<SearchResult> {
  const candidateGroups = groupCandidatesByFit(candidates);
  const foldScores: FoldScore[][] = [];
  for (let foldIndex = 0; foldIndex < foldCount; foldIndex++) {
    const reportProgress = (fraction: number): void =>
      task.reportProgress?.((foldIndex + fraction) / foldCount);
    foldScores.push(
      await evaluateFold(
        { ...task, reportProgress },
        { families: candidateGroups, folds: foldCount, fold: foldIndex },
      ),
    );
  }
  return rankCandidates(candidateGroups.flat(), foldScores);
}
