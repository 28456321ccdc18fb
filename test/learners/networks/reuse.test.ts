import assert from 'node:assert/strict';
import { createDenseFeatures, selectRows } from '#lib/features/features.ts';
import { learners } from '#lib/learners/index.ts';
import { createRandomStream } from '#lib/statistics/random.ts';
import { createChannelColumns, generateDataset } from './support.ts';

const TIME_STEP_COUNT = 6;
const CASE_COUNT = 75;
const columns = createChannelColumns([1, 5, 1, 2]);

/** Each row is `baseRow` with one column changed from a random time step, or from none. The column varies slowly. */
function generateCases(baseRow) {
  const random = createRandomStream('reuse');
  const values = new Float32Array(CASE_COUNT * baseRow.length);
  for (let caseIndex = 0; caseIndex < CASE_COUNT; caseIndex++) {
    const row = values.subarray(caseIndex * baseRow.length);
    row.set(baseRow);
    const column = [0, 6, columns.length - 1][Math.floor(caseIndex / 25)];
    for (let timeStep = random.integer(TIME_STEP_COUNT + 1); timeStep < TIME_STEP_COUNT; timeStep++)
      row[timeStep * columns.length + column] = random.integer(3);
  }
  return createDenseFeatures(values, columns, TIME_STEP_COUNT);
}

describe('reuse between similar records', () => {
  for (const kind of ['lstm', 'channelwise-lstm', 'transformer']) {
    it(`gives each of ${kind}'s records the risk and gradients that it has alone`, async () => {
      const learner = learners.get(kind);
      const train = generateDataset(13, TIME_STEP_COUNT, columns);
      const model = await learner.fit({ train, seed: [1] }, learner.options.parse({ epochs: 1 }));
      const cases = generateCases(train.features.row(0));
      const risks = model.predictProba(cases);
      const gradients = model.gradients(cases);
      assert.ok(new Set(risks).size > CASE_COUNT / 3);
      for (let caseIndex = 0; caseIndex < CASE_COUNT; caseIndex++) {
        const singleCase = selectRows(cases, [caseIndex]);
        // This pass is not in inference mode, so the next one has no outputs to reuse.
        assert.deepEqual(gradients.row(caseIndex), model.gradients(singleCase).row(0));
        assert.equal(risks[caseIndex], model.predictProba(singleCase)[0]);
      }
    });
  }

  it('recomputes an identical validation batch after the weights change', async () => {
    const learner = learners.get('channelwise-lstm');
    const [train, validation] = [13, 8].map((rowCount) =>
      generateDataset(rowCount, TIME_STEP_COUNT, columns),
    );
    const { history } = await learner.fit(
      { train, validation, seed: [1] },
      learner.options.parse({ epochs: 3 }),
    );
    assert.equal(new Set(history.map(({ validationLoss }) => validationLoss)).size, 3);
  });
});
