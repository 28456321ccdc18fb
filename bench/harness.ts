import { join, resolve } from 'node:path';
import { execaSync } from 'execa';
import { resolvePackagePath } from '../lib/storage/package.ts';

/** One row of the table: a job that crashcart and its fastest peer both performed in the same run. */
export interface Comparison {
  readonly job: string;
  readonly seconds: number;
  readonly peer: string;
  readonly peerSeconds: number;
  /** Evidence that both sides computed the same result, such as each side's AUROC, or the peak memory. */
  readonly note?: string;
}

/** The default export of each file in `cases/`. `tempDirectory` is empty, and is deleted afterwards. */
export type Benchmark = (tempDirectory: string) => AsyncIterable<Comparison>;

export const getRealDataPath = (path: string): string =>
  resolve(process.env.CRASHCART_DATA ?? resolvePackagePath('../shared/data'), path);

/** Returns the minimum duration of `repeatCount` calls of `callback`, which is robust to background load. */
export async function measureMinSeconds(repeatCount: number, callback: () => unknown): Promise<number> {
  let minSeconds = Number.POSITIVE_INFINITY;
  for (let repeat = 0; repeat < repeatCount; repeat++) {
    const startTime = performance.now();
    await callback();
    minSeconds = Math.min(minSeconds, (performance.now() - startTime) / 1000);
  }
  return minSeconds;
}

export const getPeerInterpreter = (environment: string): string =>
  join(process.env.CRASHCART_PEERS ?? resolvePackagePath('.peers'), environment, 'bin', 'python');

/**
 * Runs `script` in `bench/peers/`, which reads `input` as JSON from its first argument and prints JSON on its last
 * line. TensorFlow has a separate `environment` because its libraries conflict with PyTorch's.
 */
export function runPeer<Output>(
  script: string,
  input: unknown,
  { environment = 'main', threadCount = 1 }: { environment?: 'main' | 'keras'; threadCount?: number } = {},
): Output {
  const { stdout } = execaSync(
    getPeerInterpreter(environment),
    [resolvePackagePath(`bench/peers/${script}`), JSON.stringify(input)],
    {
      env: {
        OMP_NUM_THREADS: String(threadCount),
        OPENBLAS_NUM_THREADS: String(threadCount),
        POLARS_MAX_THREADS: String(threadCount),
        // If inherited, these two restrict OpenBLAS to slower kernels than the CPU supports.
        OPENBLAS_CORETYPE: undefined,
        OPENBLAS_L2_SIZE: undefined,
      },
      maxBuffer: 2 ** 28,
      stdin: 'ignore',
      stderr: 'inherit',
    },
  );
  return JSON.parse(stdout.trimEnd().split('\n').at(-1) ?? '');
}
