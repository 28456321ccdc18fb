import assert from 'node:assert/strict';
import { join } from 'node:path';
import { checkAssumedEventClass } from '#lib/importers/event-class.ts';
import { assertClose, createTempDirectory, readFixture } from '../support/helpers.ts';
import { assertInputError, createTableBatch, predictRisks, withModel } from './support.ts';

const writeModelFile = (name, content) => join(createTempDirectory({ [name]: content }), name);

describe("an ONNX model's outputs", () => {
  const { rows, exports } = readFixture('imported/onnx-exports.json');
  const batch = createTableBatch(rows.map(([a, b]) => ({ a, b })));
  const predictCheckedRisks = (name, { eventLabel, ...options } = {}) =>
    withModel(
      {
        kind: 'onnx',
        path: writeModelFile('model.onnx', Buffer.from(exports[name].model, 'base64')),
        ...options,
      },
      { ...batch, eventLabel },
      async (predictor, scorer) => {
        const { risk } = await predictor.predict(batch);
        await scorer.checkOutputs(batch);
        return risk;
      },
    );

  const readableCases = [
    ['initializer-labels'],
    ['initializer-labels', { event_class: 'Dead', eventLabel: '1' }],
    ['integer-labels', { eventLabel: '2' }],
    ['class-columns'],
    ['class-columns', { output: 'sDead' }],
    ['class-labels-output'],
    ['one-vs-rest'],
    ['no-labels', { event_class: 0 }],
    ['raw-linear', { scale: 'logit' }],
    ['raw-trees', { scale: 'logit' }],
    ['raw-sgd', { scale: 'logit' }],
    ['raw-discriminant', { scale: 'logit' }],
    ['svm-margin', { scale: 'points' }],
    ['metadata-labels', { scale: 'logit' }],
    ['computed-labels', { scale: 'logit', event_class: 0 }],
    ['opposite-logits', { scale: 'logit' }],
  ];
  for (const [name, options = {}] of readableCases)
    it(`match the original for ${name} with ${JSON.stringify(options)}`, async () =>
      assertClose(await predictCheckedRisks(name, options), exports[name].expected, 1e-5));

  const rejectedCases = [
    ['contradictory-labels', { scale: 'logit' }, /contradicts the model's own labels/],
    ['computed-labels', { scale: 'logit' }, /own labels.*`event_class`/],
    ['discriminant', {}, /doubles the log odds.*raw_scores=True/],
    ['raw-one-vs-rest', { scale: 'logit' }, /does not say how they become probabilities/],
    ['one-vs-rest', { scale: 'logit' }, /Remove `scale: logit`/],
    ['initializer-labels', { eventLabel: '1' }, /`event_class`.*\(Dead, Living\)/],
  ];
  for (const [name, options, message] of rejectedCases)
    it(`are rejected for ${name} with ${JSON.stringify(options)}`, () =>
      assertInputError(predictCheckedRisks(name, options), message));
});

describe('an assumed event class', () => {
  const outcomes = Array.from({ length: 100 }, (_, index) => Number(index >= 70));

  it('is rejected only if the scores are significantly lower in records with the event', () => {
    assert.throws(
      () =>
        checkAssumedEventClass(
          Float64Array.from(outcomes, (_, index) => -index),
          outcomes,
        ),
      /event_class: 0/,
    );
    checkAssumedEventClass(
      Float64Array.from(outcomes, (_, index) => index),
      outcomes,
    );
    checkAssumedEventClass(
      Float64Array.from(outcomes, (_, index) => -(index % 11)),
      outcomes,
    );
  });
});

describe('extreme logits', () => {
  it('keep their order as risks', async () => {
    const logits = [-5000, -900, -800, -40, 0, 19.9, 20.1, 37, 60, 60.001, 61, 900];
    const risks = await predictRisks(
      { kind: 'formula', scale: 'logit', equation: 'output' },
      createTableBatch(logits.map((output) => ({ output }))),
    );
    assert.ok(risks.every((risk, index) => risk > (risks[index - 1] ?? 0) && risk < 1));
    assertClose(
      risks,
      logits.map((logit) => 1 / (1 + Math.exp(-logit))),
      3e-9,
    );
  });
});

describe("XGBoost's categories outside ASCII", () => {
  function predictWardRisks(version, language, options) {
    const { wards, model, risks } = readFixture(`imported/xgboost-unicode-${version}.json`)[language];
    const entry = { kind: 'xgboost', path: writeModelFile('model.json', JSON.stringify(model)), ...options };
    return predictRisks(entry, createTableBatch(wards.map((ward) => ({ ward })))).then((actual) =>
      assertClose(actual, risks, 1e-6),
    );
  }

  for (const [version, language] of [
    ['3.1', 'french'],
    ['3.4', 'french'],
    ['3.4', 'japanese'],
  ])
    it(`are read from version ${version} in ${language}`, () => predictWardRisks(version, language));

  it('require `codes` if version 3.1 stored no byte of one', async () => {
    await assertInputError(predictWardRisks('3.1', 'japanese'), /`ward`.*codes/);
    await predictWardRisks('3.1', 'japanese', { codes: { ward: { 内科: 0, 外科: 1, 産科: 2 } } });
  });
});
