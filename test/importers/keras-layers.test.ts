import assert from 'node:assert/strict';
import { join } from 'node:path';
import { assertClose, createTempDirectory, readFixture } from '../support/helpers.ts';
import { assertInputError, predictRisks, timeSeriesBatch, withModel } from './support.ts';

const { sequences, supported, unsupported } = readFixture('imported/keras-layers.json');
const batch = {
  ...timeSeriesBatch,
  records: sequences.map((steps) => ({
    staticFeatures: new Float64Array(),
    series: [0, 1].map((channel) => ({
      hours: Float64Array.from(steps, (_, hour) => hour + 0.5),
      values: Float64Array.from(steps, (values) => values[channel]),
    })),
  })),
};

function createKerasEntry({ modelJson, weights }, editJson = (text) => text) {
  const directory = createTempDirectory({
    'model.json': editJson(JSON.stringify(modelJson)),
    'weights.bin': Buffer.from(weights, 'base64'),
  });
  return {
    kind: 'tfjs',
    path: join(directory, 'model.json'),
    input: 'grid',
    columns: ['heart-rate', 'systolic-pressure'],
  };
}

describe('a Keras model', () => {
  for (const [name, model] of Object.entries(supported))
    it(`gives Keras's risks with ${name}`, async () =>
      assertClose(await predictRisks(createKerasEntry(model), batch), model.risks, 1e-5));

  for (const name of ['GRU', 'Bidirectional', 'nested'])
    it(`has gradients that match finite differences with ${name}`, () =>
      withModel(
        createKerasEntry(supported[name]),
        batch,
        async ({ internals: { encoder, model }, predict }) => {
          const step = 0.01;
          const shiftedRisks = await Promise.all(
            [-step, step].map(async (shift) => {
              const records = structuredClone(batch.records);
              records[3].series[0].values[5] += shift;
              return (await predict({ ...batch, records })).risk[3];
            }),
          );
          const gradient = model.gradients(encoder.encode(batch)).row(3)[10];
          assert.notEqual(gradient, 0);
          assertClose(gradient, (shiftedRisks[1] - shiftedRisks[0]) / (2 * step), 1e-4);
        },
      ));

  for (const [name, model] of Object.entries(unsupported))
    it(`is rejected with an untranslated ${name}`, () =>
      assertInputError(
        predictRisks(createKerasEntry(model), batch),
        name === 'Masking' ? /masked input/ : new RegExp(`cannot reproduce its \`${name}\``),
      ));

  it('is rejected with a setting from a later version of Keras', () =>
    assertInputError(
      predictRisks(
        createKerasEntry(supported.ReLU, (text) => text.replace('"threshold"', '"gain":2,"threshold"')),
        batch,
      ),
      /\(ReLU\).*`gain`/,
    ));

  it("applies a Keras 2 ReLU's settings", async () => {
    const convertToKeras2 = (text) =>
      text.replace(/"keras_version":"[^"]+"/, '"keras_version":"2.15.0"').replace(/"sequential_\d+\//g, '"');
    assertClose(
      await predictRisks(createKerasEntry(supported.ReLU, convertToKeras2), batch),
      supported.ReLU.risks,
      1e-5,
    );
  });
});
