import assert from 'node:assert/strict';
import { range } from 'd3-array';
import { csvFormat } from 'd3-dsv';
import { createRandomStream } from '#lib/statistics/random.ts';
import { readReport } from '../../report/support.ts';
import { runStudyCommand } from '../../support/cli.ts';
import { assertClose } from '../../support/helpers.ts';

/**
 * A third of the stays deteriorate for their last ten hours, and another third have a harmless critical episode.
 * Showing the live model's alert averts three quarters of the events.
 */
function generateTreatedWard(size) {
  const random = createRandomStream('treated-ward');
  const vitals = [];
  const stays = range(size).map((id) => {
    const [deteriorates, shown] = [id % 3 === 0, random.uniform() < 0.5];
    const hasEvent = deteriorates && !(shown && random.uniform() < 0.75);
    for (const hour of range(25)) {
      const rise = deteriorates
        ? 4 * Math.max(0, hour - 14)
        : [8, 9].includes(hour) && id % 3 === 1
          ? -45
          : 0;
      vitals.push({ id, hour, rate: Math.round(75 + 4 * random.normal() + rise) });
    }
    return {
      id,
      crashed: +hasEvent,
      event_hour: hasEvent ? 23.5 : '',
      end: 24,
      alert: +deteriorates,
      shown: +shown,
    };
  });
  return { 'stays.csv': csvFormat(stays), 'vitals.csv': csvFormat(vitals) };
}

const news2 = { kind: 'news2', threshold: 1 };
const study = {
  cohort: {
    format: 'events',
    path: 'stays.csv',
    measurements: { path: 'vitals.csv', time: 'hour' },
    id: 'id',
    end: 'end',
    outcome: { column: 'crashed', time: 'event_hour' },
    features: ['rate'],
    attributes: { 'heart-rate': 'rate' },
    log: { alert: 'alert', shown: 'shown' },
    window: 4,
  },
  prediction: { every: '1h', horizon: '6h', silence: '4h' },
  instances: 1,
  responsiveness: { suites: ['single'] },
  models: [
    { name: 'plain', kind: 'logistic' },
    { name: 'repaired', kind: 'logistic', repair: { method: 'offset' } },
    { name: 'mitigated', kind: 'logistic', mitigation: 'holdout' },
    { name: 'recalibrated', ...news2, recalibrate: true },
    { name: 'budgeted', ...news2, threshold: { alert_rate: 0.1 }, repair: { method: 'offset' } },
  ],
};

describe('fitting under `prediction`', () => {
  let run;
  const queryMetric = async (model, metric, table = 'performance') =>
    (await run.query(`SELECT value FROM ${table} WHERE model = '${model}' AND metric = '${metric}'`))[0]
      .value;
  before(async () => {
    run = await runStudyCommand(study, { files: generateTreatedWard(1200) });
  });

  it('compares a repaired model with the figures of its unrepaired self', async () => {
    const rows = await run.query("FROM repair_comparison WHERE model = 'repaired'");
    const findRow = (threshold, scope, metric) =>
      rows.find((row) => row.threshold === threshold && row.scope === scope && row.metric === metric);
    for (const metric of ['event-sensitivity', 'alerts-per-100-patient-days']) {
      const { before, after } = findRow('own', 'patients', metric);
      assertClose(
        [before, after],
        [await queryMetric('plain', metric), await queryMetric('repaired', metric)],
      );
    }
    const equalRate = findRow('equal-alert-rate', 'patients', 'alerts-per-100-patient-days');
    assert.ok(equalRate.after <= equalRate.before && equalRate.after > 0.95 * equalRate.before);
    // No stay has two episodes, so the mean over stays is the fraction of episodes.
    const { before, after } = findRow('own', 'critical-patients', 'alert-rate');
    const episodeRows =
      await run.query(`SELECT sum(alerted) / sum(episodes) AS fraction FROM observed_episodes
      WHERE model IN ('plain', 'repaired') GROUP BY model ORDER BY model`);
    assertClose(
      [before, after],
      episodeRows.map(({ fraction }) => fraction),
    );
    assert.ok(findRow('own', 'used', 'critical-caught').difference > 0);
    assert.match(readReport(run.out).getText('#repair'), /Alerts per 100 patient-days/);
  });

  it('keeps the risk of a repaired model, and alerts on its priority', async () => {
    const [{ riskGap, priorityGap }] = await run.query(`
      SELECT max(abs(a.risk - b.risk)) AS riskGap, max(abs(a.score - b.score)) AS priorityGap
      FROM hourly_scores a JOIN hourly_scores b USING (record, time) WHERE a.model = 'plain' AND b.model = 'repaired'`);
    assert.equal(riskGap, 0);
    assert.ok(priorityGap > 0.1);
  });

  it('recalibrates an imported model to the event within the horizon', async () => {
    assertClose(await queryMetric('recalibrated', 'predicted-to-observed-per-prediction'), 1, 0.25);
  });

  it('trains a mitigated model on the untreated stays', async () => {
    // Treatment removes 37.5% of the events, so the untreated risk is 1.6 times the recorded one.
    const [mitigated, plain] = await Promise.all(
      ['mitigated', 'plain'].map((model) => queryMetric(model, 'predicted-to-observed-per-prediction')),
    );
    assertClose(mitigated / plain, 1.6, 0.35);
  });
});
