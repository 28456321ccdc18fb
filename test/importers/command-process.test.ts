import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { createServer } from 'node:net';
import { importers } from '#lib/importers/index.ts';
import { assertClose } from '../support/helpers.ts';
import { createCommandModel, createTableBatch, predictRisks, referenceBatch } from './support.ts';

describe("a command's process", () => {
  it('receives only ASCII, which decodes to the original text', async () => {
    const wards = ['Gériatrie', '内科', '🫀\u2028x'];
    const body = `say(data.map(([ward]) => (/^[ -~]+$/.test(line) ? ${JSON.stringify(wards)}.indexOf(ward) : -1)))`;
    const batch = createTableBatch(wards.map((ward) => ({ ward })));
    assertClose(await predictRisks(createCommandModel(body, { scale: 'points' }), batch), [0, 1, 2]);
  });

  /** The model is a wrapper around a process that hangs. That process holds a connection, which closes when it dies. */
  async function withHangingModel(callback) {
    const server = createServer().listen(0, '127.0.0.1');
    await once(server, 'listening');
    const script = `require('net').connect(${server.address().port}, '127.0.0.1', () =>
      Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 600000))`;
    const wrapper = `require('child_process').spawnSync(process.execPath, ['-e', ${JSON.stringify(script)}])`;
    const connected = once(server, 'connection').then(([socket]) => ({
      closed: once(socket.resume(), 'close'),
    }));
    try {
      await callback({ kind: 'command', command: [process.execPath, '-e', wrapper] }, connected);
      await (await connected).closed;
    } finally {
      server.close();
    }
  }

  it('ends with its descendants when the run receives SIGKILL', () =>
    withHangingModel(async (entry, connected) => {
      const supportUrl = JSON.stringify(import.meta.resolve('./support.ts'));
      const run = spawn(
        process.execPath,
        ['-e', `import(${supportUrl}).then((support) => support.predictRisks(${JSON.stringify(entry)}))`],
        { stdio: 'ignore' },
      );
      await connected;
      run.kill('SIGKILL');
      assert.deepEqual(await once(run, 'exit'), [null, 'SIGKILL']);
    }));

  it('ends with its descendants when the run is cancelled', () =>
    withHangingModel(async ({ kind, ...entry }, connected) => {
      const controller = new AbortController();
      const importer = importers.get(kind);
      const scorer = await importer.open(importer.options.parse({ ...entry, threshold: 0.5 }), {
        layout: referenceBatch.layout,
        signal: controller.signal,
      });
      const scores = scorer.score(referenceBatch);
      await connected;
      controller.abort();
      await assert.rejects(scores, { name: 'AbortError' });
      await scorer.close();
    }));
});
