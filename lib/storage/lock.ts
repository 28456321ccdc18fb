import { setTimeout as sleep } from 'node:timers/promises';
import { lock } from 'proper-lockfile';

/** A lock that has not been renewed for this long is treated as abandoned. */
export const STALE_LOCK_MS = 8000;

// proper-lockfile's exit hook would turn this signal into a silent exit. With a listener, the write fails with EFBIG.
process.on('SIGXFSZ', () => {});

const LOCK_TIMEOUT_MS = 600_000;

/** Waits only while another process holds the lock. The library's own retries would also repeat an error such as EACCES. */
async function acquireLock(path: string): Promise<() => Promise<void>> {
  const deadline = Date.now() + LOCK_TIMEOUT_MS;
  for (let delayMs = 20; ; delayMs = Math.min(2 * delayMs, 200)) {
    try {
      return await lock(path, { realpath: false, stale: STALE_LOCK_MS });
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code !== 'ELOCKED' || Date.now() > deadline) throw error;
      await sleep(delayMs);
    }
  }
}

/** Calls `callback` while holding an exclusive lock on `path`, across processes and hosts. */
export async function withLock<Result>(path: string, callback: () => Promise<Result>): Promise<Result> {
  const releaseLock = await acquireLock(path);
  try {
    return await callback();
  } finally {
    await releaseLock();
  }
}
