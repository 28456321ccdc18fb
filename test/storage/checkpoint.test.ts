import assert from 'node:assert/strict';
import { truncateSync } from 'node:fs';
import { join } from 'node:path';
import { serialize } from 'node:v8';
import { createFileCheckpoint } from '#lib/storage/checkpoint.ts';
import { hashBytes } from '#lib/storage/hash.ts';
import { packageJson } from '#lib/storage/package.ts';
import { createTempDirectory } from '../support/helpers.ts';

describe('createFileCheckpoint', () => {
  const state = { epoch: 3, weights: Float32Array.of(0.5, -1) };

  it('loads the saved state, and undefined once the file is truncated', async () => {
    const directory = createTempDirectory();
    await createFileCheckpoint(directory).save(state);
    assert.deepEqual(await createFileCheckpoint(directory).load(), state);
    truncateSync(join(directory, 'checkpoint'), 80);
    assert.equal(await createFileCheckpoint(directory).load(), undefined);
  });

  it('ignores a checkpoint that another package version saved', async () => {
    const checkpoint = createFileCheckpoint(createTempDirectory());
    const { version } = packageJson;
    try {
      packageJson.version = `${version}-other`;
      await checkpoint.save(state);
      assert.deepEqual(await checkpoint.load(), state);
    } finally {
      packageJson.version = version;
    }
    assert.equal(await checkpoint.load(), undefined);
  });

  it('ignores a checkpoint of release 0.1.0, whose checksum has no version', async () => {
    const stateBytes = serialize(state);
    const fileBytes = Buffer.concat([Buffer.from(hashBytes(stateBytes)), stateBytes]);
    assert.equal(
      await createFileCheckpoint(createTempDirectory({ checkpoint: fileBytes })).load(),
      undefined,
    );
  });
});
