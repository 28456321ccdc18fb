import assert from 'node:assert/strict';
import * as fc from 'fast-check';
import { computeDecisionCurve } from '#lib/audits/performance/decision-curve.ts';
import { createMetricEvaluator } from '#lib/evaluation/bootstrap-metrics.ts';
import { createResampler } from '#lib/evaluation/evaluation-set.ts';
import { bootstrapPerformance, comparePerformance } from '#lib/evaluation/intervals.ts';
import { listMetricNames } from '#lib/evaluation/metrics.ts';
import { measurePerformance } from '#lib/evaluation/performance.ts';
import { createRandomStream } from '#lib/statistics/random.ts';
import { sigmoid } from '#lib/statistics/sigmoid.ts';
import { assertClose, readFixture } from '../support/helpers.ts';

const pinned = readFixture('evaluation/scikit-learn.json');
const settings = { resamples: 4000, confidence: 0.95, seed: [1] };
const createPredictions = (risks, overrides) => ({
  score: Float64Array.from(risks),
  risk: Float64Array.from(risks),
  threshold: 0.3,
  ...overrides,
});
const indexByMetric = (rows) => Object.fromEntries(rows.map((row) => [row.metric, row]));
const computeEstimates = (risks, labels, overrides) =>
  indexByMetric(
    bootstrapPerformance(
      createPredictions(risks, overrides),
      { labels, patients: [...labels.keys()] },
      { ...settings, resamples: 200 },
    ).estimates,
  );

/** The estimate is exact. Interval bounds differ by resampling noise and, for the slope, by the one-step approximation. */
function assertEstimate({ value, lower, upper, metric }, [expected, ...expectedBounds]) {
  assertClose(value, expected, 1e-7, metric);
  assertClose(
    [lower, upper],
    expectedBounds,
    (metric === 'calibration-slope' ? 0.12 : 0.06) * (expectedBounds[1] - expectedBounds[0]),
    metric,
  );
}

describe('bootstrap metrics', () => {
  it("agree with scikit-learn's, and so do their intervals by patient", () => {
    const { estimates, calibration } = bootstrapPerformance(createPredictions(pinned.risk), pinned, settings);
    for (const [metric, expected] of Object.entries(pinned.metrics))
      assertEstimate(indexByMetric(estimates)[metric], expected);
    assertClose(
      calibration.map(({ observed }) => observed),
      pinned.curve.observed,
    );
    assertClose(
      calibration.map(({ mean_risk }) => mean_risk),
      pinned.curve.predicted,
    );
    assert.ok(
      calibration.every(
        ({ lower, observed, upper }) => lower <= observed && observed <= upper && lower < upper,
      ),
    );
  });

  it('equal the point metrics under any weights, ties included', () => {
    const record = fc.tuple(
      fc.integer({ min: 0, max: 12 }),
      fc.integer({ min: 0, max: 1 }),
      fc.integer({ min: 0, max: 3 }),
    );
    fc.assert(
      fc.property(fc.array(record, { minLength: 1, maxLength: 40, size: 'max' }), (records) => {
        const [levels, labels, weights] = [0, 1, 2].map((field) => records.map((values) => values[field]));
        const model = createPredictions(levels.map((level) => level / 12));
        const { values } = createMetricEvaluator(
          model,
          labels,
          createResampler({ labels, patients: [...labels.keys()] }),
        ).evaluate(Uint8Array.from(weights));
        const { threshold, ...pointMetrics } = measurePerformance(model, labels, 0.3, weights);
        for (const [metric, value] of Object.entries(pointMetrics))
          assertClose(values[listMetricNames().indexOf(metric)], value, 1e-12, metric);
      }),
      { numRuns: 300 },
    );
  });

  it('cover the true calibration in about 95% of cohorts', () => {
    const coverage = { 'calibration-slope': 0, 'calibration-intercept': 0 };
    for (let cohort = 0; cohort < 300; cohort++) {
      const random = createRandomStream('coverage', cohort);
      const risks = Array.from({ length: 300 }, () => sigmoid(1.2 * random.normal() - 1.5));
      const estimates = computeEstimates(
        risks,
        risks.map((risk) => +(random.uniform() < risk)),
      );
      for (const [metric, trueValue] of [
        ['calibration-slope', 1],
        ['calibration-intercept', 0],
      ])
        coverage[metric] +=
          (estimates[metric].lower <= trueValue && trueValue <= estimates[metric].upper) / 300;
    }
    assertClose(Object.values(coverage), [0.945, 0.945], 0.035);
  });

  it('give a reason for each undefined value', () => {
    const risks = [0.1, 0.2, 0.25, 0.28];
    const reasons = [
      [computeEstimates(risks, [0, 0, 0, 0]).auroc, /No record has/],
      [computeEstimates(risks, [1, 1, 1, 1])['calibration-intercept'], /Every record has/],
      [computeEstimates(risks, [0, 1, 0, 1]).precision, /alerts on nobody/],
      [computeEstimates(risks, [0, 0, 1, 1])['calibration-slope'], /separate/],
      [computeEstimates([0.2, 0.2, 0.2, 0.2], [0, 0, 1, 1])['calibration-slope'], /do not vary/],
      [computeEstimates([3, 1, 2, 7], [0, 1, 0, 1], { inPoints: true }).brier, /points/],
      [computeEstimates([], []).auroc, /no records/],
    ];
    for (const [{ value, reason }, expected] of reasons) {
      assert.ok(Number.isNaN(value));
      assert.match(reason, expected);
    }
  });

  it('give a binomial interval for a proportion of 1', () => {
    const { value, lower, upper } = computeEstimates(
      [0.9, 0.8, 0.7, 0.6, 0.5, 0.4, 0.1],
      [1, 1, 1, 1, 1, 0, 0],
    ).sensitivity;
    assertClose([value, lower, upper], [1, 0.4781762, 1], 1e-7);
  });

  it('compare two models on the same resamples', () => {
    const [first, second] = [createPredictions(pinned.risk), createPredictions(pinned.other)];
    assertEstimate(
      indexByMetric(comparePerformance([first], [second], pinned, settings)).auroc,
      pinned.difference,
    );
    const { value, reason } = indexByMetric(
      comparePerformance([first, second], [second, first], pinned, { ...settings, resamples: 50 }),
    ).auroc;
    assert.deepEqual([value, reason], [0, 'Resampling never changes it, so it has no interval.']);
  });

  it('draw a decision curve', () => {
    const curve = computeDecisionCurve(createPredictions([0.1, 0.2, 0.6, 0.9]), [0, 1, 0, 1]);
    assertClose(Object.values(curve[19]), [0.2, 2 / 4 - (1 / 4) * 0.25, 2 / 4 - (2 / 4) * 0.25, 2, 1, 1]);
    assertClose(Object.values(curve[74]), [0.75, 1 / 4, 2 / 4 - (2 / 4) * 3, 1, 0, 1]);
  });
});

describe('a difference that resampling never changes', () => {
  it('gets no interval and no p-value', () => {
    const labels = Array.from({ length: 200 }, (_, row) => Number(row < 6));
    const [alwaysAlerts, neverAlerts] = [labels, labels.map(() => 0)].map((risks) => [
      createPredictions(risks),
    ]);
    const { sensitivity } = indexByMetric(
      comparePerformance(alwaysAlerts, neverAlerts, { labels, patients: [...labels.keys()] }, settings),
    );
    assert.deepEqual([sensitivity.value, sensitivity.lower, sensitivity.p_value], [1, null, null]);
  });
});
