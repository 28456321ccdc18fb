import type { ActivityContext } from '../../lib/dag/activity.ts';

const CANCELLED_INDEX = 0;
const PROGRESS_INDEX = 1;
/** Progress is stored as an integer from 0 to this. */
const PROGRESS_SCALE = 10_000;
const POLL_INTERVAL_MS = 200;

/**
 * The memory that an activity shares with its compute thread: a cancellation flag and the progress. A thread is
 * never terminated, because ending one in the middle of a DuckDB query aborts the whole process.
 */
export class ThreadControlChannel {
  readonly buffer: SharedArrayBuffer;
  private readonly cells: Int32Array;

  constructor(buffer = new SharedArrayBuffer(8)) {
    this.buffer = buffer;
    this.cells = new Int32Array(buffer);
  }

  get progressFraction(): number {
    return Atomics.load(this.cells, PROGRESS_INDEX) / PROGRESS_SCALE;
  }

  requestCancellation(): void {
    Atomics.store(this.cells, CANCELLED_INDEX, 1);
  }

  /** Calls `callback` in the thread. `reportProgress` cancels it while it computes, and `signal` while it waits. */
  async runCancellable<Result>(
    callback: (control: Pick<ActivityContext, 'reportProgress' | 'signal'>) => Promise<Result>,
  ): Promise<Result> {
    const controller = new AbortController();
    const pollCancellation = (): void => {
      if (Atomics.load(this.cells, CANCELLED_INDEX)) controller.abort();
    };
    const reportProgress = (fraction: number): void => {
      Atomics.store(this.cells, PROGRESS_INDEX, Math.min(1, fraction) * PROGRESS_SCALE);
      pollCancellation();
      controller.signal.throwIfAborted();
    };
    using _timer = setInterval(pollCancellation, POLL_INTERVAL_MS);
    return await callback({ reportProgress, signal: controller.signal });
  }
}
