// Converts LightGBM's trees to the kernel's. LightGBM compares in double precision, so the kernel receives each value's
// rank among its column's thresholds, which single precision represents exactly.
import { bisectLeft, range } from 'd3-array';
import type { Tree } from '../../learners/trees/ensemble.ts';
import type { ColumnReferenceValues } from '../column-order.ts';
import type { Frame } from '../frame.ts';
import { createTreeScorer, type DerivedColumn } from '../tree-scorer.ts';
import type { LightgbmModel, LightgbmTree } from './model-file.ts';

/** The bits of `decision_type`. A split with neither `…_IS_MISSING` bit reads NaN as 0. */
const [CATEGORICAL, DEFAULT_LEFT, ZERO_IS_MISSING, NAN_IS_MISSING] = [1, 2, 4, 8];
/** LightGBM reads a value of at most this magnitude as 0. */
const ZERO_THRESHOLD = Math.fround(1e-35);

export const listNumericSplits = ({ trees }: LightgbmModel): ColumnReferenceValues =>
  trees.flatMap(({ split_feature, threshold, decision_type }) =>
    split_feature.flatMap((column, node) =>
      decision_type[node] & CATEGORICAL ? [] : { column, value: threshold[node] },
    ),
  );

/** Returns a function that computes each record's raw margins, one for each class. */
export function createMarginScorer(model: LightgbmModel): (frame: Frame) => Float64Array {
  const { trees, feature_names, num_tree_per_iteration: outputCount } = model;
  const splitsByColumn = Map.groupBy(listNumericSplits(model), ({ column }) => column);
  const thresholdsByColumn = feature_names.map((_, column) =>
    Float64Array.from(new Set(splitsByColumn.get(column)?.map(({ value }) => value))).sort(),
  );
  const derivedColumns = new Map<string, DerivedColumn & { index: number }>();
  const addColumn = (key: string, column: number, transform: DerivedColumn['transform']): number =>
    derivedColumns.getOrInsert(`${column} ${key}`, {
      column,
      transform,
      index: feature_names.length + derivedColumns.size,
    }).index;

  function convertSplit(
    tree: LightgbmTree,
    node: number,
  ): { column: number; threshold: number; missingLeft: number } {
    const [feature, threshold, flags] = [
      tree.split_feature[node],
      tree.threshold[node],
      tree.decision_type[node],
    ];
    if (flags & CATEGORICAL) {
      const bitSet = tree.cat_threshold.slice(
        tree.cat_boundaries[threshold],
        tree.cat_boundaries[threshold + 1],
      );
      // A missing or negative code goes right.
      const goesRight = (code: number): number =>
        code > -1 && code < 32 * bitSet.length && (bitSet[code >> 5] >>> (code & 31)) & 1 ? 0 : 1;
      return { column: addColumn(`in ${bitSet}`, feature, goesRight), threshold: 0.5, missingLeft: 0 };
    }
    const [thresholds, isZeroMissing] = [thresholdsByColumn[feature], (flags & ZERO_IS_MISSING) > 0];
    function getRank(value: number): number {
      const isZero = Math.abs(value) <= ZERO_THRESHOLD;
      if (Number.isNaN(value) || (isZero && isZeroMissing)) return Number.NaN;
      return bisectLeft(thresholds, isZero ? 0 : value);
    }
    return {
      column: addColumn(`rank ${isZeroMissing}`, feature, getRank),
      threshold: bisectLeft(thresholds, threshold) + 0.5,
      missingLeft: Number(
        flags & (ZERO_IS_MISSING | NAN_IS_MISSING) ? (flags & DEFAULT_LEFT) > 0 : threshold >= 0,
      ),
    };
  }

  const leafWeight = model.average_output === undefined ? 1 : outputCount / trees.length;
  function convertTree(tree: LightgbmTree): Tree {
    const splits = tree.split_feature.map((_, node) => convertSplit(tree, node));
    const nodes = [
      ...splits,
      ...tree.leaf_value.map((value) => ({ column: 0, threshold: value * leafWeight, missingLeft: 0 })),
    ];
    const convertChildren = (children: readonly number[]): number[] => [
      ...children.map((child) => (child < 0 ? splits.length + ~child : child)),
      ...tree.leaf_value.map(() => -1),
    ];
    return {
      left: convertChildren(tree.left_child),
      right: convertChildren(tree.right_child),
      column: nodes.map(({ column }) => column),
      threshold: nodes.map(({ threshold }) => threshold),
      missingLeft: nodes.map(({ missingLeft }) => missingLeft),
      cover: [],
      gain: [],
    };
  }

  const kernelTrees = trees.map(convertTree);
  const ensembles = range(outputCount).map((outputIndex) => ({
    width: feature_names.length + derivedColumns.size,
    base: 0,
    link: 'identity' as const,
    trees: kernelTrees.filter((_, treeIndex) => treeIndex % outputCount === outputIndex),
  }));
  return createTreeScorer(ensembles, [...derivedColumns.values()]);
}
