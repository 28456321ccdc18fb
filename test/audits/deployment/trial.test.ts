import assert from 'node:assert/strict';
import { join } from 'node:path';
import { estimateRiskReduction } from '#lib/audits/deployment/trial/effect.ts';
import { createRandomStream } from '#lib/statistics/random.ts';
import { sigmoid } from '#lib/statistics/sigmoid.ts';
import { parseStudy } from '#lib/study/load.ts';
import { checkStudy } from '../../../client/check.ts';
import { readReport } from '../../report/support.ts';
import { runStudyCommand } from '../../support/cli.ts';
import { assertClose, createTempDirectory } from '../../support/helpers.ts';

// Two doses each remove 60% of the risk, so the allocation is 2 to 1. The excluded arm always has the event.
const random = createRandomStream('trial');
const lines = Array.from({ length: 24_000 }, (_, row) => {
  const [x, arm] = [random.normal(), ['placebo', 'low', 'high', 'other'][row % 4]];
  const risk = arm === 'other' ? 1 : sigmoid(x - 0.5) * (arm === 'placebo' ? 1 : 0.4);
  return [x.toFixed(3), arm, Number(random.uniform() < risk)];
});
const files = { 'trial.csv': ['x,arm,died', ...lines].join('\n') };
const cohort = { format: 'table', path: 'trial.csv', outcome: { column: 'died' }, features: ['x'] };
const trial = { arm: 'arm', treated: ['low', 'high'], control: 'placebo' };

describe('a replayed trial', () => {
  let run;
  before(async function () {
    this.timeout(180_000);
    const deployment = {
      trial,
      rates: [0.5],
      mitigations: ['weighting', 'corrected'],
      holdout: 0.3,
      intervals: 4,
      replicates: 2,
    };
    run = await runStudyCommand({ cohort, deployment }, { files });
  });
  async function queryMean(
    metric,
    { mitigation = 'none', rate = 0.5, period = 'prospective', truth = 'untreated' } = {},
  ) {
    const [{ mean }] = await run.query(`FROM deployment_intervals WHERE round = 3 AND metric = '${metric}'
      AND mitigation = '${mitigation}' AND rate = ${rate} AND period = '${period}' AND truth = '${truth}'`);
    return mean;
  }

  it('counts the arms, and the rows in neither', async () => {
    assert.deepEqual(await run.query('SELECT arm, records FROM deployment_trial ORDER BY arm'), [
      { arm: 'control', records: 6000 },
      { arm: 'excluded', records: 6000 },
      { arm: 'treated', records: 12_000 },
    ]);
    assert.match(readReport(run.out).getText('#summary'), /treatment lowered the risk by (5[6-9]|6[0-4])/);
  });

  it('acts on `rates` of the alerts, and recovers the planted effect', async () => {
    const actedFraction = (await queryMean('acted-on')) / (await queryMean('scored'));
    assertClose(actedFraction / (await queryMean('alert-rate')), 0.5, 0.02);
    assert.ok(
      (await queryMean('estimated-effect-low')) < 0.6 && 0.6 < (await queryMean('estimated-effect-high')),
    );
    assertClose(await queryMean('estimated-rate', { mitigation: 'corrected', period: 'current' }), 0.3, 0.06);
  });

  it('weights the kept patients for the allocation ratio', async () => {
    // 90% of events alert, half are acted on and 60% of those are averted. Unweighted, the ratio would be 0.64.
    const prospectiveRatio =
      (await queryMean('predicted-observed')) /
      (await queryMean('predicted-observed', { truth: 'recorded' }));
    assertClose(prospectiveRatio, 1 - 0.9 * 0.5 * 0.6, 0.04);
    // Two of the three training periods had a live model.
    const baseline = await queryMean('predicted-observed', { rate: 0 });
    assertClose(baseline, 1, 0.06);
    assertClose((await queryMean('predicted-observed')) / baseline, 1 - (2 / 3) * 0.27, 0.04);
    for (const mitigation of ['weighting', 'corrected'])
      assertClose(await queryMean('predicted-observed', { mitigation }), baseline, 0.06, mitigation);
  });

  it('is rejected if its arms or conditions are invalid', async () => {
    const directory = createTempDirectory(files);
    const cases = [
      [{ trial: { ...trial, control: 'plcebo' } }, /trial\.control: no record has "plcebo"/],
      [{ trial: { ...trial, control: 'low' } }, /in both/],
      [{ trial: { ...trial, arm: 'x' } }, /Remove it from `features`/],
      [{ trial, neglect: 0.05 }, /`neglect`/],
      [{ trial, scenarios: ['concurrent'] }, /only `retraining`/],
    ];
    for (const [deployment, expected] of cases) {
      const study = parseStudy({ name: 'test', cohort, deployment }, directory);
      await assert.rejects(checkStudy(study, { workspace: join(directory, 'workspace') }), expected);
    }
  });
});

describe('estimateRiskReduction', () => {
  it("equals Katz's interval for distinct patients", () => {
    const indices = Int32Array.from({ length: 300 }, (_, index) => index);
    const labels = Uint8Array.from(indices, (index) => index < 30 || index >= 260);
    const { value, low } = estimateRiskReduction(labels, indices, indices.slice(0, 200), indices.slice(200));
    assertClose(value, 0.625);
    assertClose(low, 1 - 0.375 * Math.exp(1.959964 * Math.sqrt(1 / 30 - 1 / 200 + 1 / 40 - 1 / 100)));
  });
});
