// Writes trees to a kernel's memory, in the format that kernels/ensemble.ts describes.
import { InputError } from '../../errors.ts';
import type { Kernel } from '../../storage/kernels.ts';

/** Parallel arrays with an entry for each node, as in XGBoost. The root is node 0. Checkpoints store these keys. */
export interface Tree {
  /** −1 at a leaf. */
  readonly left: number[];
  readonly right: number[];
  readonly column: number[];
  /** A row goes left if its value is below this, compared as f32. At a leaf, this is the leaf's value. */
  readonly threshold: number[];
  /** 1 if a missing value goes left. */
  readonly missingLeft: number[];
  /** The training weight that reached the node, and its split's gain. Scoring does not read them. */
  readonly cover: number[];
  readonly gain: number[];
}

const MIN_INT32 = -(2 ** 31);
/** An exit index is one byte. */
const MAX_EXIT_COUNT = 256;
/** The time in which a row descends one level, as a multiple of a top-level split's time per row. */
const LEVEL_COST = 12;

const floatBuffer = new Float32Array(1);
const floatBits = new Int32Array(floatBuffer.buffer);

function getFloatBits(value: number): number {
  floatBuffer[0] = value;
  return floatBits[0];
}

/** The highest key that goes left of `threshold`, without the shift. */
function getKeyLimit(threshold: number): number {
  const bits = getFloatBits(threshold);
  return (bits < 0 ? -(bits & ~MIN_INT32) : bits) - 1;
}

interface TreeLayout {
  /** The node indices in breadth-first order. */
  readonly nodeOrder: number[];
  readonly topLevelCount: number;
  readonly topSplitCount: number;
  readonly lowerLevelCount: number;
}

/** Validates `tree`, and chooses the number of top levels that minimizes the estimated scoring time. */
function planLayout({ left, right, threshold }: Tree): TreeLayout {
  const nodeOrder = [0];
  /** For each level, the number of splits above it. */
  const splitCounts = [0];
  for (let index = 0, levelEnd = 1; index < nodeOrder.length; index++) {
    if (index === levelEnd) {
      levelEnd = nodeOrder.length;
      splitCounts.push((levelEnd - 1) / 2);
    }
    const node = nodeOrder[index];
    if (nodeOrder.length > left.length || !Number.isFinite(threshold[node])) {
      throw new InputError(
        'The model is damaged: a tree has a cycle, a missing node or a non-finite threshold. Export it again.',
      );
    }
    if (left[node] !== -1) nodeOrder.push(left[node], right[node]);
  }
  const depth = splitCounts.length - 1;
  const costs = splitCounts
    .filter((splitCount) => splitCount < MAX_EXIT_COUNT)
    .map((splitCount, level) => splitCount + (level < depth ? LEVEL_COST * (depth - level + 0.5) : 0));
  const topLevelCount = costs.indexOf(Math.min(...costs));
  return {
    nodeOrder,
    topLevelCount,
    topSplitCount: splitCounts[topLevelCount],
    lowerLevelCount: depth - topLevelCount,
  };
}

export interface TreePacker {
  /** The columns that the trees split on, in the order of their keys. */
  readonly usedColumns: number[];
  /** Returns the address of the packed trees. `keyStride` is the distance in bytes between two columns' keys. */
  pack(allocate: Kernel<unknown>['allocate'], keyStride: number): number;
}

/** Throws an InputError if a tree is damaged or splits on a column outside `width`. */
export function createTreePacker(trees: readonly Tree[], width: number): TreePacker {
  const layouts = trees.map(planLayout);
  const keyIndices = new Map<number, number>();
  for (const [treeIndex, { left, column }] of trees.entries()) {
    for (const node of layouts[treeIndex].nodeOrder) {
      if (left[node] === -1) continue;
      if (!(column[node] >= 0 && column[node] < width)) {
        throw new InputError(
          `The model splits on column ${column[node]}, but declares only ${width} columns. Export it again.`,
        );
      }
      keyIndices.getOrInsert(column[node], keyIndices.size);
    }
  }

  /** Writes a tree's splits, exits and nodes at `start`, and returns its descriptor. */
  function packTree(treeIndex: number, words: Int32Array, start: number, keyStride: number): number[] {
    const { left, right, column, threshold, missingLeft } = trees[treeIndex];
    const { nodeOrder, topLevelCount, topSplitCount, lowerLevelCount } = layouts[treeIndex];
    const exitStart = start + 4 * topSplitCount;
    const nodeStart = exitStart + 4 * Math.ceil((topSplitCount + 1) / 2);
    const getAddress = (wordIndex: number): number => words.byteOffset + 4 * wordIndex;
    function writeComparison(node: number, wordIndex: number, bias: number): void {
      const shift = missingLeft[node] ? 0 : -1;
      words[wordIndex] = (keyIndices.get(column[node]) as number) * keyStride;
      words[wordIndex + 1] = shift + bias;
      words[wordIndex + 2] = getKeyLimit(threshold[node]) + shift + bias;
    }

    for (let index = 0, childIndex = 1; lowerLevelCount > 0 && index < nodeOrder.length; index++) {
      const [node, wordIndex] = [nodeOrder[index], nodeStart + 4 * index];
      if (left[node] === -1) {
        words[wordIndex + 1] = getFloatBits(threshold[node]);
        words[wordIndex + 2] = -1;
        words[wordIndex + 3] = getAddress(wordIndex);
        continue;
      }
      // Adding the minimum maps the signed order to the unsigned order.
      writeComparison(node, wordIndex, MIN_INT32);
      words[wordIndex + 3] = getAddress(nodeStart + 4 * childIndex);
      childIndex += 2;
    }

    const exitValues = new Float64Array(words.buffer, getAddress(exitStart), topSplitCount + 1);
    let [splitCount, exitCount] = [0, 0];
    function packTopLevels(node: number, level: number): void {
      if (level === topLevelCount || left[node] === -1) {
        if (lowerLevelCount === 0) exitValues[exitCount++] = Math.fround(threshold[node]);
        else words[exitStart + 2 * exitCount++] = getAddress(nodeStart + 4 * nodeOrder.indexOf(node));
        return;
      }
      const [wordIndex, leftExit] = [start + 4 * splitCount++, exitCount];
      writeComparison(node, wordIndex, 0);
      packTopLevels(left[node], level + 1);
      words[wordIndex + 3] = leftExit | (exitCount << 8);
      packTopLevels(right[node], level + 1);
    }
    packTopLevels(0, 0);
    return [getAddress(start), topSplitCount, getAddress(exitStart), lowerLevelCount];
  }

  const countWords = ({ nodeOrder, topSplitCount, lowerLevelCount }: TreeLayout): number =>
    4 * (topSplitCount + Math.ceil((topSplitCount + 1) / 2) + (lowerLevelCount > 0 ? nodeOrder.length : 0));
  return {
    usedColumns: [...keyIndices.keys()],
    pack(allocate, keyStride) {
      let start = 4 * trees.length;
      const { address, view } = allocate(
        Int32Array,
        layouts.reduce((sum, layout) => sum + countWords(layout), start),
      );
      for (const [treeIndex, layout] of layouts.entries()) {
        view.set(packTree(treeIndex, view, start, keyStride), 4 * treeIndex);
        start += countWords(layout);
      }
      return address;
    },
  };
}
