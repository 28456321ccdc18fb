import assert from 'node:assert/strict';
import { randomLcg } from 'd3-random';
import { findTailBounds } from '#lib/statistics/tail-bounds.ts';

describe('findTailBounds', () => {
  const drawUniform = randomLcg(1);
  const generators: Record<string, (index: number) => number> = {
    'continuous values': () => drawUniform() - 0.5,
    ties: () => Math.floor(3 * drawUniform()),
    'sorted values': (index) => index,
    'mostly missing values': (index) => (index === 0 || drawUniform() < 0.02 ? drawUniform() : Number.NaN),
    'a sample that holds only extreme values': (index) =>
      index % 200 === 0 ? (-1) ** (index / 200) * (index + 1) : drawUniform(),
    'a sample that holds only missing values': (index) =>
      index % 200 === 0 && index > 0 ? Number.NaN : drawUniform(),
  };
  for (const [name, generateValue] of Object.entries(generators)) {
    it(`agrees with a full sort for ${name}`, () => {
      for (const length of [1, 2, 99, 100, 513, 512 * 200]) {
        const values = Float64Array.from({ length }, (_, index) => generateValue(index));
        const original = values.slice();
        const sorted = values.filter((value) => !Number.isNaN(value)).sort();
        const tailCount = Math.floor(sorted.length / 100);
        assert.deepEqual(findTailBounds(values, sorted.length, tailCount), [
          sorted[tailCount],
          sorted.at(-1 - tailCount),
        ]);
        assert.deepEqual(values, original);
      }
    });
  }
});
