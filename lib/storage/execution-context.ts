import type { Checkpoint } from './checkpoint.ts';

/** Optional hooks with which a caller monitors, cancels and resumes a long computation. */
export interface ExecutionContext {
  /** Reports the completed `fraction`, from 0 to 1. Call it at least every second: it throws after cancellation. */
  reportProgress?(fraction: number): void;
  checkpoint?: Checkpoint;
  /** Aborted on cancellation, for code that waits on a query, a process or the network. */
  signal?: AbortSignal;
  /** A private directory for temporary files, which the caller deletes afterwards. */
  tempDirectory?: string;
}
