// With `--experimental-wasm-revectorize`, V8 fuses two 128-bit computations into one 256-bit computation if:
// - they apply the same operations, and end in adjacent stores with no other memory access between them;
// - their loads and stores are at constant offsets, 16 bytes apart, from one pointer; and
// - no store lies between the two loads of a pair.
// `--trace-wasm-revectorize` prints why a pair was not fused. Fusing changes no result.
//
// Rows are padded to one vector, so a loop over pairs is followed by a call for the last vector, with `isPair` false.
// The two calls must not be the arms of one `if`, which the optimizer would merge into a branch between the stores.

/** V8 shares compiled code between modules with equal bytes. Exporting this keeps a kernel's two builds distinct. */
export const simdWidth = SIMD_WIDTH;

// biome-ignore lint/complexity/noStaticOnlyClass: only methods accept the `@inline` decorator
export class VectorPair {
  /** Stores `high` first, because V8 otherwise adds a store to preserve the order of out-of-bounds traps. */
  @inline static store(address: usize, low: v128, high: v128): void {
    v128.store(address, high, 16);
    v128.store(address, low);
  }

  /** Stores `high` only if `isPair`, which must be a constant. */
  @inline static storePartial(isPair: bool, address: usize, low: v128, high: v128): void {
    if (isPair) VectorPair.store(address, low, high);
    else v128.store(address, low);
  }

  /** Adds `low`, and `high` if `isPair`, to the f32 vectors at `address`. */
  @inline static accumulate(isPair: bool, address: usize, low: v128, high: v128): void {
    VectorPair.storePartial(
      isPair,
      address,
      f32x4.add(v128.load(address), low),
      f32x4.add(v128.load(address, 16), high),
    );
  }
}
