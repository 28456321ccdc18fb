import assert from 'node:assert/strict';
import { join } from 'node:path';
import { loadStudy } from '#lib/study/load.ts';
import { createTempDirectory } from '../support/helpers.ts';

describe("a Python model's parameters in a study file", () => {
  it('distinguish floats from integers, also through an alias, in a grid and in a matrix', async () => {
    const directory = createTempDirectory({
      'study.yaml': `
name: test
cohort: { format: synthetic-admissions }
matrix: { settings: { models.python.params.max_samples: [1.0], models.logistic.c: [1.0] } }
models:
  - { kind: logistic, c: &one 1.0 }
  - &forest
    kind: python
    estimator: sklearn.ensemble.ExtraTreesClassifier
    timeout: 60.0
    params: { max_features: *one, min_samples_leaf: 1, ccp_alpha: 0.5, limits: [-.inf, .nan] }
  - { <<: *forest, name: searched, search: { grid: { params.max_features: [1, 1.0] }, folds: 3.0 } }
`,
    });
    const [logistic, forest, searched] = (await loadStudy(join(directory, 'study.yaml'))).variants[0]
      .studies[0].models;
    assert.deepEqual([logistic.c, forest.timeout], [1, 60]);
    const limits = ['float(-Infinity)', 'float(NaN)'];
    const params = { max_features: 'float(1)', min_samples_leaf: 1, ccp_alpha: 0.5, limits };
    assert.deepEqual([forest.params, searched.params], [{ ...params, max_samples: 'float(1)' }, params]);
    assert.deepEqual(searched.search, { grid: { 'params.max_features': [1, 'float(1)'] }, folds: 3 });
  });
});
