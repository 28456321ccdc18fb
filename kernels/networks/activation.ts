// tanh and sigmoid, as a minimax rational approximation with an absolute error below 2e-6 everywhere. Both propagate NaN.
import { VectorPair } from '../simd/vector-pair';
import { SimdMath } from './simd-math';

/** The bounds of the input, the numerator's and denominator's coefficients in x², and the output's offset. */
// biome-ignore format: one line for each group
export const TANH = memory.data<f32>([
  7, -7,
  0.0276078079, 15.9956662, 864.221712, 7024.92246,
  148.030725, 3205.76831, 7024.95276,
  -0.0,
]);
/** 0.5 + 0.5 × tanh(0.5 × x). The factors are powers of two, so folding them into the coefficients is exact. */
// biome-ignore format: one line for each group
export const SIGMOID = memory.data<f32>([
  14, -14,
  0.0276078079 / 4, 15.9956662, 864.221712 * 4, 7024.92246 * 16,
  148.030725 * 4, 3205.76831 * 16, 7024.95276 * 64,
  0.5,
]);

// biome-ignore lint/complexity/noStaticOnlyClass: only methods accept the `@inline` decorator
export class Activation {
  // biome-ignore format: one line for each polynomial
  @inline static divideCubics(
    x: v128, n3: v128, n2: v128, n1: v128, n0: v128, d2: v128, d1: v128, d0: v128,
  ): v128 {
    const square = f32x4.mul(x, x);
    const numerator =
      SimdMath.addProduct(n0, square, SimdMath.addProduct(n1, square, SimdMath.addProduct(n2, square, n3)));
    const denominator = SimdMath.addProduct(d0, square, SimdMath.addProduct(d1, square, f32x4.add(d2, square)));
    return f32x4.div(f32x4.mul(x, numerator), denominator);
  }

  /** Applies `table`, which is `TANH` or `SIGMOID`, to 8 values of each row if `isPair`, and otherwise to 4. */
  // biome-ignore format: one line for each group of constants
  @inline static applyToRows(
    isPair: bool, table: usize, target: usize, source: usize, stride: usize, rowCount: usize,
  ): void {
    const maximum = v128.load32_splat(table, 0), minimum = v128.load32_splat(table, 4);
    const n3 = v128.load32_splat(table, 8), n2 = v128.load32_splat(table, 12);
    const n1 = v128.load32_splat(table, 16), n0 = v128.load32_splat(table, 20);
    const d2 = v128.load32_splat(table, 24), d1 = v128.load32_splat(table, 28), d0 = v128.load32_splat(table, 32);
    const offset = v128.load32_splat(table, 36);
    for (const end = source + rowCount * stride; source < end; source += stride, target += stride) {
      const low = f32x4.pmax(f32x4.pmin(v128.load(source), maximum), minimum);
      const high = f32x4.pmax(f32x4.pmin(v128.load(source, 16), maximum), minimum);
      VectorPair.storePartial(isPair, target,
        f32x4.add(Activation.divideCubics(low, n3, n2, n1, n0, d2, d1, d0), offset),
        f32x4.add(Activation.divideCubics(high, n3, n2, n1, n0, d2, d1, d0), offset));
    }
  }
}
