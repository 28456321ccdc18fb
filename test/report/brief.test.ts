import assert from 'node:assert/strict';
import { range } from 'd3-array';
import { createMetricRows, createReport } from './support.ts';

describe('the brief', () => {
  // Of 1,000 scored records, 200 have the event. 150 of those alert, and so do 200 of the others.
  const metrics = { auroc: 0.8, sensitivity: 0.75, specificity: 0.75, 'alert-rate': 0.35 };
  const createCurvePoint = (point, trueAlertCount, falseAlertCount) => ({
    grouping: '',
    subgroup: '',
    point,
    threshold: 1 / point,
    deployed: point === 2,
    sensitivity: trueAlertCount / 200,
    specificity: 1 - falseAlertCount / 800,
    precision: trueAlertCount / (trueAlertCount + falseAlertCount),
    alert_rate: (trueAlertCount + falseAlertCount) / 1000,
    true_alerts: trueAlertCount,
    false_alerts: falseAlertCount,
    true_alert_patients: trueAlertCount,
    false_alert_patients: falseAlertCount,
  });
  const tables = {
    predictions: range(1000).map((index) => ({ record: String(index), label: Number(index < 200) })),
    performance: createMetricRows(metrics),
    operating_curve: [
      createCurvePoint(1, 50, 50),
      createCurvePoint(2, 150, 200),
      createCurvePoint(3, 200, 800),
    ],
  };
  const createCoverageReport = (unscoredEventCount, unscoredNonEventCount) =>
    createReport(
      {
        ...tables,
        score_coverage: [
          { position: 1, records: 200 + unscoredEventCount, unscored: unscoredEventCount },
          { position: 2, records: 800 + unscoredNonEventCount, unscored: unscoredNonEventCount },
        ].map((row) => ({ ...row, grouping: '(outcome)', subgroup: String(row.position) })),
      },
      { model_card: { admissions_per_day: 100 } },
    );
  const createSubgroupRows = (subgroups) =>
    subgroups.flatMap((subgroup, index) =>
      createMetricRows(metrics, {
        grouping: 'sex',
        subgroup,
        position: index + 1,
        records: 1000 / subgroups.length,
        events: 200 / subgroups.length,
      }),
    );

  it('counts the events of unscored records as missed, and their admissions as raising no alert', async () => {
    // Of 1,250 records, 350 alert, 150 of them with the event, and 50 + 200 events raise no alert.
    const report = await createCoverageReport(200, 50);
    for (const selector of ['.brief', '.step:not([hidden])']) {
      const text = report.getText(selector);
      assert.match(text, /Of 100 patients, 28 alert, 12 of them rightly, and 20 events are missed/);
      assert.match(text, /About 28 alerts a day/);
    }
  });

  it('omits unscored records, and says so, if including them would reveal a small count', async () => {
    const text = (await createCoverageReport(5, 245)).getText('.brief');
    assert.match(text, /Of 100 patients, 35 alert, 15 of them rightly.*omit patients with no score/s);
  });

  it('clears a model of serving a group worse only if groups were compared and no subgroup rule is violated', async () => {
    const getAnswer = async (subgroups, policy = []) =>
      (
        await createReport({ ...tables, subgroup_performance: createSubgroupRows(subgroups), policy })
      ).getText('.answers');
    assert.match(await getAnswer(['F', 'M']), /None found/);
    assert.match(await getAnswer(['F and smaller groups']), /too few patients to compare/);
    for (const scope of ['gap between subgroups of sex', 'sex = F']) {
      const check = {
        rule: 1,
        metric: 'alert-rate',
        scope,
        value: 0.35,
        max: 0.1,
        passed: false,
        reason: '',
      };
      assert.match(await getAnswer(['F', 'M'], [check]), new RegExp(`Limit not met.*${scope}`, 's'));
    }
  });

  it("answers on deterioration from an hourly audit's real episodes", async () => {
    const report = await createReport({
      ...tables,
      observed_episodes: [
        { attribute: 'heart_rate', zone: 'tachycardia', episodes: 100, stays: 100, alerted: 40 },
      ],
      responsiveness_metrics: createMetricRows(
        { 'critical-caught': 0.3 },
        { suite: 'observed', attribute: 'all', zone: 'all', seeds: 100 },
      ),
    });
    assert.match(report.getText('.answers'), /Mostly not\s*It picks out 30% of real critical episodes/);
  });
});
