// The fused engine: compiles the layers of a crashcart TensorFlow.js model into operations on the SIMD kernels.
import type { LayersModel, layers } from '@tensorflow/tfjs-layers';
import { range } from 'd3-array';
import type { Features } from '../../../features/features.ts';
import type { KernelArray } from '../../../storage/kernels.ts';
import { LOGIT_LAYER_NAME, traverseLayers } from '../layers.ts';
import { compileAttention } from './attention.ts';
import { compileDense } from './dense.ts';
import {
  type ExecutionMode,
  Graph,
  getFloatStride,
  type LayerCompiler,
  type LayerOutput,
  type Operation,
} from './graph.ts';
import { BYTES_PER_FLOAT } from './matrix.ts';
import { compileBatchNormalization, compileLayerNormalization } from './normalization.ts';
import { compileBidirectional, compileLstm } from './recurrent.ts';
import { RowLoader } from './row-loader.ts';
import {
  compileAdd,
  compileAveragePooling,
  compileCropping,
  compileDropout,
  compilePositionalEncoding,
  concatenateColumns,
} from './weightless-layers.ts';

/** Keyed by layer class name. Each supports only the configuration that crashcart's architectures use. */
const layerCompilers: Record<string, LayerCompiler> = {
  Add: compileAdd,
  BatchNormalization: compileBatchNormalization,
  Bidirectional: compileBidirectional,
  Concatenate: (graph, _, inputs) => concatenateColumns(graph, inputs),
  Cropping2D: compileCropping,
  Dense: compileDense,
  Dropout: compileDropout,
  GlobalAveragePooling1D: compileAveragePooling,
  LayerNormalization: compileLayerNormalization,
  LSTM: compileLstm,
  Model: compileAttention,
  Rescaling: compilePositionalEncoding,
  Reshape: (_graph, _layer, [input]) => input,
};

const SPARSE_INPUT_LAYERS = ['Bidirectional', 'Dense', 'Dropout'];

interface CompiledLayer {
  readonly inputs: LayerOutput[];
  readonly output: LayerOutput;
  readonly operations: Operation[];
}

export class FusedNetwork {
  readonly graph: Graph;
  readonly input: LayerOutput;
  readonly loader: RowLoader;
  /** The last hidden layer's output. */
  readonly lastHidden: LayerOutput;
  private readonly logitOutput: LayerOutput;
  private readonly dropoutSeeds: KernelArray<Int32Array>;
  private readonly compiledLayers: CompiledLayer[] = [];
  private isPrepared = false;
  /** The size of the most recent batch if it ran in inference mode, and otherwise 0. */
  private inferredBatchSize = 0;

  /** Copies the weights of `model`. A batch can have up to `maxBatchSize` records. */
  constructor(model: LayersModel, maxBatchSize: number) {
    const graph = new Graph(maxBatchSize);
    const shape = model.inputs[0].shape as number[];
    const [timeStepCount, columnCount] = shape.length > 2 ? shape.slice(1) : [1, shape[1]];
    this.graph = graph;
    this.loader = new RowLoader(graph, timeStepCount, columnCount);
    this.input = this.loader.input;
    this.dropoutSeeds = graph.kernel.allocate(Int32Array, maxBatchSize);
    let lastHidden = this.input;
    this.logitOutput = traverseLayers(model, this.input, (layer: layers.Layer, inputs) => {
      if (layer.name === LOGIT_LAYER_NAME) [lastHidden] = inputs;
      const className = layer.getClassName();
      const firstOperation = graph.operations.length;
      const needsDenseInput = inputs[0].sparse && !SPARSE_INPUT_LAYERS.includes(className);
      const output = layerCompilers[className](
        graph,
        layer,
        needsDenseInput ? [this.loader.addDenseInput()] : inputs,
      );
      this.compiledLayers.push({ inputs, output, operations: graph.operations.slice(firstOperation) });
      return output;
    });
    this.lastHidden = lastHidden;
  }

  get weights(): KernelArray<Float32Array>[] {
    return this.graph.parameters.map(({ values }) => values);
  }

  /** Call this after changing any weight, so that the next forward pass recomputes packed and folded weights. */
  invalidateDerivedWeights(): void {
    this.isPrepared = false;
  }

  /** Samples every dropout mask for the next batch. Records with equal `dropoutSeeds` get equal masks. */
  sampleDropoutMasks(dropoutSeeds: Int32Array): void {
    this.dropoutSeeds.view.set(dropoutSeeds);
    let counterOffset = 0;
    for (const { matrix, rate } of this.graph.dropoutMasks.values()) {
      this.graph.kernels.sampleDropoutMasks(
        matrix.address,
        matrix.rowStride,
        this.dropoutSeeds.address,
        dropoutSeeds.length,
        counterOffset,
        rate,
      );
      counterOffset += matrix.rowStride / BYTES_PER_FLOAT;
    }
  }

  private runLayers(): void {
    const { unchangedOutputs } = this.graph;
    const isUnchanged = (output: LayerOutput): boolean => unchangedOutputs.has(output);
    if (unchangedOutputs.size > 0) unchangedOutputs.clear();
    for (const { inputs, output, operations } of this.compiledLayers) {
      if (inputs.every(isUnchanged)) unchangedOutputs.add(output);
      else for (const operation of operations) operation.forward?.();
    }
  }

  /** Runs a forward pass on `rowIndices` of `features`, and returns their logits. */
  forward(features: Features, rowIndices: ArrayLike<number>, mode: ExecutionMode): Float64Array {
    const { graph } = this;
    graph.batchSize = rowIndices.length;
    graph.mode = mode;
    this.loader.loadBatch(features, rowIndices);
    graph.canReuseOutputs =
      this.isPrepared && mode === 'inference' && graph.batchSize === this.inferredBatchSize;
    if (!this.isPrepared) for (const operation of graph.operations) operation.prepare?.();
    this.isPrepared = true;
    this.runLayers();
    this.inferredBatchSize = mode === 'inference' ? graph.batchSize : 0;
    const [{ view }, stride] = [this.logitOutput.values, getFloatStride(this.logitOutput)];
    const logits = new Float64Array(rowIndices.length);
    for (let recordIndex = 0; recordIndex < rowIndices.length; recordIndex++)
      logits[recordIndex] = view[recordIndex * stride];
    return logits;
  }

  /** Runs a forward pass on all rows of `features`, and calls `onBatch` after each batch. */
  forwardInBatches(
    features: Features,
    mode: ExecutionMode,
    onBatch: (logits: Float64Array, firstRow: number) => void,
  ): void {
    const { maxBatchSize } = this.graph;
    for (let firstRow = 0; firstRow < features.rowCount; firstRow += maxBatchSize) {
      onBatch(
        this.forward(features, range(firstRow, Math.min(firstRow + maxBatchSize, features.rowCount)), mode),
        firstRow,
      );
    }
  }

  computeLogits(features: Features, reportProgress?: (fraction: number) => void): Float64Array {
    const allLogits = new Float64Array(features.rowCount);
    this.forwardInBatches(features, 'inference', (logits, firstRow) => {
      reportProgress?.(firstRow / features.rowCount);
      allLogits.set(logits, firstRow);
    });
    return allLogits;
  }

  /** Backpropagates `logitGradients`, which has one value per record of the most recent batch. */
  backward(logitGradients: Float64Array): void {
    const { graph } = this;
    for (const output of graph.layerOutputs)
      if (graph.requiresGradients(output)) graph.clearMatrix(graph.getBatchMatrix(output).gradients);
    const [{ view }, stride] = [this.logitOutput.gradients, getFloatStride(this.logitOutput)];
    for (let recordIndex = 0; recordIndex < graph.batchSize; recordIndex++)
      view[recordIndex * stride] = logitGradients[recordIndex];
    for (let index = graph.operations.length - 1; index >= 0; index--) graph.operations[index].backward?.();
  }

  /** Copies the values or gradients of `output` for the most recent batch to `target`, record-major and unpadded. */
  copyBatchData(output: LayerOutput, source: 'values' | 'gradients', target: Float32Array): void {
    const { batchSize } = this.graph;
    const [{ view }, stride, { columnCount }] = [output[source], getFloatStride(output), output.matrix];
    for (let recordIndex = 0; recordIndex < batchSize; recordIndex++) {
      for (let timeStep = 0; timeStep < output.timeStepCount; timeStep++) {
        const offset = (timeStep * batchSize + recordIndex) * stride;
        target.set(
          view.subarray(offset, offset + columnCount),
          (recordIndex * output.timeStepCount + timeStep) * columnCount,
        );
      }
    }
  }
}
