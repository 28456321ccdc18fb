import { compareRetrainingSweep } from '../deployment-sweep.ts';
import type { Comparison } from '../harness.ts';

export default async function* (tempDirectory: string): AsyncIterable<Comparison> {
  yield await compareRetrainingSweep(tempDirectory, 30_000, [0.05, 0.5]);
}
