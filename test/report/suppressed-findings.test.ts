// The worst results often depend on a small count, such as five events caught. The value is suppressed, but the finding remains.
import assert from 'node:assert/strict';
import { createReport } from './support.ts';

const cohort_flow = [{ position: 0, step: 'Records in the source', records: 1000, events: 200 }];
const createCohortReport = (tables, study) => createReport({ cohort_flow, ...tables }, study);

const createPredictions = (records, events) =>
  Array.from({ length: records }, (_, rowIndex) => ({
    record: `r${rowIndex}`,
    label: Number(rowIndex < events),
    risk: 0.2,
  }));
const prediction = { every: 1, horizon: 12, silence: 4 };
const alert_curve = [{ scorer: 'model', point: 1, deployed: true, stays: 1000, events: 100 }];

function createHourlyReport([value, upper], news2, otherMetrics = {}) {
  const metrics = { 'event-sensitivity': value, 'news2-event-sensitivity': news2, ...otherMetrics };
  const tables = {
    alert_curve,
    predictions: createPredictions(1000, 100),
    performance: Object.entries(metrics).map(([metric, metricValue]) => ({ metric, value: metricValue })),
    performance_intervals: [{ metric: 'event-sensitivity', value, upper, records: 1000, events: 100 }],
  };
  return createCohortReport(tables, { prediction });
}

describe('a finding whose value is suppressed', () => {
  for (const [modelEstimate, news2, expectedText] of [
    [[0.6, 0.69], 0.95, /before 60% of events.*NEWS2 catches ≥90%/],
    [[0.05, 0.11], 0.7, /before ≤10% of events.*NEWS2 catches 70%/],
  ]) {
    it(`reports that NEWS2's ${news2} beats ${modelEstimate[0]}`, async () => {
      const { getText } = await createHourlyReport(modelEstimate, news2);
      assert.match(getText('.verdict'), /^Serious concerns: NEWS2 catches more/);
      assert.match(getText('#summary'), expectedText);
    });
  }

  it('warns about a log with gaps', async () => {
    const { getText } = await createHourlyReport([0.7, 0.78], 0.6, { 'scored-share': 0.41 });
    assert.match(getText('.verdict'), /^Use with caution: the log has gaps/);
  });

  it('names a zone whose real episodes almost never alert', async () => {
    const zone = { attribute: 'heart-rate', zone: 'critical-high', episodes: 500, stays: 300, alerted: 5 };
    const { getText } = await createCohortReport({ observed_episodes: [zone] }, { prediction });
    assert.match(getText('#summary'), /stayed quiet ≥98% of the time/);
  });

  it('reports that ten events are too few to evaluate', async () => {
    const performance = [{ metric: 'auroc', value: 0.45 }];
    const { getText } = await createCohortReport({ predictions: createPredictions(400, 10), performance });
    assert.match(getText('.verdict'), /^Use with caution: there are too few events to judge/);
  });

  const femaleSubgroup = { grouping: 'sex', subgroup: 'F', position: 1 };

  it('names a subgroup that is almost never caught', async () => {
    const sizes = { metric: 'sensitivity', records: 500, events: 100 };
    const { getText } = await createCohortReport({
      predictions: createPredictions(1000, 200),
      performance: [{ metric: 'sensitivity', value: 0.425 }],
      subgroup_performance: [
        { ...femaleSubgroup, ...sizes, value: 0.05, upper: 0.11 },
        { ...femaleSubgroup, ...sizes, subgroup: 'M', position: 2, value: 0.8, upper: 0.87 },
      ],
    });
    assert.match(getText('#summary'), /worse for the subgroup “sex: F”\. Sensitivity is clearly lower/);
  });

  it('compares a subgroup on critical cases too', async () => {
    const metric = 'critical-caught';
    const { getText } = await createCohortReport({
      responsiveness_metrics: [
        { suite: 'all', attribute: 'all', zone: 'all', metric, value: 0.9, seeds: 100 },
      ],
      subgroup_responsiveness: [{ ...femaleSubgroup, metric, value: 0.6, upper: 0.7, seeds: 40 }],
    });
    assert.match(getText('#summary'), /Critical cases caught is 60% there, against 90% overall/);
  });
});

describe('values from which a small count can be derived', () => {
  it("include the reason why a single patient's AUROC is undefined", async () => {
    const singlePatient = { metric: 'auroc', records: 1, reason: 'Every record has the event.' };
    const { source } = await createCohortReport({
      subgroup_performance: [{ ...singlePatient, grouping: 'ward', subgroup: 'X', position: 1, events: 1 }],
      policy: [{ ...singlePatient, rule: 1, scope: 'ward = X', min: 0.7, passed: false }],
    });
    assert.match(source, /Policy failed/);
    assert.doesNotMatch(source, /Every record has/);
  });

  it('include a net benefit that depends on ten missed events', async () => {
    const createCurvePoint = (threshold, true_alerts) => ({
      threshold,
      true_alerts,
      false_alerts: 110,
      net_benefit: 0.057,
      alert_all: 0,
    });
    const { exports } = await createCohortReport({
      predictions: createPredictions(327, 45),
      performance: [{ metric: 'auroc', value: 0.75 }],
      decision_curve: [createCurvePoint(0.13, 35), createCurvePoint(0.14, 30)],
    });
    assert.match(exports.join('\n'), /vendor,0\.13,,0\s+vendor,0\.14,5\.7,0/);
  });
});
