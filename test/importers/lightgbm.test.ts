import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { createModelInputs } from '#lib/importers/inputs.ts';
import { createTempDirectory, readFixture } from '../support/helpers.ts';
import {
  admissionRows,
  assertInputError,
  createTableBatch,
  getModelFixturePath,
  predictRisks,
} from './support.ts';

const expectedRisksByModel = readFixture('imported/lightgbm-risks.json');
const readModelText = (name) => readFileSync(getModelFixturePath(`lightgbm-${name}.txt`), 'utf8');
const createEntry = (text, options) => ({
  kind: 'lightgbm',
  path: join(createTempDirectory({ 'model.txt': text }), 'model.txt'),
  ...options,
});

function assertRisksMatch(risks, expectedRisks) {
  assert.equal(risks.length, expectedRisks.length);
  const maxError = Math.max(...expectedRisks.map((risk, row) => Math.abs(risk - risks[row])));
  assert.ok(maxError < 1e-7, `The largest error is ${maxError}.`);
}

describe('a LightGBM model', () => {
  for (const [name, expectedRisks] of Object.entries(expectedRisksByModel))
    it(`reproduces LightGBM's risks: ${name}`, async () => {
      const options = name === 'multiclass' ? { event_class: 2 } : {};
      assertRisksMatch(await predictRisks(createEntry(readModelText(name), options)), expectedRisks);
    });

  it('is read with a byte-order mark and CRLF line endings', async () => {
    const text = `\ufeff${readModelText('pandas').replaceAll('\n', '\r\n')}`;
    assertRisksMatch(await predictRisks(createEntry(text)), expectedRisksByModel.pandas);
  });

  it('compares in double precision, and sends a value equal to the threshold left', async () => {
    const header =
      'tree\nnum_tree_per_iteration=1\nobjective=regression\nfeature_names=body_temp\nfeature_infos=[35:41]';
    const tree =
      'split_feature=0\nthreshold=37.1\ndecision_type=2\nleft_child=-1\nright_child=-2\nleaf_value=0.25 0.75';
    const entry = createEntry(`${header}\n\nTree=0\n${tree}\n\nend of trees\n\npandas_categorical:null\n`);
    const batch = createTableBatch(['37.1', '37.10000000001', ''].map((cell) => ({ 'body temp': cell })));
    assert.deepEqual([...(await predictRisks(entry, batch))], [0.25, 0.75, 0.25]);
  });

  it('is rejected if it is truncated, linear, or has an unsupported objective', async () => {
    const text = readModelText('pandas');
    for (const [modifiedText, message] of [
      [text.slice(0, text.indexOf('Tree=3')), /not a complete/],
      [text.slice(0, text.indexOf('[boosting')), /not a complete/],
      [text.replace('is_linear=0', 'is_linear=1'), /linear trees/],
      [text.replace('objective=binary sigmoid:1', 'objective=poisson'), /"poisson" is not supported/],
    ])
      await assertInputError(predictRisks(createEntry(modifiedText)), message);
  });

  it('asks for `codes` if the cohort spells every category of a column differently', async () => {
    const batch = createTableBatch(
      admissionRows.slice(0, 60).map((row) => ({ ...row, sex: { F: 'female', M: 'male' }[row.sex] })),
    );
    const text = readModelText('pandas');
    await assertInputError(predictRisks(createEntry(text), batch), /In `codes`/);
    const entry = createEntry(text, { codes: { sex: { female: 0, male: 1 } } });
    assertRisksMatch(await predictRisks(entry, batch), expectedRisksByModel.pandas);
  });
});

describe('one-hot inputs', () => {
  const batch = createTableBatch(
    ['ICU', 'day unit', '', 'medical'].map((ward, row) => ({ ward, hr: `${row}` })),
  );
  const readInputs = async (columns, options) =>
    (await createModelInputs(batch.layout, { codes: {}, columns, ...options }))
      .readFrame(batch)
      .columns.map(({ values }) => values.join(''));

  it('are derived from their column, after any imputation', async () => {
    const columns = ['ward_ICU', 'cat__ward_day_unit', 'ward_medical', 'ward_nan', 'ward_surgical'];
    assert.deepEqual(await readInputs(columns), ['1000', '0100', '0001', '0010', '0000']);
    assert.deepEqual(await readInputs(['ward_ICU', 'ward_nan'], { missing: { ward: 'ICU' } }), [
      '1010',
      '0000',
    ]);
  });

  it('are rejected if they could be another spelling or another column', async () => {
    await assertInputError(readInputs(['ward_ICU', 'ward_Medicine']), /`ward_Medicine`.*spelling/);
    await assertInputError(readInputs(['hr_1', 'hr_2']), /`hr_1`.*type: category/);
    await assertInputError(readInputs(['num__hr']), /does not have/);
    assert.deepEqual(await readInputs(['ward_ICU', 'ward_Medicine'], { unmeasured: ['ward_Medicine'] }), [
      '1000',
      '0000',
    ]);
  });
});
