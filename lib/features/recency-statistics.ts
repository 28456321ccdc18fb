// Statistics of a channel's first and latest measurements, which the window statistics blur.
import type { Series } from '../cohort/records.ts';
import type { Column } from './features.ts';

/** In the order that `computeRecencyStatistics` writes them. */
export const recencyColumns: readonly { readonly suffix: string; readonly role: Column['role'] }[] = [
  { suffix: 'first', role: 'first' },
  { suffix: 'last', role: 'last' },
  { suffix: 'last-3|median', role: 'median' },
  { suffix: 'change', role: 'change' },
  { suffix: 'hours-since-last', role: 'elapsed' },
];

/** Writes the statistics of the measurements from `firstIndex` to `lastIndex`, inclusive, to `block` at `offset`. */
export function computeRecencyStatistics(
  { hours, values }: Series,
  firstIndex: number,
  lastIndex: number,
  windowHours: number,
  block: Float32Array | Float64Array,
  offset: number,
): void {
  const last = values[lastIndex];
  const previous = values[Math.max(firstIndex, lastIndex - 1)];
  // With under three measurements, the median is the mean of `last` and `previous`.
  const third = lastIndex - firstIndex >= 2 ? values[lastIndex - 2] : (last + previous) / 2;
  block[offset] = values[firstIndex];
  block[offset + 1] = last;
  block[offset + 2] = Math.max(Math.min(last, previous), Math.min(Math.max(last, previous), third));
  block[offset + 3] = last - values[firstIndex];
  block[offset + 4] = windowHours - hours[lastIndex];
}
