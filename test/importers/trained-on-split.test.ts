import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { range } from 'd3-array';
import { csvParse } from 'd3-dsv';
import { getArtifactPath } from '#lib/storage/artifacts.ts';
import { openWorkspace } from '#lib/storage/workspace.ts';
import { parseStudy } from '#lib/study/load.ts';
import { splitFile } from '../../activities/inputs.ts';
import { checkStudy } from '../../client/check.ts';
import { exportSplit } from '../../client/split.ts';
import { defineStudy } from '../../workflows/study.ts';
import { createTempDirectory } from '../support/helpers.ts';

describe('a model that was trained on the exported split', () => {
  const lines = range(400).map(
    (row) => `r${row},${40 + (row % 50)},${Number(row % 50 > 35 || row % 11 === 0)}`,
  );
  const directory = createTempDirectory({ 'cohort.csv': `id,age,died\n${lines.join('\n')}\n` });
  const options = { workspace: join(directory, 'workspace'), out: join(directory, 'split.csv') };
  const cohort = {
    format: 'table',
    path: 'cohort.csv',
    id: 'id',
    features: ['age'],
    outcome: { column: 'died', event: 1 },
  };
  const model = {
    kind: 'formula',
    equation: 'age / 100',
    scale: 'probability',
    threshold: 0.7,
    trained_on_split: 'split.csv',
  };
  const createStudy = (overrides = {}) =>
    parseStudy({ name: 'test', cohort, models: [model], ...overrides }, directory);
  const listExportedRows = (name) =>
    csvParse(readFileSync(options.out, 'utf8')).flatMap(({ id, split }) =>
      split === name ? Number(id.slice(1)) : [],
    );
  before(() => exportSplit(createStudy(), options));

  for (const recalibrate of [false, true])
    it(`is evaluated on the test rows only, with recalibrate: ${recalibrate}`, async () => {
      const { tasks } = await checkStudy(createStudy({ models: [{ ...model, recalibrate }] }), options);
      const { key } = tasks.find(({ activityName }) => activityName === 'importModel');
      const split = await splitFile.read(getArtifactPath(await openWorkspace(options.workspace), key));
      assert.equal(split.test.length, 60);
      assert.deepEqual([...split.test], listExportedRows('test'));
      assert.deepEqual([...split.validation], recalibrate ? listExportedRows('validation') : []);
    });

  it('takes the base records of test cases from the test split', async () => {
    const { nodes } = await defineStudy(createStudy({ responsiveness: {} }));
    assert.equal(
      nodes.find(({ activity }) => activity.name === 'generateCases').params.usesAllRecords,
      false,
    );
  });

  it('is rejected once the split changes, and its file is not overwritten', async () => {
    await assert.rejects(checkStudy(createStudy({ seed: 2 }), options), /is not this study's split/);
    await assert.rejects(exportSplit(createStudy({ seed: 2 }), options), /exists with other content/);
  });

  it('cannot also be independent', () => {
    assert.throws(() => createStudy({ models: [{ ...model, independent: true }] }), /contradicts/);
  });
});
