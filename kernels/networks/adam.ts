import { VectorPair } from '../simd/vector-pair';
import { SimdMath } from './simd-math';

/**
 * The first moment's flush offset, decay and gain; the second moment's minimum, decay and gain; and epsilon. Without
 * the offset and the minimum, an unused column's moments would become subnormal, which is slow on some CPUs.
 */
const CONSTANTS = memory.data<f32>([1e-20, 0.9, 0.1, 1e-30, 0.999, 0.001, 1e-7]);

// biome-ignore lint/complexity/noStaticOnlyClass: only methods accept the `@inline` decorator
class Adam {
  @inline static updateFirstMoment(moment: v128, gradient: v128): v128 {
    const flushOffset = v128.load32_splat(CONSTANTS, 0);
    const decayedMoment = f32x4.sub(
      SimdMath.addProduct(flushOffset, moment, v128.load32_splat(CONSTANTS, 4)),
      flushOffset,
    );
    return SimdMath.addProduct(decayedMoment, gradient, v128.load32_splat(CONSTANTS, 8));
  }

  @inline static updateSecondMoment(moment: v128, gradient: v128): v128 {
    const squaredTerm = SimdMath.addProduct(
      v128.load32_splat(CONSTANTS, 12),
      f32x4.mul(gradient, gradient),
      v128.load32_splat(CONSTANTS, 20),
    );
    return SimdMath.addProduct(squaredTerm, moment, v128.load32_splat(CONSTANTS, 16));
  }

  @inline static updateWeight(weight: v128, firstMoment: v128, secondMoment: v128, rate: v128): v128 {
    const denominator = f32x4.add(f32x4.sqrt(secondMoment), v128.load32_splat(CONSTANTS, 24));
    return f32x4.sub(weight, f32x4.div(f32x4.mul(firstMoment, rate), denominator));
  }
}

/**
 * One Adam update with Keras's constants. `correctedRate` includes the bias correction. Zeroes `gradients`. It can
 * process one vector past `byteLength`, where a gradient of zero leaves the weight unchanged.
 */
export function applyAdamUpdate(
  weights: usize,
  gradients: usize,
  firstMoments: usize,
  secondMoments: usize,
  byteLength: usize,
  correctedRate: f32,
): void {
  const rate = f32x4.splat(correctedRate);
  for (
    const end = weights + byteLength;
    weights < end;
    weights += 32, gradients += 32, firstMoments += 32, secondMoments += 32
  ) {
    const gradientLow = v128.load(gradients);
    const gradientHigh = v128.load(gradients, 16);
    const firstLow = Adam.updateFirstMoment(v128.load(firstMoments), gradientLow);
    const firstHigh = Adam.updateFirstMoment(v128.load(firstMoments, 16), gradientHigh);
    const secondLow = Adam.updateSecondMoment(v128.load(secondMoments), gradientLow);
    const secondHigh = Adam.updateSecondMoment(v128.load(secondMoments, 16), gradientHigh);
    const weightLow = Adam.updateWeight(v128.load(weights), firstLow, secondLow, rate);
    const weightHigh = Adam.updateWeight(v128.load(weights, 16), firstHigh, secondHigh, rate);
    VectorPair.store(gradients, f32x4.splat(0), f32x4.splat(0));
    VectorPair.store(firstMoments, firstLow, firstHigh);
    VectorPair.store(secondMoments, secondLow, secondHigh);
    VectorPair.store(weights, weightLow, weightHigh);
  }
}
