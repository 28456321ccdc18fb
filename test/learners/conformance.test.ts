import assert from 'node:assert/strict';
import { learnerChecks } from '#lib/learners/conformance/learner-checks.ts';
import { learners } from '#lib/learners/index.ts';

const networkOptions = { epochs: 8, units: 4, learning_rate: 0.03, batch_size: 16, dropout: 0.1 };
const optionsByKind = {
  lstm: networkOptions,
  'channelwise-lstm': { ...networkOptions, channel_units: 2 },
  transformer: { ...networkOptions, units: 8, blocks: 1, heads: 1, feed_forward: 4 },
  mlp: { ...networkOptions, units: 8 },
  logistic: { c: 1 },
  lasso: { c: 1 },
  'gradient-boosting': { trees: 30, row_share: 0.8, column_share: 0.8 },
  'random-forest': { trees: 30 },
  adaboost: { trees: 30 },
};

// test/python checks the Python learner.
for (const learner of learners.list().filter(({ name }) => name !== 'python')) {
  describe(`${learner.name} conforms`, () => {
    for (const { name, run } of learnerChecks(learner, optionsByKind[learner.name])) it(name, run);
  });
}

describe('the conformance suite', () => {
  const logistic = learners.get('logistic');
  const wrapTask = (transform) => ({
    ...logistic,
    fit: (task, options) => logistic.fit(transform(task), options),
  });
  const wrapScores = (transform) => ({
    ...logistic,
    async fit(task, options) {
      const model = await logistic.fit(task, options);
      return { ...model, predictProba: (features) => model.predictProba(features).map(transform) };
    },
  });
  const faultyLearners = {
    'batch size': wrapScores((score, _, scores) => score * (1 - scores.length * 1e-9)),
    order: wrapScores((score, rowIndex) => score * (1 - rowIndex * 1e-9)),
    'same seed': wrapScores((score) => score * (1 - Math.random() * 1e-9)),
    'from 0 to 1': wrapScores((score) => (score > 0.9 ? Number.NaN : score)),
    saving: wrapScores((score) => score / 2),
    'accepts weights': wrapTask((task) => ({ ...task, train: { ...task.train, sampleWeights: undefined } })),
    'accepts pairs': wrapTask((task) => ({ ...task, pairs: undefined })),
    'accepts monotone': wrapTask((task) => ({ ...task, monotone: undefined })),
    stops: wrapTask((task) => ({ ...task, reportProgress: undefined })),
  };
  for (const [fault, learner] of Object.entries(faultyLearners)) {
    it(`detects an injected fault: ${fault}`, async () => {
      const check = learnerChecks(learner, optionsByKind.logistic).find(({ name }) => name.includes(fault));
      await assert.rejects(check.run(), { name: 'AssertionError' });
    });
  }
});
