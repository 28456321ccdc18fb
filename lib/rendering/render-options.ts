// Options that apply to everything rendered within one call, so that no section has to pass them on.
import { AsyncLocalStorage } from 'node:async_hooks';

/** The defaults are those of the shareable report. */
export interface RenderOptions {
  /** Shows counts of 1 to 10 patients. The output is then patient data. */
  readonly isUnsuppressed?: boolean;
  /** Keeps every row of a long table. */
  readonly isUntruncated?: boolean;
}

const storage = new AsyncLocalStorage<RenderOptions>({ defaultValue: {} });

export const getRenderOptions = (): RenderOptions => storage.getStore() as RenderOptions;

export const withRenderOptions = <Result>(options: RenderOptions, callback: () => Result): Result =>
  storage.run(options, callback);
