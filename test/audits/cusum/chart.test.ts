import assert from 'node:assert/strict';
import { range } from 'd3-array';
import { binRecords, getWeekStart, WEEK_MS } from '#lib/audits/cusum/batches.ts';
import { computeCusumChart } from '#lib/audits/cusum/chart.ts';
import { cusumSummary } from '#lib/audits/cusum/report/summary.ts';
import { continueSeries, isInPopulation, selectPopulation } from '#lib/audits/cusum/series.ts';
import { CusumCharts } from '#lib/audits/cusum/simulated-charts.ts';
import { createRandomStream } from '#lib/statistics/random.ts';
import { sigmoid } from '#lib/statistics/sigmoid.ts';
import { measureChart, simulateStableYear } from '../../../bench/monitor-simulation.ts';
import { assertClose } from '../../support/helpers.ts';

const FIRST_WEEK = Date.UTC(2026, 0, 5);

/** Simulates 100 records a week with scores in points from 0 to 4. */
function simulateBins(seed, startWeek, endWeek, recordsPerWeek = 100) {
  const random = createRandomStream('bins', seed, startWeek);
  const weeks = range(startWeek * recordsPerWeek, endWeek * recordsPerWeek).map(
    (index) => index / recordsPerWeek,
  );
  const scores = weeks.map(() => random.integer(5));
  const labels = scores.map((score) => Number(random.uniform() < sigmoid(score / 2 - 2.5)));
  const admitted = weeks.map((week) => FIRST_WEEK + week * WEEK_MS);
  return binRecords({ admitted, scores, labels, inPoints: true }, Number.POSITIVE_INFINITY);
}

describe('the CUSUM chart of calibration', () => {
  const options = { yearlyAlarmRate: 0.2, seed: [1] };

  it('takes the largest norm over all starts', () => {
    const charts = new CusumCharts(1);
    const gradients = [
      [-3, 0],
      [3, 4],
      [3, 4],
      [-6, -9],
    ];
    assertClose(
      gradients.map((gradient) => charts.addBatch(gradient)[0]),
      [3, 5, 10, Math.hypot(6, 9)],
    );
  });

  it('bins only weeks that have ended, from Monday', () => {
    assert.equal(getWeekStart(Date.UTC(2026, 0, 11, 23)), FIRST_WEEK);
    const records = { admitted: [FIRST_WEEK, FIRST_WEEK + WEEK_MS], scores: [0.5, 0.5], labels: [1, 0] };
    assert.deepEqual(binRecords(records, FIRST_WEEK + 1.9 * WEEK_MS), [
      { week: FIRST_WEEK, bin: 0, score: 0, records: 1, events: 1 },
    ]);
  });

  it('spends its budget although a short reference gives imprecise coefficients', () => {
    // A rate of 1.04 a year over 10 weeks is a probability of 0.18. The bounds are 2.5 standard errors.
    const alarmCount = range(150).filter(
      (seed) =>
        computeCusumChart(simulateBins(seed, 0, 2), simulateBins(seed, 2, 12), {
          yearlyAlarmRate: 1.04,
          seed: [seed],
        })?.alarm,
    ).length;
    assert.ok(alarmCount >= 15 && alarmCount <= 39, `${alarmCount} alarms`);
  });

  it('ignores effective treatment, at which a chart of all patients alarms', () => {
    assert.equal(measureChart(5, {}).alarmFraction, 0);
    assert.equal(measureChart(3, { population: 'all' }).alarmFraction, 1);
  });

  it('detects and dates a shift of 0.4 in the log odds', () => {
    const { alarmFraction, dateErrorWeeks, detectableShift } = measureChart(6, { shift: 0.4, changeDay: 91 });
    assert.equal(alarmFraction, 1);
    assert.ok(dateErrorWeeks <= 4 && detectableShift < 0.4);
  });

  it('does not change a past week when later weeks arrive', () => {
    const [reference, monitored] = [simulateBins(1, 0, 8), simulateBins(1, 8, 16)];
    const { points } = computeCusumChart(reference, monitored, options);
    assert.deepEqual(
      computeCusumChart(reference, monitored.slice(0, 15), options).points,
      points.slice(0, 3),
    );
  });

  it('extends a reference that has too few events, and is undefined until then', () => {
    const reference = simulateBins(1, 0, 1, 20);
    assert.equal(computeCusumChart(reference, [], options), undefined);
    const { points } = computeCusumChart(reference, simulateBins(1, 1, 20, 20), options);
    assert.ok(points.length > 5 && points.length < 18);
  });

  it('monitors the patients whom no alert can have affected', () => {
    const records = [
      { alert: 0, shown: 1, acted: 0 },
      { alert: 1, shown: 0, acted: 0 },
      { alert: 1, shown: 1, acted: 0 },
      { alert: 1, shown: 1, acted: 1 },
    ];
    const countIncluded = (log) =>
      records.filter((record) => isInPopulation(selectPopulation(log), record)).length;
    assert.deepEqual(
      [{}, { withheld: 'w', acted: 'a' }, { acted: 'a' }, undefined].map(countIncluded),
      [1, 2, 3, 4],
    );
  });

  it('continues the previous chart, then the baseline, and counts no week twice', () => {
    const createBins = (period, ...weeks) => weeks.map((week) => ({ period, week }));
    const listWeeks = (...inputs) => {
      const { reference, monitored } = continueSeries(createBins('new', 3, 4, 5), ...inputs);
      return [reference, monitored].map((bins) => bins.map(({ week }) => week));
    };
    const baseline = createBins('window', 2, 3);
    assert.deepEqual(
      listWeeks([...createBins('reference', 1), ...createBins('monitored', 2, 3, 4)], baseline),
      [[1], [2, 3, 4, 5]],
    );
    assert.deepEqual(listWeeks([], baseline), [
      [2, 3],
      [4, 5],
    ]);
    assert.deepEqual(listWeeks([], []), [[3, 4, 5], []]);
  });

  it('publishes no step, and no ratio, that rests on 10 or fewer events', async () => {
    const point = { model: 'm', statistic: 1, control_limit: 2, records: 50, events: 4, expected: 1 };
    const chart = {
      model: 'm',
      population: 'untreated',
      change_week: 'w6',
      alarm_week: 'w7',
      detectable_shift: 1,
    };
    const readTable = async ({ name }) =>
      name === 'cusum_points' ? range(1, 8).map((week) => ({ ...point, week: `w${week}` })) : [chart];
    const { calibration_charts, calibration_alarms } = await cusumSummary.read([{ readTable }]);
    assert.deepEqual(
      calibration_charts[0].points.map(({ week }) => week),
      ['w3', 'w6'],
    );
    assert.doesNotMatch(calibration_alarms[0].text, /times as many/);
  });
});

describe('the false-alarm budget', () => {
  it('holds for the feed checks, the chart and a change rule together', () => {
    const years = range(3).map(simulateStableYear);
    assert.equal(years.filter(({ feed, chart, change }) => feed || chart || change).length, 0);
    assert.ok(years.some(({ pointEstimate }) => pointEstimate));
  });
});
