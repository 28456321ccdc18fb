// Requires @tensorflow/tfjs-node, so `npm test` does not include this file. scripts/test-tfjs-node.sh runs it.
import assert from 'node:assert/strict';
import { learners } from '#lib/learners/index.ts';
import { core } from '#lib/learners/networks/tensorflow.ts';
import { runStudyCommand } from '../../support/cli.ts';
import { assertClose } from '../../support/helpers.ts';
import { createChannelColumns, generateDataset } from './support.ts';

describe('the tensorflow engine with tfjs-node', () => {
  it('executes the operations of a fit in libtensorflow', async () => {
    const learner = learners.get('lstm');
    const options = learner.options.parse({ engine: 'tensorflow', epochs: 1 });
    const train = generateDataset(12, 3, createChannelColumns([1, 2]));
    assert.equal(learner.resolveEngine(options), 'tensorflow-native');
    await learner.fit({ train, seed: [1] }, options);
    assert.equal(core.getBackend(), 'tensorflow');
    assert.match(core.backend().binding.TF_Version, /^2\./);
  });

  it('trains in the worker threads of a pipeline run, with the same losses as the fused engine', async () => {
    const { query } = await runStudyCommand(
      {
        cohort: { format: 'synthetic-icu', size: 300 },
        instances: 3,
        models: ['fused', 'tensorflow'].map((engine) => ({ name: engine, kind: 'mlp', epochs: 2, engine })),
      },
      { args: ['--jobs', '2'] },
    );
    const queryLosses = async (model) => {
      const rows = await query(`FROM training_history WHERE model = '${model}' ORDER BY instance, epoch`);
      return rows.map((row) => row.train_loss);
    };
    const expected = await queryLosses('fused');
    assert.equal(expected.length, 6);
    assertClose(await queryLosses('tensorflow'), expected, 1e-4);
  });
});
