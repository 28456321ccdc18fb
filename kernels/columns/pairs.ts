/** Two f32 values as f64. */
export function loadPair(values: usize): v128 {
  return f64x2.promote_low_f32x4(v128.load64_zero(values));
}

export function addPair(sums: usize, pair: v128): void {
  v128.store(sums, f64x2.add(v128.load(sums), pair));
}

export function sumPair(pair: v128): f64 {
  return f64x2.extract_lane(pair, 0) + f64x2.extract_lane(pair, 1);
}
