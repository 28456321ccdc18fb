// Chooses between the 128-bit and 256-bit builds of the kernels. WebAssembly has only 128-bit vectors, but V8 fuses
// pairs of them under an experimental flag, which is set only after a self-test has passed on this machine.
import { spawnSync } from 'node:child_process';
import { existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { cpus } from 'node:os';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { setFlagsFromString } from 'node:v8';
import { InputError } from '../errors.ts';
import { hashBytes, hashValue } from './hash.ts';
import { getKernelPath, type SimdWidth, WIDE_KERNEL_NAMES } from './kernels.ts';
import { getCacheDirectory, resolveModule } from './package.ts';

export const REVECTORIZE_FLAG = '--experimental-wasm-revectorize';

/** A job with fewer multiply-adds takes about as long as the self-test, so it uses the 128-bit build without one. */
const MIN_WIDE_OPERATION_COUNT = 1e9;
/** If V8 fuses nothing, the 256-bit builds are slower, and otherwise they take about 0.6 of the time. */
const MAX_WIDE_TIME_RATIO = 0.9;
const SELF_TEST_TIMEOUT_MS = 30_000;

/** What the self-test measured at one width. */
interface WorkloadResult {
  readonly outputHash: string;
  readonly milliseconds: number;
}

/** `wide` is absent if V8 does not have the flag. */
export interface SelfTestResult {
  readonly narrow: WorkloadResult;
  readonly wide?: WorkloadResult;
}

export const evaluateSelfTest = ({ narrow, wide }: SelfTestResult): SimdWidth =>
  wide?.outputHash === narrow.outputHash && wide.milliseconds < MAX_WIDE_TIME_RATIO * narrow.milliseconds
    ? 256
    : 128;

/** Runs the self-test in a child process, which contains its V8 flags and any crash. Returns null if it fails. */
export function runSelfTest(): SelfTestResult | null {
  const scriptPath = fileURLToPath(resolveModule('./simd-self-test', import.meta.url));
  // Only the optimizing compiler fuses vectors, and `--no-liftoff` makes it compile each function at its first call.
  const { status, stdout } = spawnSync(process.execPath, ['--no-liftoff', scriptPath, REVECTORIZE_FLAG], {
    // A preloaded module or a debugger must not start in the child process.
    env: { ...process.env, NODE_OPTIONS: '' },
    encoding: 'utf8',
    timeout: SELF_TEST_TIMEOUT_MS,
    windowsHide: true,
  });
  return status === 0 ? JSON.parse(stdout) : null;
}

/** An empty file at this path records a pass. A failure is not recorded, because machine load can cause one. */
function getPassMarkerPath(): string {
  const kernelHashes = WIDE_KERNEL_NAMES.map((name) => hashBytes(readFileSync(getKernelPath(name, 256))));
  const key = hashValue([process.versions.v8, cpus()[0]?.model, kernelHashes]);
  return join(getCacheDirectory(), 'simd', key);
}

function detectSimdWidth(): SimdWidth {
  if (process.arch !== 'x64') return 128;
  const markerPath = getPassMarkerPath();
  if (existsSync(markerPath)) return 256;
  const result = runSelfTest();
  if (!result || evaluateSelfTest(result) === 128) return 128;
  try {
    mkdirSync(dirname(markerPath), { recursive: true });
    writeFileSync(markerPath, '');
  } catch {
    // With a read-only cache directory, each thread repeats the self-test.
  }
  return 256;
}

let detectedWidth: SimdWidth | undefined;

/** Returns the width at which to load a kernel for a job of about `operationCount` multiply-adds, and enables it. */
export function selectSimdWidth(operationCount = Number.POSITIVE_INFINITY): SimdWidth {
  const setting = process.env.CRASHCART_SIMD_WIDTH;
  if (setting && setting !== '128' && setting !== '256')
    throw new InputError(`CRASHCART_SIMD_WIDTH is "${setting}". Set it to 128 or 256, or leave it unset.`);
  if (setting === '128' || (!setting && operationCount < MIN_WIDE_OPERATION_COUNT)) return 128;
  if (!setting) detectedWidth ??= detectSimdWidth();
  if (!setting && detectedWidth === 128) return 128;
  setFlagsFromString(REVECTORIZE_FLAG);
  return 256;
}
