import type { Benchmark } from '../harness.ts';
import { compareLogAudit } from '../score-log.ts';

const benchmark: Benchmark = async function* (tempDirectory) {
  yield* compareLogAudit(tempDirectory, 20_000_000, 1);
};
export default benchmark;
