import { compareRetrainingSweep } from '../deployment-sweep.ts';
import type { Comparison } from '../harness.ts';

export default async function* (tempDirectory: string): AsyncIterable<Comparison> {
  yield await compareRetrainingSweep(tempDirectory, 130_000, [0, 0.05, 0.1, 0.2, 0.5, 0.75]);
}
