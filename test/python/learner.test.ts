import assert from 'node:assert/strict';
import { appendFileSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { configureLearner, openTaskLearner } from '#lib/learners/configure.ts';
import { learners } from '#lib/learners/index.ts';
import { parseStudy } from '#lib/study/load.ts';
import { checkStudy, learnerChecks } from '../../index.ts';
import { isProcessAlive } from '../../infra/server-process.ts';
import { simulateDataset } from '../learners/support.ts';
import { waitUntil } from '../support/cli.ts';
import { createTempDirectory } from '../support/helpers.ts';
import { exampleDirectory, faultyEstimatorSource, python } from './support.ts';

const learner = learners.get('python');
const train = simulateDataset(200, 3, ([x]) => 2 * x);
const forest = { python, estimator: 'sklearn.ensemble.ExtraTreesClassifier', params: { n_estimators: 30 } };
const gru = {
  python,
  estimator: 'gru_classifier.GruClassifier',
  directory: exampleDirectory,
  input: 'sequence',
  params: { epochs: 8, units: 4, learning_rate: 0.03, batch_size: 16 },
};
const fitModel = (options, task = {}) =>
  learner.fit({ train, seed: [1], ...task }, learner.options.parse(options));
const createFaultyOptions = (fault) => ({
  python,
  estimator: 'faulty.Classifier',
  directory: createTempDirectory({ 'faulty.py': faultyEstimatorSource }),
  params: { fault },
});

for (const [options, capabilities] of [
  [forest, ['weights', 'missingValues']],
  [gru, ['weights', 'softTargets']],
]) {
  describe(`${options.estimator} conforms`, () => {
    it('has the expected capabilities', () =>
      assert.deepEqual(
        configureLearner('python', learner.options.parse(options)).capabilities,
        capabilities,
      ));
    for (const { name, run } of learnerChecks(learner, options)) it(name, run);
  });
}

describe('a Python learner', () => {
  it('passes the seed and the weights into a pipeline', async () => {
    const directory = createTempDirectory({
      'factory.py': [
        'from sklearn import ensemble, pipeline',
        'def create_pipeline(): return pipeline.make_pipeline(ensemble.ExtraTreesClassifier(30, max_depth=5))',
      ].join('\n'),
    });
    const options = { python, directory, estimator: 'factory.create_pipeline' };
    const [first, repeated, second] = await Promise.all(
      [1, 1, 2].map(async (seed) => (await fitModel(options, { seed: [seed] })).predictProba(train.features)),
    );
    assert.deepEqual(repeated, first);
    assert.notDeepEqual(second, first);
    await learnerChecks(learner, options)
      .find(({ name }) => name === 'accepts weights')
      .run();
  });

  it('passes whole floats and integer keys', async () => {
    const predictRisks = async (params) =>
      (await fitModel({ ...forest, params: { ...forest.params, max_depth: 3, ...params } })).predictProba(
        train.features,
      );
    const allColumnRisks = await predictRisks({ max_features: null });
    assert.deepEqual(await predictRisks({ max_features: 'float(1)' }), allColumnRisks);
    assert.notDeepEqual(await predictRisks({ max_features: 1 }), allColumnRisks);
    assert.ok((await predictRisks({ class_weight: { 0: 1, 1: 1000 } })).every((risk) => risk > 0.5));
  });

  it('uses one process for consecutive fits', async () => {
    const options = createFaultyOptions('pid');
    const getScaledPid = async () => (await fitModel(options)).predictProba(train.features)[0];
    assert.equal(await getScaledPid(), await getScaledPid());
  });

  it('loads the stored source, and refuses another version of a package', async () => {
    const [options, directory] = [createFaultyOptions(null), createTempDirectory()];
    await (await fitModel(options)).save(directory);
    rmSync(options.directory, { recursive: true });
    assert.equal((await learner.load(directory)).predictProba(train.features)[0], 0.25);
    const path = join(directory, 'python-model.json');
    writeFileSync(path, readFileSync(path, 'utf8').replace(/"numpy":\s*"[^"]+"/, '"numpy":"0.1"'));
    await assert.rejects(learner.load(directory), /was trained with numpy 0\.1/);
  });

  it('refuses a worker whose packages differ from the plan', () => {
    const task = { kind: 'python', options: learner.options.parse(forest), engine: 'sklearn 0.1' };
    assert.throws(() => openTaskLearner(task), /planned with sklearn 0\.1, but this worker has python 3/);
  });
});

describe('a failing Python estimator', () => {
  const readPids = ({ directory }) =>
    readFileSync(join(directory, 'pids'), 'utf8')
      .match(/(\d+) (\d+) end/)
      .slice(1)
      .map(Number);
  const waitForExit = (options) =>
    waitUntil(() => readPids(options).every((pid) => !isProcessAlive({ pid })));

  for (const [fault, expectedMessage] of Object.entries({
    'fit exception': /failed to fit: ValueError at faulty\.py, line \d+, in inject_fault/,
    'fit crash': /failed to fit: Python exited \(SIGSEGV\)/,
    'fit hang': /failed to fit: Python did not respond for 4 s.*`timeout`/,
    'predict crash': /failed to predict: Python exited \(SIGSEGV\)/,
    'predict hang': /failed to predict: Python did not respond for 4 s/,
    nan: /`predict_proba` returned NaN/,
    logit: /outside 0 to 1/,
  })) {
    it(`reports the fault "${fault}" without data, and leaves no process`, async () => {
      const options = { ...createFaultyOptions(fault), ...(fault.endsWith('hang') && { timeout: 4 }) };
      const scores = fitModel(options).then((model) => model.predictProba(train.features));
      await assert.rejects(scores, ({ name, message }) => {
        assert.equal(name, 'InputError');
        assert.match(message, expectedMessage);
        assert.doesNotMatch(message, /PATIENT|PRINTED/);
        return true;
      });
      if (/crash|hang/.test(fault)) await waitForExit(options);
      assert.equal((await fitModel({ ...options, params: {} })).predictProba(train.features)[0], 0.25);
    });
  }

  it('is terminated when its fit is cancelled', async () => {
    const options = createFaultyOptions('fit hang');
    let isCancelled = false;
    const reportProgress = () => assert.ok(!isCancelled, 'Cancelled.');
    const rejection = assert.rejects(fitModel(options, { reportProgress }), /Cancelled/);
    await waitUntil(() => readPids(options));
    isCancelled = true;
    await rejection;
    await waitForExit(options);
  });
});

describe('checking a study with a Python model', () => {
  const checkModel = (model, directory = '.') => {
    const cohort = { format: 'synthetic-admissions', size: 300 };
    const study = parseStudy(
      { name: 'test', cohort, instances: 1, models: [{ kind: 'python', ...model }] },
      directory,
    );
    return checkStudy(study, { workspace: createTempDirectory() });
  };

  for (const [overrides, expectedMessage] of [
    [{ estimator: 'absent_package.Classifier' }, /No module named 'absent_package'.*Install it/],
    [{ params: { n_trees: 5 } }, /unexpected keyword argument 'n_trees'/],
    [{ params: { n_estimators: -1 } }, /'n_estimators' parameter/],
    [{ estimator: 'sklearn.svm.LinearSVC', params: {} }, /no `predict_proba` method/],
    [{ search: { grid: { max_depth: [2] } } }, /Replace `max_depth` by `params\.max_depth`/],
  ]) {
    it(`rejects ${JSON.stringify(overrides)}`, () =>
      assert.rejects(checkModel({ ...forest, ...overrides }), {
        name: 'InputError',
        message: expectedMessage,
      }));
  }

  it('keys training by the imported files and package versions, and by no other file', async () => {
    const directory = createTempDirectory({
      'faulty.py': `${faultyEstimatorSource}\ndef import_lazily():\n    import helper\n`,
      'helper.py': '',
    });
    const getTrainingTask = async () =>
      (await checkModel({ python, estimator: 'faulty.Classifier' }, directory)).tasks.find(
        ({ activityName }) => activityName === 'trainModel',
      );
    const { key, params } = await getTrainingTask();
    assert.match(params.engine, /^python 3\.\d+\.\d+, numpy \d/);
    writeFileSync(join(directory, 'notes.txt'), 'unrelated');
    assert.equal((await getTrainingTask()).key, key);
    appendFileSync(join(directory, 'helper.py'), 'SCALE = 2\n');
    assert.notEqual((await getTrainingTask()).key, key);
  });
});
