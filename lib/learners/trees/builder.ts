// Grows one decision tree. Gradient boosting, random forests and AdaBoost all use it.
import type { KernelArray } from '../../storage/kernels.ts';
import type { BinnedTable } from './binned-table.ts';
import { MAX_FLOAT32 } from './cut-points.ts';
import type { Tree } from './ensemble.ts';
import type { NodeRows, SplitSearch } from './split-search.ts';

export interface TreeParameters {
  readonly maxDepth: number;
  /** XGBoost's alpha, lambda, gamma and min_child_weight. All default to 0. */
  readonly l1?: number;
  readonly l2?: number;
  readonly minGain?: number;
  readonly minChildWeight?: number;
  /** The fraction of the rows that each tree is fitted on. */
  readonly rowFraction?: number;
  /** The maximum absolute leaf value, before `transformLeafValue`. */
  readonly maxLeafValue?: number;
  /** Maps `value`, the leaf's residual sum divided by its weight sum, to the value that the leaf stores. */
  transformLeafValue(value: number): number;
}

/** Grows a tree on the table's current `residuals` and `weights`, and adds each row's leaf value to `margins`. */
export type GrowTree = (columnIndices: readonly number[], margins?: KernelArray<Float32Array>) => Tree;

interface Node extends NodeRows {
  readonly id: number;
  readonly depth: number;
  /** The range of out-of-sample rows that reach the node. They are tracked only to update their margins. */
  readonly unsampledStart: number;
  readonly unsampledEnd: number;
  /** Bounds on the leaf values in the node's subtree. Monotone constraints tighten them. */
  readonly lowerBound: number;
  readonly upperBound: number;
}

/** XGBoost's built-in minimum gain for a split. */
const MIN_SPLIT_GAIN = 1e-6;

export function createTreeBuilder(
  table: BinnedTable,
  search: SplitSearch,
  parameters: TreeParameters,
): GrowTree {
  const { exports, rowCount, residuals, weights } = table;
  const {
    l1 = 0,
    l2 = 0,
    minGain = 0,
    minChildWeight = 0,
    rowFraction = 1,
    maxLeafValue = MAX_FLOAT32,
  } = parameters;
  const rootMoment = table.allocate(Int32Array, 2);
  const bestSplit = table.allocate(Float64Array, 6);

  /** Applies the split in `bestSplit` to `node`, and returns its children, the smaller one first. */
  function applySplit(tree: Tree, node: Node): [Node, Node] {
    const result = bestSplit.view;
    const [columnIndex, bin, missingLeft, leftResidual, leftWeight] = [
      result[0],
      result[1],
      result[2],
      result[3],
      result[4],
    ];
    const { column, slot, activeBin, cuts } = table.columns[columnIndex];
    const firstLeftBin = activeBin ? activeBin + 1 : 1 - missingLeft;
    const lastLeftBin = activeBin ? activeBin - 1 : bin;
    const middle = exports.partitionRows(node.start, node.end, slot, firstLeftBin, lastLeftBin);
    const unsampledMiddle = exports.partitionRows(
      node.unsampledStart,
      node.unsampledEnd,
      slot,
      firstLeftBin,
      lastLeftBin,
    );

    const { id, depth, histogramIndex, lowerBound, upperBound } = node;
    const left = tree.left.length;
    addLeaf(tree);
    addLeaf(tree);
    tree.left[id] = left;
    tree.right[id] = left + 1;
    tree.column[id] = column;
    tree.missingLeft[id] = missingLeft;
    // A split outside the cut points separates the missing values from all others.
    tree.threshold[id] = activeBin ? cuts[0] : bin === 0 ? -MAX_FLOAT32 : (cuts[bin - 1] ?? MAX_FLOAT32);

    const direction = table.directions[columnIndex];
    const [rightResidual, rightWeight] = [node.residual - leftResidual, node.weight - leftWeight];
    const midpoint =
      direction &&
      (exports.computeLeafValue(leftResidual, leftWeight, lowerBound, upperBound) +
        exports.computeLeafValue(rightResidual, rightWeight, lowerBound, upperBound)) /
        2;
    const isLeftSmaller = middle - node.start <= node.end - middle;
    const createChild = (isLeft: boolean): Node => ({
      id: isLeft ? left : left + 1,
      depth: depth + 1,
      histogramIndex: isLeft === isLeftSmaller ? histogramIndex + 1 : histogramIndex,
      start: isLeft ? node.start : middle,
      end: isLeft ? middle : node.end,
      unsampledStart: isLeft ? node.unsampledStart : unsampledMiddle,
      unsampledEnd: isLeft ? unsampledMiddle : node.unsampledEnd,
      residual: isLeft ? leftResidual : rightResidual,
      weight: isLeft ? leftWeight : rightWeight,
      lowerBound: direction === (isLeft ? -1 : 1) ? midpoint : lowerBound,
      upperBound: direction === (isLeft ? 1 : -1) ? midpoint : upperBound,
    });
    return [createChild(isLeftSmaller), createChild(!isLeftSmaller)];
  }

  return (columnIndices, margins) => {
    const residualScale = exports.computeQuantizationScale(residuals.address);
    const weightScale = exports.computeQuantizationScale(weights.address);
    const valueScale = residualScale / weightScale;
    const gainScale = residualScale * valueScale;
    const scaledMinWeight = Math.min(Math.max(1, Math.ceil(minChildWeight * weightScale)), 2 ** 31 - 1);
    const scaledMinGain = Math.max(minGain, MIN_SPLIT_GAIN) * gainScale;
    const canSplit = ({ depth, weight }: Node): boolean =>
      depth < parameters.maxDepth && weight >= 2 * scaledMinWeight;
    exports.setPenalties(l1 * residualScale, l2 * weightScale, scaledMinWeight, bestSplit.address);
    exports.quantizeMoments(residuals.address, weights.address, residualScale, weightScale);
    const end = exports.sampleRows(rowFraction, rootMoment.address);
    const [weight, residual] = rootMoment.view;
    const [lowerBound, upperBound] = [-maxLeafValue * valueScale, maxLeafValue * valueScale];
    const stack: Node[] = [
      {
        id: 0,
        depth: 0,
        histogramIndex: 0,
        start: 0,
        end,
        unsampledStart: end,
        unsampledEnd: margins ? rowCount : end,
        residual,
        weight,
        lowerBound,
        upperBound,
      },
    ];
    search.beginTree(stack[0], columnIndices);

    const tree: Tree = {
      left: [],
      right: [],
      column: [],
      threshold: [],
      missingLeft: [],
      cover: [],
      gain: [],
    };
    addLeaf(tree);
    for (let node = stack.pop(); node; node = stack.pop()) {
      tree.cover[node.id] = node.weight / weightScale;
      const unsplitScore = exports.beginNode(
        node.residual,
        node.weight,
        node.lowerBound,
        node.upperBound,
        scaledMinGain,
      );
      if (canSplit(node)) search.findSplit(node);
      if (bestSplit.view[0] >= 0) {
        tree.gain[node.id] = (bestSplit.view[5] - unsplitScore) / gainScale;
        const [smaller, larger] = applySplit(tree, node);
        if (canSplit(smaller) || canSplit(larger)) search.prepareChildren?.(smaller, larger);
        // The smaller child is processed first, which minimizes the number of histograms in memory.
        stack.push(larger, smaller);
        continue;
      }
      const value =
        node.weight > 0
          ? exports.computeLeafValue(node.residual, node.weight, node.lowerBound, node.upperBound)
          : 0;
      const leafValue = Math.fround(parameters.transformLeafValue(value / valueScale));
      tree.threshold[node.id] = leafValue;
      if (!margins) continue;
      exports.addToRows(node.start, node.end, margins.address, leafValue);
      exports.addToRows(node.unsampledStart, node.unsampledEnd, margins.address, leafValue);
    }
    return tree;
  };
}

function addLeaf(tree: Tree): void {
  tree.left.push(-1);
  tree.right.push(-1);
  tree.column.push(0);
  tree.threshold.push(0);
  tree.missingLeft.push(0);
  tree.cover.push(0);
  tree.gain.push(0);
}
