// XGBoost's JSON model format, in which all three kinds of tree model are saved.
import { z } from 'zod';
import { InputError } from '../../errors.ts';
import { sigmoid } from '../../statistics/sigmoid.ts';
import { toLogit } from '../fitting.ts';
import type { Ensemble, Tree } from './ensemble.ts';

/** The parts of the format that scoring needs. */
export interface XgboostTree {
  readonly left_children: number[];
  readonly right_children: number[];
  readonly split_indices: number[];
  readonly split_conditions: number[];
  readonly default_left: number[];
  readonly sum_hessian: number[];
  readonly loss_changes: number[];
}

export interface XgboostModel {
  readonly learner: {
    readonly gradient_booster: { readonly model: { readonly trees: readonly XgboostTree[] } };
    readonly learner_model_param: { readonly base_score: string; readonly num_feature: string };
    readonly objective: { readonly name: string };
  };
}

const objectives = { logistic: 'binary:logistic', identity: 'reg:squarederror' } as const;

/** A forest can have millions of nodes, so this avoids the copy that `z.array(z.number())` makes. */
const nodeArraySchema = z.custom<number[]>((value) => Array.isArray(value) && value.every(Number.isFinite));

const storedTreeSchema = z
  .object({
    left_children: nodeArraySchema,
    right_children: nodeArraySchema,
    split_indices: nodeArraySchema,
    split_conditions: nodeArraySchema,
    default_left: nodeArraySchema,
    sum_hessian: nodeArraySchema,
    loss_changes: nodeArraySchema,
  })
  .refine((tree) =>
    Object.values(tree).every(({ length }) => length > 0 && length === tree.left_children.length),
  );

/** Validates the keys that `parseXgboost` reads from the output of `serializeXgboost`. Only XGBoost reads the others. */
export const storedXgboostSchema = z.object({
  learner: z.object({
    gradient_booster: z.object({ model: z.object({ trees: z.array(storedTreeSchema) }) }),
    learner_model_param: z.object({
      base_score: z.string().regex(/^-?\d\.\d+E[+-]\d+$/),
      num_feature: z.string().regex(/^\d+$/),
    }),
    objective: z.object({ name: z.enum(objectives) }),
  }),
});

/** XGBoost's sentinel for the root's parent. */
const NO_PARENT = 2 ** 31 - 1;

/** Nine significant digits identify an f32, and halve the file size. */
const roundToFloat32Digits = (value: number): number => Number(value.toPrecision(9));

/** XGBoost's parser rejects an integer literal where it expects a float. `serializeXgboost` unquotes these strings. */
const formatFloatArray = (values: number[]): string =>
  `<${values.map(roundToFloat32Digits).map((value) => (Number.isInteger(value) ? value.toExponential() : value))}>`;

function toXgboostTree(tree: Tree, id: number, width: number): object {
  const parents = tree.left.map(() => NO_PARENT);
  for (const [node, left] of tree.left.entries()) {
    if (left !== -1) parents[left] = parents[tree.right[node]] = node;
  }
  return {
    id,
    tree_param: {
      num_deleted: '0',
      num_feature: `${width}`,
      num_nodes: `${parents.length}`,
      size_leaf_vector: '1',
    },
    left_children: tree.left,
    right_children: tree.right,
    parents,
    split_indices: tree.column,
    split_conditions: formatFloatArray(tree.threshold),
    split_type: parents.map(() => 0),
    default_left: tree.missingLeft,
    base_weights: formatFloatArray(tree.threshold.map((value, node) => (tree.left[node] === -1 ? value : 0))),
    sum_hessian: formatFloatArray(tree.cover),
    loss_changes: formatFloatArray(tree.gain),
    categories: [],
    categories_nodes: [],
    categories_segments: [],
    categories_sizes: [],
  };
}

/** Rounds the base margin so that it is unchanged by saving, which stores it as an f32 probability. */
export const computeStorableBaseMargin = (eventRate: number): number =>
  toLogit(Math.fround(Math.min(eventRate, 1 - 1e-6)));

export function serializeXgboost({ width, base, link, trees }: Ensemble): string {
  const model = {
    gbtree_model_param: { num_parallel_tree: '1', num_trees: `${trees.length}` },
    iteration_indptr: [...trees.keys(), trees.length],
    tree_info: trees.map(() => 0),
    trees: trees.map((tree, id) => toXgboostTree(tree, id, width)),
  };
  const learner = {
    attributes: {},
    feature_names: [],
    feature_types: [],
    gradient_booster: { name: 'gbtree', model },
    learner_model_param: {
      base_score: (link === 'logistic' ? sigmoid(base) : base).toExponential(8).toUpperCase(),
      boost_from_average: '1',
      num_class: '0',
      num_feature: `${width}`,
      num_target: '1',
    },
    objective: { name: objectives[link], reg_loss_param: { scale_pos_weight: '1' } },
  };
  return JSON.stringify({ learner, version: [2, 1, 0] })
    .replaceAll('"<', '[')
    .replaceAll('>"', ']');
}

/** Reads a model with one output and numeric splits. */
export function parseXgboost({ learner }: XgboostModel): Ensemble {
  const { name } = learner.objective;
  const link = name === 'reg:logistic' || name === objectives.logistic ? 'logistic' : 'identity';
  if (link === 'identity' && name !== objectives.identity) {
    throw new InputError(`The XGBoost objective ${name} does not give a risk. Use binary:logistic.`);
  }
  // From version 3.1 the base score is a list inside a string.
  const baseScore = Math.fround(Number(learner.learner_model_param.base_score.replace(/^\[|\]$/g, '')));
  return {
    width: Number(learner.learner_model_param.num_feature),
    base: link === 'logistic' ? toLogit(baseScore) : baseScore,
    link,
    trees: learner.gradient_booster.model.trees.map((tree) => ({
      left: tree.left_children,
      right: tree.right_children,
      column: tree.split_indices,
      threshold: tree.split_conditions,
      missingLeft: tree.default_left,
      cover: tree.sum_hessian,
      gain: tree.loss_changes,
    })),
  };
}
