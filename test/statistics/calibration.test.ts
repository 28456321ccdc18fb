import assert from 'node:assert/strict';
import { mean, range } from 'd3-array';
import * as fc from 'fast-check';
import { calibrateScores, fitCalibrator } from '#lib/statistics/calibration.ts';
import { createRandomStream } from '#lib/statistics/random.ts';
import { sigmoid } from '#lib/statistics/sigmoid.ts';
import { assertClose } from '../support/helpers.ts';

/** Draws true risks and outcomes. `distortLogit` maps the true log odds to the model's. */
function drawSample(seed, rowCount, distortLogit = (logit) => logit) {
  const random = createRandomStream('calibration', seed);
  const logits = Float64Array.from({ length: rowCount }, () => -2 + 1.3 * random.normal());
  const risks = logits.map(sigmoid);
  const targets = risks.map((risk) => Number(random.uniform() < risk));
  return { risks, targets, scores: logits.map(distortLogit).map(sigmoid) };
}

const computeCalibrationError = (sample) => {
  const risks = calibrateScores(fitCalibrator('logistic', sample), sample.scores);
  return mean(risks, (risk, row) => Math.abs(risk - sample.risks[row]));
};

describe('logistic calibration', () => {
  it('leaves calibrated scores almost unchanged', () => {
    assert.ok(mean(range(30), (seed) => computeCalibrationError(drawSample(seed, 300))) < 0.004);
  });

  it('recovers the true risks from shifted, overconfident and compressed scores', () => {
    for (const distortLogit of [(logit) => logit + 2, (logit) => 3 * logit, (logit) => logit / 50])
      assert.ok(computeCalibrationError(drawSample(1, 4000, distortLogit)) < 0.015);
  });

  it('fits the weighted event rate', () => {
    const { scores, targets } = drawSample(1, 4000);
    const weights = targets.map((target) => (target ? 30 : 10));
    const { intercept, slope } = fitCalibrator('logistic', { scores, targets, weights });
    assertClose([intercept, slope], [Math.log(3), 1], 0.15);
  });

  it('gives increasing risks strictly between 0 and 1 for any validation rows', () => {
    const score = fc.oneof(fc.constantFrom(0, 1, 0.5), fc.double({ min: 0, max: 1, noNaN: true }));
    const rows = fc.array(fc.tuple(score, fc.integer({ min: 0, max: 1 })), { minLength: 1, maxLength: 40 });
    fc.assert(
      fc.property(rows, (pairs) => {
        const sample = { scores: pairs.map(([value]) => value), targets: pairs.map(([, target]) => target) };
        const calibrator = fitCalibrator('logistic', sample);
        const [lowest, highest] = calibrateScores(calibrator, Float64Array.of(0, 1));
        assert.ok(lowest > 0 && lowest <= highest && highest < 1 && calibrator.slope > 0);
      }),
      { seed: 1, numRuns: 300 },
    );
  });
});
