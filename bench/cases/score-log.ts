import type { Benchmark } from '../harness.ts';
import { compareLogAudit } from '../score-log.ts';

const benchmark: Benchmark = async function* (tempDirectory) {
  yield* compareLogAudit(tempDirectory, 2_000_000, 2);
};
export default benchmark;
