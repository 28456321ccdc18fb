import assert from 'node:assert/strict';
import { execa } from 'execa';
import { learners } from '#lib/learners/index.ts';
import { resolvePackagePath } from '#lib/storage/package.ts';
import { createTempDirectory } from './support/helpers.ts';

describe('the registry', () => {
  it('suggests a registered name, and rejects a duplicate', () => {
    assert.throws(() => learners.get('lsmt'), /Unknown learner "lsmt"\. Did you mean "lstm"/);
    assert.throws(() => learners.register(learners.get('lstm')), /already registered/);
  });

  // A registration cannot be undone, so it is made in another process.
  it("adds a new entry's options to the study schema, and its version to task keys", async () => {
    const script = `
      import { checkStudy, learners, parseStudy } from './index.ts';
      const study = { name: 'a', cohort: { format: 'synthetic-admissions', size: 400 }, instances: 1 };
      parseStudy(study, '.');
      const entry = { ...learners.get('logistic'), name: 'copy' };
      learners.register(entry);
      const getKeys = async () => {
        const file = parseStudy({ ...study, models: [{ kind: 'copy', c: 2 }] }, '.');
        const { tasks } = await checkStudy(file, { workspace: process.argv[1] });
        return Object.fromEntries(tasks.map(({ activityName, key }) => [activityName, key]));
      };
      const first = await getKeys();
      entry.version++;
      console.log(JSON.stringify([first, await getKeys()]));`;
    const { stdout } = await execa(
      process.execPath,
      ['--input-type=module', '--eval', script, createTempDirectory()],
      {
        cwd: resolvePackagePath('.'),
      },
    );
    const [first, second] = JSON.parse(stdout);
    assert.equal(first.encodeFeatures, second.encodeFeatures);
    assert.notEqual(first.trainModel, second.trainModel);
  });
});
