import { enableCompileCache } from 'node:module';
import * as fc from 'fast-check';

// A zone with daylight saving and a half-hour offset exposes code that depends on local time.
process.env.TZ = 'America/St_Johns';
process.env.NODE_COMPILE_CACHE ??= enableCompileCache().directory;

fc.configureGlobal({ seed: 20270102, numRuns: 50 });

/** Mocha calls this once, also in parallel mode, so an edited kernel or workflow needs no manual build. */
export async function mochaGlobalSetup() {
  await import('../../scripts/build-assets.ts');
}
