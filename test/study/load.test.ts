import assert from 'node:assert/strict';
import { join } from 'node:path';
import { range } from 'd3-array';
import { loadStudy } from '#lib/study/load.ts';
import { createTempDirectory } from '../support/helpers.ts';

const header = 'name: trial\ncohort: { format: synthetic-icu }\n';
const loadText = (text) => loadStudy(join(createTempDirectory({ 'study.yaml': text }), 'study.yaml'));

describe('a study file', () => {
  const cases = {
    'a misspelt key': [
      `${header}instanses: 3`,
      /study.yaml:3: instanses: Unknown key "instanses". Did you mean "instances"\?/,
    ],
    "a misspelt model's option": [
      `${header}models:\n  - kind: lstm\n    epoch: 3`,
      /:5: models\[0\].epoch: .*Did you mean "epochs"/,
    ],
    'a misspelt kind': [
      `${header}models: [logistic, lsmt]`,
      /:3: models\[1\]: "lsmt" is not known. Did you mean "lstm"/,
    ],
    'a misspelt kind with options': [
      `${header}models: [{ kind: logistik }]`,
      /models\[0\].kind: .*Did you mean "logistic"/,
    ],
    'a misspelt format': [
      'name: a\ncohort:\n  format: physionet2012',
      /:3: cohort.format: .*Did you mean "physionet-2012"/,
    ],
    'no cohort': ['name: a', /cohort: It is required/],
    'a value out of range': [`${header}models: [{ kind: logistic, threshold: 30 }]`, /threshold: Too big/],
    'an empty section': [
      `${header}responsiveness:`,
      /:3: responsiveness: It is empty. Write \{\} for the defaults/,
    ],
    'two models of one name': [
      `${header}models: [logistic, logistic]`,
      /models\[1\]: Two models are called "logistic"/,
    ],
    'a repeated key': [`${header}seed: 1\nseed: 2`, /:4: This is not valid YAML \(duplicate key\)/],
    'an anchor that contains itself': [
      `${header}policy: &rules [*rules]`,
      /\*rules is inside its own anchor/,
    ],
    'aliases that expand exponentially': [
      `${header}a0: &a0 [1, 1]\n${range(40)
        .map((level) => `a${level + 1}: &a${level + 1} [*a${level}, *a${level}]`)
        .join('\n')}`,
      /expand to more than 1,000,000 values/,
    ],
    'nothing in it': ['', /A study is a set of keys/],
    'a matrix setting of no model': [
      `${header}matrix: { settings: { models.mlp.epochs: [1] } }`,
      /no model is called "mlp"/,
    ],
    'a misspelt matrix setting': [
      `${header}matrix: { settings: { cohort.sise: [50] } }`,
      /Did you mean "size"/,
    ],
    'a matrix past the limit': [
      `${header}matrix: { seeds: [${[...Array(1001).keys()]}] }`,
      /1001 combinations, and the limit is 1000/,
    ],
  };
  for (const [description, [text, message]] of Object.entries(cases)) {
    it(`with ${description} is rejected with the location and the remedy`, () =>
      assert.rejects(loadText(text), { name: 'InputError', message }));
  }

  it('reads the same as JSON, and as YAML saved on Windows', async () => {
    const json = await loadText('{\n\t"name": "trial",\n\t"cohort": { "format": "synthetic-icu" }\n}');
    const windows = await loadText(`\uFEFF${header.replaceAll('\n', '\r\n')}`);
    assert.deepEqual(windows.variants, json.variants);
    assert.deepEqual((await loadText(header)).variants, json.variants);
  });

  it('may use one anchor hundreds of times', async () => {
    const copies = range(149).map((index) => `  - { <<: *base, name: m${index} }`);
    const { variants } = await loadText(
      `${header}models:\n  - &base { kind: logistic, c: 3 }\n${copies.join('\n')}`,
    );
    assert.deepEqual(
      variants[0].studies[0].models.map(({ c }) => c),
      Array(150).fill(3),
    );
  });

  it('has paths relative to itself', async () => {
    const { directory, variants } = await loadText(
      'name: a\ncohort: { format: physionet-2012, path: ../icu }',
    );
    assert.equal(variants[0].studies[0].cohort.path.location, join(directory, '../icu'));
  });

  it('with `protocol: paper` takes the published settings, but for those that it states', async () => {
    const cohort = 'cohort: { format: mimic3-benchmark, path: x }';
    const { variants } = await loadText(
      `name: a\nprotocol: paper\n${cohort}\nmodels: [transformer, { kind: logistic, c: 2 }]`,
    );
    const [{ cohort: parsed, models }] = variants[0].studies;
    assert.deepEqual([parsed.clean, models[0].epochs, models[1].c], [false, 100, 2]);
  });

  it('with a matrix varies an option of something that was given as one word', async () => {
    const { variants } = await loadText(
      `${header}models: [{ kind: mlp, repair: cases }]\ndeployment: { model: gradient-boosting }\n` +
        'matrix: { settings: { deployment.model.depth: [2], models.mlp.repair.weight: [3] } }',
    );
    const [
      {
        models: [{ repair }],
        deployment: { model },
      },
    ] = variants[0].studies;
    assert.deepEqual(
      [repair.method, repair.weight, model.kind, model.depth],
      ['cases', 3, 'gradient-boosting', 2],
    );
  });

  it('with a matrix gives every combination', async () => {
    const { variants } = await loadText(
      `${header}models: [lstm]\nmatrix: { seeds: [4, 5], settings: { models.lstm.epochs: [2, 3] } }`,
    );
    assert.deepEqual(
      variants.map(({ name, studies: [study] }) => [name, study.seed, study.models[0].epochs]),
      [
        ['seed=4, models.lstm.epochs=2', 4, 2],
        ['seed=4, models.lstm.epochs=3', 4, 3],
        ['seed=5, models.lstm.epochs=2', 5, 2],
        ['seed=5, models.lstm.epochs=3', 5, 3],
      ],
    );
  });
});
