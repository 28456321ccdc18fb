import assert from 'node:assert/strict';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { range } from 'd3-array';
import { csvFormat } from 'd3-dsv';
import { importerChecks } from '#lib/importers/conformance.ts';
import { learnerChecks } from '#lib/learners/conformance/learner-checks.ts';
import { isMetricSuppressed } from '#lib/rendering/small-counts.ts';
import { getArtifactPath } from '#lib/storage/artifacts.ts';
import { openWorkspace } from '#lib/storage/workspace.ts';
import { loadStudyDocument, parseStudy } from '#lib/study/load.ts';
import { withRunPlugins } from '#lib/study/plugins/load.ts';
import { predictFile } from '#lib/study/predict.ts';
import { adjustmentFile } from '../../activities/deployment-log.ts';
import { executeTasksLocally } from '../../activities/runtime/execute-task.ts';
import { planRun } from '../../workflows/study.ts';
import { runStudyCommand } from '../support/cli.ts';
import { assertClose, createTempDirectory } from '../support/helpers.ts';
import { readPluginExamples } from '../support/plugins.ts';

const examples = readPluginExamples();
const cohort = { format: 'synthetic-admissions', size: 400 };
const loadExampleStudy = (study, files = {}) =>
  loadStudyDocument({ name: 'test', cohort, ...study }, createTempDirectory({ ...examples, ...files }));
const loadEntry = async (path, files = {}) =>
  (await loadExampleStudy({ plugins: [path] }, files)).plugins.entries[0];

describe('the example plug-ins', () => {
  it('pass the conformance checks', async () => {
    const rule = { variable: 'age', centre: 60, slope: 0.1, scale: 'logit', threshold: 0.5 };
    const checks = [
      ...learnerChecks(await loadEntry('centroid.ts')),
      ...importerChecks(await loadEntry('linear-rule.ts'), rule),
    ];
    for (const { run } of checks) await run();
  });

  it('run in one study', async () => {
    const rule = { variable: 'heart-rate', centre: 100, slope: 0.125, scale: 'logit', threshold: 0.3 };
    const { query, out, directory } = await runStudyCommand(
      {
        plugins: Object.keys(examples).map((path) =>
          path === 'f-beta.ts' ? { path, options: { 'f-beta': { beta: 1 } } } : path,
        ),
        cohort: { format: 'ward', size: 3000 },
        instances: 1,
        models: ['centroid', { kind: 'linear-rule', ...rule, independent: true }],
        evaluation: { resamples: 200 },
        responsiveness: { suites: ['tachycardia'], tachycardia: { rates: [150] } },
        deployment: { scenarios: ['retraining'], mitigations: ['down-weight'], rates: [0.5], replicates: 1 },
      },
      { files: { ...examples, 'package.json': '{ "type": "commonjs" }' }, args: ['--jobs', '1'] },
    );
    const readValues = async (metric) =>
      (
        await query(
          `SELECT value FROM performance WHERE split = 'test' AND metric = '${metric}' ORDER BY model`,
        )
      ).map(({ value }) => value);
    assert.deepEqual(
      (await readValues('auroc')).map((auroc) => auroc > 0.75),
      [true, true],
    );
    assertClose(await readValues('f-beta'), await readValues('f1'));
    const recordsPath = join(directory, 'new.csv');
    writeFileSync(recordsPath, 'heart-rate\n60\n140\n');
    await assert.rejects(predictFile(out, recordsPath), /give its study with --study/);
    const { records } = await predictFile(out, recordsPath, { study: join(directory, 'study.json') });
    assert.deepEqual(
      records.map(({ alert }) => alert),
      [false, true],
    );
    const report = readFileSync(join(out, 'report.html'), 'utf8');
    for (const pattern of [/<t[dh][^>]*>down.weight</i, /<th[^>]*>f.beta</i, /tachycardia<\/t/i])
      assert.ok(pattern.test(report), `The report does not match ${pattern}.`);
  });
});

describe("a plug-in's mitigation in a model's `mitigation`", () => {
  const records = range(200).map((id) => ({ id, age: 20 + (id % 61), died: +(id % 3 === 0), acted: id % 2 }));
  async function computeAdjustment(mitigation, source) {
    const study = {
      plugins: ['plugin.ts'],
      cohort: {
        format: 'table',
        path: 'log.csv',
        id: 'id',
        outcome: { column: 'died' },
        features: ['age'],
        log: { alert: 'alert', acted: 'acted' },
      },
      instances: 1,
      models: [{ kind: 'logistic', mitigation }],
    };
    const csv = csvFormat(records.map((record) => ({ ...record, alert: record.acted })));
    const file = await loadExampleStudy(study, { 'plugin.ts': source, 'log.csv': csv });
    const workspace = await openWorkspace(join(file.directory, 'workspace'));
    const run = await planRun(workspace, file, join(file.directory, 'out'));
    const index = run.dag.tasks.findIndex(({ activityName }) => activityName === 'adjustOutcomes');
    await withRunPlugins(run, () => executeTasksLocally(workspace, run.dag.tasks.slice(0, index + 1)));
    return adjustmentFile.read(getArtifactPath(workspace, run.dag.tasks[index].key));
  }

  it('sets the training weights', async () => {
    const { weights } = await computeAdjustment('down-weight', examples['down-weight.ts']);
    assert.deepEqual(new Set(weights), new Set([0.25, 1]));
  });

  it('is rejected if it returns `flag`, which training would ignore', async () => {
    const source = `import { defineMitigation } from 'crashcart';
      export default defineMitigation({ name: 'mark', adjust: ({ log }) => ({ flag: log.acted }) });`;
    await assert.rejects(computeAdjustment('mark', source), /returns `flag`/);
  });
});

describe("a plug-in's metric", () => {
  it('is suppressed with a small confusion cell, also if its name extends a built-in name', () => {
    const statistics = { events: 40, nonEvents: 400, sensitivity: 0.2, specificity: 0.5 };
    for (const name of ['predicted-positives', 'threshold-cost', 'auroc-at-threshold', 'news2-gain'])
      assert.ok(isMetricSuppressed(name, statistics), name);
    assert.ok(!isMetricSuppressed('predicted-to-observed', statistics));
  });
});

describe('loading plug-ins', () => {
  it('registers entries only for the study that lists them', async () => {
    await loadExampleStudy({ plugins: ['centroid.ts'], models: ['centroid'] });
    await assert.rejects(loadExampleStudy({ models: ['centroid'] }), /centroid/);
    assert.throws(() => parseStudy({ name: 'test', cohort, plugins: [] }, '.'), /loadStudyDocument/);
  });

  const invalidStudies = [
    [{ plugins: ['centroid.ts'], models: [{ kind: 'centroid', sharpness: -1 }] }, /models\[0\]\.sharpness/],
    [{ plugins: [{ path: 'f-beta.ts', options: { 'f-beta': { bta: 1 } } }] }, /bta/],
    [{ plugins: [{ path: 'centroid.ts', options: { centroid: {} } }] }, /none of its mitigations or metrics/],
    [{ plugins: ['absent.ts'] }, /absent\.ts: The file does not exist/],
    [{ plugins: ['empty.ts'] }, /exports no definition/],
    [{ plugins: ['taken.ts'] }, /learner "onnx" is taken/],
  ];
  for (const [study, message] of invalidStudies)
    it(`rejects ${JSON.stringify(study)}`, () => {
      const files = { 'empty.ts': '', 'taken.ts': examples['centroid.ts'].replace("'centroid'", "'onnx'") };
      return assert.rejects(loadExampleStudy(study, files), { name: 'InputError', message });
    });

  it('rejects an adjustment that training would misuse', async () => {
    const source = examples['down-weight.ts'].replace("requiredCapabilities: ['weights'],", '');
    const { adjust } = await loadEntry('undeclared.ts', { 'undeclared.ts': source });
    const acted = Uint8Array.of(0, 1);
    await assert.rejects(adjust({ log: { acted, recorded: acted } }), /require 'weights'/);
    await assert.rejects(
      adjust({ log: { acted, recorded: new Uint8Array(3) } }),
      /one value for each record/,
    );
  });

  it('reloads an edited dependency, and changes only the keys of the tasks that use it', async () => {
    const directory = createTempDirectory({
      'scale.ts': 'export const scale = 1;',
      'metric.ts': `import { defineMetric } from 'crashcart';
        import { scale } from './scale.ts';
        export default defineMetric({ name: 'scaled', compute: () => scale });`,
    });
    const workspace = await openWorkspace(join(directory, 'workspace'));
    async function planStudy() {
      const study = { name: 'test', cohort, plugins: ['metric.ts'], models: ['logistic'], instances: 1 };
      const file = await loadStudyDocument(study, directory);
      const run = await planRun(workspace, file, join(directory, 'out'));
      const getKeys = (stage) => run.dag.tasks.filter((task) => task.stage === stage).map(({ key }) => key);
      return { run, getKeys, value: file.plugins.entries[0].compute({}) };
    }
    const original = await planStudy();
    writeFileSync(join(directory, 'scale.ts'), 'export const scale = 2;');
    const edited = await planStudy();
    assert.deepEqual([original.value, edited.value], [1, 2]);
    assert.deepEqual(edited.getKeys('train'), original.getKeys('train'));
    assert.ok(new Set(edited.getKeys('evaluate')).isDisjointFrom(new Set(original.getKeys('evaluate'))));
    await assert.rejects(
      withRunPlugins(original.run, async () => {}),
      /A plug-in changed during the run/,
    );
  });
});
