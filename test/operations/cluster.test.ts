// Simulates a worker on another host: behind TLS and an API key, with the shared directory mounted at another path.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, readFileSync, renameSync } from 'node:fs';
import { connect, createSecureServer } from 'node:http2';
import { join } from 'node:path';
import { openWorkspace } from '#lib/storage/workspace.ts';
import { openServer } from '../../client/server.ts';
import { startCrashcart, waitUntil } from '../support/cli.ts';
import { createTempDirectory } from '../support/helpers.ts';

const API_KEY = 'a-test-api-key';

/** Passes gRPC calls that carry the key on to a plain server, as Temporal Cloud's front end does. */
async function startTlsProxy(directory, address) {
  const subject = [
    '-subj',
    '/CN=localhost',
    '-addext',
    'subjectAltName=DNS:localhost',
    '-addext',
    'basicConstraints=CA:FALSE',
  ];
  execFileSync(
    'openssl',
    ['req', '-x509', '-newkey', 'rsa:2048', '-nodes', '-keyout', 'key.pem', '-out', 'cert.pem', ...subject],
    { cwd: directory, stdio: 'ignore' },
  );
  const [key, cert] = ['key.pem', 'cert.pem'].map((file) => readFileSync(join(directory, file)));
  const upstream = connect(`http://${address}`).on('error', () => {});
  const proxy = createSecureServer({ key, cert }).on('close', () => upstream.destroy());
  proxy.on('stream', (stream, headers) => {
    stream.on('error', () => {});
    if (headers.authorization !== `Bearer ${API_KEY}`) {
      return stream.respond(
        { ':status': 200, 'content-type': 'application/grpc', 'grpc-status': 16, 'grpc-message': 'bad key' },
        { endStream: true },
      );
    }
    const call = stream.pipe(upstream.request({ ...headers, ':scheme': 'http' })).on('error', () => {});
    const trailers = {};
    call.on('trailers', (received) => Object.assign(trailers, received));
    call.on('response', (received) => {
      if (stream.destroyed) return;
      const endStream = 'grpc-status' in received;
      stream.respond(received, { endStream, waitForTrailers: !endStream });
      if (!endStream) call.pipe(stream.on('wantTrailers', () => stream.sendTrailers(trailers)));
    });
    stream.on('close', () => call.close());
  });
  await once(proxy.listen(0, '127.0.0.1'), 'listening');
  return proxy;
}

describe('an existing cluster', () => {
  const rows = Array.from({ length: 200 }, (_, row) => `${30 + ((row * 7) % 60)},${+(row % 4 === 0)}`);
  const cohort = {
    format: 'table',
    path: 'rows.csv',
    outcome: { column: 'died', event: 1 },
    features: ['age'],
  };
  const root = createTempDirectory({
    'mount/rows.csv': `age,died\n${rows.join('\n')}\n`,
    'mount/study.json': JSON.stringify({ name: 'shared', cohort, instances: 1, models: ['logistic'] }),
  });
  let cluster;
  let proxy;
  let env;
  before(async () => {
    cluster = await openServer(await openWorkspace(join(root, 'cluster')));
    proxy = await startTlsProxy(root, cluster.lease.address);
    env = {
      TEMPORAL_ADDRESS: `127.0.0.1:${proxy.address().port}`,
      TEMPORAL_API_KEY: API_KEY,
      TEMPORAL_TLS_SERVER_NAME: 'localhost',
      TEMPORAL_TLS_SERVER_CA_CERT_PATH: join(root, 'cert.pem'),
    };
  });
  after(async () => {
    proxy.close();
    await cluster.close();
  });
  const submitRun = (environment) =>
    startCrashcart(join(root, 'mount'), ['run', 'study.json', '--detach', '--jobs', '0'], environment).ended;

  it('that rejects the API key gives a clear error', async () => {
    const { status, stderr } = await submitRun({ ...env, TEMPORAL_API_KEY: 'wrong' });
    assert.equal(status, 3);
    assert.match(stderr, /Cannot reach the Temporal server.*bad key/);
  });

  it('runs a study on a worker that has the workspace and the data at another path', async () => {
    assert.equal((await submitRun(env)).status, 0);
    const workerMount = join(createTempDirectory(), 'nfs');
    renameSync(join(root, 'mount'), workerMount);
    const worker = startCrashcart(workerMount, ['worker'], env);
    try {
      await waitUntil(
        () => JSON.parse(readFileSync(join(workerMount, 'results/shared/summary.json'), 'utf8')).complete,
      );
    } finally {
      worker.child.kill('SIGTERM');
    }
    assert.ok(!(await worker.ended).stderr.includes(API_KEY));
    assert.equal(existsSync(join(workerMount, '.crashcart/server/server.log')), false);
  });
});
