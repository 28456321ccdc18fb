import assert from 'node:assert/strict';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { json } from 'node:stream/consumers';
import { assertInputError, createTableBatch, predictRisks } from './support.ts';

const batch = createTableBatch([
  { age: '25', sex: 'F' },
  { age: '75', sex: '' },
]);

/** Scores `batch` against a loopback server that answers with `createResponse`, and returns the request bodies too. */
async function scoreOverHttp(options, createResponse) {
  const requests = [];
  const server = createServer(async (request, response) => {
    requests.push(await json(request));
    response.end(JSON.stringify(createResponse(requests.at(-1))));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  try {
    const url = `http://127.0.0.1:${server.address().port}/infer`;
    return { risks: [...(await predictRisks({ kind: 'http', url, ...options }, batch))], requests };
  } finally {
    server.close().closeAllConnections();
  }
}

describe('an HTTP request template', () => {
  it('sends a batch, and follows `score_path` through a list', async () => {
    const { risks, requests } = await scoreOverHttp(
      { request: { site: 'a', patients: '{{records}}' }, score_path: '$.results[*].risk' },
      ({ patients }) => ({ results: patients.map(({ age }) => ({ age, risk: age / 100 })) }),
    );
    assert.deepEqual(requests, [
      {
        site: 'a',
        patients: [
          { age: 25, sex: 'F' },
          { age: 75, sex: null },
        ],
      },
    ]);
    assert.deepEqual(risks, [0.25, 0.75]);
  });

  it('sends one record per request if it names fields', async () => {
    const { risks, requests } = await scoreOverHttp(
      { request: { patient: { years: '{{record.age}}' } }, score_path: 'data.classes' },
      ({ patient: { years } }) => ({ data: { classes: [1 - years / 100, years / 100] } }),
    );
    assert.deepEqual(requests, [{ patient: { years: 25 } }, { patient: { years: 75 } }]);
    assert.deepEqual(risks, [0.25, 0.75]);
  });

  it('rejects an invalid placeholder, a template without records and a wrong path', async () => {
    for (const [options, message] of [
      [{ request: { text: 'age {{record.age}}' } }, /invalid placeholder/],
      [{ request: { names: '{{columns}}' } }, /either a batch/],
      [{ request: '{{rows}}', score_path: 'risk' }, /no "risk"/],
    ])
      await assertInputError(
        scoreOverHttp(options, () => ({ scores: [0.1, 0.2] })),
        message,
      );
  });
});

describe("KServe's V2 protocol", () => {
  const createResponse = () => ({
    outputs: [
      { name: 'predict', shape: [2, 1], datatype: 'INT64', data: [0, 1] },
      { name: 'predict_proba', shape: [2, 2], datatype: 'FP64', data: [0.75, 0.25, 0.125, 0.875] },
    ],
  });
  const options = { payload: 'kserve-v2', output: 'predict_proba', codes: { sex: { F: 1 } } };

  it('sends one row-major tensor, and reshapes the output', async () => {
    const { risks, requests } = await scoreOverHttp(options, createResponse);
    const inputs = [{ name: 'input-0', shape: [2, 2], datatype: 'FP64', data: [25, 1, 75, null] }];
    assert.deepEqual(requests, [{ inputs, outputs: [{ name: 'predict_proba' }] }]);
    assert.deepEqual(risks, [0.25, 0.875]);
  });

  it('sends a typed tensor for each column', async () => {
    const { requests } = await scoreOverHttp(
      { ...options, payload: 'kserve-v2-columns', codes: {} },
      createResponse,
    );
    assert.deepEqual(
      requests[0].inputs.map(({ name, datatype, data }) => [name, datatype, data]),
      [
        ['age', 'FP64', [25, 75]],
        ['sex', 'BYTES', ['F', null]],
      ],
    );
  });

  it('rejects text in a single tensor, an ambiguous output and a wrong shape', async () => {
    await assertInputError(scoreOverHttp({ ...options, codes: {} }, createResponse), /`sex` is text/);
    await assertInputError(scoreOverHttp({ ...options, output: undefined }, createResponse), /Set `output`/);
    await assertInputError(scoreOverHttp({ ...options, batch_size: 1 }, createResponse), /first axis/);
  });
});
