import assert from 'node:assert/strict';
import { parseStudy } from '#lib/study/load.ts';
import { checkStudy } from '../../client/check.ts';
import { createTempDirectory } from '../support/helpers.ts';

describe('a Python model without Python', () => {
  it('fails `check` with the resolved path of the interpreter', async () => {
    const directory = createTempDirectory();
    const models = [{ kind: 'python', estimator: 'model.Classifier', python: 'venv/python' }];
    const study = parseStudy({ name: 'test', cohort: { format: 'synthetic-icu' }, models }, directory);
    await assert.rejects(checkStudy(study, { workspace: directory }), {
      name: 'InputError',
      message: /case-\w+.venv.python could not be started \(ENOENT\)\. Set `python`/,
    });
  });
});
