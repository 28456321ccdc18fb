// Constants are loaded from tables, because V8 builds a vector literal with three to seven instructions at each use.

/** Adding 1.5 × 2²³ rounds the base-2 exponent to an integer, and leaves it in the low bits. */
// biome-ignore format: one line for each group
const EXP = memory.data<f32>([
  12582912, Mathf.LOG2E, Mathf.LN2,
  1.0 / 720, 1.0 / 120, 1.0 / 24, 1.0 / 6, 0.5, 1,
  -40,
]);

/** Arithmetic on f32x4 vectors. These are static methods because only methods accept the `@inline` decorator. */
// biome-ignore lint/complexity/noStaticOnlyClass: see above
export class SimdMath {
  /** sum + a × b, rounded after each operation, so that the result is the same on every CPU. */
  @inline static addProduct(sum: v128, a: v128, b: v128): v128 {
    return f32x4.add(sum, f32x4.mul(a, b));
  }

  @inline static sumLanes(x: v128): f32 {
    const pairSums = f32x4.add(x, f32x4.shuffle(x, x, 2, 3, 0, 1));
    return f32x4.extract_lane(pairSums, 0) + f32x4.extract_lane(pairSums, 1);
  }

  /** Requires x ≤ 0. Returns exactly 0 below −40, which keeps slow subnormal numbers out of later products. */
  @inline static exp(x: v128): v128 {
    const roundingConstant = v128.load32_splat(EXP, 0);
    const rounded = SimdMath.addProduct(roundingConstant, x, v128.load32_splat(EXP, 4));
    const remainder = SimdMath.addProduct(x, f32x4.sub(roundingConstant, rounded), v128.load32_splat(EXP, 8));
    const one = v128.load32_splat(EXP, 32);
    let series = SimdMath.addProduct(v128.load32_splat(EXP, 16), remainder, v128.load32_splat(EXP, 12));
    series = SimdMath.addProduct(v128.load32_splat(EXP, 20), remainder, series);
    series = SimdMath.addProduct(v128.load32_splat(EXP, 24), remainder, series);
    series = SimdMath.addProduct(v128.load32_splat(EXP, 28), remainder, series);
    series = SimdMath.addProduct(one, remainder, series);
    series = SimdMath.addProduct(one, remainder, series);
    return v128.andnot(i32x4.add(series, i32x4.shl(rounded, 23)), f32x4.lt(x, v128.load32_splat(EXP, 36)));
  }

  /** Adds `x` to the vector at `address`. */
  @inline static accumulate(address: usize, x: v128): void {
    v128.store(address, f32x4.add(v128.load(address), x));
  }
}

/** Returns the size in bytes of a padded row of `columnCount` values. */
export function getRowStride(columnCount: i32): usize {
  return <usize>((columnCount + 3) & ~3) * 4;
}
