// Hyperparameter grids, and their expansion into candidates.
import { groups } from 'd3-array';
import { z } from 'zod';
import { InputError } from '../../errors.ts';
import type { Learner } from '../learner.ts';

const optionValueSchema = z.union([z.number(), z.string(), z.boolean(), z.null()]);
const gridSchema = z.record(z.string(), z.array(optionValueSchema).min(1));
type Grid = z.output<typeof gridSchema>;

/** Values for some of a learner's options. */
export type Candidate = Readonly<Record<string, z.output<typeof optionValueSchema>>>;

const presetNames = ['responsiveness-paper', 'deployment-paper'] as const;

export const searchOption = z
  .union([
    z.boolean(),
    z.enum(presetNames),
    z.strictObject({
      grid: gridSchema.describe("The values to try for each of the model's options, in every combination."),
      folds: z.int().min(2).max(20).default(5).describe('The number of cross-validation folds.'),
    }),
  ])
  .default(false)
  .describe(
    "Selects options by cross-validated AUROC on the training rows: a paper's grid, a custom `grid`, or `true` for the kind's default grid.",
  );
export type SearchOption = z.output<typeof searchOption>;

export interface SearchSpace {
  readonly folds: number;
  readonly candidates: readonly Candidate[];
}

const penaltyGrid: Grid = { c: [0.001, 0.01, 0.1, 0.5, 1, 2, 5, 10, 20, 50, 100] };

/** Pias et al. used five folds. Their Minkowski distances of order 1 and 2 duplicate the two metrics here. */
const responsivenessGrids: Record<string, Grid[]> = {
  adaboost: [{ learning_rate: [0.01, 0.1, 1], trees: [50, 100, 150, 200] }],
  'random-forest': [
    { depth: [null, 5, 10], min_split: [2, 5, 10], min_leaf: [1, 2, 4], trees: [50, 100, 200, 300] },
  ],
  'gradient-boosting': [
    {
      depth: [3, 5, 7],
      learning_rate: [0.01, 0.1, 0.2],
      row_share: [0.8, 1],
      column_share: [0.8, 1],
      trees: [100, 200, 300],
    },
  ],
  knn: [{ metric: ['euclidean', 'manhattan'], votes: ['uniform', 'distance'], neighbours: [3, 5, 7, 9, 11] }],
  transformer: [
    {
      heads: [2, 4, 8],
      blocks: [1, 2, 3],
      feed_forward: [16, 64, 256],
      dropout: [0.1, 0.3, 0.5],
      units: [16, 32, 64],
    },
  ],
  'naive-bayes': [{ smoothing: [1e-9, 1e-8, 1e-7, 1e-6] }],
};

/** Vaid et al. used three folds, and also evaluated XGBoost's defaults. `logistic` reuses the lasso's grid. */
const deploymentGrids: Record<string, Grid[]> = {
  logistic: [penaltyGrid],
  lasso: [penaltyGrid],
  'gradient-boosting': [
    {
      learning_rate: [0.1, 0.2],
      depth: [3, 4, 5],
      min_child_weight: [1, 3, 5, 7],
      gamma: [0, 0.2, 0.4],
      column_share: [0.3, 0.4, 0.5, 0.7],
      trees: [40, 60, 80],
    },
    { learning_rate: [0.3], depth: [6], min_child_weight: [1], gamma: [0], column_share: [1], trees: [100] },
  ],
};

const MAX_CANDIDATES = 5000;

function expandGrid(grid: Grid): Candidate[] {
  const entries = Object.entries(grid);
  if (entries.reduce((count, [, values]) => count * values.length, 1) > MAX_CANDIDATES) {
    throw new InputError(
      `\`search.grid\` may have at most ${MAX_CANDIDATES} combinations. List fewer values.`,
    );
  }
  return entries.reduce<Candidate[]>(
    (candidates, [name, values]) =>
      candidates.flatMap((candidate) =>
        [...new Set(values)].map((value) => ({ ...candidate, [name]: value })),
      ),
    [{}],
  );
}

function resolveGrids(kind: string, option: Exclude<SearchOption, false>): { grids: Grid[]; folds: number } {
  if (typeof option === 'object') return { grids: [option.grid], folds: option.folds };
  if (option !== 'deployment-paper' && responsivenessGrids[kind])
    return { grids: responsivenessGrids[kind], folds: 5 };
  if (option !== 'responsiveness-paper' && deploymentGrids[kind])
    return { grids: deploymentGrids[kind], folds: 3 };
  throw new InputError(
    `\`search: ${option}\` has no grid for ${kind}. Specify one as \`search: { grid: { option: [values] } }\`.`,
  );
}

/** Expands a model's `search` key into candidates, if it is set. Throws an InputError for invalid learner options. */
export function resolveSearch(
  learner: Pick<Learner, 'name' | 'options' | 'validateCandidate'>,
  option: SearchOption,
): SearchSpace | undefined {
  if (option === false) return undefined;
  const { grids, folds } = resolveGrids(learner.name, option);
  const candidates = grids.flatMap(expandGrid);
  for (const candidate of candidates) {
    if (learner.validateCandidate) {
      learner.validateCandidate(candidate);
      continue;
    }
    const issue = learner.options.safeParse(candidate).error?.issues[0];
    if (!issue) continue;
    const optionNames = Object.keys(learner.options.shape).join(', ');
    throw new InputError(
      `The search grid for ${learner.name} is not valid: ${[...issue.path, issue.message].join(': ')}. Its options are ${optionNames}.`,
    );
  }
  return { folds, candidates };
}

/** Groups the candidates that differ only in `trees`. Each group requires a single fit. */
export const groupCandidatesByFit = (candidates: readonly Candidate[]): Candidate[][] =>
  groups(candidates, ({ trees: _, ...otherOptions }) => JSON.stringify(otherOptions)).map(
    ([, candidateGroup]) => candidateGroup,
  );
