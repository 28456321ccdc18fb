let state: u64 = 0;

export function setSeed(bits: u32): void {
  state = bits;
}

/** 32 random bits, by SplitMix64. */
export function drawBits(): u32 {
  state += (u64(0x9e3779b9) << 32) | 0x7f4a7c15;
  let mixed = (state ^ (state >> 30)) * ((u64(0xbf58476d) << 32) | 0x1ce4e5b9);
  mixed = (mixed ^ (mixed >> 27)) * ((u64(0x94d049bb) << 32) | 0x133111eb);
  return u32(mixed >> 32);
}

export function drawInteger(bound: usize): usize {
  return usize((u64(drawBits()) * bound) >> 32);
}
