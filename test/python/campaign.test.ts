import assert from 'node:assert/strict';
import { cpSync, existsSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { csvParse } from 'd3-dsv';
import { parse } from 'yaml';
import { createRandomStream } from '#lib/statistics/random.ts';
import { isProcessAlive } from '../../infra/server-process.ts';
import { dumpResults, runCrashcart, runStudyCommand, startCrashcart, waitUntil } from '../support/cli.ts';
import { createTempDirectory } from '../support/helpers.ts';
import { faultyEstimatorSource, python, readExampleFile } from './support.ts';

const args = ['--jobs', '1'];
const forest = {
  name: 'forest',
  kind: 'python',
  python,
  estimator: 'sklearn.ensemble.ExtraTreesClassifier',
  params: { n_estimators: 10 },
};
const exampleStudy = parse(readExampleFile('study.yaml'));
const exampleFiles = { 'gru_classifier.py': readExampleFile('gru_classifier.py') };
const gruOptions = { python, params: { epochs: 3, units: 4, learning_rate: 0.03 } };

describe('a campaign with a Python model', function () {
  this.timeout(400_000);
  for (const model of [forest, { ...exampleStudy.deployment.model, ...gruOptions }]) {
    it(`runs responsiveness, repair and retraining for ${model.estimator}`, async () => {
      const study = {
        ...exampleStudy,
        cohort: { ...exampleStudy.cohort, size: 1500, window: 12 },
        instances: 1,
        models: [{ ...exampleStudy.models[0], input: 'table', ...model }],
        responsiveness: { suites: ['single'], seeds: { count: 5 } },
        deployment: {
          ...exampleStudy.deployment,
          model,
          replicates: 1,
          intervals: 3,
          rates: [0.5],
          mitigations: ['feature'],
        },
      };
      const { query } = await runStudyCommand(study, { files: exampleFiles, args });
      const [caught] = await query(
        "FROM repair_comparison WHERE threshold = 'own' AND scope = 'used' AND metric = 'critical-caught'",
      );
      assert.ok(caught.after > caught.before, JSON.stringify(caught));
      const retrained = await query(
        "FROM deployment WHERE round = 2 AND period = 'prospective' AND truth = 'untreated' AND metric = 'auroc'",
      );
      assert.ok(retrained.some(({ mitigation }) => mitigation === 'feature'));
      for (const row of retrained) assert.ok(row.value > 0.6, JSON.stringify(row));
    });
  }

  it('resumes from a checkpoint after SIGKILL in mid-fit, to identical results', async () => {
    const files = {
      ...exampleFiles,
      'blocking.py': `
import os, pathlib, threading
from gru_classifier import GruClassifier

class BlockingClassifier(GruClassifier):
    def fit(self, X, y, validation, checkpoint):
        pathlib.Path("first-epoch").write_text(str((checkpoint.load() or {"epoch": 0})["epoch"]))

        def block_if_requested(fraction):
            if "BLOCK_FIT" in os.environ:
                pathlib.Path("pid").write_text(str(os.getpid()))
                threading.Event().wait()

        return super().fit(X, y, None, validation, checkpoint, block_if_requested)
`,
    };
    const study = {
      name: 'test',
      cohort: { format: 'synthetic-icu', size: 400, window: 12 },
      instances: 1,
      models: [
        { kind: 'python', estimator: 'blocking.BlockingClassifier', input: 'sequence', ...gruOptions },
      ],
    };
    const expectedResults = await dumpResults((await runStudyCommand(study, { files, args })).out);
    const directory = createTempDirectory({ ...files, 'study.json': JSON.stringify(study) });
    const command = ['run', 'study.json', '--out', 'out', ...args];
    const { child, ended } = startCrashcart(directory, command, { BLOCK_FIT: '1' });
    const pid = await waitUntil(() => Number(readFileSync(join(directory, 'pid'), 'utf8')));
    const checkpoints = join(directory, '.crashcart/checkpoints');
    await waitUntil(() =>
      readdirSync(checkpoints).some((key) => existsSync(join(checkpoints, key, 'checkpoint'))),
    );
    child.kill('SIGKILL');
    await ended;
    await waitUntil(() => !isProcessAlive({ pid }));

    const { status, stderr } = await runCrashcart(directory, ...command);
    assert.equal(status, 0, stderr);
    assert.equal(readFileSync(join(directory, 'first-epoch'), 'utf8'), '1');
    assert.deepEqual(await dumpResults(join(directory, 'out')), expectedResults);
  });

  it('fails if the estimator fails in a scenario', async () => {
    const model = {
      kind: 'python',
      python,
      estimator: 'faulty.Classifier',
      params: { fault: 'fit exception' },
    };
    const { stderr } = await runStudyCommand(
      {
        cohort: { format: 'synthetic-admissions', size: 3000 },
        deployment: { model, scenarios: ['retraining'], replicates: 1, intervals: 2 },
      },
      { files: { 'faulty.py': faultyEstimatorSource }, args, status: 2 },
    );
    assert.match(stderr, /ValueError at faulty\.py/);
    assert.doesNotMatch(stderr, /PATIENT|PRINTED/);
  });
});

describe('a stored Python model', function () {
  this.timeout(400_000);
  /** Generates four admissions a day from 1 January 2020. */
  function generateExtract(dayCount) {
    const random = createRandomStream('extract');
    const rows = Array.from({ length: 4 * dayCount }, (_, index) => {
      const date = new Date(Date.UTC(2020, 0, 1 + Math.floor(index / 4))).toISOString().slice(0, 10);
      const marker = random.normal();
      return [`id-${index}`, date, marker.toFixed(4), +(marker + 0.7 * random.normal() > 0.7)].join();
    });
    return ['id,admitted,marker,died', ...rows].join('\n');
  }
  const study = {
    name: 'test',
    cohort: {
      format: 'table',
      path: 'rows.csv',
      id: 'id',
      time: 'admitted',
      outcome: { column: 'died' },
      features: ['marker'],
    },
    instances: 1,
    models: [{ ...forest, search: { grid: { 'params.min_samples_leaf': [1, 20] }, folds: 2 } }],
    re_audit: { frozen: 'out' },
  };
  let run;
  before(async () => {
    run = await runStudyCommand(study, { files: { 'rows.csv': generateExtract(200) }, args });
  });

  it('has the parameters that its search selected', async () => {
    assert.deepEqual(await run.query('SELECT options FROM search_results WHERE chosen'), [
      { options: '{"params.min_samples_leaf":20}' },
    ]);
  });

  it('is loaded by `predict` only with --python', async () => {
    const refusal = await runCrashcart(run.directory, 'predict', 'out', 'rows.csv');
    assert.equal(refusal.status, 2);
    assert.match(refusal.stderr, /runs its code.*--python/);
    const { stdout } = await runCrashcart(run.directory, 'predict', 'out', 'rows.csv', '--python', python);
    const risks = new Map(csvParse(stdout).map(({ record, risk }) => [record, Number(risk)]));
    const expectedRows = await run.query('SELECT record, risk FROM predictions');
    assert.ok(expectedRows.length > 100);
    for (const { record, risk } of expectedRows) assert.equal(risks.get(record), risk);
  });

  it('is loaded by a re-audit only if the study has `kind: python`', async () => {
    writeFileSync(join(run.directory, 'rows.csv'), generateExtract(400));
    const runReAudit = (models, out) => {
      writeFileSync(join(run.directory, 'study.json'), JSON.stringify({ ...study, models }));
      return runCrashcart(run.directory, 'run', 'study.json', '--as-of', '2021-01-31', '--out', out, ...args);
    };
    // The directory claims to be a model that the manifest does not list.
    cpSync(join(run.out, 'models/forest'), join(run.out, 'models/logistic'), { recursive: true });
    assert.match((await runReAudit(['logistic'], 'refused')).stderr, /holds a Python model/);
    const { status, stderr } = await runReAudit(study.models, 'series');
    assert.equal(status, 0, stderr);
  });
});
