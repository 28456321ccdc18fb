import assert from 'node:assert/strict';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { getDependencies } from '#lib/dag/compile.ts';
import { openWorkspace } from '#lib/storage/workspace.ts';
import { parseStudy } from '#lib/study/load.ts';
import { getNextBatch, listPendingPartitions } from '../../activities/runtime/pending-tasks.ts';
import { planRun } from '../../workflows/study.ts';
import { createTempDirectory } from '../support/helpers.ts';

describe("a study's DAG", () => {
  const base = { name: 'a', cohort: { format: 'synthetic-icu' }, models: ['logistic'] };
  let workspace;
  before(async () => {
    workspace = await openWorkspace(createTempDirectory());
  });
  const compileStudy = async (changes, directory = '.') =>
    (await planRun(workspace, parseStudy({ ...base, ...changes }, directory), 'out')).dag;
  const listAddedTasks = async (changes) => {
    const existingKeys = new Set((await compileStudy({})).tasks.map(({ key }) => key));
    return (await compileStudy(changes)).tasks.filter(({ key }) => !existingKeys.has(key));
  };
  const listTrainingTitles = (tasks) =>
    tasks.filter(({ activityName }) => activityName === 'trainModel').map(({ title }) => title);

  it('trains only the model that was added', async () => {
    assert.deepEqual(listTrainingTitles(await listAddedTasks({ models: ['lasso', 'logistic'] })), [
      'train lasso 1',
      'train lasso 2',
      'train lasso 3',
    ]);
  });

  it('trains nothing again for a new name or threshold, and everything for a new seed', async () => {
    assert.deepEqual(
      listTrainingTitles(
        await listAddedTasks({ name: 'b', models: [{ name: 'c', kind: 'logistic', threshold: 0.4 }] }),
      ),
      [],
    );
    assert.equal(listTrainingTitles(await listAddedTasks({ seed: 2 })).length, 3);
  });

  it('keys a file by its content, not its directory', async () => {
    const cohort = {
      format: 'table',
      path: 'rows.csv',
      outcome: { column: 'died', event: 1 },
      features: ['age'],
    };
    const getKeyInDirectory = async (directory) => (await compileStudy({ cohort }, directory)).tasks[0].key;
    const [firstDirectory, secondDirectory] = [1, 2].map(() =>
      createTempDirectory({ 'rows.csv': 'age,died\n50,1\n' }),
    );
    assert.equal(await getKeyInDirectory(firstDirectory), await getKeyInDirectory(secondDirectory));
    writeFileSync(join(secondDirectory, 'rows.csv'), 'age,died\n50,0\n');
    assert.notEqual(await getKeyInDirectory(firstDirectory), await getKeyInDirectory(secondDirectory));
  });

  it('reuses nothing that could depend on the order in which attributes are listed', async () => {
    const zones = {
      normal: 1,
      range: [0, 9],
      resolution: 1,
      zones: [
        { name: 'low', up_to: 4 },
        { name: 'high', critical: true },
      ],
    };
    const getCasesKey = async (attributes) =>
      (await compileStudy({ responsiveness: { attributes } })).tasks.find(
        ({ activityName }) => activityName === 'generateCases',
      ).key;
    assert.notEqual(await getCasesKey({ a: zones, b: zones }), await getCasesKey({ b: zones, a: zones }));
  });

  it('shares the tasks that variants have in common', async () => {
    const { tasks, resultBindings } = await compileStudy({
      matrix: { settings: { 'models.logistic.threshold': [0.2, 0.3] } },
    });
    assert.equal(listTrainingTitles(tasks).length, 3);
    assert.equal(resultBindings.filter(({ title }) => title.startsWith('train')).length, 6);
  });

  it('evaluates a fast model while a slow one trains', async () => {
    const dag = await compileStudy({ models: ['logistic', 'lstm'] });
    const partitions = Object.fromEntries(
      listPendingPartitions(workspace, dag).map(({ key, needs }) => [key, needs.toSorted()]),
    );
    assert.deepEqual(partitions, {
      prepare: [],
      train: ['prepare'],
      'train-slow': ['prepare'],
      evaluate: ['prepare', 'train'],
      'evaluate-slow': ['evaluate', 'prepare', 'train-slow'],
    });
  });

  it('is passed to workflows in bounded batches that omit only the dependents of failed tasks', () => {
    const createTask = (key, dependency) => ({
      key,
      activityName: 'simulate',
      stage: 'retraining',
      inputs: dependency ? { need: dependency } : {},
    });
    const tasks = [
      ...Array.from({ length: 1200 }, (_, index) => createTask(`${index}`)),
      createTask('blocked', '0'),
      createTask('last', '1199'),
    ];
    const batches = [];
    for (let from = 0; from !== null; from = batches.at(-1).next)
      batches.push(getNextBatch(workspace, { tasks }, { stage: 'retraining', slow: false }, from));
    assert.deepEqual(
      batches.map((batch) => batch.tasks.length),
      [500, 500, 201],
    );
    assert.deepEqual(batches[2].tasks.at(-1).needs, getDependencies(tasks.at(-1)));
  });
});
