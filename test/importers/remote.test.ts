import assert from 'node:assert/strict';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { json } from 'node:stream/consumers';
import { importers } from '#lib/importers/index.ts';
import { assertClose } from '../support/helpers.ts';
import {
  admissionRows,
  assertInputError,
  createCommandModel,
  predictRisks,
  referenceBatch,
  timeSeriesBatch,
  vitals,
  withModel,
} from './support.ts';

const expectedRisks = admissionRows.slice(0, 60).map(({ age }) => age / 100);

describe('a command', () => {
  it('stays alive between batches, and receives column names, text and nulls', async () => {
    const body = `say(data.map(([ward, albumin]) => calls + (columns[0] === 'ward' && ward === 'oncology' ? 10 : 0) + (albumin === null ? 100 : 0)))`;
    const expected = admissionRows
      .slice(0, 60)
      .map(
        ({ ward, albumin }, row) =>
          1 + Math.floor(row / 25) + 10 * (ward === 'oncology') + 100 * (albumin === ''),
      );
    assertClose(
      await predictRisks(
        createCommandModel(body, { columns: ['ward', 'albumin'], batch_size: 25, scale: 'points' }),
      ),
      expected,
    );
  });

  it('receives its arguments without shell expansion, and serves concurrent callers', async () => {
    const entry = createCommandModel(
      `say(data.map(([age]) => (process.argv[1] === '$HOME; *' ? age / 100 : 0)))`,
      {
        batch_size: 7,
      },
    );
    entry.command.push('$HOME; *');
    const reversed = { ...referenceBatch, records: referenceBatch.records.toReversed() };
    const predictions = await withModel(entry, referenceBatch, (model) =>
      Promise.all([model.predict(referenceBatch), model.predict(reversed)]),
    );
    assertClose(
      predictions.map(({ risk }) => risk),
      [expectedRisks, expectedRisks.toReversed()],
    );
  });

  const failureCases = [
    [
      'exits',
      createCommandModel(`console.error('ValueError: bad value ' + data[0][0]); process.exit(3)`),
      /stopped \(status 3\) with ValueError before/,
    ],
    [
      'exits after one batch',
      createCommandModel('if (calls > 1) process.exit(0); say(data.map(() => 0.5))', { batch_size: 40 }),
      /stopped \(status 0\)/,
    ],
    ['hangs', createCommandModel('for (;;);', { timeout: 0.3 }), /timed out after 0.3 s/],
    ['cannot start', { kind: 'command', command: ['no-such-program'] }, /could not be started \(ENOENT\)/],
    ['logs to stdout', createCommandModel(`console.log('loading')`), /not JSON/],
    ['drops a row', createCommandModel('say(data.slice(1).map(() => 0.5))'), /59 scores for 60 records/],
    ['returns NaN', createCommandModel(`console.log('[' + data.map(() => 'NaN') + ']')`), /NaN/],
    ['returns labels', createCommandModel(`say(data.map(() => 'Dead'))`), /class labels/],
  ];
  for (const [description, entry, message] of failureCases)
    it(`is rejected if it ${description}`, () => assertInputError(predictRisks(entry), message));
});

describe('an HTTP model', () => {
  let server;
  let requests;
  afterEach(() => {
    server?.closeAllConnections();
    server?.close();
  });

  async function startModelServer(createResponse, options) {
    requests = [];
    server = createServer(async (request, response) => {
      const body = await json(request);
      requests.push({ body, path: request.url, headers: request.headers, time: performance.now() });
      const responseData = createResponse(body, requests.length);
      if (responseData)
        response
          .writeHead(responseData.status ?? 200, responseData.headers)
          .end(JSON.stringify(responseData));
    }).listen(0, '127.0.0.1');
    await once(server, 'listening');
    return { kind: 'http', url: `http://127.0.0.1:${server.address().port}/invocations`, ...options };
  }
  const createAgeResponder = (formatPrediction) => (body) => ({
    predictions: body.dataframe_split.data.map(([age]) => formatPrediction(age / 100)),
  });
  const respondWithRisk = createAgeResponder((risk) => risk);

  const predictionFormats = [
    ['a number', (risk) => risk],
    ['two classes', (risk) => [1 - risk, risk]],
    ['fields', (risk) => ({ label: 0, risk }), { output: 'risk' }],
  ];
  for (const [description, formatPrediction, options] of predictionFormats) {
    it(`may return ${description} for each record`, async () => {
      assertClose(
        await predictRisks(
          await startModelServer(createAgeResponder(formatPrediction), { ...options, batch_size: 25 }),
        ),
        expectedRisks,
      );
      assert.deepEqual(
        requests.map(({ body }) => body.dataframe_split.data.length),
        [25, 25, 10],
      );
    });
  }

  it('is sent the hourly grid as a tensor, with its parameters', async () => {
    const options = { input: 'grid', params: { method: 'proba' } };
    await predictRisks(
      await startModelServer(({ inputs }) => ({ predictions: inputs.map(() => 0.5) }), options),
      timeSeriesBatch,
    );
    const inputs = vitals.map((hours) => hours.map((values) => [...values, 1, 1]));
    assert.deepEqual(requests[0].body, { inputs, params: options.params });
  });

  it('waits for the Retry-After interval', async () => {
    const busyResponse = { status: 429, headers: { 'retry-after': '1' } };
    assertClose(
      await predictRisks(
        await startModelServer((body, requestNumber) =>
          requestNumber === 1 ? busyResponse : respondWithRisk(body),
        ),
      ),
      expectedRisks,
    );
    assert.ok(requests[1].time - requests[0].time >= 990);
  });

  it('shares one rate limit among all callers', async () => {
    const entry = await startModelServer(respondWithRisk, { requests_per_second: 20, batch_size: 20 });
    const start = performance.now();
    await Promise.all([predictRisks(entry), predictRisks(entry)]);
    assert.ok(requests[5].time - start >= 6 * 49);
  });

  const failureCases = [
    ['stays busy', () => ({ status: 503 }), { retries: 1 }, /returned status 503, on attempt 2/, 2],
    [
      'sends a Retry-After of one hour',
      () => ({ status: 503, headers: { 'retry-after': '3600' } }),
      {},
      /on attempt 1/,
      1,
    ],
    ['hangs', () => undefined, { retries: 0, timeout: 0.5 }, /timed out after 0.5 s/, 1],
    [
      'redirects',
      () => ({ status: 307, headers: { location: '/moved' } }),
      {},
      /Redirects are not followed/,
      1,
    ],
    [
      'rejects the rows',
      (body) => ({ status: 400, body }),
      {},
      /^The model's server returned status 400\. Check[^\d]+$/,
      1,
    ],
  ];
  for (const [description, createResponse, options, message, expectedRequestCount] of failureCases) {
    it(`is rejected if it ${description}`, async () => {
      await assertInputError(predictRisks(await startModelServer(createResponse, options)), message);
      assert.equal(requests.length, expectedRequestCount);
    });
  }

  it('is sent a token from the environment, which no message quotes', async () => {
    const entry = await startModelServer(respondWithRisk, { token_env: 'TEST_MODEL_TOKEN' });
    await assertInputError(predictRisks(entry), /is not set/);
    process.env.TEST_MODEL_TOKEN = 'planted\ntoken';
    await assertInputError(predictRisks(entry), /^(?!.*planted)/s);
    process.env.TEST_MODEL_TOKEN = 'planted';
    await predictRisks(entry).finally(() => delete process.env.TEST_MODEL_TOKEN);
    assert.deepEqual(
      requests.map(({ headers }) => headers.authorization),
      ['Bearer planted'],
    );
    assert.ok(
      !importers.get('http').options.safeParse({ threshold: 0.5, url: entry.url.replace('//', '//me:pw@') })
        .success,
    );
  });

  it('is not opened unencrypted on another machine', () =>
    assertInputError(
      withModel({ kind: 'http', url: 'http://model.invalid/invocations' }, referenceBatch, () => undefined),
      /unencrypted/,
    ));
});
