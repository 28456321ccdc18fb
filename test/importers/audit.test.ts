// Complete audits, with each task executed in this process. tutorial.test.ts runs one through Temporal.
import assert from 'node:assert/strict';
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { mean } from 'd3-array';
import { csvParse } from 'd3-dsv';
import { computeAuroc } from '#lib/statistics/discrimination.ts';
import { parseStudy } from '#lib/study/load.ts';
import { queryResults } from '#lib/study/query.ts';
import { executeTask } from '../../activities/runtime/execute-task.ts';
import { publishResults } from '../../activities/runtime/publish-results.ts';
import { exportCases } from '../../client/cases.ts';
import { checkStudy } from '../../client/check.ts';
import { prepareRun } from '../../client/run.ts';
import { assertClose, createTempDirectory } from '../support/helpers.ts';
import {
  admissionRows,
  admissionsCohort,
  assertInputError,
  createCommandModel,
  expectedRisks,
  readModelFixtures,
} from './support.ts';

const directory = createTempDirectory({
  ...readModelFixtures('admissions.csv', 'reference.csv', 'logistic.onnx', 'boosted.onnx'),
  'divisor.txt': '100',
});
const getPath = (name) => join(directory, name);
const options = { workspace: getPath('workspace'), out: getPath('out') };
const createStudy = (settings) =>
  parseStudy(
    { name: 'test', cohort: admissionsCohort, evaluation: { resamples: 200 }, ...settings },
    directory,
  );
const checkModel = async (model) =>
  checkStudy(createStudy({ models: [{ threshold: 0.3, independent: true, ...model }] }), options);
const queryRows = async (sql) => (await queryResults(options.out, sql)).rows;

/** Executes the tasks that satisfy `shouldExecute`, and returns the keys of all tasks. */
async function executeTasks(study, shouldExecute = () => true) {
  const { workspace, run } = await prepareRun(study, options);
  for (const task of run.dag.tasks.filter(shouldExecute)) await executeTask(workspace, task);
  return {
    keys: run.dag.tasks.map(({ key }) => key),
    publish: () => publishResults(workspace, run, true),
  };
}

const vendorModel = {
  name: 'vendor',
  kind: 'onnx',
  path: 'logistic.onnx',
  threshold: 0.3,
  independent: true,
};
const formulaModel = {
  kind: 'formula',
  scale: 'logit',
  equation: '-4 + 0.04 * size_mm + 0.25 * nodes + age / 50',
  threshold: 0.3,
};
const scoresModel = {
  kind: 'scores',
  path: 'scores.csv',
  columns: ['size_mm', 'nodes', 'age'],
  scale: 'logit',
  threshold: 0.3,
  trained_until: '2023-06-30',
};
const pointsModel = {
  name: 'points',
  kind: 'formula',
  scale: 'points',
  equation: 'grade + 2 * (nodes > 3)',
  threshold: 4,
  independent: true,
};

const responsiveness = { suites: ['single'], seeds: { count: 12 } };

describe('an audit of imported models', () => {
  const study = createStudy({
    models: [
      { ...vendorModel, reference: { path: 'reference.csv' } },
      { ...formulaModel, trained_until: '2023-06-30' },
      scoresModel,
      pointsModel,
      { ...pointsModel, name: 'refitted', recalibrate: true },
    ],
    responsiveness,
    evaluation: {
      resamples: 200,
      compare: [
        ['formula', 'vendor'],
        ['points', 'vendor'],
      ],
    },
    policy: [
      { metric: 'auroc', min: 0.6 },
      { metric: 'calibration-slope', min: 0.5, model: 'points' },
      { metric: 'alert-rate', max: 0.9, model: 'vendor', subgroup: 'ward' },
      { metric: 'auroc', min: 0.5, model: 'vendor', subgroup: { sex: 'X' } },
      { metric: 'auroc', min: 0, model: 'vendor', minus: 'points' },
      { metric: 'critical-caught', min: 0, model: 'vendor', attribute: 'tumour-size', zone: 'each' },
      { metric: 'critical-caught', min: 0, model: 'vendor', subgroup: 'sex' },
      { metric: 'critical-caught', min: 0, model: 'vendor', attribute: 'heart-rate' },
      { metric: 'specificity', min: 0, scenario: 'retraining' },
      { metric: 'auroc', min: 0, repair: 'patients' },
    ],
  });
  const eligibleRows = admissionRows.filter(({ admitted }) => admitted > '2023-06-30');
  let scoreLines;

  before(async () => {
    await assertInputError(checkStudy(study, options), /crashcart cases/);
    await exportCases(study, { ...options, out: getPath('cases.csv') });
    scoreLines = csvParse(readFileSync(getPath('cases.csv'), 'utf8')).map(
      ({ case_id, size_mm, nodes, age }) => `${case_id},${-4 + 0.04 * size_mm + 0.25 * nodes + age / 50}`,
    );
    writeFileSync(getPath('scores.csv'), ['case_id,score', ...scoreLines.toReversed()].join('\n'));
    await (await executeTasks(study)).publish();
  });

  it('evaluates each model as instance 0, on every row that it was not trained on', async () => {
    const counts = await queryRows(
      "SELECT model, instance, split, count(*) AS n FROM predictions WHERE model IN ('vendor', 'formula') GROUP BY ALL ORDER BY ALL",
    );
    assert.deepEqual(counts, [
      { model: 'formula', instance: 0, split: 'test', n: eligibleRows.length },
      { model: 'vendor', instance: 0, split: 'test', n: 400 },
    ]);
    const predictions = await queryRows(
      "SELECT risk FROM predictions WHERE model = 'vendor' ORDER BY record LIMIT 60",
    );
    assertClose(
      predictions.map(({ risk }) => risk),
      expectedRisks.logistic,
      1e-5,
    );
    const baseRecords = await queryRows(
      "SELECT DISTINCT record FROM responsiveness_seeds WHERE model = 'formula'",
    );
    assert.ok(
      baseRecords.length > 0 &&
        baseRecords.every(({ record }) => eligibleRows.some(({ encounter }) => encounter === record)),
    );
    assert.deepEqual(await queryRows("SELECT reference_rows FROM imported_models WHERE model = 'vendor'"), [
      { reference_rows: 50 },
    ]);
  });

  it('produces the same results for external scores as for the equivalent formula', async () => {
    for (const table of [
      'predictions',
      'performance_intervals',
      'responsiveness',
      'subgroup_responsiveness',
    ]) {
      const [expected, actual] = await Promise.all(
        ['formula', 'scores'].map((model) =>
          queryRows(`SELECT * EXCLUDE model FROM ${table} WHERE model = '${model}'`),
        ),
      );
      assert.ok(expected.length > 0);
      assert.deepEqual(actual, expected);
    }
  });

  it('recalibrates only if `recalibrate` is set, on other rows, and alerts on the same records', async () => {
    const rows =
      await queryRows(`SELECT points.risk AS points, refitted.risk >= value AS alerts, refitted.risk, points.label
      FROM predictions points JOIN predictions refitted USING (record), performance
      WHERE points.model = 'points' AND refitted.model = 'refitted' AND performance.model = 'refitted' AND metric = 'threshold'`);
    assert.equal(rows.length, 340);
    assert.ok(rows.every(({ points, alerts }) => alerts === points >= 4));
    assertClose(
      mean(rows, ({ risk }) => risk),
      mean(rows, ({ label }) => label),
      0.1,
    );
    assert.deepEqual(
      await queryRows("SELECT value FROM performance WHERE model = 'points' AND metric = 'brier'"),
      [{ value: null }],
    );
  });

  it('measures subgroups, and compares models on their common rows', async () => {
    const scores = await queryRows(
      "SELECT score, label FROM predictions WHERE model = 'vendor' ORDER BY record",
    );
    const computeSubsetAuroc = (predicate) => {
      const subset = scores.filter((_, row) => predicate(admissionRows[row]));
      return [
        subset.length,
        computeAuroc(
          subset.map(({ score }) => score),
          subset.map(({ label }) => label),
        ),
      ];
    };
    const [ageBand] = await queryRows(
      "FROM subgroup_performance WHERE model = 'vendor' AND metric = 'auroc' AND subgroup = '65 to under 80'",
    );
    assertClose(
      [ageBand.records, ageBand.value],
      computeSubsetAuroc(({ age }) => age >= 65 && age < 80),
    );
    const [comparison] = await queryRows(
      "FROM comparisons WHERE model = 'formula' AND other = 'vendor' AND metric = 'auroc'",
    );
    assertClose(
      [comparison.records, comparison.other_value],
      computeSubsetAuroc((row) => eligibleRows.includes(row)),
    );
  });

  it('applies each rule to its scope, and fails a rule whose metric was not computed', async () => {
    const ruleResults = await queryRows('FROM policy');
    const getRuleResults = (rule) => ruleResults.filter((row) => row.rule === rule);
    const listOutcomes = (rule) => getRuleResults(rule).map(({ scope, passed }) => [scope, passed]);
    assert.deepEqual(
      getRuleResults(1).map(({ model, passed }) => passed && model),
      ['formula', 'points', 'refitted', 'scores', 'vendor'],
    );
    assert.deepEqual(
      listOutcomes(3).sort(),
      ['medical', 'oncology', 'surgical'].map((ward) => [`ward = ${ward}`, true]),
    );
    assert.deepEqual(listOutcomes(7).sort(), [
      ['sex = F', true],
      ['sex = M', true],
    ]);
    const [{ value }] = await queryRows(
      "FROM comparisons WHERE model = 'points' AND other = 'vendor' AND metric = 'auroc'",
    );
    assert.deepEqual([getRuleResults(5)[0].value, getRuleResults(5)[0].passed], [-value, true]);
    assert.ok(
      getRuleResults(6).length > 0 &&
        getRuleResults(6).every(({ scope, passed }) => passed && /tumour-size, zone = (?!all)/.test(scope)),
    );
    for (const [rule, reasonPattern] of [
      [2, /points/],
      [4, /no such subgroup/],
      [8, /not tested/],
      [9, /deployment/],
      [10, /repair/],
    ]) {
      assert.deepEqual(
        getRuleResults(rule).map(({ value, passed }) => [value, passed]),
        [[null, false]],
      );
      assert.match(getRuleResults(rule)[0].reason, reasonPattern);
    }
  });

  it('has `check` reject a returned file that lacks one test case', async () => {
    const lastLine = scoreLines.at(-1);
    writeFileSync(
      getPath('incomplete.csv'),
      ['case_id,score', ...scoreLines.filter((line) => line !== lastLine)].join('\n'),
    );
    const checkReturnedFile = (path) => {
      const models = study.document.models.map((model) =>
        model.kind === 'scores' ? { ...model, path } : model,
      );
      return checkStudy(parseStudy({ ...study.document, models }, study.directory), options);
    };
    await checkReturnedFile('scores.csv');
    await assertInputError(checkReturnedFile('incomplete.csv'), /incomplete.csv is missing case ids/);
  });

  it('rejects repeated, empty and out-of-range scores', async () => {
    const assertScoresRejected = (lines, message, overrides) => {
      writeFileSync(getPath('faulty.csv'), ['case_id,score', ...lines].join('\n'));
      return assertInputError(checkModel({ ...scoresModel, path: 'faulty.csv', ...overrides }), message);
    };
    await assertScoresRejected(
      [...scoreLines, scoreLines[3]],
      /row \d+ below the header: this case id is repeated/,
    );
    await assertScoresRejected(
      scoreLines.with(1, scoreLines[1].replace(/,.*/, ',NaN')),
      /row 2 below the header: the score is empty or NaN/,
    );
    await assertScoresRejected(scoreLines, /outside 0 to 1/, { scale: 'probability' });
    await assertInputError(
      exportCases(study, { ...options, out: getPath('scores.csv') }),
      /holds something other/,
    );
  });

  it('gives no verdict when a case is missing', async () => {
    writeFileSync(getPath('short.csv'), ['case_id,score', ...scoreLines.slice(0, -1)].join('\n'));
    const incompleteStudy = createStudy({
      models: [{ ...scoresModel, path: 'short.csv' }],
      responsiveness,
      policy: [{ metric: 'auroc', min: 0.5 }],
    });
    await assertInputError(executeTasks(incompleteStudy), /missing case ids/);
    await (await executeTasks(incompleteStudy, () => false)).publish();
    assert.equal(JSON.parse(readFileSync(getPath('out/summary.json'), 'utf8')).verdict, null);
    assert.ok(!existsSync(getPath('out/junit.xml')));
  });
});

describe('import validation', () => {
  const reference = { path: 'reference.csv' };
  const swappedColumns = ['size_mm', 'age', 'nodes', 'grade'];
  const invalidCases = [
    ['columns in the wrong order', { ...vendorModel, columns: swappedColumns }, /wrong order/],
    [
      'a disagreement with reference rows',
      { ...vendorModel, columns: swappedColumns, reference },
      /disagrees.*of 50 reference rows.*order of `columns`/,
    ],
    ['the wrong class', { ...vendorModel, event_class: 0, reference }, /1 minus the other/],
    [
      'a model that may have been trained on the evaluation rows',
      { ...vendorModel, independent: false },
      /`independent: true`.*`trained_until`/,
    ],
    [
      'a cut-off after every record',
      { ...vendorModel, trained_until: '2030-01-01' },
      /No record was admitted after/,
    ],
    ['an out-of-range threshold', { ...vendorModel, threshold: 30 }, /from 0 to 1/],
    ['a missing file', { ...vendorModel, path: 'absent.onnx' }, /does not exist/],
    [
      'probabilities stated as percentages',
      { ...formulaModel, equation: 'age / 100', scale: 'percent', threshold: 30 },
      /as probabilities do/,
    ],
    ['class labels', createCommandModel('say(data.map(([age]) => +(age > 60)))'), /class labels/],
    [
      'scores in another order',
      createCommandModel('say(data.map(([age]) => age / 100).sort())'),
      /two different scores/,
    ],
  ];
  for (const [description, model, message] of invalidCases)
    it(`rejects ${description}`, () => assertInputError(checkModel(model), message));

  it("takes reference rows by the cohort's ids", async () => {
    writeFileSync(
      getPath('by-id.csv'),
      [
        'id,risk',
        ...expectedRisks.boosted.map((risk, row) => `${admissionRows[row].encounter},${risk}`),
      ].join('\n'),
    );
    const modelWithIds = { ...vendorModel, reference: { path: 'by-id.csv', id: 'id', score: 'risk' } };
    await checkModel({ ...modelWithIds, path: 'boosted.onnx' });
    await assertInputError(checkModel(modelWithIds), /disagrees/);
  });
});

describe('a model that changes', () => {
  const model = createCommandModel(
    `say(data.map(([age]) => age / require('fs').readFileSync('divisor.txt')))`,
  );
  const study = createStudy({ models: [{ ...model, threshold: 0.3, independent: true }] });
  const isBeforeBootstrap = ({ activityName }) => activityName !== 'bootstrapPerformance';

  it('reuses cached scores only to resume an audit during which it has not changed', async () => {
    const interruptedRun = await executeTasks(study, isBeforeBootstrap);
    assert.deepEqual((await executeTasks(study, () => false)).keys, interruptedRun.keys);
    writeFileSync(getPath('divisor.txt'), '200');
    const changedRun = await executeTasks(study);
    await changedRun.publish();
    assert.deepEqual(await queryRows("SELECT risk FROM predictions WHERE record = 'E00000'"), [
      { risk: admissionRows[0].age / 200 },
    ]);
    assert.notDeepEqual((await executeTasks(study, () => false)).keys, changedRun.keys);
  });

  it('is rejected if it changes during an audit', async () => {
    const { workspace, run } = await prepareRun(study, options);
    const executeActivity = (name) =>
      executeTask(
        workspace,
        run.dag.tasks.find(({ activityName }) => activityName === name),
        { reportProgress() {}, signal: new AbortController().signal },
      );
    await executeActivity('importModel');
    writeFileSync(getPath('divisor.txt'), '300');
    await assertInputError(executeActivity('scorePatients'), /changed during the audit/);
  });

  it('is imported again when its file changes', async () => {
    const getTaskKeys = async (file) => {
      writeFileSync(getPath('same.onnx'), readFileSync(getPath(file)));
      return (
        await executeTasks(createStudy({ models: [{ ...vendorModel, path: 'same.onnx' }] }), () => false)
      ).keys;
    };
    const originalKeys = await getTaskKeys('logistic.onnx');
    assert.notDeepEqual(await getTaskKeys('boosted.onnx'), originalKeys);
    assert.deepEqual(await getTaskKeys('logistic.onnx'), originalKeys);
  });
});
