// The fused engine's computation graph: memory allocation, parameters, matrix arithmetic and the list of operations.
import type { LayerVariable, layers } from '@tensorflow/tfjs-layers';
import { type KernelArray, loadKernel } from '../../../storage/kernels.ts';
import { selectSimdWidth } from '../../../storage/simd-width.ts';
import { BYTES_PER_FLOAT, Matrix, padToVectorWidth } from './matrix.ts';

/** The exports of kernels/networks.ts, which documents their parameters. */
export type Kernels = Record<
  | 'applyAdamUpdate'
  | 'clearMemory'
  | 'addMasked'
  | 'addRows'
  | 'compressRows'
  | 'copyMasked'
  | 'copyRows'
  | 'countEqualRows'
  | 'sampleDropoutMasks'
  | 'decompressRows'
  | 'gatherSparseBatch'
  | 'layerNormBackward'
  | 'layerNormForward'
  | 'lstmBackward'
  | 'lstmForward'
  | 'multiplyMatrices'
  | 'reluForward'
  | 'reluBackward'
  | 'softmaxBackward'
  | 'softmaxForward'
  | 'sparseMultiply'
  | 'sparseMultiplyBackward'
  | 'sparseMultiplyRecords'
  | 'sumRows'
  | 'multiplyPacked'
  | 'packPanels',
  (...parameters: number[]) => number
>;

/** A matrix with the arrays that back its values and gradients. */
export interface MatrixBuffer {
  readonly matrix: Matrix;
  readonly values: KernelArray<Float32Array>;
  readonly gradients: KernelArray<Float32Array>;
}

/** One of the model's weight tensors. */
export interface Parameter extends MatrixBuffer {
  readonly variable: LayerVariable;
  /** For each element of `variable`, its index in the padded `values`. */
  readonly paddedIndices: Int32Array;
}

/** A layer's output for a batch, in time-major order: row `timeStep × batchSize + recordIndex`. */
export interface LayerOutput extends MatrixBuffer {
  readonly timeStepCount: number;
  /** True if it depends on no weight, so that training does not need its gradients. */
  readonly precedesWeights: boolean;
  /** Present on the network's input, before and after dropout, which is stored in sparse form. */
  readonly sparse?: {
    /** The address of an array with the address of each record's sparse block. */
    readonly recordAddressList: number;
    /** The address of an array with the number of leading time steps that each record shares with the previous one. */
    readonly sharedStepCounts: number;
    readonly mask?: Matrix;
  };
}

interface PackedMatrix {
  readonly panelsAddress: number;
  readonly columnCount: number;
  /** A row of zeros, the default `addend` of `multiplyMatrices`. */
  readonly zeros: Matrix;
}

export interface Operation {
  /** Recomputes derived weights. Runs before the first forward pass after the weights change. */
  prepare?(): void;
  forward?(): void;
  /** Accumulates the gradients of the operation's inputs and weights. */
  backward?(): void;
}

/** Appends the operations of one TensorFlow.js `layer` to `graph`, and returns the layer's output. */
export type LayerCompiler = (graph: Graph, layer: layers.Layer, inputs: LayerOutput[]) => LayerOutput;

/** `training` applies dropout and computes weight gradients. `inputGradients` applies no dropout. */
export type ExecutionMode = 'inference' | 'training' | 'inputGradients';

export class Graph {
  readonly maxBatchSize: number;
  readonly kernel = loadKernel<Kernels>('networks', selectSimdWidth());
  readonly kernels = this.kernel.exports;
  readonly operations: Operation[] = [];
  readonly parameters: Parameter[] = [];
  readonly layerOutputs: LayerOutput[] = [];
  /** Each dropout layer's mask, keyed by layer name. */
  readonly dropoutMasks = new Map<string, MatrixBuffer & { readonly rate: number }>();
  /** The number of records in the current batch. */
  batchSize = 0;
  mode: ExecutionMode = 'inference';
  /** True if the layer outputs are from an inference pass with the current weights and batch size. */
  canReuseOutputs = false;
  /** The outputs that equal those of the previous pass. A layer that reads only these is skipped. */
  readonly unchangedOutputs = new Set<LayerOutput>();

  constructor(maxBatchSize: number) {
    this.maxBatchSize = maxBatchSize;
  }

  get isTraining(): boolean {
    return this.mode === 'training';
  }

  allocateFloats(length: number): KernelArray<Float32Array> {
    // Kernels may read a few vectors past the last row.
    return this.kernel.allocate(Float32Array, length + 32);
  }

  allocateMatrix(rowCount: number, columnCount: number): MatrixBuffer {
    // Rows are padded too, because an LSTM's padding units read rows of zeros after its recurrent weights.
    const size = padToVectorWidth(rowCount) * padToVectorWidth(columnCount);
    const [values, gradients] = [this.allocateFloats(size), this.allocateFloats(size)];
    return {
      matrix: new Matrix(values.address, gradients.address, rowCount, columnCount),
      values,
      gradients,
    };
  }

  allocateOutput(timeStepCount: number, columnCount: number, precedesWeights = false): LayerOutput {
    const output = {
      ...this.allocateMatrix(timeStepCount * this.maxBatchSize, columnCount),
      timeStepCount,
      precedesWeights,
    };
    this.layerOutputs.push(output);
    return output;
  }

  /** Copies `variable` into kernel memory. Each of `groupCount` column groups, such as LSTM gates, is padded separately. */
  addParameter(variable: LayerVariable, groupCount = 1): Parameter {
    const initialValues = variable.read().dataSync();
    const columnCount = variable.shape.at(-1) as number;
    const groupWidth = columnCount / groupCount;
    const paddedIndices = Int32Array.from(
      initialValues,
      (_, index) => Math.floor(index / groupWidth) * padToVectorWidth(groupWidth) + (index % groupWidth),
    );
    const buffer = this.allocateMatrix(
      initialValues.length / columnCount,
      groupCount > 1 ? groupCount * padToVectorWidth(groupWidth) : columnCount,
    );
    const { view } = buffer.values;
    for (let index = 0; index < paddedIndices.length; index++)
      view[paddedIndices[index]] = initialValues[index];
    const parameter = { ...buffer, variable, paddedIndices };
    this.parameters.push(parameter);
    return parameter;
  }

  /** Returns the rows of a layer output that the current batch occupies. */
  getBatchMatrix({ matrix, timeStepCount }: LayerOutput): Matrix {
    return matrix.sliceRows(0, timeStepCount * this.batchSize);
  }

  /** Returns the rows of a layer output that belong to `recordIndex`, one per time step. */
  getRecordMatrix({ matrix, timeStepCount }: LayerOutput, recordIndex: number): Matrix {
    return matrix.sliceRows(recordIndex, timeStepCount, this.batchSize);
  }

  requiresGradients(output: LayerOutput): boolean {
    return !(this.isTraining && output.precedesWeights);
  }

  clearMatrix({ address, byteLength }: Matrix): void {
    this.kernels.clearMemory(address, byteLength);
  }

  copyMatrix(target: Matrix, source: Matrix): void {
    this.kernels.copyRows(
      target.address,
      target.rowStride,
      source.address,
      source.rowStride,
      source.rowCount,
      source.columnCount,
    );
  }

  /** Whether two matrices of one shape have the same bits. */
  areMatricesEqual(first: Matrix, { address, rowStride, rowCount, columnCount }: Matrix): boolean {
    return (
      this.kernels.countEqualRows(
        first.address,
        first.rowStride,
        address,
        rowStride,
        rowCount,
        columnCount,
      ) === rowCount
    );
  }

  /** target += scale × source. */
  addMatrix(target: Matrix, source: Matrix, scale = 1): void {
    this.kernels.addRows(
      target.address,
      target.rowStride,
      source.address,
      source.rowStride,
      source.rowCount,
      source.columnCount,
      scale,
    );
  }

  /** Adds the sum of the rows of `source` to the single row `target`. */
  sumRows(target: Matrix, source: Matrix): void {
    this.kernels.sumRows(
      target.address,
      source.address,
      source.rowStride,
      source.rowCount,
      source.columnCount,
    );
  }

  /** Packs a right-hand operand that many products use. It is repacked only when the weights change. */
  packMatrix({ address, rowStride, columnStride, rowCount, columnCount }: Matrix): PackedMatrix {
    const panelsAddress = this.allocateFloats((rowCount + 4) * (columnCount + 16)).address;
    this.operations.push({
      prepare: () =>
        this.kernels.packPanels(panelsAddress, address, rowStride, columnStride, rowCount, columnCount),
    });
    return { panelsAddress, columnCount, zeros: this.allocateMatrix(1, columnCount).matrix };
  }

  /** product = addend + a × b. An `addend` with one row is broadcast. */
  multiplyMatrices(product: Matrix, a: Matrix, b: Matrix | PackedMatrix, addend?: Matrix): void {
    const { address, rowStride } = product;
    const addendStride = addend && addend.rowCount > 1 ? addend.rowStride : 0;
    // biome-ignore format: a kernel's arguments
    if ('panelsAddress' in b)
      this.kernels.multiplyPacked(address, rowStride, (addend ?? b.zeros).address, addendStride,
        a.address, a.rowStride, a.columnStride, b.panelsAddress, a.rowCount, a.columnCount, b.columnCount);
    else
      this.kernels.multiplyMatrices(address, rowStride, addend?.address ?? 0, addendStride,
        a.address, a.rowStride, a.columnStride, b.address, b.rowStride, b.columnStride,
        a.rowCount, a.columnCount, b.columnCount);
  }

  addProduct(sum: Matrix, a: Matrix, b: Matrix | PackedMatrix): void {
    this.multiplyMatrices(sum, a, b, sum);
  }

  /** Accumulates the gradients of `a` and `b` from those of a × b. */
  multiplyBackward(productGradients: Matrix, a: Matrix, b: Matrix): void {
    this.addProduct(a.gradients, productGradients, b.transposed);
    this.addProduct(b.gradients, a.transposed, productGradients);
  }

  /** Accumulates the gradients of `a` and `b` from those of a × bᵀ. */
  multiplyTransposedBackward(productGradients: Matrix, a: Matrix, b: Matrix): void {
    this.addProduct(a.gradients, productGradients, b);
    this.addProduct(b.gradients, productGradients.transposed, a);
  }
}

export const getFloatStride = ({ matrix }: MatrixBuffer): number => matrix.rowStride / BYTES_PER_FLOAT;
