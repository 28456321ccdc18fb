import assert from 'node:assert/strict';
import { computeMatchedMetrics } from '#lib/audits/deployment/matched-metrics.ts';
import { simulateRetraining } from '#lib/audits/deployment/retraining.ts';
import { assertClose } from '../../support/helpers.ts';
import { createSimulation, getAdmissionsCohort, getFinding } from './support.ts';

describe('comparing arms at one operating point', () => {
  it('interpolates the ROC curve through tied scores', () => {
    // The curve's (false positives, true positives) are (0, 1), (2, 3), (3, 4) and (4, 4).
    const [scores, labels] = [Float64Array.of(4, 3, 3, 3, 3, 2, 2, 1), Uint8Array.of(1, 1, 1, 0, 0, 1, 0, 0)];
    assert.deepEqual(computeMatchedMetrics({ sensitivity: 0.5, alertRate: 0.75 }, scores, labels), {
      'specificity-at-equal-sensitivity': 0.75,
      'sensitivity-at-equal-alert-rate': 0.875,
    });
  });

  it('shows that the loss of specificity is a moved threshold, and that a fixed alert rate leaves risk understated', async () => {
    const findings = await simulateRetraining(
      createSimulation(await getAdmissionsCohort(), [0, 0.5], ['none', 'fixed-alert-rate'], {
        neglect: 0.03,
      }),
    );
    const getMetrics = (mitigation, rate, round = 3) =>
      getFinding(findings, { mitigation, rate, round }).metrics;
    const [baseline, unmitigated, fixed] = [
      getMetrics('none', 0),
      getMetrics('none', 0.5),
      getMetrics('fixed-alert-rate', 0.5),
    ];
    const getLoss = (metric) => baseline[metric] - unmitigated[metric];
    assert.ok(getLoss('specificity') > 0.1 && getLoss('sensitivity') < 0);
    assert.ok(getLoss('specificity-at-equal-sensitivity') < getLoss('specificity') / 2);
    assertClose(fixed['alert-rate'], getMetrics('none', 0, 1)['alert-rate'], 0.04);
    assert.ok(fixed['predicted-observed'] < baseline['predicted-observed'] - 0.1);
    assertClose(fixed['alerts-raised'] / fixed.scored, fixed['alert-rate'], 0.01);
  });
});
