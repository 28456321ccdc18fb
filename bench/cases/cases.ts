import type { Comparison } from '../harness.ts';
import { compareCases } from '../responsiveness.ts';

export default async function* (tempDirectory: string): AsyncIterable<Comparison> {
  yield await compareCases(tempDirectory, {}, 3);
}
