import assert from 'node:assert/strict';
import { mean, range } from 'd3-array';
import { createDenseFeatures, selectRows } from '#lib/features/features.ts';
import { learners } from '#lib/learners/index.ts';
import { createAdamOptimizer } from '#lib/learners/networks/adam.ts';
import { buildLayersModel } from '#lib/learners/networks/build-model.ts';
import { selectBestEpoch } from '#lib/learners/networks/epoch-selection.ts';
import { FusedNetwork } from '#lib/learners/networks/fused/network.ts';
import { computeAuprc, computeAuroc } from '#lib/statistics/discrimination.ts';
import { createRandomStream } from '#lib/statistics/random.ts';
import { createFileCheckpoint } from '#lib/storage/checkpoint.ts';
import { assertClose, createTempDirectory } from '../../support/helpers.ts';
import { createChannelColumns, generateDataset } from './support.ts';

const fitModel = (kind, task, options) =>
  learners.get(kind).fit({ seed: [1], ...task }, learners.get(kind).options.parse(options));
const buildDefaultModel = (kind, timeStepCount, columns) =>
  buildLayersModel(learners.get(kind), { timeStepCount, columns }, learners.get(kind).options.parse({}), [1]);

describe('network architectures', () => {
  const mimicColumns = createChannelColumns([2, 8, 12, 13, 12, ...Array(12).fill(1)]);
  for (const [kind, timeStepCount, columns, trainableCount, nonTrainableCount] of [
    ['lstm', 48, mimicColumns, 7569, 0],
    ['channelwise-lstm', 48, mimicColumns, 153025, 0],
    ['transformer', 48, mimicColumns, 293841, 152],
    ['mlp', 1, createChannelColumns([1417]), 28821, 0],
  ]) {
    it(`gives ${kind} the paper's ${trainableCount} trainable parameters`, () => {
      const model = buildDefaultModel(kind, timeStepCount, columns);
      const countValues = (weights) => weights.reduce((total, weight) => total + weight.read().size, 0);
      assert.deepEqual(
        [countValues(model.trainableWeights), countValues(model.nonTrainableWeights)],
        [trainableCount, nonTrainableCount],
      );
      const kernels = model.weights.filter(({ originalName }) => originalName.endsWith('kernel'));
      const firstValues = kernels.map((kernel) => kernel.read().dataSync()[0]);
      assert.equal(
        new Set([0, ...firstValues]).size,
        kernels.length + 1,
        'each kernel has distinct initial values',
      );
      model.dispose();
    });
  }
});

describe('network training', () => {
  const columns = createChannelColumns([1, 22, 2]);

  for (const [kind, timeStepCount, sizeOptions] of [
    ['lstm', 6, {}],
    ['channelwise-lstm', 6, { units: 8, channel_units: 8 }],
    ['transformer', 6, { blocks: 1, heads: 2 }],
    ['mlp', 1, {}],
  ]) {
    const [train, validation] = [
      generateDataset(301, timeStepCount, columns),
      generateDataset(150, timeStepCount, columns, 'validation'),
    ];
    const options = { ...sizeOptions, epochs: 8, batch_size: 8, learning_rate: 0.005 };

    it(`${kind} learns, restores the best epoch, and scores a row independently of its batch`, async () => {
      const model = await fitModel(kind, { train, validation }, options);
      const scores = model.predictProba(validation.features);
      assert.ok(computeAuroc(scores, validation.targets) > 0.88);
      const [bestEpoch, ...otherChosenEpochs] = model.history.filter((record) => record.chosen);
      assert.deepEqual([model.history.length, otherChosenEpochs], [8, []]);
      assert.equal(bestEpoch.validationAuprc, computeAuprc(scores, validation.targets));
      assertClose(
        bestEpoch.validationLoss,
        mean(scores, (risk, row) => -Math.log(validation.targets[row] ? risk : 1 - risk)),
      );
      const gradients = model.gradients(validation.features);
      for (const rowIndices of [[149], [7, 3, 3], range(150).reverse()]) {
        const subset = selectRows(validation.features, rowIndices);
        assert.deepEqual(
          [...model.predictProba(subset)],
          rowIndices.map((row) => scores[row]),
        );
        assert.deepEqual(model.gradients(subset).row(0), gradients.row(rowIndices[0]));
      }
    });

    it(`${kind} starts from initialWeights, also with a different dropout rate`, async () => {
      const initialModel = await fitModel(kind, { train }, options);
      const negligibleUpdateOptions = {
        ...options,
        epochs: 1,
        batch_size: 301,
        learning_rate: 1e-9,
        dropout: 0,
      };
      const warmStartedModel = await fitModel(
        kind,
        { train, initialWeights: initialModel.weights, seed: [2] },
        negligibleUpdateOptions,
      );
      const changedWeights = warmStartedModel.weights.filter((values, weightIndex) =>
        values.some((value, index) => Math.abs(value - initialModel.weights[weightIndex][index]) > 1e-6),
      );
      // Batch normalization's moving mean and variance change at any learning rate.
      assert.equal(changedWeights.length, kind === 'transformer' ? 2 : 0);
      assert.equal(warmStartedModel.weights.length, initialModel.weights.length);
    });

    it(`${kind} resumes from a checkpoint bit for bit, and repeats only the interrupted epoch`, async () => {
      const uninterrupted = await fitModel(kind, { train, validation }, options);
      const checkpoint = createFileCheckpoint(createTempDirectory());
      const interruptTraining = (fraction) => assert.ok(fraction < 0.7, 'stopped');
      await assert.rejects(
        fitModel(kind, { train, validation, checkpoint, reportProgress: interruptTraining }, options),
        /stopped/,
      );
      const progressFractions = [];
      const resumed = await fitModel(
        kind,
        { train, validation, checkpoint, reportProgress: (fraction) => progressFractions.push(fraction) },
        options,
      );
      assert.deepEqual([progressFractions[0], progressFractions.at(-1)], [5 / 8, 1]);
      assert.deepEqual(
        progressFractions,
        progressFractions.toSorted((a, b) => a - b),
      );
      assert.deepEqual(resumed.history, uninterrupted.history);
      assert.deepEqual(
        resumed.predictProba(validation.features),
        uninterrupted.predictProba(validation.features),
      );
    });

    it(`${kind} reports divergence and missing values as errors`, async () => {
      await assert.rejects(
        fitModel(kind, { train }, { ...options, learning_rate: 1e6 }),
        /InputError: Training diverged/,
      );
      const model = await fitModel(kind, { train }, { ...options, epochs: 1 });
      const featuresWithNaN = createDenseFeatures(
        train.features.row(0).with(2, Number.NaN),
        columns,
        timeStepCount,
      );
      assert.throws(() => model.predictProba(featuresWithNaN), /InputError: .*missing/);
    });
  }

  it('trains on a one-hour window with the fused engine, and rejects it with the tensorflow engine', async () => {
    const train = generateDataset(200, 1, columns);
    const model = await fitModel('lstm', { train }, { epochs: 10, learning_rate: 0.01 });
    assert.ok(computeAuroc(model.predictProba(train.features), train.targets) > 0.9);
    await assert.rejects(fitModel('lstm', { train }, { engine: 'tensorflow' }), /InputError: .*two hours/);
  });

  it('selects the lowest loss among the three best epochs by AUPRC', () => {
    const createHistory = (...epochs) =>
      epochs.map(([validationAuprc, validationLoss], index) => ({
        epoch: index + 1,
        validationAuprc,
        validationLoss,
      }));
    assert.equal(selectBestEpoch(createHistory([0.4, 0.1], [0.6, 0.5], [0.5, 0.3], [0.55, 0.4])), 3);
    assert.equal(
      selectBestEpoch(createHistory([null, 0.4], [null, 0.3], [null, 0.2], [null, 0.1], [null, 0.1])),
      4,
    );
    assert.equal(selectBestEpoch(createHistory([null, null], [null, null])), 2);
  });

  describe('on two distinct rows', () => {
    const twoColumns = createChannelColumns([1]);
    const twoRows = createDenseFeatures(Float32Array.of(1, 0, 0, 1), twoColumns);
    const options = { epochs: 1500, dropout: 0, learning_rate: 0.003 };
    const fitAndPredict = async (rowIndices, targets, sampleWeights, pairs) => {
      const train = {
        features: selectRows(twoRows, rowIndices),
        targets: Float64Array.from(targets),
        sampleWeights: Float64Array.from(sampleWeights),
      };
      return (await fitModel('mlp', { train, pairs }, options)).predictProba(twoRows);
    };

    it('converges to the weighted mean of targets, which can be outside 0 to 1', async () => {
      assertClose(
        await fitAndPredict([0, 0, 1, 1, 1], [1.4, 0, -0.2, 1, 1], [1, 1, 3, 2, 0]),
        [0.7, 0.28],
        0.005,
      );
    });

    it('converges to the joint optimum of the labels and a weighted pair', async () => {
      const pairs = { higher: Int32Array.of(2), lower: Int32Array.of(3), weight: 0.5 };
      const [higher, lower] = await fitAndPredict([0, 1, 0, 1], [0.5, 0.5, 0, 1], [1, 1, 0, 0], pairs);
      // At the optimum, the gradient of each row's label loss cancels that of the pair loss.
      const pairGradient = (0.5 * (1 - higher) * lower) / ((1 - higher) * lower + higher * (1 - lower));
      assertClose([higher - 0.5, 0.5 - lower], [pairGradient, pairGradient], 0.005);
    });
  });

  it('drops the configured fraction of values, independently for each seed and layer', () => {
    const network = new FusedNetwork(buildDefaultModel('lstm', 2, createChannelColumns([15])), 2000);
    network.sampleDropoutMasks(new Int32Array(2000).map(createRandomStream('masks').bits));
    const [firstMask, secondMask] = [...network.graph.dropoutMasks.values()].map(({ values }) =>
      values.view.slice(0, 32000),
    );
    assertClose([...new Set(firstMask)].sort(), [0, 1 / 0.7], 1e-6);
    assertClose(mean(firstMask), 1, 0.015);
    for (const otherMask of [secondMask, firstMask.slice(1), firstMask.slice(16)])
      assertClose(
        mean(otherMask, (factor, index) => factor * firstMask[index]),
        1,
        0.02,
      );
  });

  it('matches the published Adam update, also for columns that are rarely nonzero', () => {
    const wideColumns = createChannelColumns([39]);
    const network = new FusedNetwork(buildDefaultModel('mlp', 1, wideColumns), 1);
    const optimizer = createAdamOptimizer(network, 0.001);
    const [{ values, gradients }] = network.graph.parameters;
    const expected = Float64Array.from(values.view.subarray(0, 800));
    const [firstMoments, secondMoments] = [new Float64Array(800), new Float64Array(800)];
    const random = createRandomStream('adam');
    for (let step = 1; step <= 600; step++) {
      const row = new Float32Array(40).map((_, column) => +(random.uniform() < 0.85 ** column));
      network.sampleDropoutMasks(Int32Array.of(step));
      network.forward(createDenseFeatures(row, wideColumns), [0], 'training');
      network.backward(Float64Array.of(random.normal()));
      const correctedRate = (0.001 * Math.sqrt(1 - 0.999 ** step)) / (1 - 0.9 ** step);
      for (let index = 0; index < 800; index++) {
        firstMoments[index] = 0.9 * firstMoments[index] + 0.1 * gradients.view[index];
        secondMoments[index] = 0.999 * secondMoments[index] + 0.001 * gradients.view[index] ** 2;
        expected[index] -= (correctedRate * firstMoments[index]) / (Math.sqrt(secondMoments[index]) + 1e-7);
      }
      optimizer.applyGradients(step);
    }
    assertClose(values.view.subarray(0, 800), expected, 1e-5);
  });
});
