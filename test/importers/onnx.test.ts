import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { importers } from '#lib/importers/index.ts';
import { InputPath } from '#lib/storage/input-path.ts';
import { assertClose, createTempDirectory } from '../support/helpers.ts';
import {
  admissionRows,
  admissionsBatch,
  assertInputError,
  createTableBatch,
  expectedRisks,
  getModelFixturePath,
  NUMERIC_COLUMNS,
  predictRisks,
  referenceBatch,
  timeSeriesBatch,
  withModel,
} from './support.ts';

const createOnnxEntry = (name, options) => ({
  kind: 'onnx',
  path: getModelFixturePath(`${name}.onnx`),
  ...options,
});
const optionsWithMissing = { columns: [...NUMERIC_COLUMNS, 'albumin'] };
const torchOptions = { scale: 'logit', scaling: getModelFixturePath('scaling.json') };
const gridOptions = { scale: 'logit', input: 'grid', columns: ['heart-rate', 'systolic-pressure'] };

describe('an ONNX model', () => {
  const exports = [
    ['logistic', "scikit-learn's default ZipMap"],
    ['forest', 'text labels, of which the event is the first'],
    ['boosted', 'no ZipMap'],
    ['doubles', 'doubles'],
    ['pipeline', 'an input for each column: text, integers and floats with missing values'],
    ['xgboost', "XGBoost's trees", optionsWithMissing],
    ['lightgbm', "LightGBM's trees", optionsWithMissing],
    ['torch-logit', 'a logit at a fixed batch of 1', torchOptions],
    ['torch-softmax', 'two logits at a fixed batch of 8, and weights in a second file', torchOptions],
    ['lstm', 'a sequence', gridOptions, timeSeriesBatch],
    ['lstm-time-major', 'a time-major input, and a logit per time step', gridOptions, timeSeriesBatch],
  ];
  for (const [name, description, options, batch] of exports) {
    it(`gives the original's risks with ${description}`, async () =>
      assertClose(await predictRisks(createOnnxEntry(name, options), batch), expectedRisks[name], 1e-5));
  }

  it('receives single records if its batch axis is dynamic but batches fail', async () =>
    assertClose(
      await predictRisks(createOnnxEntry('torch-traced', torchOptions)),
      expectedRisks['torch-logit'],
      1e-5,
    ));

  it('gives the risk of class 0 where that is the event', async () => {
    for (const [name, options] of [
      ['logistic'],
      ['torch-logit', torchOptions],
      ['torch-softmax', torchOptions],
    ]) {
      const complementRisks = expectedRisks[name].map((risk) => 1 - risk);
      assertClose(
        await predictRisks(createOnnxEntry(name, { ...options, event_class: 0 })),
        complementRisks,
        1e-5,
      );
    }
  });

  it("receives values in the user's unit", async () => {
    const featureIndex = referenceBatch.layout.staticFeatures.findIndex(({ name }) => name === 'size_mm');
    const source = { unit: 'odd', scale: 5 / 9, offset: -160 / 9 };
    const layout = {
      ...referenceBatch.layout,
      staticFeatures: referenceBatch.layout.staticFeatures.with(featureIndex, {
        name: 'size_mm',
        input: true,
        source,
      }),
    };
    const records = referenceBatch.records.map(({ series, staticFeatures }) => ({
      series,
      staticFeatures: staticFeatures.with(
        featureIndex,
        staticFeatures[featureIndex] * source.scale + source.offset,
      ),
    }));
    assertClose(
      await predictRisks(createOnnxEntry('forest'), { layout, records }),
      expectedRisks.forest,
      1e-5,
    );
  });

  it('takes categories as the codes that the study gives, and never guesses them', async () => {
    const categoricalBatch = createTableBatch(
      admissionRows.slice(0, 60).map((row) => ({ ...row, grade: 'I'.repeat(row.grade) })),
      NUMERIC_COLUMNS,
    );
    assertClose(
      await predictRisks(
        createOnnxEntry('logistic', { codes: { grade: { I: 1, II: 2, III: 3 } } }),
        categoricalBatch,
      ),
      expectedRisks.logistic,
      1e-5,
    );
    await assertInputError(
      predictRisks(createOnnxEntry('logistic'), categoricalBatch),
      /takes a number for `grade`.*codes/,
    );
    await assertInputError(
      predictRisks(createOnnxEntry('logistic', { codes: { grade: { I: 1 } } }), categoricalBatch),
      /takes a number for `grade`/,
    );
  });

  it('passes validation with a string input, unless no value is among its categories', async () => {
    const checkOrder = (_, scorer) => scorer.checkColumnOrder(admissionsBatch);
    await withModel(createOnnxEntry('pipeline'), admissionsBatch, checkOrder);
    const codes = { ward: { medical: 0, oncology: 1, surgical: 2 } };
    await assertInputError(
      withModel(createOnnxEntry('pipeline', { codes }), admissionsBatch, checkOrder),
      /`ward` as text/,
    );
  });

  it('lists its external weight file, so that a change to it is detected', async () => {
    const path = new InputPath(getModelFixturePath('torch-softmax.onnx'));
    assert.deepEqual(await importers.get('onnx').listFiles({ path }), [
      getModelFixturePath('torch-softmax.onnx.data'),
    ]);
  });

  it('is rejected with any other permutation of its columns', async () => {
    const listPermutations = (rest) =>
      rest.length
        ? rest.flatMap((first) =>
            listPermutations(rest.filter((other) => other !== first)).map((order) => [first, ...order]),
          )
        : [[]];
    const accepted = { logistic: [], boosted: [] };
    for (const name of Object.keys(accepted)) {
      for (const columns of listPermutations(NUMERIC_COLUMNS)) {
        await withModel(createOnnxEntry(name, { columns }), admissionsBatch, (_, scorer) =>
          scorer.checkColumnOrder(admissionsBatch),
        ).then(
          () => accepted[name].push(columns),
          (error) => assert.match(error.message, /wrong order/),
        );
      }
    }
    assert.deepEqual(accepted, { logistic: [NUMERIC_COLUMNS], boosted: [NUMERIC_COLUMNS] });
  });

  const truncatedPath = join(
    createTempDirectory({
      'truncated.onnx': readFileSync(getModelFixturePath('forest.onnx')).subarray(0, 900),
    }),
    'truncated.onnx',
  );
  const invalidCases = [
    ['too few columns', createOnnxEntry('logistic', { columns: ['age'] }), /takes 4 columns, but receives 1/],
    [
      'an unknown column',
      createOnnxEntry('logistic', { columns: ['age', 'size', 'nodes', 'grade'] }),
      /`size`.*(Did you mean "|Choose from: .*)size_mm/,
    ],
    [
      'named inputs in another order',
      createOnnxEntry('pipeline', { columns: ['sex', 'ward', ...optionsWithMissing.columns] }),
      /another order/,
    ],
    [
      'logits declared as probabilities',
      createOnnxEntry('torch-logit', { ...torchOptions, scale: 'probability' }),
      /outside 0 to 1/,
    ],
    [
      'two logits declared as probabilities',
      createOnnxEntry('torch-softmax', { ...torchOptions, scale: 'probability' }),
      /do not add up/,
    ],
    [
      'a missing value that gives NaN',
      createOnnxEntry('logistic', { columns: ['age', 'albumin', 'nodes', 'grade'] }),
      /NaN.*`missing`/,
    ],
    ['an unknown class', createOnnxEntry('forest', { event_class: 'Died' }), /classes \(Dead, Living\)/],
    ['an unknown output', createOnnxEntry('logistic', { output: 'risk' }), /output_probability/],
    ['a sequence model given a table', createOnnxEntry('lstm'), /input: grid/],
    ['a truncated file', { kind: 'onnx', path: truncatedPath }, /not an ONNX model/],
  ];
  for (const [description, entry, message] of invalidCases)
    it(`rejects ${description}`, () => assertInputError(predictRisks(entry), message));

  it('requires `event_class` if the cohort codes the event as 0', () =>
    assertInputError(
      predictRisks(createOnnxEntry('logistic'), { ...referenceBatch, eventLabel: '0' }),
      /event_class/,
    ));
});
