import assert from 'node:assert/strict';
import * as fc from 'fast-check';
import { measurePerformance } from '#lib/evaluation/performance.ts';
import { chooseThreshold } from '#lib/evaluation/threshold.ts';
import { calibrateScores } from '#lib/statistics/calibration.ts';
import { computeAuprc, computeAuroc } from '#lib/statistics/discrimination.ts';
import { fitIsotonic } from '#lib/statistics/isotonic.ts';
import { assertClose, readFixture } from '../support/helpers.ts';

for (const [name, reference] of Object.entries(readFixture('statistics/scikit-learn.json'))) {
  const { scores, labels, weights } = reference;

  describe(`against scikit-learn, with ${name}`, () => {
    it('metrics agree', () => {
      const measured = measurePerformance({ score: scores, risk: scores }, labels, 0.3, weights);
      for (const [metric, value] of Object.entries(reference.metrics))
        assertClose(measured[metric], value, 1e-12, metric);
    });

    it('isotonic calibration agrees, inside and outside the fitted range', () => {
      const risks = calibrateScores(
        fitIsotonic(scores, labels, weights),
        Float64Array.from(reference.probes),
      );
      assertClose(risks, reference.calibrated, 1e-12);
    });

    it('the threshold rules agree', () => {
      const chooseByRule = (rule) => chooseThreshold(rule, scores, labels, weights);
      const chosen = {
        f1: chooseByRule('f1'),
        youden: chooseByRule('youden'),
        sensitivity: chooseByRule({ sensitivity: 0.9 }),
      };
      assert.deepEqual(chosen, reference.thresholds);
    });
  });
}

describe('discrimination', () => {
  it('AUROC is the probability that an event outranks a non-event, with ties counting half', () => {
    const scores = fc.array(fc.integer({ min: -3, max: 3 }), { minLength: 1 });
    fc.assert(
      fc.property(scores, scores, (events, nonEvents) => {
        const concordances = events.flatMap((event) =>
          nonEvents.map((nonEvent) => (Math.sign(event - nonEvent) + 1) / 2),
        );
        const labels = [...events.map(() => 1), ...nonEvents.map(() => 0)];
        assertClose(
          computeAuroc([...events, ...nonEvents], labels),
          concordances.reduce((a, b) => a + b) / concordances.length,
        );
      }),
    );
  });

  it('is undefined with one class, and rejects a NaN score', () => {
    assertClose(
      [computeAuroc([1, 2], [0, 0]), computeAuprc([1, 2], [1, 1]), computeAuroc([], [])],
      [NaN, NaN, NaN],
    );
    assertClose(chooseThreshold('f1', [0.1, 0.2], [0, 0]), NaN);
    assert.throws(() => computeAuroc([0.1, NaN], [0, 1]), /NaN/);
  });

  it('the specificity rule takes the most sensitive of equally specific thresholds', () => {
    const risks = [0.9, 0.8, 0.7, 0.6, 0.5, 0.4, 0.3];
    assert.equal(chooseThreshold({ specificity: 0.75 }, risks, [1, 0, 1, 1, 0, 0, 0]), 0.6);
  });
});

describe('centered isotonic calibration', () => {
  it('interpolates between pool means, so that scores in one pool get distinct risks', () => {
    // The pools are {1}, {2, 3} and {4, 5, 6}, with event rates 0, 1/2 and 2/3.
    const calibrator = fitIsotonic([1, 2, 3, 4, 5, 6], [0, 1, 0, 1, 1, 0], undefined, true);
    assertClose(calibrateScores(calibrator, Float64Array.of(0, 2, 2.5, 3, 5, 6)), [
      0,
      1 / 3,
      1 / 2,
      8 / 15,
      2 / 3,
      2 / 3,
    ]);
  });
});
