// Selects the TensorFlow.js backend for the `tensorflow` engine. Importing this module loads no backend.
import { createRequire } from 'node:module';
import util from 'node:util';
import { getErrorMessage, InputError } from '../../errors.ts';

const require = createRequire(import.meta.url);
const NATIVE_PACKAGE = '@tensorflow/tfjs-node';

function isNativeBackendInstalled(): boolean {
  try {
    return Boolean(require.resolve(NATIVE_PACKAGE));
  } catch {
    return false;
  }
}

/** Returns `engine` qualified by its backend. Backends round differently, so this is part of a fit's cache key. */
export function getEngineName(engine: 'fused' | 'tensorflow'): string {
  if (engine === 'fused') return engine;
  return isNativeBackendInstalled() ? 'tensorflow-native' : 'tensorflow-wasm';
}

function loadNativeBackend(): void {
  // tfjs-node 4.22 calls these two functions, which Node.js 23 removed.
  Object.assign(util, { isArray: Array.isArray, isNullOrUndefined: (value: unknown) => value == null });
  process.env.TF_CPP_MIN_LOG_LEVEL ??= '2';
  try {
    require(NATIVE_PACKAGE);
  } catch (error) {
    throw new InputError(
      `${NATIVE_PACKAGE} is installed but does not load: ${getErrorMessage(error).split('\n')[0]}\n` +
        'Reinstall it as docs/networks.md describes, or remove it to use the WebAssembly backend.',
    );
  }
}

/** Activates the native backend if tfjs-node is installed, and the WebAssembly backend otherwise. */
export async function startBackend(): Promise<void> {
  const { core } = await import('./tensorflow.ts');
  const isNative = isNativeBackendInstalled();
  if (isNative) loadNativeBackend();
  else require('@tensorflow/tfjs-backend-wasm');
  const backendName = isNative ? 'tensorflow' : 'wasm';
  if (core.getBackend() === backendName) return;
  if (!(await core.setBackend(backendName)))
    throw new Error(`TensorFlow.js's ${backendName} backend did not start.`);
}
