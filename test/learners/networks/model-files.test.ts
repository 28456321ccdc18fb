import assert from 'node:assert/strict';
import { readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { learners } from '#lib/learners/index.ts';
import { createTempDirectory } from '../../support/helpers.ts';
import { createChannelColumns, generateDataset } from './support.ts';

describe('loading a damaged network', () => {
  const learner = learners.get('mlp');
  let model;

  before(async () => {
    const train = generateDataset(20, 1, createChannelColumns([2]));
    model = await learner.fit({ train, seed: [1] }, learner.options.parse({ epochs: 1 }));
  });

  const truncateContent = (content) => content.subarray(0, -8);
  const replaceText = (search, replacement) => (content) => String(content).replace(search, replacement);

  for (const [defect, fileName, damageContent, expectedMessage] of [
    ['is truncated', 'model.json', truncateContent, /model\.json is damaged: it is not valid JSON/],
    [
      'lacks a key',
      'model.json',
      replaceText('modelTopology', 'other'),
      /model\.json is damaged: `modelTopology`/,
    ],
    [
      'has a wrong dtype',
      'model.json',
      replaceText('"float32"}', '"int32"}'),
      /model\.json is damaged: .*dtype`/,
    ],
    [
      'has an unknown layer',
      'model.json',
      replaceText('"Dense"', '"Other"'),
      /model\.json .*Unknown layer: Other/,
    ],
    ['is truncated', 'weights.bin', truncateContent, /weights\.bin is damaged/],
    ['lacks a key', 'network.json', replaceText('kind', 'other'), /network\.json is damaged: `kind`/],
  ]) {
    it(`names ${fileName} in the error if it ${defect}`, async () => {
      const directory = createTempDirectory();
      await model.save(directory);
      const path = join(directory, fileName);
      await writeFile(path, damageContent(await readFile(path)));
      await assert.rejects(learner.load(directory), { name: 'InputError', message: expectedMessage });
    });
  }
});
