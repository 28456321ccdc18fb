import assert from 'node:assert/strict';
import { existsSync, readdirSync, readFileSync, renameSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import {
  discardCorruptArtifacts,
  getArtifactPath,
  hasArtifact,
  storeArtifact,
} from '#lib/storage/artifacts.ts';
import { toDirectoryName } from '#lib/storage/files.ts';
import { replaceResults } from '#lib/storage/results-directory.ts';
import { openWorkspace } from '#lib/storage/workspace.ts';
import { createTempDirectory } from '../support/helpers.ts';

describe('the artifact store', () => {
  let workspace;
  beforeEach(async () => {
    workspace = await openWorkspace(createTempDirectory());
  });
  const storeText = (key, text) =>
    storeArtifact(workspace, key, async ({ outputDirectory }) =>
      writeFileSync(join(outputDirectory, 'rows'), text),
    );

  it('is private, and rejects a directory that contains other files', async () => {
    assert.equal(statSync(workspace.root).mode & 0o777, 0o700);
    assert.equal(readFileSync(join(workspace.root, '.gitignore'), 'utf8'), '*\n');
    await assert.rejects(openWorkspace(createTempDirectory({ 'thesis.docx': '' })), /holds other files/);
    await assert.rejects(openWorkspace(createTempDirectory({ '.gitignore': 'mine' })), /holds other files/);
  });

  it('leaves no file after a failed write', async () => {
    const failingWrite = storeArtifact(workspace, 'a', async ({ outputDirectory }) => {
      writeFileSync(join(outputDirectory, 'rows'), 'half');
      throw new Error('ENOSPC');
    });
    await assert.rejects(failingWrite, /ENOSPC/);
    assert.equal(hasArtifact(workspace, 'a'), false);
    assert.deepEqual(readdirSync(join(workspace.root, 'attempts')), []);
  });

  it('lets two attempts at one artifact both succeed', async () => {
    await Promise.all([storeText('a', 'same'), storeText('a', 'same')]);
    assert.deepEqual(await discardCorruptArtifacts(workspace, ['a']), []);
    assert.equal(readFileSync(join(getArtifactPath(workspace, 'a'), 'rows'), 'utf8'), 'same');
  });

  it('discards an artifact that was changed, added to or moved to another key', async () => {
    for (const key of ['changed', 'added', 'other', 'intact']) await storeText(key, '0.81');
    writeFileSync(join(getArtifactPath(workspace, 'changed'), 'rows'), '0.18');
    writeFileSync(join(getArtifactPath(workspace, 'added'), 'more'), '');
    renameSync(getArtifactPath(workspace, 'other'), getArtifactPath(workspace, 'moved'));
    assert.deepEqual(await discardCorruptArtifacts(workspace, ['changed', 'added', 'moved', 'intact']), [
      'changed',
      'added',
      'moved',
    ]);
    assert.deepEqual(readdirSync(join(workspace.root, 'artifacts')), ['intact']);
  });

  it('replaces previous results, but not a directory with a file that it did not write', async () => {
    await Promise.all([storeText('first', '1'), storeText('second', '2')]);
    const publishResults = (key, resultsDirectory) =>
      replaceResults(getArtifactPath(workspace, key), key, resultsDirectory);
    const resultsDirectory = join(createTempDirectory(), 'out');
    await publishResults('first', resultsDirectory);
    await publishResults('second', resultsDirectory);
    assert.equal(readFileSync(join(resultsDirectory, 'rows'), 'utf8'), '2');

    writeFileSync(join(resultsDirectory, 'minutes.txt'), 'approved');
    await assert.rejects(
      publishResults('first', resultsDirectory),
      /holds minutes.txt, which crashcart did not write/,
    );
    await assert.rejects(publishResults('first', createTempDirectory({ rows: 'mine' })), /did not write/);
    assert.ok(existsSync(join(resultsDirectory, 'minutes.txt')));
  });

  it('converts user-defined names to distinct, portable directory names', () => {
    const names = ['lstm', 'LSTM', '../lstm', 'a/b', 'a b', '..', 'x'.repeat(200)].map(toDirectoryName);
    assert.equal(names[0], 'lstm');
    assert.equal(new Set(names).size, names.length);
    for (const name of names) assert.match(name, /^[a-z0-9_-]{1,80}$/);
  });
});
