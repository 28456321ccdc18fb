// Samples each epoch's rows and ranked pairs into mini-batches, and computes the loss and its gradients.
import { range, sum } from 'd3-array';
import { createRandomStream } from '../../statistics/random.ts';
import { sigmoid } from '../../statistics/sigmoid.ts';
import type { FitTask } from '../learner.ts';

/** Binary cross-entropy from a logit, in a form that accepts any real `target` and does not overflow. */
export const computeLogLoss = (logit: number, target: number): number =>
  Math.max(logit, 0) + Math.log1p(Math.exp(-Math.abs(logit))) - target * logit;

export interface Batch {
  /** `labeledCount` labeled rows, followed by the higher and the lower row of each pair. */
  readonly rowIndices: Int32Array;
  /** One seed per row. The rows of a pair have the same seed, so that only their features differ. */
  readonly dropoutSeeds: Int32Array;
  readonly labeledCount: number;
}

export class BatchSampler {
  private readonly task: FitTask;
  private readonly batchSize: number;
  readonly batchesPerEpoch: number;
  /** The maximum number of rows in a batch, including those of pairs. */
  readonly maxRowCount: number;
  private readonly labeledRows: Int32Array;
  private readonly pairCount: number;
  private readonly meanWeight: number;
  private totalLoss = 0;

  constructor(task: FitTask, batchSize: number) {
    this.task = task;
    this.batchSize = batchSize;
    const { features, sampleWeights } = task.train;
    // A row with sample weight 0 contributes only through its pairs.
    const { higher = [], lower = [], pairsPerEpoch } = task.pairs ?? {};
    const pairedRows = new Set(pairsPerEpoch === undefined ? [] : [...higher, ...lower]);
    const isSampledIndividually = (rowIndex: number): boolean =>
      (!sampleWeights || sampleWeights[rowIndex] > 0) && !pairedRows.has(rowIndex);
    this.labeledRows = Int32Array.from(range(features.rowCount).filter(isSampledIndividually));
    this.meanWeight = sampleWeights
      ? sum(this.labeledRows, (rowIndex) => sampleWeights[rowIndex]) / this.labeledRows.length
      : 1;
    this.pairCount = Math.min(higher.length, pairsPerEpoch ?? higher.length);
    this.batchesPerEpoch = Math.ceil(this.labeledRows.length / batchSize);
    this.maxRowCount =
      Math.min(batchSize, this.labeledRows.length) + 2 * Math.ceil(this.pairCount / this.batchesPerEpoch);
  }

  /** Yields the batches of `epoch`. Pairs are distributed evenly over them, and add no optimizer steps. */
  *sampleEpoch(epoch: number): Generator<Batch> {
    const { pairs, seed } = this.task;
    const random = createRandomStream(...seed, 'epoch', epoch);
    const rowOrder = random.shuffle(this.labeledRows.slice());
    const pairOrder = random.shuffle(range(pairs?.higher.length ?? 0));
    const [rowIndices, dropoutSeeds] = [new Int32Array(this.maxRowCount), new Int32Array(this.maxRowCount)];
    this.totalLoss = 0;
    for (let batchIndex = 0, pairIndex = 0; batchIndex < this.batchesPerEpoch; batchIndex++) {
      const labeledCount = Math.min(this.batchSize, rowOrder.length - batchIndex * this.batchSize);
      let rowCount = 0;
      for (; rowCount < labeledCount; rowCount++) {
        rowIndices[rowCount] = rowOrder[batchIndex * this.batchSize + rowCount];
        dropoutSeeds[rowCount] = random.bits();
      }
      for (
        ;
        pairs && pairIndex * this.batchesPerEpoch < (batchIndex + 1) * this.pairCount;
        pairIndex++, rowCount += 2
      ) {
        rowIndices[rowCount] = pairs.higher[pairOrder[pairIndex]];
        rowIndices[rowCount + 1] = pairs.lower[pairOrder[pairIndex]];
        dropoutSeeds.fill(random.bits(), rowCount, rowCount + 2);
      }
      yield {
        rowIndices: rowIndices.subarray(0, rowCount),
        dropoutSeeds: dropoutSeeds.subarray(0, rowCount),
        labeledCount,
      };
    }
  }

  /** Overwrites `logits` with the gradient of the loss for each row, and adds the batch's loss to `epochLoss`. */
  computeLogitGradients({ rowIndices, labeledCount }: Batch, logits: Float64Array): Float64Array {
    const { train, pairs } = this.task;
    // A partial last batch is scaled by the full `batchSize`, so that its rows get no extra weight.
    const lossScale = 1 / (this.meanWeight * this.batchSize);
    const accumulateLabelLoss = (index: number): number => {
      if (index >= labeledCount && pairs?.pairsPerEpoch === undefined) return 0;
      const [weight, target] = [
        train.sampleWeights?.[rowIndices[index]] ?? 1,
        train.targets[rowIndices[index]],
      ];
      this.totalLoss += weight * computeLogLoss(logits[index], target);
      return lossScale * weight * (sigmoid(logits[index]) - target);
    };
    for (let index = 0; index < labeledCount; index++) logits[index] = accumulateLabelLoss(index);
    for (let index = labeledCount; pairs && index < rowIndices.length; index += 2) {
      const logitDifference = logits[index] - logits[index + 1];
      this.totalLoss += pairs.weight * computeLogLoss(logitDifference, 1);
      const pairGradient = lossScale * pairs.weight * sigmoid(-logitDifference);
      logits[index] = accumulateLabelLoss(index) - pairGradient;
      logits[index + 1] = accumulateLabelLoss(index + 1) + pairGradient;
    }
    return logits;
  }

  /** The loss of the most recent epoch, per unit of sample weight. */
  get epochLoss(): number {
    return this.totalLoss / (this.meanWeight * this.labeledRows.length);
  }
}
