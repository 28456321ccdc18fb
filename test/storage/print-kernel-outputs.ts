// Prints a hash of the outputs of each user of WebAssembly, at the width that CRASHCART_SIMD_WIDTH sets.
import { learners } from '#lib/learners/index.ts';
import { hashValue } from '#lib/storage/hash.ts';
import { selectSimdWidth } from '#lib/storage/simd-width.ts';
import { getModelFixturePath, predictRisks, timeSeriesBatch } from '../importers/support.ts';
import { createChannelColumns, generateDataset } from '../learners/networks/support.ts';

const hashes = { simdWidth: selectSimdWidth() };
const columns = createChannelColumns([2, 1, 8, 12, 1, 6]);
const networkOptions = { epochs: 2, batch_size: 5 };
// Sizes of 4 × an odd number reach both the loops over pairs of vectors and the last single vector.
const fits = [
  ['lstm', 6, { ...networkOptions, units: 20 }],
  ['channelwise-lstm', 3, { ...networkOptions, units: 16, channel_units: 6 }],
  ['transformer', 11, { ...networkOptions, blocks: 1, heads: 2 }],
  ['mlp', 1, networkOptions],
  ['mlp', 1, { ...networkOptions, units: 64, engine: 'tensorflow' }],
  ['logistic', 1, {}],
  ['knn', 1, {}],
  ['naive-bayes', 1, {}],
  ['gradient-boosting', 1, {}],
];
for (const [kind, timeStepCount, options] of fits) {
  const learner = learners.get(kind);
  const train = generateDataset(timeStepCount > 1 ? 13 : 101, timeStepCount, columns);
  const model = await learner.fit({ train, seed: [1] }, learner.options.parse(options));
  hashes[`${kind} ${options.engine ?? ''}`] = hashValue([...model.predictProba(train.features)]);
}

const onnxModels = [
  ['torch-softmax', { scaling: getModelFixturePath('scaling.json') }],
  ['lstm', { input: 'grid', columns: ['heart-rate', 'systolic-pressure'] }, timeSeriesBatch],
];
for (const [name, options, batch] of onnxModels) {
  const entry = { kind: 'onnx', path: getModelFixturePath(`${name}.onnx`), scale: 'logit', ...options };
  hashes[`${name}.onnx`] = hashValue([...(await predictRisks(entry, batch))]);
}
console.log(JSON.stringify(hashes));
