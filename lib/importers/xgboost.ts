// XGBoost's JSON, versions 1 to 3. Each output becomes a plain ensemble, which the tree kernel scores.

import { readFile } from 'node:fs/promises';
import { range } from 'd3-array';
import { z } from 'zod';
import type { DeclaredInput } from '../cohort/declared-inputs.ts';
import type { RecordBatch } from '../cohort/records.ts';
import { InputError } from '../errors.ts';
import { parseXgboost, type XgboostTree } from '../learners/trees/xgboost-json.ts';
import { sigmoid } from '../statistics/sigmoid.ts';
import { inputPathSchema } from '../storage/input-path.ts';
import { checkColumnOrder } from './column-order.ts';
import { convertToNumbers, type Frame, type FrameColumn } from './frame.ts';
import { auditOptions, defineImporter, eventClassOption } from './importer.ts';
import { createModelInputs, inputOptions } from './inputs.ts';
import { extractEventScores, getEventClassIndex, isEventClassAssumed } from './outputs.ts';
import { createTreeScorer } from './tree-scorer.ts';
import { decodeCategories } from './xgboost-categories.ts';

const options = auditOptions.extend({
  ...inputOptions.shape,
  path: inputPathSchema.describe('The .json file that `save_model` wrote.'),
  scale: z
    .enum(['probability', 'points'])
    .default('probability')
    .describe(
      'Use `points` for a regression output that is not a probability, or for the margin of `binary:logitraw`.',
    ),
  event_class: eventClassOption,
  missing_marker: z
    .number()
    .nullable()
    .optional()
    .describe(
      "XGBoost's `missing` parameter: the value that it treats as missing. Use 0 for a sparse matrix, and null if only NaN is missing.",
    ),
  rounds: z
    .enum(['best', 'all'])
    .optional()
    .describe("The boosting rounds to use after early stopping. Default: `best` for scikit-learn's wrapper."),
});

interface SavedTree extends XgboostTree {
  readonly categories?: number[];
  readonly categories_nodes?: number[];
  readonly categories_segments: number[];
  readonly categories_sizes: number[];
  readonly tree_param: { readonly size_leaf_vector?: string };
}

interface Booster {
  /** Dart, before version 3.2, wraps a plain booster. */
  readonly gbtree?: Booster;
  readonly weight_drop?: number[];
  readonly model: {
    readonly trees: SavedTree[];
    /** The class of each tree. */
    readonly tree_info: number[];
    readonly weight_drop?: number[];
    readonly gbtree_model_param: { readonly num_parallel_tree?: string };
    /** From version 3.1, each column's categories: numbers, or UTF-8 bytes and their `offsets`. */
    readonly cats?: { readonly enc: { readonly offsets?: number[]; readonly values: number[] }[] };
  };
}

interface Learner {
  readonly attributes?: { readonly best_iteration?: string; readonly scikit_learn?: string };
  readonly feature_names?: string[];
  /** `c` marks a column of categories. */
  readonly feature_types?: string[];
  readonly gradient_booster: Booster;
  readonly learner_model_param: Readonly<
    Record<'base_score' | 'num_class' | 'num_feature' | 'num_target', string>
  >;
  readonly objective: { readonly name: string };
}

const getBoosterModel = ({ gradient_booster: booster }: Learner): Booster['model'] =>
  (booster.gbtree ?? booster).model;

async function readLearner(path: string): Promise<Learner> {
  const text = await readFile(path, 'utf8');
  try {
    // Version 1 writes a bare NaN as the split point of a categorical split.
    const { learner } = JSON.parse(text.replace(/(?<=[[,])NaN(?=[\],])/g, '0'));
    const hasScalarLeaves = getBoosterModel(learner).trees.every(
      ({ tree_param }) => Number(tree_param.size_leaf_vector ?? 1) <= 1,
    );
    if (hasScalarLeaves && Number(learner.learner_model_param.num_target ?? 1) === 1) return learner;
  } catch {
    // Reported below.
  }
  throw new InputError(
    `${path} is not XGBoost's JSON for trees with one target. Write it with \`save_model("model.json")\`.`,
  );
}

/** An early-stopped model also saves the trees after its best round, which only some XGBoost APIs use. */
function countActiveTrees(learner: Learner, outputCount: number, rounds?: 'best' | 'all'): number {
  const { trees, gbtree_model_param } = getBoosterModel(learner);
  const { best_iteration, scikit_learn } = learner.attributes ?? {};
  const bestTreeCount =
    (Number(best_iteration) + 1) * outputCount * Number(gbtree_model_param.num_parallel_tree ?? 1);
  if (!(bestTreeCount < trees.length) || rounds === 'all') return trees.length;
  if (rounds || scikit_learn) return bestTreeCount;
  throw new InputError(
    'The model stopped early but saved its later trees. Set `rounds: best` or `rounds: all` to match the deployed model.',
  );
}

/** Evaluated through an extra indicator column, which is 1 for the `codes` that go to the right child. */
interface CategoricalSplit {
  readonly column: number;
  readonly codes: readonly number[];
}

function convertToNumericTree(
  tree: SavedTree,
  weight: number,
  getIndicatorColumn: (split: CategoricalSplit) => number,
): XgboostTree {
  const split_indices = [...tree.split_indices];
  const split_conditions = tree.split_conditions.map((value, nodeIndex) =>
    tree.left_children[nodeIndex] === -1 ? value * weight : value,
  );
  for (const [index, nodeIndex] of (tree.categories_nodes ?? []).entries()) {
    if (tree.left_children[nodeIndex] === -1) continue;
    const start = tree.categories_segments[index];
    split_indices[nodeIndex] = getIndicatorColumn({
      column: split_indices[nodeIndex],
      codes: tree.categories?.slice(start, start + tree.categories_sizes[index]) ?? [],
    });
    split_conditions[nodeIndex] = 0.5;
  }
  return { ...tree, split_indices, split_conditions };
}

/** Returns the code of each category that the file lists for `column`. `knownLabels` are the cohort's categories. */
function readStoredCodes(
  learner: Learner,
  column: number,
  knownLabels: readonly string[],
): Record<string, number> | undefined {
  const { offsets, values = [] } = getBoosterModel(learner).cats?.enc[column] ?? {};
  const labels = offsets ? decodeCategories(values, offsets, knownLabels)[0] : values;
  const entries = labels.flatMap((label, code) => (label === undefined ? [] : [[label, code]]));
  return entries.length > 0 ? Object.fromEntries(entries) : undefined;
}

export const xgboostImporter = defineImporter({
  name: 'xgboost',
  version: 1,
  options,
  async declareInputs({ path, columns, input }, features) {
    // Opening the model reports a file that is missing or invalid.
    const learner = await readLearner(path.location).catch(() => undefined);
    if (!learner || input !== 'columns') return [];
    return (columns ?? (learner.feature_names?.length ? learner.feature_names : features)).flatMap(
      (name, column): DeclaredInput[] => {
        if (learner.feature_types?.[column] !== 'c') return [{ name, type: 'number' }];
        const { offsets, values = [] } = getBoosterModel(learner).cats?.enc[column] ?? {};
        if (!offsets) return [];
        const categories = new Set(
          decodeCategories(values, offsets, [])
            .flat()
            .filter((label) => label !== undefined),
        );
        return [{ name, type: 'category', categories: [...categories] }];
      },
    );
  },
  async open(settings, { layout, eventLabel }) {
    const { missing: fillValues = {}, missing_marker: marker } = settings;
    const missing =
      typeof fillValues === 'number'
        ? fillValues
        : Object.values(fillValues).find((fillValue) => typeof fillValue === 'number');
    // The file does not record XGBoost's `missing` parameter, which is easily confused with our `missing` option.
    if (missing !== undefined && marker === undefined) {
      throw new InputError(
        `\`missing_marker\` is required when \`missing\` holds a number. If the model was trained with XGBoost's \`missing=${missing}\`, set \`missing_marker: ${missing}\`; ` +
          'if missing values were imputed with that number, set `missing_marker: null`.',
      );
    }
    const learner = await readLearner(settings.path.location);
    const { trees, tree_info, weight_drop = learner.gradient_booster.weight_drop } = getBoosterModel(learner);
    const { base_score, num_class, num_feature } = learner.learner_model_param;
    const [columnCount, outputCount] = [Number(num_feature), Math.max(1, Number(num_class))];
    const categoricalSplits = new Map<string, CategoricalSplit & { indicatorColumn: number }>();
    const getIndicatorColumn = (split: CategoricalSplit): number =>
      categoricalSplits.getOrInsert(JSON.stringify(split), {
        ...split,
        indicatorColumn: columnCount + categoricalSplits.size,
      }).indicatorColumn;
    const numericTrees = trees
      .slice(0, countActiveTrees(learner, outputCount, settings.rounds))
      .map((tree, index) => convertToNumericTree(tree, weight_drop?.[index] ?? 1, getIndicatorColumn));

    // These objectives return margins, and store `base_score` as a margin too.
    const returnsMargins = ['binary:logitraw', 'multi:softprob', 'multi:softmax'].includes(
      learner.objective.name,
    );
    const baseScores = base_score.replace(/[[\]]/g, '').split(',');
    const ensembles = range(outputCount).map((outputIndex) =>
      parseXgboost({
        learner: {
          gradient_booster: {
            model: { trees: numericTrees.filter((_, treeIndex) => tree_info[treeIndex] === outputIndex) },
          },
          learner_model_param: {
            base_score: baseScores[outputIndex] ?? baseScores[0],
            num_feature: `${columnCount + categoricalSplits.size}`,
          },
          objective: returnsMargins ? { name: 'reg:squarederror' } : learner.objective,
        },
      }),
    );
    const computeOutputs = createTreeScorer(
      ensembles,
      [...categoricalSplits.values()].map(({ column, codes }) => ({
        column,
        transform: (code) => (Number.isNaN(code) ? code : +codes.includes(code)),
      })),
    );

    const declaredNames = learner.feature_names?.length ? learner.feature_names : undefined;
    const names = (await createModelInputs(layout, settings, declaredNames)).columns.map(({ name }) => name);
    if (names.length !== columnCount)
      throw new InputError(
        `The model takes ${columnCount} columns, but receives ${names.length}. List its inputs in \`columns\`.`,
      );
    const codes = { ...settings.codes };
    const categoricalColumns = new Set([...categoricalSplits.values()].map(({ column }) => column));
    for (const column of range(columnCount).filter(
      (columnIndex) => categoricalColumns.has(columnIndex) || learner.feature_types?.[columnIndex] === 'c',
    )) {
      const { categories = [] } =
        [...layout.staticFeatures, ...layout.channels].find(({ name }) => name === names[column]) ?? {};
      const knownLabels = categories.map(({ label, spelling }) => spelling ?? label);
      const columnCodes = codes[names[column]] ?? readStoredCodes(learner, column, knownLabels);
      if (!columnCodes)
        throw new InputError(
          `The model takes \`${names[column]}\` as categories, which its file does not list. In \`codes\`, map each to its zero-based index in the training data's categories.`,
        );
      codes[names[column]] = columnCodes;
    }
    const inputs = await createModelInputs(layout, { ...settings, codes }, declaredNames);
    if (inputs.timeStepCount > 1)
      throw new InputError('XGBoost takes one row per record. Use `input: columns` or `input: statistics`.');
    const eventClassIndex = getEventClassIndex(settings, eventLabel);
    const replaceMarkerWithNaN = (column: FrameColumn): FrameColumn => ({
      name: column.name,
      values: convertToNumbers(column).map((value) => (value === marker ? Number.NaN : value)),
    });
    function readFrame(batch: RecordBatch): Frame {
      const frame = inputs.readFrame(batch);
      return typeof marker === 'number'
        ? { ...frame, columns: frame.columns.map(replaceMarkerWithNaN) }
        : frame;
    }
    const isRawMargin = learner.objective.name === 'binary:logitraw' && settings.scale === 'points';

    return {
      inputs: inputs.variables,
      isEventClassAssumed: isEventClassAssumed(settings, eventLabel),
      async score(batch) {
        const outputs = computeOutputs(readFrame(batch));
        return returnsMargins && !isRawMargin
          ? extractEventScores(outputs, outputCount, eventClassIndex, 'logit').map(sigmoid)
          : extractEventScores(outputs, outputCount, eventClassIndex, settings.scale);
      },
      checkColumnOrder(batch) {
        const splits = numericTrees.flatMap((tree) =>
          tree.split_indices
            .map((column, nodeIndex) => ({ column, value: tree.split_conditions[nodeIndex] }))
            .filter((_, nodeIndex) => tree.left_children[nodeIndex] !== -1),
        );
        if (!declaredNames) checkColumnOrder(splits, readFrame(batch));
      },
    };
  },
});
