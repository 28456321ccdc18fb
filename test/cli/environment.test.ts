// Runs in environments that users really have: odd paths, limits and proxies.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import { existsSync, readdirSync, utimesSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { execa } from 'execa';
import { resolvePackagePath } from '#lib/storage/package.ts';
import { runCrashcart, startCrashcart } from '../support/cli.ts';
import { createTempDirectory } from '../support/helpers.ts';

const study = JSON.stringify({
  name: 'test',
  cohort: { format: 'synthetic-admissions', size: 600 },
  instances: 1,
  models: ['naive-bayes'],
  evaluation: { resamples: 100 },
});

describe('a run in a directory whose name has URL characters', () => {
  const name = 'why? #1 100%';
  const parentDirectory = createTempDirectory({ [`${name}/study.json`]: study });
  const directory = join(parentDirectory, name);

  it('publishes, and writes nothing outside it', async () => {
    const { status, stderr } = await runCrashcart(directory, 'run', 'study.json');
    assert.equal(status, 0, stderr);
    const sql = 'SELECT count(*) AS n FROM predictions';
    assert.equal(
      (await runCrashcart(directory, 'query', 'results/test', sql, '--json')).stdout.trim(),
      '[{"n":600}]',
    );
    assert.deepEqual(readdirSync(parentDirectory), [name]);
  });

  it('has its results verified after `gc --all`', async () => {
    for (const subdirectory of ['artifacts', 'campaigns'].map((area) => join(directory, '.crashcart', area)))
      for (const path of readdirSync(subdirectory, { recursive: true }))
        utimesSync(join(subdirectory, path), 0, 0);
    await runCrashcart(directory, 'gc', '--all');
    writeFileSync(join(directory, 'results/test/summary.json'), '{}');
    const { status, stdout } = await runCrashcart(directory, 'verify');
    assert.match(stdout, /^0 of 0 artifacts and 0 of 1 results/);
    assert.equal(status, 3);
  });
});

describe('the command', () => {
  it('does not pass a workspace with nothing to verify', async () => {
    const { status, stderr } = await runCrashcart(createTempDirectory(), 'verify');
    assert.match(stderr, /nothing to verify/);
    assert.equal(status, 2);
  });

  it('rejects an unwritable --out before it computes', async () => {
    const directory = createTempDirectory({ 'study.json': study, file: '' });
    const { status, stderr } = await runCrashcart(directory, 'run', 'study.json', '--out', 'file/out');
    assert.match(stderr, /Cannot write results to .*Set --out/);
    assert.equal(status, 2);
    assert.deepEqual(readdirSync(join(directory, '.crashcart/artifacts')), []);
  });

  it('names a file-size limit that it reaches', async () => {
    const directory = createTempDirectory({ 'study.json': study.replace('600', '100000') });
    const command = [process.execPath, resolvePackagePath('cli/main.ts'), 'run', 'study.json'];
    const { exitCode, stderr } = await execa(
      'bash',
      ['-c', 'ulimit -f 1500; exec "$@"', 'bash', ...command],
      {
        cwd: directory,
        reject: false,
      },
    );
    assert.match(stderr, /exceeded the size limit.*ulimit -f/);
    assert.equal(exitCode, 3);
  });

  it('fetches through the proxy that HTTP_PROXY names', async () => {
    await using mirror = createServer((_, response) => response.end('content'));
    const proxiedTargets = [];
    await using proxy = createServer((request, response) => {
      proxiedTargets.push(request.url);
      response.writeHead(403).end();
    }).on('connect', (request, socket) => {
      proxiedTargets.push(request.url);
      socket.end('HTTP/1.1 403 Forbidden\r\n\r\n');
    });
    const [mirrorAddress, proxyAddress] = await Array.fromAsync([mirror, proxy], async (server) => {
      await once(server.listen(0, '127.0.0.1'), 'listening');
      return `127.0.0.1:${server.address().port}`;
    });
    const directory = createTempDirectory();
    const proxyUrl = `http://${proxyAddress}`;
    const env = { HTTP_PROXY: proxyUrl, http_proxy: proxyUrl, NO_PROXY: '', no_proxy: '' };
    await startCrashcart(directory, ['fetch', 'physionet-2012', '--mirror', `http://${mirrorAddress}`], env)
      .ended;
    assert.ok(proxiedTargets[0].includes(mirrorAddress));
    assert.equal(existsSync(join(directory, 'physionet-2012')), false);
  });
});
