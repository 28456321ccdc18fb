import type { KernelArray } from '../../storage/kernels.ts';
import { BYTES_PER_FLOAT } from './fused/matrix.ts';
import type { FusedNetwork } from './fused/network.ts';

/** Copies of arrays in the kernel's memory. */
export type Snapshot = readonly Float32Array[];

export const takeSnapshot = (arrays: KernelArray<Float32Array>[]): Snapshot =>
  arrays.map(({ view }) => view.slice());

export function restoreSnapshot(arrays: KernelArray<Float32Array>[], snapshot: Snapshot): void {
  for (const [index, { view }] of arrays.entries()) view.set(snapshot[index]);
}

export interface Optimizer {
  /** The moment estimates, which a checkpoint must include. */
  readonly state: KernelArray<Float32Array>[];
  /** Updates the trainable weights from their gradients, then zeroes the gradients. `step` starts at 1. */
  applyGradients(step: number): void;
}

export function createAdamOptimizer(network: FusedNetwork, learningRate: number): Optimizer {
  const { graph } = network;
  const moments = graph.parameters
    .filter(({ variable }) => variable.trainable)
    .map(({ matrix }) => ({
      matrix,
      firstMoments: graph.allocateFloats(matrix.byteLength / BYTES_PER_FLOAT),
      secondMoments: graph.allocateFloats(matrix.byteLength / BYTES_PER_FLOAT),
    }));
  return {
    state: moments.flatMap(({ firstMoments, secondMoments }) => [firstMoments, secondMoments]),
    applyGradients(step) {
      const getBiasCorrection = (beta: number): number => 1 - Math.exp(step * Math.log(beta));
      const correctedRate = (learningRate * Math.sqrt(getBiasCorrection(0.999))) / getBiasCorrection(0.9);
      for (const { matrix, firstMoments, secondMoments } of moments) {
        graph.kernels.applyAdamUpdate(
          matrix.address,
          matrix.gradientAddress,
          firstMoments.address,
          secondMoments.address,
          matrix.byteLength,
          correctedRate,
        );
      }
      network.invalidateDerivedWeights();
    },
  };
}
