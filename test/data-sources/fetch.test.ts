import assert from 'node:assert/strict';
import { once } from 'node:events';
import { readdirSync, readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { fetchDataset, getOpenDataset } from '#lib/data-sources/fetch.ts';
import { hashBytes } from '#lib/storage/hash.ts';
import { runCrashcart } from '../support/cli.ts';
import { createTempDirectory } from '../support/helpers.ts';

describe('fetching an open data set', () => {
  const formatChecksumLine = (file) => `${hashBytes('rows')} ${file}\n`;
  const responseByPath = {
    '/good/SHA256SUMS.txt': formatChecksumLine('icu/icustays.csv.gz'),
    '/good/icu/icustays.csv.gz': 'rows',
    '/altered/SHA256SUMS.txt': formatChecksumLine('a.csv'),
    '/altered/a.csv': 'other rows',
    '/absent/SHA256SUMS.txt': formatChecksumLine('a.csv'),
    '/outside/SHA256SUMS.txt': formatChecksumLine('../a.csv'),
  };
  const server = createServer(({ url }, response) => {
    if (url.startsWith('/truncated/'))
      response.writeHead(200, { 'content-length': 100 }).write('row', () => response.destroy());
    else if (url.startsWith('/login/'))
      response.writeHead(200, { 'content-type': 'text/html' }).end('<p>Sign in');
    else response.writeHead(responseByPath[url] ? 200 : 404).end(responseByPath[url]);
  });
  const getMirrorUrl = (directory) => `http://127.0.0.1:${server.address().port}/${directory}`;
  before(() => once(server.listen(0, '127.0.0.1'), 'listening'));
  after(() => server.close());

  it('saves the verified files with their licence notice, and never replaces a directory', async () => {
    const directory = createTempDirectory();
    const args = ['fetch', 'mimic-iv-demo', '--mirror', getMirrorUrl('good')];
    const { status, stderr } = await runCrashcart(directory, ...args);
    assert.equal(status, 0, stderr);
    assert.match(stderr, /Open Database License/);
    assert.equal(readFileSync(join(directory, 'mimic-iv-demo/icu/icustays.csv.gz'), 'utf8'), 'rows');
    assert.match(readFileSync(join(directory, 'mimic-iv-demo/NOTICE.md'), 'utf8'), /doi:10.13026/);
    assert.equal((await runCrashcart(directory, ...args)).status, 2);
  });

  const failureCases = [
    ['altered', 'eicu-demo', /checksum/],
    ['absent', 'eicu-demo', /status 404/],
    ['outside', 'eicu-demo', /not a list of files in that directory/],
    ['truncated', 'physionet-2012', /could not be downloaded/],
    ['login', 'rotterdam', /web page/],
    ['good', 'seer-breast-4024', /Download it from https/],
  ];
  for (const [mirrorName, name, pattern] of failureCases) {
    it(`creates no file when the download fails: ${name}, ${mirrorName}`, async () => {
      const directory = createTempDirectory();
      await assert.rejects(
        fetchDataset(getOpenDataset(name), join(directory, 'data'), { mirror: getMirrorUrl(mirrorName) }),
        pattern,
      );
      assert.deepEqual(readdirSync(directory), []);
    });
  }
});
