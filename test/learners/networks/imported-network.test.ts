import assert from 'node:assert/strict';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { createDenseFeatures } from '#lib/features/features.ts';
import { openImportedNetwork } from '#lib/learners/networks/imported-network.ts';
import { listWeightFiles, serializeLayersModel } from '#lib/learners/networks/model-files.ts';
import { core, layers as tf } from '#lib/learners/networks/tensorflow.ts';
import { assertClose, createTempDirectory } from '../../support/helpers.ts';
import { createChannelColumns, generateDataset } from './support.ts';

describe('imported TensorFlow.js model', () => {
  const columns = createChannelColumns([2]);
  const { features, values } = generateDataset(300, 4, columns);
  const directory = createTempDirectory();
  const modelPath = join(directory, 'model.json');
  let expected;

  before(async () => {
    const kernelInitializer = tf.initializers.glorotUniform({ seed: 1 });
    const model = tf.sequential({
      layers: [
        tf.layers.gru({
          units: 5,
          inputShape: [null, 3],
          kernelInitializer,
          recurrentInitializer: kernelInitializer,
          recurrentActivation: 'sigmoid',
        }),
        tf.layers.dropout({ rate: 0.5 }),
        tf.layers.dense({ units: 2, activation: 'softmax', kernelInitializer }),
      ],
    });
    expected = model.predict(core.tensor(values, [300, 4, 3])).dataSync();
    await (await serializeLayersModel(model))(directory);
  });

  it('runs layers that have no fused kernel, with gradients and activations', async () => {
    const network = await openImportedNetwork(modelPath);
    assert.deepEqual(
      [network.inputShape, network.outputCount, await listWeightFiles(modelPath)],
      [[null, 3], 2, [join(directory, 'weights.bin')]],
    );
    assertClose(network.computeOutputs(features), expected, 1e-5);
    const row = features.row(299);
    const predictPerturbedRisk = (index, delta) =>
      network.computeOutputs(createDenseFeatures(row.with(index, row[index] + delta), columns, 4))[1];
    assertClose(
      network.gradients(features, (outputs) => core.slice(outputs, [0, 1])).row(299),
      row.map((_, index) => (predictPerturbedRisk(index, 0.01) - predictPerturbedRisk(index, -0.01)) / 0.02),
      1e-4,
    );
    assert.equal(network.activations(features).values.length, 300 * 5);
    network.close();
  });

  it('rejects a file that is not a layers model or lists weights outside its directory', async () => {
    const modelText = readFileSync(modelPath, 'utf8');
    for (const [text, message] of [
      ['{', /not a layers model/],
      ['{}', /lists no weights/],
      [modelText.replace('"GRU"', '"Custom"'), /Unknown layer: Custom/],
      [modelText.replace('weights.bin', '../weights.bin'), /another directory/],
    ]) {
      writeFileSync(join(directory, 'other.json'), text);
      await assert.rejects(openImportedNetwork(join(directory, 'other.json')), {
        name: 'InputError',
        message,
      });
    }
  });
});
