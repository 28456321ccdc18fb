import { once } from 'node:events';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { json } from 'node:stream/consumers';
import { createCaseFormat } from '#lib/importers/case-rows.ts';
import { importers, importModel } from '#lib/importers/index.ts';
import { predictorChecks } from '#lib/learners/conformance/predictor-checks.ts';
import { createTempDirectory } from '../support/helpers.ts';
import { createCommandModel, getModelFixturePath, referenceBatch, timeSeriesBatch } from './support.ts';

describe('conformance of imported kinds', () => {
  const server = createServer(async (request, response) =>
    response.end(JSON.stringify((await json(request)).dataframe_split.data.map(([age]) => age / 100))),
  );
  before(() => once(server.listen(0, '127.0.0.1'), 'listening'));
  after(() => server.close().closeAllConnections());

  async function writeScoresFile() {
    const cases = (await createCaseFormat(timeSeriesBatch.layout, { codes: {} })).describeCases(
      timeSeriesBatch,
    );
    const lines = cases.map(({ id, getRows }) => `${id},${getRows()[0][1] / 200}\n`);
    return join(createTempDirectory({ 'scores.csv': `case_id,score\n${lines.join('')}` }), 'scores.csv');
  }
  const casesByKind = {
    onnx: [() => ({ path: getModelFixturePath('pipeline.onnx') })],
    xgboost: [() => ({ path: getModelFixturePath('xgboost-3-partition.json') })],
    lightgbm: [() => ({ path: getModelFixturePath('lightgbm-pandas.txt') })],
    tfjs: [
      () => ({ path: getModelFixturePath('keras-dense.json'), scaling: getModelFixturePath('scaling.json') }),
    ],
    formula: [() => ({ equation: 'age / 50 - (sex == "F")', scale: 'logit' })],
    news2: [() => ({}), timeSeriesBatch],
    command: [() => createCommandModel('say(data.map(([age]) => age / 100))')],
    http: [() => ({ url: `http://127.0.0.1:${server.address().port}/invocations` })],
    column: [() => ({ column: 'age', scale: 'points' })],
    scores: [async () => ({ path: await writeScoresFile() }), timeSeriesBatch],
  };

  // A `score-log` holds past scores and cannot score a record.
  for (const kind of importers.listNames().filter((name) => name !== 'score-log')) {
    const [createEntry, batch = referenceBatch] = casesByKind[kind];
    const openPredictor = async () =>
      importModel(
        { kind, threshold: 0.3, ...(await createEntry()) },
        { layout: batch.layout, eventLabel: 'Dead' },
      );
    describe(kind, () => {
      for (const { name, run } of predictorChecks({ open: openPredictor, batch })) it(name, run);
    });
  }
});
