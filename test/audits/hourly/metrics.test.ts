import assert from 'node:assert/strict';
import * as fc from 'fast-check';
import { computeAlertCurve, interpolateSensitivity } from '#lib/audits/hourly/alerts.ts';
import { computeClusteredAuroc } from '#lib/audits/hourly/clustered-auroc.ts';
import { measureStays } from '#lib/audits/hourly/metrics.ts';
import { predictionOptions } from '#lib/audits/hourly/options.ts';
import { selectScoredStays } from '#lib/audits/hourly/stays.ts';
import { computeAuroc } from '#lib/statistics/discrimination.ts';
import { createRandomStream } from '#lib/statistics/random.ts';
import { assertClose } from '../../support/helpers.ts';
import { createCohort, createSeries, prediction } from './support.ts';

/** Each stay has `high` and `low`, the hours of its scores above and below a threshold of 0.5. */
function createStays(staySpecs, options = prediction) {
  const log = staySpecs.map(({ high = [], low = [], absent }) => {
    const pairs = [...high.map((hour) => [hour, 0.5]), ...low.map((hour) => [hour, 0.1])];
    return absent ? undefined : createSeries(pairs.sort(([a], [b]) => a - b));
  });
  return selectScoredStays(createCohort(staySpecs), staySpecs.keys(), log, options);
}

const measureByMetric = (stays) =>
  Object.fromEntries(measureStays(stays, 0.5, prediction).map((estimate) => [estimate.metric, estimate]));

describe('the boundaries of an hourly audit', () => {
  // biome-ignore format: a table
  const cases = [
    ['an alert exactly a horizon before the event', { event: 20, high: [8] }, { alerts: 1, lead: 12 }],
    ['the same where subtraction rounds upwards', { event: 16.1, high: [4.1] }, { alerts: 1, lead: 12 }],
    ['an alert a minute earlier', { event: 20, high: [8 - 1 / 60] }, { alerts: 1 }],
    ['an alert a minute before the event', { event: 20, high: [20 - 1 / 60] }, { alerts: 1, lead: 1 / 60 }],
    ['a score at the event', { event: 20, high: [20] }, { alerts: 0, 'scores-at-or-after-event': 1 }],
    ['scores after the event', { event: 20, end: 40, low: [19], high: [21, 30] }, { alerts: 0, 'scores-at-or-after-event': 2 }],
    ['a score at admission, and one before it', { end: 9, high: [-1, 0] }, { alerts: 1, 'scores-before-admission': 1 }],
    ['a score at discharge, and one after it', { end: 9, high: [9, 14] }, { alerts: 1, 'scores-after-discharge': 1 }],
    ['a crossing just inside the silence', { end: 9, high: [1, 5 - 1 / 60] }, { alerts: 1 }],
    ['a crossing as the silence ends', { end: 9, high: [1, 5] }, { alerts: 2 }],
    ['silenced crossings, which do not prolong it', { end: 9, high: [1, 2, 3, 4, 5, 6, 7, 8, 9] }, { alerts: 3 }],
    ['a dip, which does not end it', { end: 9, high: [1, 3], low: [2] }, { alerts: 1 }],
    ['a timely crossing silenced by an early alert', { event: 20, high: [7, 9] }, { alerts: 1 }],
['an early alert that repeats within the horizon', { event: 20, high: [7, 9, 11, 16] }, { alerts: 3, lead: 9 }],
    ['a gap in the log across the horizon', { event: 30, low: [1, 2], high: [31] }, { alerts: 0 }],
    ['a gap longer than the silence', { event: 30, high: [1, 29] }, { alerts: 2, lead: 1 }],
    ['a log that starts after the event', { event: 5, high: [6] }, { alerts: 0 }],
    ['an event soon after discharge', { event: 15, end: 10, high: [10] }, { alerts: 1, lead: 5 }],
    ['an event long after discharge', { event: 99, end: 10, high: [10] }, { alerts: 1, events: 0, 'events-beyond-horizon-of-discharge': 1 }],
    ['an event at admission', { event: 0, end: 9, high: [0, 1] }, { 'stays-with-event-at-admission': 1 }],
    ['an event when the first score is due', { event: 1, end: 9, high: [1] }, { 'stays-with-event-at-admission': 1 }],
    ['an event without a time', { event: Number.NaN, end: 9, high: [1] }, { 'stays-with-untimed-event': 1 }],
    ['a stay that the log lacks', { event: 5, absent: true }, { 'stays-not-in-log': 1 }],
  ];
  for (const [
    name,
    stay,
    { alerts, lead = Number.NaN, events = Number('event' in stay), ...counts },
  ] of cases) {
    it(name, () => {
      const { stays, itemCounts } = createStays([stay]);
      for (const [item, count] of Object.entries(counts)) assert.equal(itemCounts[item], count, item);
      assert.equal(stays.length, alerts === undefined ? 0 : 1);
      if (alerts === undefined) return;
      const [curvePoint] = computeAlertCurve(stays, [0.5], prediction);
      assert.equal(curvePoint.alerts, alerts);
      assertClose(curvePoint.leadTime, lead, 1e-9, 'lead time');
      assertClose(measureByMetric(stays)['event-sensitivity'].value, Number(lead > 0) / events);
    });
  }
});

describe('hourly metrics', () => {
  it('match a worked example', () => {
    const metrics = measureByMetric(
      createStays([
        { event: 24, high: [14, 15, 20], low: [2] },
        { event: 24, high: [2], low: [20] },
        { end: 48, high: [30], low: [1, 2] },
        { end: 24, low: [1, 2] },
      ]).stays,
    );
    const expected = {
      'event-sensitivity': 1 / 2,
      'lead-time': 10,
      'alerts-per-100-patient-days': (100 * 4) / 5,
      'patients-alerted-per-event-caught': 3,
      // Three high positives and a low one, against two high negatives and five low.
      'auroc-per-prediction': (3 * (5 + 2 / 2) + 5 / 2) / (4 * 7),
      'auroc-per-stay': (2 * 1.5) / 4,
      'scored-share': 11 / (23 + 23 + 48 + 24),
    };
    for (const [metric, value] of Object.entries(expected))
      assertClose(metrics[metric].value, value, 1e-12, metric);
  });

  it('give a reason when they are undefined', () => {
    const metrics = measureByMetric(createStays([{ end: 9, low: [1] }]).stays);
    assert.equal(metrics['alerts-per-100-patient-days'].value, 0);
    for (const metric of ['event-sensitivity', 'lead-time', 'auroc-per-stay'])
      assert.match(metrics[metric].reason, /event/);
  });

  it('are equal for thresholds evaluated together and separately', () => {
    const scores = fc.array(fc.integer({ min: 0, max: 5 }), { minLength: 2, maxLength: 40 });
    fc.assert(
      fc.property(fc.array(scores, { minLength: 1 }), (scoresByStay) => {
        const staySpecs = scoresByStay.map((stayScores, row) =>
          row % 2 ? { event: stayScores.length + 1 } : { end: stayScores.length },
        );
        const log = scoresByStay.map((stayScores) =>
          createSeries(stayScores.map((score, hour) => [hour + 1, score])),
        );
        const { stays } = selectScoredStays(createCohort(staySpecs), scoresByStay.keys(), log, prediction);
        const separateCurves = [1, 2, 4, 5].flatMap((threshold) =>
          computeAlertCurve(stays, [threshold], prediction),
        );
        assert.deepEqual(computeAlertCurve(stays, [1, 2, 4, 5], prediction), separateCurves);
      }),
    );
  });

  it("interpolate a comparator's sensitivity at an alert rate within its range", () => {
    const curve = [
      { alertRate: 100, sensitivity: 0.9 },
      { alertRate: 20, sensitivity: 0.5 },
    ];
    assertClose(
      [100, 60, 20, 10, 0, 101].map((rate) => interpolateSensitivity(curve, rate)),
      [0.9, 0.7, 0.5, 0.25, 0, Number.NaN],
    );
  });

  it('do not count a score at admission as a due score', () => {
    const twiceDaily = predictionOptions.parse({ every: '12h' });
    const { stays } = createStays([{ end: 30, low: [0, 12] }], twiceDaily);
    const estimates = measureStays(stays, 0.5, twiceDaily);
    assert.equal(estimates.find(({ metric }) => metric === 'scored-share').value, 0.5);
  });

  it('distinguish an event after the last measurement from one after discharge', () => {
    const cohort = createCohort([
      { event: 100, end: 240 },
      { event: 100, end: 40 },
    ]);
    const log = [0, 1].map(() => createSeries([[1, 0.1]]));
    const { itemCounts } = selectScoredStays(cohort, [0, 1], log, prediction, 48);
    const counts = [
      itemCounts['events-after-the-measurements-end'],
      itemCounts['events-beyond-horizon-of-discharge'],
    ];
    assert.deepEqual(counts, [1, 1]);
  });

  it('require `response` to be at least `every`', () => {
    assert.equal(predictionOptions.parse({ every: '8h' }).response, 8);
    assert.match(
      predictionOptions.safeParse({ every: '8h', response: '4h' }).error.message,
      /at least `every`/,
    );
  });

  it('parse durations in any unit', () => {
    const { every, horizon, silence } = predictionOptions.parse({ every: '15m', horizon: '2d', silence: 0 });
    assert.deepEqual([every, horizon, silence], [0.25, 48, 0]);
    for (const invalidOptions of [{ every: '0h' }, { horizon: 'soon' }, { every: '1d' }])
      assert.ok(!predictionOptions.safeParse(invalidOptions).success);
  });
});

describe('AUROC over many scores for each patient', () => {
  it('equals the unclustered AUROC, ties included', () => {
    const score = fc.oneof(fc.integer({ min: -2, max: 3 }), fc.double({ min: -1e3, max: 1e3, noNaN: true }));
    const stay = fc.tuple(fc.array(score), fc.array(score, { maxLength: 4 }));
    fc.assert(
      fc.property(fc.array(stay), (scoresByStay) => {
        const stays = scoresByStay.map(([low, high], patient) => ({
          patient,
          values: Float64Array.from([...low, ...high]),
          firstPositive: low.length,
        }));
        const labels = scoresByStay.flatMap(([low, high]) => [...low.map(() => 0), ...high.map(() => 1)]);
        assertClose(computeClusteredAuroc(stays).value, computeAuroc(scoresByStay.flat(2), labels), 1e-12);
      }),
      { numRuns: 300 },
    );
  });

  for (const events of [1, 3, 10]) {
    it(`has an interval that covers the true AUROC with ${events} events`, () => {
      const random = createRandomStream('few', events);
      // Normal scores this far apart have an AUROC of 0.8.
      const createStay = (_, patient) => ({
        patient,
        values: Float64Array.of(random.normal() + (patient < events ? 1.1902 : 0)),
        firstPositive: Number(patient >= events),
      });
      const trials = Array.from({ length: 400 }, () =>
        computeClusteredAuroc(Array.from({ length: 150 }, createStay)),
      );
      const covered = trials.filter(({ lower, upper }) => lower <= 0.8 && 0.8 <= upper).length / 400;
      assert.ok(covered > 0.92, `${covered}`);
    });
  }

  it('has an interval that covers the true AUROC about 95% of the time', () => {
    const random = createRandomStream('coverage');
    // Scores are N(0, 1) or N(1, 1), and most of their variance is between patients.
    const trueAuroc = 0.76025;
    const covered = Array.from({ length: 400 }, () => {
      const stays = Array.from({ length: 150 }, (_, patient) => {
        const level = 0.8 * random.normal() + Number(patient < 40);
        const values = new Float64Array(8).map(() => level + 0.6 * random.normal());
        return { patient, values, firstPositive: patient < 40 ? 0 : 8 };
      });
      const { lower, upper } = computeClusteredAuroc(stays);
      return lower < trueAuroc && trueAuroc < upper;
    });
    assertClose(covered.filter(Boolean).length / covered.length, 0.95, 0.03, 'coverage');
  });
});
