// Run it alone: the peak memory is that of the whole process.
import type { Comparison } from '../harness.ts';
import { compareCases } from '../responsiveness.ts';

export default async function* (tempDirectory: string): AsyncIterable<Comparison> {
  yield await compareCases(
    tempDirectory,
    { seeds: { rule: 'survivors', count: 1000 }, single: { points: 32 } },
    1,
  );
}
