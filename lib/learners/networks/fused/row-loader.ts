// Converts a batch's records to sparse blocks (kernels/networks/sparse.ts), which are the network's input.
import { sum } from 'd3-array';
import type { Features } from '../../../features/features.ts';
import type { KernelArray } from '../../../storage/kernels.ts';
import { assertRowWidth } from '../../fitting.ts';
import type { Graph, LayerOutput } from './graph.ts';
import { BYTES_PER_FLOAT } from './matrix.ts';

/** Enough for about 25,000 ICU stays or 500,000 registry records. Rows beyond it are converted on every use. */
const MAX_CACHE_BYTES = 256 * 2 ** 20;

export class RowLoader {
  private readonly graph: Graph;
  readonly input: LayerOutput;
  /** Consecutive records alternate between two buffers, so that each can be compared with the previous one. */
  private readonly stagingBuffers: KernelArray<Float32Array>[];
  /** The address of each record's block in the current batch. */
  private readonly recordAddresses: KernelArray<Uint32Array>;
  private readonly sharedStepCounts: KernelArray<Uint32Array>;
  /** The size of a block in which every value is nonzero. */
  private readonly maxBlockBytes: number;
  private readonly uncachedBlocksAddress: number;
  /** The address of each row's cached block, or 0 if the row is not cached. */
  private readonly cachedAddresses = new Map<Features, Uint32Array>();
  private nextCacheAddress = 0;
  private cacheEndAddress = 0;

  constructor(graph: Graph, timeStepCount: number, columnCount: number) {
    this.graph = graph;
    this.stagingBuffers = [0, 1].map(() => graph.allocateFloats(timeStepCount * columnCount + 64));
    this.sharedStepCounts = graph.kernel.allocate(Uint32Array, graph.maxBatchSize);
    this.recordAddresses = graph.kernel.allocate(Uint32Array, graph.maxBatchSize);
    this.maxBlockBytes = timeStepCount * (1 + 2 * columnCount) * BYTES_PER_FLOAT;
    this.uncachedBlocksAddress = graph.allocateFloats(
      (graph.maxBatchSize * this.maxBlockBytes) / BYTES_PER_FLOAT,
    ).address;
    this.input = {
      ...graph.allocateOutput(timeStepCount, columnCount, true),
      sparse: {
        recordAddressList: this.recordAddresses.address,
        sharedStepCounts: this.sharedStepCounts.address,
      },
    };
  }

  /** Appends an operation that converts the input to dense form, for a layer that does not support sparse input. */
  addDenseInput(): LayerOutput {
    const { graph, input, recordAddresses } = this;
    graph.operations.push({
      forward() {
        graph.clearMatrix(graph.getBatchMatrix(input));
        for (let recordIndex = 0; recordIndex < graph.batchSize; recordIndex++) {
          const { address, rowStride } = graph.getRecordMatrix(input, recordIndex);
          graph.kernels.decompressRows(
            address,
            rowStride,
            recordAddresses.view[recordIndex],
            input.timeStepCount,
          );
        }
      },
    });
    return { ...input, sparse: undefined };
  }

  /** Caches the rows of `featureSets` on first use, because encoding a row can cost half as much as training on it. */
  enableCache(featureSets: Features[]): void {
    const cacheBytes = Math.min(
      MAX_CACHE_BYTES,
      sum(featureSets, ({ rowCount }) => rowCount) * this.maxBlockBytes,
    );
    this.nextCacheAddress = this.graph.allocateFloats(cacheBytes / BYTES_PER_FLOAT).address;
    this.cacheEndAddress = this.nextCacheAddress + cacheBytes;
    for (const features of featureSets)
      this.cachedAddresses.set(features, new Uint32Array(features.rowCount));
  }

  loadBatch(features: Features, rowIndices: ArrayLike<number>): void {
    const { timeStepCount, matrix } = this.input;
    assertRowWidth(features, timeStepCount * matrix.columnCount);
    const rowAddresses = this.cachedAddresses.get(features);
    const recordAddresses = this.recordAddresses.view;
    const sharedStepCounts = this.sharedStepCounts.view.fill(0);
    const { kernels } = this.graph;
    const rowBytes = matrix.columnCount * BYTES_PER_FLOAT;
    for (let recordIndex = 0; recordIndex < rowIndices.length; recordIndex++) {
      const rowIndex = rowIndices[recordIndex];
      recordAddresses[recordIndex] = rowAddresses?.[rowIndex] ?? 0;
      if (recordAddresses[recordIndex]) continue;
      const shouldCache = rowAddresses && this.nextCacheAddress + this.maxBlockBytes <= this.cacheEndAddress;
      recordAddresses[recordIndex] = shouldCache
        ? this.nextCacheAddress
        : this.uncachedBlocksAddress + recordIndex * this.maxBlockBytes;
      const { address, view } = this.stagingBuffers[recordIndex & 1];
      view.set(features.row(rowIndex));
      // A test case equals the case or control before it up to its first changed hour.
      if (!rowAddresses && recordIndex > 0 && timeStepCount > 1)
        sharedStepCounts[recordIndex] = kernels.countEqualRows(
          address,
          rowBytes,
          this.stagingBuffers[~recordIndex & 1].address,
          rowBytes,
          timeStepCount,
          matrix.columnCount,
        );
      const endAddress =
        kernels.compressRows(
          recordAddresses[recordIndex],
          address,
          timeStepCount,
          matrix.columnCount,
          recordAddresses[Math.max(0, recordIndex - 1)],
          sharedStepCounts[recordIndex],
        ) >>> 0;
      if (shouldCache) [rowAddresses[rowIndex], this.nextCacheAddress] = [this.nextCacheAddress, endAddress];
    }
  }
}
