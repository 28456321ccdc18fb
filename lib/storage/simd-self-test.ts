// The program that `runSelfTest` starts. It runs every kernel that has a 256-bit build on the same values at both
// widths, and prints a `SelfTestResult`. Its argument is the V8 flag to set for the second run.
import { createHash } from 'node:crypto';
import { cachedDataVersionTag, setFlagsFromString } from 'node:v8';
import { loadKernel, type SimdWidth, WIDE_KERNEL_NAMES } from './kernels.ts';
import type { SelfTestResult } from './simd-width.ts';

type Exports = Record<string, (...parameters: number[]) => number>;

interface Buffers {
  /** Each call returns the address of new f32 values between −1 and 1, which are part of the compared output. */
  createValues(): number;
  /** The same, with zeros. */
  createZeros(): number;
  /** Memory that is not compared, because it holds addresses or has a different layout at each width. */
  createScratch(): number;
}

const BUFFER_LENGTH = 4096;
const TIMING_REPEAT_COUNT = 50;

// Widths of 4 × an odd number reach both the loops over pairs of vectors and the last single vector.
// biome-ignore format: one line for each call
const workloads: Record<(typeof WIDE_KERNEL_NAMES)[number], (kernel: Exports, buffers: Buffers) => void> = {
  networks(kernel, { createValues: values, createZeros: zeros, createScratch: scratch }) {
    for (const columnCount of [20, 24, 28]) {
      kernel.multiplyMatrices(zeros(), 128, values(), 0, values(), 128, 4, values(), 128, 4, 7, 19, columnCount);
      kernel.multiplyMatrices(zeros(), 128, 0, 0, values(), 4, 128, values(), 4, 128, 7, 19, columnCount);
    }
    const [gates, cells, weights, panels] = [values(), zeros(), values(), scratch()];
    kernel.lstmForward(gates, cells, zeros(), weights, panels, 5, 3, 12, 0);
    kernel.lstmBackward(gates, cells, values(), zeros(), weights, panels, 5, 3, 12, 0);
    const [shares, normalized, deviations, gain] = [values(), zeros(), zeros(), values()];
    kernel.softmaxForward(shares, 5, 19, 3);
    kernel.softmaxBackward(values(), shares, 5, 19, 3);
    kernel.layerNormForward(zeros(), normalized, deviations, values(), gain, values(), 5, 19, 1e-6);
    kernel.layerNormBackward(values(), normalized, deviations, zeros(), gain, zeros(), zeros(), 5, 19);
    kernel.applyAdamUpdate(values(), values(), values(), zeros(), 400, 0.01);
    const [mask, activations, block] = [zeros(), values(), scratch()];
    kernel.sampleDropoutMasks(mask, 80, values(), 5, 7, 0.3);
    kernel.copyMasked(zeros(), values(), mask, 400, 3);
    kernel.addMasked(values(), values(), mask, 400, 3);
    kernel.reluForward(activations, 4000);
    kernel.reluBackward(values(), activations, 4000);
    kernel.copyRows(zeros(), 128, values(), 128, 5, 23);
    kernel.addRows(values(), 128, values(), 128, 5, 23, 0.3);
    kernel.sumRows(values(), values(), 80, 5, 20);
    kernel.compressRows(block, activations, 5, 70, 0, 0);
    for (const stride of [80, 224]) {
      kernel.sparseMultiply(zeros(), stride, values(), values(), stride, block, 0, 5);
      kernel.sparseMultiplyBackward(values(), values(), stride, block, 5);
    }
  },
  linear(kernel, { createValues: values, createZeros: zeros }) {
    // Two f32 values between −1 and 1 read as an f64 of magnitude below 0.01.
    kernel.computeLoss(values(), zeros(), 0, 70, 24, values(), values(), values(), zeros(), zeros());
  },
  neighbors(kernel, { createValues: values, createScratch: scratch }) {
    const [queries, sketches] = [values(), scratch()];
    kernel.sketchQueries(queries, 40, 8, sketches);
    for (const isManhattan of [0, 1])
      kernel.searchTile(values(), 32, 0, scratch(), scratch(), queries, sketches, 40, 8, isManhattan, values(), 1);
  },
};

/** Returns a function that gives the time of one matrix product in milliseconds. */
function createProductTimer(simdWidth: SimdWidth): () => number {
  const { exports, allocate } = loadKernel<Exports>('networks', simdWidth);
  const [a, b, c] = [0, 1, 2].map(() => allocate(Float32Array, 2 * BUFFER_LENGTH).address);
  return () => {
    const startTime = performance.now();
    exports.multiplyMatrices(c, 256, 0, 0, a, 256, 4, b, 256, 4, 120, 64, 64);
    return performance.now() - startTime;
  };
}

function hashOutputs(simdWidth: SimdWidth): string {
  const hash = createHash('sha256');
  let valueCount = 0;
  for (const name of WIDE_KERNEL_NAMES) {
    const { exports, allocate } = loadKernel<Exports>(name, simdWidth);
    const outputs: { view: Float32Array }[] = [];
    function createOutput(isZero: boolean): number {
      const output = allocate(Float32Array, BUFFER_LENGTH);
      const { view } = output;
      for (let index = 0; !isZero && index < view.length; index++) view[index] = Math.sin(++valueCount);
      outputs.push(output);
      return output.address;
    }
    workloads[name](exports, {
      createValues: () => createOutput(false),
      createZeros: () => createOutput(true),
      createScratch: () => allocate(Float32Array, BUFFER_LENGTH).address,
    });
    for (const { view } of outputs) hash.update(view);
  }
  return hash.digest('hex');
}

// This also compiles the 128-bit builds before the flag is set.
const narrow = { outputHash: hashOutputs(128), milliseconds: Number.POSITIVE_INFINITY };
// The tag is a hash of V8's flags, so it stays the same if the flag does not exist.
const initialTag = cachedDataVersionTag();
setFlagsFromString(process.argv[2]);
const hasFlag = cachedDataVersionTag() !== initialTag;
const wide = { outputHash: hashOutputs(256), milliseconds: Number.POSITIVE_INFINITY };
// The minimums of alternating runs are robust to other processes' load.
const [timeNarrowProduct, timeWideProduct] = [createProductTimer(128), createProductTimer(256)];
for (let repeat = 0; repeat < TIMING_REPEAT_COUNT; repeat++) {
  narrow.milliseconds = Math.min(narrow.milliseconds, timeNarrowProduct());
  wide.milliseconds = Math.min(wide.milliseconds, timeWideProduct());
}
console.log(JSON.stringify({ narrow, wide: hasFlag ? wide : undefined } satisfies SelfTestResult));
