import assert from 'node:assert/strict';
import { computeDisparities } from '#lib/policy/disparity.ts';

describe('a disparity between corrected estimates', () => {
  it("keeps their correction's name, and not the reason of an undefined subgroup", () => {
    const reason = 'Corrected for treatment, assuming that 10% of alerted outcomes were averted.';
    const estimates = [
      { value: null, reason: 'It is undefined on these records.' },
      { value: 0.75, reason },
      { value: 0.5, reason },
    ].map((estimate) => ({ model: 'vendor', grouping: 'ward', lower: null, upper: null, ...estimate }));
    const [disparity] = computeDisparities('gap', estimates);
    assert.deepEqual([disparity.value, disparity.reason], [0.25, reason]);
  });
});
