import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { assertClose, createTempDirectory, readFixture } from '../support/helpers.ts';
import {
  admissionsBatch,
  assertInputError,
  getModelFixturePath,
  NUMERIC_COLUMNS,
  predictRisks,
  referenceBatch,
  timeSeriesBatch,
  withModel,
} from './support.ts';

describe('an XGBoost model', () => {
  const createXgboostEntry = (name, options) => ({
    kind: 'xgboost',
    path: getModelFixturePath(`xgboost-${name}.json`),
    ...options,
  });
  const codes = { ward: { surgical: 0, oncology: 1, medical: 2 } };
  const columns = ['nodes', 'age', 'size_mm', 'grade', 'albumin'];

  for (const version of [1, 2, 3]) {
    // From 3.1 the file lists its categories.
    const categorical = version < 3 ? { codes } : {};
    const options = { partition: categorical, 'one-hot': categorical, stopped: { columns } };
    for (const [name, risks] of Object.entries(readFixture(`imported/xgboost-${version}-risks.json`))) {
      it(`gives the risks of version ${version}: ${name}`, async () =>
        assertClose(
          await predictRisks(createXgboostEntry(`${version}-${name}`, options[name])),
          risks,
          1e-5,
        ));
    }
  }

  it('treats `missing_marker` as missing, and requires it when `missing` holds a number', async () => {
    const { margin } = readFixture('imported/xgboost-3-risks.json');
    const predictWithMarker = (missing_marker) =>
      predictRisks(createXgboostEntry('3-margin', { missing: 999, missing_marker }));
    assertClose(await predictWithMarker(999), margin, 1e-5);
    assert.notDeepEqual(await predictWithMarker(null), await predictWithMarker(999));
    await assertInputError(predictWithMarker(undefined), /missing_marker: 999/);
    await assertInputError(
      predictRisks(createXgboostEntry('3-margin', { missing: { albumin: 999 } })),
      /missing_marker: 999/,
    );
  });

  it('gives a raw margin as points', async () => {
    const { margin } = readFixture('imported/xgboost-3-risks.json');
    const points = await predictRisks(createXgboostEntry('3-margin', { scale: 'points' }));
    assertClose(
      points.map((logit) => 1 / (1 + Math.exp(-logit))),
      margin,
      1e-5,
    );
  });

  it('never guesses the codes of categories', () =>
    assertInputError(predictRisks(createXgboostEntry('2-partition')), /`ward` as categories/));

  it('rejects columns in the wrong order, with names and without', async () => {
    const swappedOptions = { columns: ['age', 'nodes', ...columns.slice(2)] };
    await assertInputError(predictRisks(createXgboostEntry('3-dart', swappedOptions)), /another order/);
    const checkOrder = (_, scorer) => scorer.checkColumnOrder(admissionsBatch);
    const jsonWithoutNames = readFileSync(getModelFixturePath('xgboost-3-margin.json'), 'utf8').replace(
      'feature_names',
      'note',
    );
    const entry = {
      kind: 'xgboost',
      path: join(createTempDirectory({ 'model.json': jsonWithoutNames }), 'model.json'),
    };
    await withModel({ ...entry, columns }, admissionsBatch, checkOrder);
    await assertInputError(
      withModel({ ...entry, ...swappedOptions }, admissionsBatch, checkOrder),
      /wrong order/,
    );
  });

  it('requires `rounds` if the file does not determine them', async () => {
    const jsonWithoutWrapper = readFileSync(getModelFixturePath('xgboost-3-stopped.json'), 'utf8').replace(
      'scikit_learn',
      'note',
    );
    const entry = {
      kind: 'xgboost',
      path: join(createTempDirectory({ 'model.json': jsonWithoutWrapper }), 'model.json'),
      columns,
    };
    await assertInputError(predictRisks(entry), /rounds: best/);
    assert.notDeepEqual(
      await predictRisks({ ...entry, rounds: 'all' }),
      await predictRisks({ ...entry, rounds: 'best' }),
    );
  });

  it('rejects a file in another format', () =>
    assertInputError(
      predictRisks({ kind: 'xgboost', path: getModelFixturePath('scaling.json') }),
      /save_model/,
    ));
});

describe('a TensorFlow.js model', () => {
  const expected = readFixture('imported/keras-risks.json');
  const models = {
    dense: [{ scaling: getModelFixturePath('scaling.json') }, referenceBatch],
    lstm: [{ input: 'grid', columns: ['heart-rate', 'systolic-pressure'] }, timeSeriesBatch],
  };
  for (const [name, [options, batch]] of Object.entries(models)) {
    it(`gives Keras's risks and gradients: ${name}`, () =>
      withModel(
        { kind: 'tfjs', path: getModelFixturePath(`keras-${name}.json`), ...options },
        batch,
        async (predictor) => {
          const { encoder, model } = predictor.internals;
          const features = encoder.encode(batch);
          assertClose((await predictor.predict(batch)).risk, expected[name].risks, 1e-5);
          assertClose(model.predictProba(features), expected[name].risks, 1e-5);
          assertClose(model.gradients(features).row(1), expected[name].gradient, 1e-6);
          assert.equal(model.activations(features).units, { dense: 5, lstm: 3 }[name]);
        },
      ));
  }

  it('rejects missing values, the wrong shape and a file in another format', async () => {
    const dense = { kind: 'tfjs', path: getModelFixturePath('keras-dense.json') };
    await assertInputError(
      predictRisks({ ...dense, columns: NUMERIC_COLUMNS.with(0, 'albumin') }),
      /missing values/,
    );
    await assertInputError(predictRisks({ ...dense, columns: ['age'] }), /takes \[4\].*receives \[1\]/);
    await assertInputError(
      predictRisks({ ...dense, path: getModelFixturePath('scaling.json') }),
      /layers model/,
    );
  });
});
