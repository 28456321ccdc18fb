import assert from 'node:assert/strict';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { csvFormatRows, csvParse } from 'd3-dsv';
import { guardFile } from '#lib/learners/guard.ts';
import { createRandomStream } from '#lib/statistics/random.ts';
import { predictFile } from '#lib/study/predict.ts';
import { runCrashcart, runStudyCommand } from '../support/cli.ts';
import { assertClose } from '../support/helpers.ts';
import { createRange } from './support.ts';

// Temperatures are in °F, and an unknown age is −1: `predict` must apply both settings from the saved model.
const random = createRandomStream('campaign');
const [stays, vitals] = [[], []];
for (const stay of createRange(0, 300)) {
  const [severity, age] = [random.normal(), 40 + random.integer(50)];
  const died = random.uniform() < 1 / (1 + Math.exp(2 - 2 * severity - (age - 65) / 15));
  stays.push([`s${stay}`, stay % 9 ? age : -1, ['east', 'west'][stay % 2], +died]);
  for (const hour of [1, 3])
    vitals.push([`s${stay}`, hour, (99 + severity + random.normal() / 3).toFixed(1)]);
}
const files = {
  'stays.csv': csvFormatRows([['stay', 'years', 'ward', 'died'], ...stays]),
  'new.csv': csvFormatRows([
    ['ward', 'years', 'stay'],
    ...stays.map(([id, age, ward]) => [ward, age, id]).reverse(),
  ]),
  'vitals.csv': csvFormatRows([['stay', 'at', 'temp'], ...vitals]),
};
const cohort = {
  format: 'events',
  path: 'stays.csv',
  id: 'stay',
  outcome: { column: 'died' },
  measurements: { path: 'vitals.csv', time: 'at' },
  window: 4,
  features: ['temp', 'years', 'ward'],
  attributes: { temperature: 'temp' },
  columns: { temp: { unit: '°F' }, years: { missing: [-1] } },
};
const search = { grid: { c: [1e-6, 0.3] }, folds: 2 };
const models = [
  { kind: 'lasso', search, imbalance: 'smote', imputation: 'nearest' },
  { name: 'Direct', kind: 'lasso', c: 0.3, imbalance: 'smote', imputation: 'nearest' },
];

describe('a run with a search, and predictions from its models', () => {
  let run;
  let storedPredictions;
  const resolvePath = (file) => join(run.directory, file);
  const predictNew = (file, options) =>
    predictFile(run.out, resolvePath(file), {
      model: 'lasso',
      measurements: [resolvePath('vitals.csv')],
      ...options,
    });
  before(async () => {
    run = await runStudyCommand({ cohort, instances: 1, models }, { files });
    storedPredictions = await run.query("FROM predictions WHERE model = 'lasso' ORDER BY record");
  });

  it('records every candidate and trains with the best', async () => {
    const cvResults = await run.query('SELECT options, auroc, chosen FROM search_results ORDER BY auroc');
    assert.deepEqual(cvResults[0], { options: '{"c":0.000001}', auroc: 0.5, chosen: false });
    assert.ok(cvResults[1].chosen && cvResults[1].auroc > 0.75);
    assertClose(
      (await run.query("FROM predictions WHERE model = 'Direct' ORDER BY record")).map(({ score }) => score),
      storedPredictions.map(({ score }) => score),
      0,
    );
  });

  it('resamples the training rows, and reports only real records', async () => {
    assert.equal(storedPredictions.length, 300);
    const [{ excess }] = await run.query('SELECT avg(score) - avg(label) AS excess FROM predictions');
    assert.ok(excess > 0.05, 'Balanced classes should raise the uncalibrated scores.');
  });

  it("scores a file without outcomes exactly as the run did, with the study's units and codes", async () => {
    const args = ['predict', 'out', 'new.csv', '--model', 'Direct', '--measurements', 'vitals.csv'];
    const { status, stdout, stderr } = await runCrashcart(run.directory, ...args);
    assert.equal(status, 0, stderr);
    const [{ value: threshold }] = await run.query("FROM performance WHERE metric = 'threshold' LIMIT 1");
    const printed = new Map(csvParse(stdout).map((row) => [row.record, row]));
    for (const { record, score, risk } of storedPredictions) {
      const expected = {
        record,
        score: `${score}`,
        risk: `${risk}`,
        alert: `${risk >= threshold}`,
        warning: '',
        priority: `${risk}`,
      };
      assert.deepEqual(printed.get(record), expected);
    }
  });

  it('meets a target specificity although few patients have the event', async () => {
    const rows = createRange(0, 4000).map(
      (rowIndex) => `${rowIndex},${+(rowIndex > 3960 || rowIndex % 400 === 0)}`,
    );
    const study = {
      cohort: { format: 'table', path: 'rare.csv', outcome: { column: 'died' }, features: ['x'] },
      instances: 1,
      models: [{ kind: 'logistic', threshold: { specificity: 0.8 } }],
      evaluation: { resamples: 200 },
    };
    const { query } = await runStudyCommand(study, { files: { 'rare.csv': ['x,died', ...rows].join('\n') } });
    const [{ value }] = await query("FROM performance WHERE split = 'validation' AND metric = 'specificity'");
    assertClose(value, 0.8, 0.01);
  });

  it("scores a study's cohort", async () => {
    const { records } = await predictFile(join(run.out, 'models', 'lasso', '1'), resolvePath('study.json'));
    const risks = new Map(records.map(({ record, risk }) => [record, risk]));
    for (const { record, risk } of storedPredictions) assert.equal(risks.get(record), risk);
  });

  it("rejects a cohort whose window differs from the model's", async () => {
    const study = JSON.parse(readFileSync(resolvePath('study.json'), 'utf8'));
    writeFileSync(
      resolvePath('short.json'),
      JSON.stringify({ ...study, cohort: { ...study.cohort, window: 2 } }),
    );
    await assert.rejects(predictNew('short.json'), /has a window of 2/);
  });

  it('escapes formulas in ids, warns about unusable values, and overwrites no file', async () => {
    writeFileSync(resolvePath('odd.csv'), 'stay,years,ward\ns1,70,north\n=1+1,70,east\n');
    const args = ['predict', 'out/models/lasso', 'odd.csv', '--measurements', 'vitals.csv', '--out'];
    const { stderr } = await runCrashcart(run.directory, ...args, 'risks.csv');
    assert.match(stderr, /category not seen in training/);
    const [, unmeasured] = csvParse(readFileSync(resolvePath('risks.csv'), 'utf8'));
    assert.deepEqual([unmeasured.record, unmeasured.warning], ["'=1+1", 'No measurement in the window']);
    assert.equal((await runCrashcart(run.directory, ...args, 'odd.csv')).status, 2);
    assert.match(readFileSync(resolvePath('odd.csv'), 'utf8'), /^stay,years/);
  });

  it('explains each invalid request', async () => {
    writeFileSync(resolvePath('short.csv'), 'stay,ward\ns1,east\n');
    const assertRejected = (promise, message) => assert.rejects(promise, { name: 'InputError', message });
    await assertRejected(predictNew('short.csv'), /years/);
    await assertRejected(predictNew('new.csv', { model: undefined }), /Several models match/);
    await assertRejected(predictNew('new.csv', { instance: 2 }), /No model matches/);
    await assertRejected(predictNew('new.csv', { measurements: [] }), /--measurements/);
    const rules = [{ terms: [{ attribute: 'lactate', variable: 'lactate' }], resolution: 1, zones: [] }];
    await guardFile.write(join(run.out, 'models', 'lasso', '1'), { readings: 1, rules });
    await assertRejected(predictNew('new.csv'), /repair reads lactate/);
    await assertRejected(
      predictFile(resolvePath('nowhere'), resolvePath('new.csv')),
      /holds no trained model/,
    );
  });
});
