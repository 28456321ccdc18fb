import { readFileSync } from 'node:fs';
import { parse } from 'yaml';
import { resolvePackagePath } from '../storage/package.ts';

/** Returns the first of the ascending `bands` that contains `value` after rounding to `resolution`. */
export function findBand<Band extends { readonly up_to?: number }>(
  bands: readonly Band[],
  value: number,
  resolution: number,
): Band {
  // Slightly under a half, so that 38.05 rounds up despite floating-point error.
  const tolerance = resolution * 0.499999;
  let bandIndex = 0;
  while (bandIndex < bands.length - 1 && value >= (bands[bandIndex].up_to as number) + tolerance) bandIndex++;
  return bands[bandIndex];
}

interface News2Parameter {
  readonly resolution: number;
  readonly bands: readonly { readonly up_to?: number; readonly points: number }[];
}

/** The NEWS2 scoring bands, by attribute. */
export const news2Parameters: Readonly<Record<string, News2Parameter>> = parse(
  readFileSync(resolvePackagePath('data/news2.yaml'), 'utf8'),
);

/** Computes the NEWS2 total of `values`, in clinical units by attribute. An undefined or NaN value scores 0. */
export function computeNews2(values: Readonly<Record<string, number | undefined>>): number {
  let total = 0;
  for (const attribute in news2Parameters) {
    const { bands, resolution } = news2Parameters[attribute];
    const value = values[attribute] ?? Number.NaN;
    if (!Number.isNaN(value)) total += findBand(bands, value, resolution).points;
  }
  return total;
}
