import assert from 'node:assert/strict';
import { createHash } from 'node:crypto';
import { existsSync, readFileSync } from 'node:fs';
import fs from 'node:fs/promises';
import { join } from 'node:path';
import { mock } from 'node:test';
import { withDatabase } from '#lib/storage/database.ts';
import { renamePath } from '#lib/storage/files.ts';
import { hashFile } from '#lib/storage/hash.ts';
import { withLock } from '#lib/storage/lock.ts';
import { createTempDirectory } from '../support/helpers.ts';

describe('hashFile', () => {
  it('returns the SHA-256 of a file at and around each buffer size', async () => {
    const path = join(createTempDirectory({}), 'bytes');
    for (const length of [0, 1, 2 ** 14, 2 ** 14 + 1, 5 * 2 ** 14, 3_000_001]) {
      const bytes = new Uint8Array(length).map((_, index) => index % 251);
      await fs.writeFile(path, bytes);
      assert.equal(await hashFile(path), createHash('sha256').update(bytes).digest('hex'));
    }
  });
});

describe('renaming a file that another process has open', () => {
  const { platform } = process;
  const setPlatform = (value) => Object.defineProperty(process, 'platform', { value });
  const renameLockedFile = async () => {
    const directory = createTempDirectory({ source: '' });
    const { mock: rename } = mock.method(fs, 'rename');
    for (const callIndex of [0, 1])
      rename.mockImplementationOnce(
        () => Promise.reject(Object.assign(new Error(), { code: 'EPERM' })),
        callIndex,
      );
    await renamePath(join(directory, 'source'), join(directory, 'destination'));
    return existsSync(join(directory, 'destination'));
  };
  afterEach(() => {
    mock.restoreAll();
    setPlatform(platform);
  });

  it('is retried on Windows', async () => {
    setPlatform('win32');
    assert.equal(await renameLockedFile(), true);
  });

  it('fails at once elsewhere, where EPERM is permanent', () => {
    setPlatform('linux');
    return assert.rejects(renameLockedFile(), { code: 'EPERM' });
  });
});

describe('a lock', () => {
  it('does not retry an error other than contention', () =>
    assert.rejects(
      withLock(join(createTempDirectory(), 'absent', 'lock'), async () => {}),
      { code: 'ENOENT' },
    ));
});

describe('a database file', () => {
  it('has storage version 64, which every DuckDB 1.x reads', async () => {
    const file = join(createTempDirectory(), 'results.duckdb');
    await withDatabase({ file }, (database) => database.run('CREATE TABLE numbers AS FROM range(3)'));
    assert.equal(readFileSync(file).readBigUInt64LE(12), 64n);
  });
});
