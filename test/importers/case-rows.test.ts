import assert from 'node:assert/strict';
import { createCaseFormat } from '#lib/importers/case-rows.ts';

describe('an exported case with measurements over time', () => {
  const layout = {
    hours: 4,
    channels: [
      {
        name: 'Temp',
        attribute: 'temperature',
        input: true,
        source: { unit: 'F', scale: 5 / 9, offset: -160 / 9 },
      },
      { name: 'Alert', input: true, categories: [{ label: 'yes' }, { label: 'no' }] },
    ],
    staticFeatures: [
      { name: 'age', input: true },
      { name: 'ward', input: false },
    ],
  };
  const createSeries = (hours, values) => ({
    hours: Float64Array.from(hours),
    values: Float64Array.from(values),
  });
  const createStay = (firstValue, valueAfterWindow) => ({
    series: [createSeries([1, 3, 5], [firstValue, 40, valueAfterWindow]), createSeries([0.5, 3], [0, 1])],
    staticFeatures: Float64Array.of(70, 2),
  });

  it("has a row for each time in the window, in the user's units, and an id that depends only on those rows", async () => {
    const format = await createCaseFormat(layout, { codes: {} });
    const [original, sameInWindow, changed] = format.describeCases({
      layout,
      records: [createStay(37, 36), createStay(37, 41), createStay(38, 36)],
    });
    assert.deepEqual(
      [format.header, ...original.getRows()],
      [
        ['hour', 'Temp', 'Alert', 'age'],
        [0.5, null, 'yes', 70],
        [1, 98.6, null, 70],
        [3, 104, 'no', 70],
      ],
    );
    assert.equal(original.id, sameInWindow.id);
    assert.notEqual(original.id, changed.id);
  });
});
