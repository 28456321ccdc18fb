// TensorFlow.js operations are the oracle for every kernel. scripts/test-tfjs-node.sh also runs this on tfjs-node.
import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { createDenseFeatures } from '#lib/features/features.ts';
import { learners } from '#lib/learners/index.ts';
import { startBackend } from '#lib/learners/networks/backend.ts';
import { buildLayersModel } from '#lib/learners/networks/build-model.ts';
import { createFusedEngine, createTensorflowEngine } from '#lib/learners/networks/engines.ts';
import { FusedNetwork } from '#lib/learners/networks/fused/network.ts';
import { core, layers, writeVariable } from '#lib/learners/networks/tensorflow.ts';
import { createRandomStream } from '#lib/statistics/random.ts';
import { assertClose, createTempDirectory } from '../../support/helpers.ts';
import { createChannelColumns, generateDataset } from './support.ts';

// Odd sizes exercise the padding and partial tiles. Wide inputs exercise the sparse path and span several blocks.
const cases = [
  { kind: 'lstm', steps: 6, widths: [2, 1, 8, 12, 1, 1, 6], options: {} },
  { kind: 'lstm', steps: 3, widths: [1, 2], options: { units: 5 } },
  { kind: 'lstm', steps: 2, widths: [30], options: { units: 2, dropout: 0 } },
  { kind: 'mlp', steps: 1, widths: [340], options: {} },
  { kind: 'mlp', steps: 1, widths: [2], options: { units: 333, layers: 2 } },
  { kind: 'channelwise-lstm', steps: 4, widths: [1, 5, 2], options: { units: 12, channel_units: 6 } },
  {
    kind: 'transformer',
    steps: 7,
    widths: [3, 1, 2, 1],
    options: { blocks: 2, heads: 3, feed_forward: 5, units: 9 },
  },
  { kind: 'transformer', steps: 8, widths: [27], options: { blocks: 1, heads: 1 } },
];

/** Builds a model with noise added to every weight, so that biases and gains differ from their constant defaults. */
function buildPerturbedModel(learner, features, options) {
  const model = buildLayersModel(learner, features, learner.options.parse(options), ['oracle']);
  const random = createRandomStream('shake');
  for (const variable of model.weights) {
    writeVariable(
      variable,
      variable
        .read()
        .dataSync()
        .map((value) => value + 0.2 * (random.uniform() - 0.5)),
    );
  }
  return model;
}

/** Returns the logits, gradients and moving statistics after one batch that is smaller than `maxBatchSize`. */
function runOneBatch(createEngine, learner, features, options) {
  const model = buildPerturbedModel(learner, features, options);
  const network = new FusedNetwork(model, 6);
  const engine = createEngine(network, model);
  let logits;
  network.sampleDropoutMasks(Int32Array.of(11, 12, 13, 14, 15));
  engine(features, Int32Array.of(4, 0, 2, 1, 3), (batchLogits) => {
    logits = batchLogits.slice();
    return Float64Array.of(0.5, -1, 0.25, 1, -0.5);
  });
  model.dispose();
  return { logits, parameters: network.graph.parameters };
}

/** Loads the model in `directory` with TensorFlow.js alone. */
function loadWithoutCrashcart(directory) {
  const { modelTopology, weightsManifest } = JSON.parse(readFileSync(join(directory, 'model.json'), 'utf8'));
  const [{ paths, weights }] = weightsManifest;
  const weightData = new Uint8Array(readFileSync(join(directory, paths[0]))).buffer;
  return layers.loadLayersModel(core.io.fromMemory({ modelTopology, weightSpecs: weights, weightData }));
}

describe('network engines', () => {
  before(startBackend);

  it('uses the backend that is named in the cache key', () => {
    const expected = learners.get('lstm').resolveEngine({ engine: 'tensorflow' });
    assert.equal({ wasm: 'tensorflow-wasm', tensorflow: 'tensorflow-native' }[core.getBackend()], expected);
    assert.equal(learners.get('lstm').resolveEngine({ engine: 'fused' }), 'fused');
  });

  for (const { kind, steps: timeStepCount, widths, options } of cases) {
    const learner = learners.get(kind);
    const columns = createChannelColumns(widths);
    const train = generateDataset(13, timeStepCount, columns);

    describe(`${kind} on ${timeStepCount} × ${columns.length}`, () => {
      it("matches TensorFlow.js's logits and weight gradients with dropout", () => {
        const fused = runOneBatch(createFusedEngine, learner, train.features, options);
        const oracle = runOneBatch(createTensorflowEngine, learner, train.features, options);
        assertClose(fused.logits, oracle.logits, 1e-4, 'logits');
        for (const [index, { variable, gradients, values }] of oracle.parameters.entries()) {
          const name = variable.originalName;
          const maxMagnitude = gradients.view.reduce(
            (maximum, gradient) => Math.max(maximum, Math.abs(gradient)),
            0,
          );
          // The tolerance is relative for small gradients, which an absolute tolerance would always accept.
          const tolerance = Math.min(1e-4, 1e-3 * maxMagnitude + 2e-6);
          assertClose(
            fused.parameters[index].gradients.view,
            gradients.view,
            tolerance,
            `gradients of ${name}`,
          );
          assertClose(fused.parameters[index].values.view, values.view, 1e-6, name);
        }
      });

      it('saves a model for which TensorFlow.js computes the same risks, input gradients and activations', async () => {
        const fitOptions = learner.options.parse({
          ...options,
          epochs: 3,
          batch_size: 4,
          learning_rate: 0.01,
        });
        const model = await learner.fit({ train, seed: [1] }, fitOptions);
        const directory = createTempDirectory();
        await model.save(directory);
        const layersModel = await loadWithoutCrashcart(directory);
        const input = core.tensor(train.values, [13, ...layersModel.inputs[0].shape.slice(1)]);
        assertClose(model.predictProba(train.features), layersModel.predict(input).dataSync(), 1e-5, 'risks');

        const expected = core
          .grad((x) => core.sum(layersModel.apply(x)))(input)
          .dataSync();
        const gradients = model.gradients(train.features);
        assertClose(
          Array.from(train.targets).flatMap((_, rowIndex) => [...gradients.row(rowIndex)]),
          expected,
          1e-5,
          'gradients',
        );

        const hiddenModel = layers.model({
          inputs: layersModel.inputs,
          outputs: layersModel.getLayer('margin').input,
        });
        assertClose(
          model.activations(train.features).values,
          hiddenModel.predict(input).dataSync(),
          1e-4,
          'activations',
        );
        assert.deepEqual(
          (await learner.load(directory)).predictProba(train.features),
          model.predictProba(train.features),
        );
      });
    });
  }

  for (const { kind, steps: timeStepCount, widths, options } of [cases[1], cases[3], cases[5], cases[6]]) {
    const learner = learners.get(kind);
    const columns = createChannelColumns(widths);
    const train = generateDataset(12, timeStepCount, columns);
    const fitWithEngine = (engine) =>
      learner.fit(
        { train, seed: [2] },
        learner.options.parse({ ...options, epochs: 2, batch_size: 6, engine }),
      );

    it(`fits the same ${kind} on both engines, and frees its tensors`, async () => {
      const { numTensors } = core.memory();
      const [fused, tensorflow] = [await fitWithEngine('fused'), await fitWithEngine('tensorflow')];
      assertClose(
        fused.history.map(({ trainLoss }) => trainLoss),
        tensorflow.history.map(({ trainLoss }) => trainLoss),
        1e-4,
      );
      // Adam amplifies rounding errors where the exact gradient is zero, as it is before batch normalization.
      assertClose(
        fused.predictProba(train.features),
        tensorflow.predictProba(train.features),
        kind === 'transformer' ? 5e-3 : 1e-4,
      );
      assert.equal(core.memory().numTensors, numTensors);
    });

    it(`has ${kind} input gradients that match finite differences`, async () => {
      const model = await fitWithEngine('fused');
      const row = train.features.row(0).slice();
      const predictPerturbedRisk = (index, delta) =>
        model.predictProba(
          createDenseFeatures(row.with(index, row[index] + delta), columns, timeStepCount),
        )[0];
      const finiteDifferences = row.map(
        (_, index) => (predictPerturbedRisk(index, 0.002) - predictPerturbedRisk(index, -0.002)) / 0.004,
      );
      const maxMagnitude = Math.max(...finiteDifferences.map(Math.abs));
      assert.ok(maxMagnitude > 0);
      assertClose(model.gradients(train.features).row(0), finiteDifferences, 0.01 * maxMagnitude + 1e-5);
    });
  }
});
