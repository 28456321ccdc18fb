import assert from 'node:assert/strict';
import { range } from 'd3-array';
import { computeCreatinineStages, computeUrineStages } from '#lib/data-sources/icu/kdigo.ts';

/** The stage at the last of the [hour, value] pairs, or undefined if it cannot be assessed. */
function computeLastStage(pairs, computeStages) {
  const stages = new Map();
  const series = {
    hours: Float64Array.from(pairs, ([hour]) => hour),
    values: Float64Array.from(pairs, ([, value]) => value),
  };
  computeStages(series, (hour, stage) => stages.set(hour, stage));
  return stages.get(pairs.at(-1)[0]);
}

describe('KDIGO by creatinine', () => {
  // biome-ignore format: a table
  const cases = [
    ['a first value has no baseline', [[0, 9]], undefined],
    ['a rise of 0.29', [[0, 1.1], [24, 1.39]], 0],
    ['a rise of exactly 0.3 in exactly 48 hours', [[0, 1.1], [48, 1.4]], 1],
    ['the same rise in just over 48 hours', [[0, 1.1], [48.02, 1.4]], 0],
    ['a rise from the lowest value, not the latest', [[0, 1], [10, 1.2], [20, 1.3]], 1],
    ['a ratio of 1.5 in exactly 7 days', [[-100, 0.8], [68, 1.2]], 1],
    ['a baseline over 7 days old', [[-101, 0.8], [68, 1.2]], undefined],
    ['double', [[0, 0.7], [100, 1.4]], 2],
    ['triple', [[0, 0.7], [100, 2.1]], 3],
    ['an acute rise to 4', [[0, 3.7], [24, 4]], 3],
    ['a steady 5', [[0, 5], [24, 5.1]], 0],
    ['a fall', [[0, 3], [24, 1]], 0],
    ['two results at one time are averaged', [[0, 1], [24, 1], [24, 1.4]], 0],
  ];
  for (const [name, pairs, expectedStage] of cases)
    it(name, () => assert.equal(computeLastStage(pairs, computeCreatinineStages), expectedStage));
});

describe('KDIGO by urine, at 80 kg', () => {
  const createHourlyVolumes = (hourCount, volume) => range(1, hourCount + 1).map((hour) => [hour, volume]);
  // biome-ignore format: a table
  const cases = [
    ['5 hours are too few', createHourlyVolumes(5, 10), undefined],
    ['exactly 0.5 mL/kg/h', createHourlyVolumes(12, 40), 0],
    ['just under for 6 hours', createHourlyVolumes(6, 39), 1],
    ['just under for 11 hours', createHourlyVolumes(11, 39), 1],
    ['just under for 12 hours', createHourlyVolumes(12, 39), 2],
    ['exactly 0.3 for 24 hours', createHourlyVolumes(24, 24), 2],
    ['under 0.3 for 24 hours', createHourlyVolumes(24, 23), 3],
    ['none for 12 hours', createHourlyVolumes(12, 0), 3],
    ['one volume covers the 8 hours since the last', [[1, 900], [9, 300]], 1],
    ['a 12-hour gap is missing charting', [[1, 900], [13, 100]], undefined],
    ['irrigant drained an hour later is not counted as urine', createHourlyVolumes(12, 0).map(([hour]) => [hour, hour % 2 ? -1000 : 1000]), undefined],
    ['irrigant that is never charted as returned is not anuria', [...createHourlyVolumes(42, 100), [30, -1500]].sort(([a], [b]) => a - b), 0],
    ['simultaneous volumes are summed', [...createHourlyVolumes(6, 35), [6, 30]], 0],
  ];
  for (const [name, pairs, expectedStage] of cases)
    it(name, () =>
      assert.equal(
        computeLastStage(pairs, (series, onStage) => computeUrineStages(series, 80, onStage)),
        expectedStage,
      ),
    );
});
