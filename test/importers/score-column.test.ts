import assert from 'node:assert/strict';
import { join } from 'node:path';
import { parse } from 'yaml';
import { loadCohort } from '#lib/cohort/load.ts';
import { scoreCoverageTable } from '#lib/evaluation/score-coverage.ts';
import { openImport } from '#lib/importers/stored-import.ts';
import { getArtifactPath } from '#lib/storage/artifacts.ts';
import { readTable } from '#lib/storage/tables.ts';
import { openWorkspace } from '#lib/storage/workspace.ts';
import { createStarterStudy } from '#lib/study/starter.ts';
import { splitFile } from '../../activities/inputs.ts';
import { checkStudy } from '../../client/check.ts';
import { createTempDirectory } from '../support/helpers.ts';
import { assertInputError } from './support.ts';

/** Every third record has the event, and every fourth has no score. */
const records = Array.from({ length: 60 }, (_, row) => ({
  id: `0${row + 1}`,
  died: Number(row % 3 === 0),
  score: row % 4 === 0 ? '' : row / 100,
  sofa: row % 11,
}));
const COHORT_CSV = `encounter,died,vendor_score,sofa_score\n${records.map((record) => Object.values(record).join()).join('\n')}\n`;
const scoredRecords = records.filter(({ score }) => score !== '');
const expectedScores = scoredRecords.map(({ id, score }) => [id, score]);
const formatScores = (rows, idColumn = 'encounter') => `${idColumn},score\n${rows.join('\n')}\n`;

/** Checks a study of `model`, and returns each evaluated record's id and score, and the model's `score_coverage`. */
async function checkScores(model, files = {}) {
  const study = {
    name: 'test',
    cohort: { format: 'table', path: 'a.csv', id: 'encounter', outcome: { column: 'died' } },
    models: [{ threshold: 0.3, independent: true, ...model }],
  };
  const directory = createTempDirectory({
    'a.csv': COHORT_CSV,
    ...files,
    'study.json': JSON.stringify(study),
  });
  const workspacePath = join(directory, 'workspace');
  const { tasks } = await checkStudy(join(directory, 'study.json'), { workspace: workspacePath });
  const workspace = await openWorkspace(workspacePath);
  const [cohortDirectory, importDirectory] = ['readCohort', 'importModel'].map((name) =>
    getArtifactPath(workspace, tasks.find(({ activityName }) => activityName === name).key),
  );
  const [cohort, { test: rows }] = [await loadCohort(cohortDirectory), await splitFile.read(importDirectory)];
  const { risk } = await (await openImport(importDirectory)).predict(cohort.batch(rows));
  return {
    scores: Array.from(rows, (row, index) => [cohort.ids[row], risk[index]]),
    coverage: await readTable(importDirectory, scoreCoverageTable),
  };
}

describe('a score column', () => {
  it('is evaluated on the scored records, which are compared with the unscored', async () => {
    const { scores, coverage } = await checkScores({ kind: 'column', column: 'Vendor Score' });
    assert.deepEqual(scores, expectedScores);
    assert.deepEqual(
      coverage.map((row) => [row.records, row.unscored]),
      [
        [20, 5],
        [40, 10],
      ],
    );
  });

  it('is rejected if it is empty, outside its scale or repaired', async () => {
    const model = { kind: 'column', column: 'vendor_score' };
    await assertInputError(
      checkScores(model, { 'a.csv': COHORT_CSV.replace(/0\.\d+/g, '') }),
      /No eligible record has a value/,
    );
    await assertInputError(checkScores({ ...model, column: 'sofa_score' }), /Set `scale`/);
    await assertInputError(checkScores({ ...model, repair: { method: 'guard' } }), /Remove `repair`/);
  });

  it('is a model and not a feature in a starter study, unlike a clinical score', async () => {
    const directory = createTempDirectory({ 'a.csv': COHORT_CSV });
    const { cohort, models } = parse(await createStarterStudy(join(directory, 'a.csv'), directory));
    assert.deepEqual(cohort.features, ['sofa_score']);
    assert.deepEqual(
      models.map(({ kind, column }) => [kind, column]),
      [['column', 'vendor_score']],
    );
  });
});

describe('scores keyed by record id', () => {
  const checkFile = (text, options) =>
    checkScores({ kind: 'scores', path: 's.csv', ...options }, { 's.csv': text });

  it('are joined in any order, and records without a row are unscored', async () => {
    const rows = [['unknown', 0.5], ...expectedScores.toReversed(), expectedScores[0]];
    assert.deepEqual((await checkFile(formatScores(rows))).scores, expectedScores);
    assert.deepEqual((await checkFile(formatScores(rows, 'csn'), { id: 'csn' })).scores, expectedScores);
  });

  it('are rejected if an id has two scores, has lost its leading zero or never matches', async () => {
    await assertInputError(
      checkFile(formatScores([...expectedScores, ['02', 0.9]])),
      /several different scores/,
    );
    await assertInputError(checkFile(formatScores(expectedScores.with(0, ['2', 0.01]))), /leading zeros/);
    await assertInputError(
      checkFile(
        formatScores([
          ['a', 0.1],
          ['b', 0.2],
        ]),
      ),
      /is a record id of the cohort/,
    );
  });
});
