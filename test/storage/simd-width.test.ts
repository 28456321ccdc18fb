import assert from 'node:assert/strict';
import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { execaNode } from 'execa';
import { evaluateSelfTest, runSelfTest } from '#lib/storage/simd-width.ts';
import { createTempDirectory } from '../support/helpers.ts';

const moduleUrl = import.meta.resolve('#lib/storage/simd-width.ts');

/** Calls `selectSimdWidth` in a new process, because it sets a process-wide flag. */
async function selectInChildProcess(operationCount, env) {
  const directory = createTempDirectory({
    'main.mjs': `
      import { cachedDataVersionTag } from 'node:v8';
      import { selectSimdWidth } from ${JSON.stringify(moduleUrl)};
      const initialTag = cachedDataVersionTag();
      const simdWidth = selectSimdWidth(${operationCount});
      console.log(JSON.stringify({ simdWidth, isFlagSet: cachedDataVersionTag() !== initialTag }));`,
  });
  const { stdout } = await execaNode(join(directory, 'main.mjs'), { env, nodeOptions: [] });
  return JSON.parse(stdout);
}

describe('the SIMD width', function () {
  this.timeout(240_000);

  it('is 256 only if the self-test finds the flag, the same outputs and a shorter time', () => {
    const narrow = { outputHash: 'a', milliseconds: 2 };
    assert.equal(evaluateSelfTest({ narrow, wide: { outputHash: 'a', milliseconds: 1 } }), 256);
    assert.equal(evaluateSelfTest({ narrow }), 128);
    assert.equal(evaluateSelfTest({ narrow, wide: { outputHash: 'b', milliseconds: 1 } }), 128);
    assert.equal(evaluateSelfTest({ narrow, wide: { outputHash: 'a', milliseconds: 2 } }), 128);
  });

  it("does not change the outputs of the self-test's workloads", () => {
    const { narrow, wide } = runSelfTest();
    assert.equal(wide.outputHash, narrow.outputHash);
  });

  it('is 128, without a self-test or the flag, for a small job or if CRASHCART_SIMD_WIDTH says so', async () => {
    const cacheDirectory = createTempDirectory();
    for (const [operationCount, setting] of [
      [1e6, ''],
      [Infinity, '128'],
    ]) {
      const env = { XDG_CACHE_HOME: cacheDirectory, CRASHCART_SIMD_WIDTH: setting };
      assert.deepEqual(await selectInChildProcess(operationCount, env), { simdWidth: 128, isFlagSet: false });
    }
    assert.deepEqual(readdirSync(cacheDirectory), []);
  });

  it('sets the flag for a large job, and records that, exactly if it is 256', async () => {
    const cacheDirectory = createTempDirectory();
    const env = { XDG_CACHE_HOME: cacheDirectory, CRASHCART_SIMD_WIDTH: '' };
    const { simdWidth, isFlagSet } = await selectInChildProcess(Infinity, env);
    assert.equal(isFlagSet, simdWidth === 256);
    assert.equal(readdirSync(cacheDirectory).length, simdWidth === 256 ? 1 : 0);
  });

  it('rejects any other value of CRASHCART_SIMD_WIDTH', () =>
    assert.rejects(selectInChildProcess(1, { CRASHCART_SIMD_WIDTH: '512' }), /Set it to 128 or 256/));

  it("changes no bit of the learners', TensorFlow.js's or ONNX Runtime's outputs", async () => {
    async function computeHashes(simdWidth, nodeOptions) {
      const env = { CRASHCART_SIMD_WIDTH: String(simdWidth) };
      const scriptPath = join(import.meta.dirname, 'print-kernel-outputs.ts');
      return JSON.parse((await execaNode(scriptPath, { env, nodeOptions })).stdout);
    }
    const narrow = await computeHashes(128, []);
    // Without `--no-liftoff`, such short jobs would never reach the compiler that fuses vectors.
    assert.deepEqual(await computeHashes(256, ['--no-liftoff']), { ...narrow, simdWidth: 256 });
  });
});
