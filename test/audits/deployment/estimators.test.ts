import assert from 'node:assert/strict';
import { mitigations } from '#lib/audits/deployment/mitigations/index.ts';
import { parseConditions } from '#lib/audits/deployment/options.ts';
import { checkLearnerSupport, checkMitigationConditions } from '#lib/audits/deployment/preconditions.ts';
import { InputError } from '#lib/errors.ts';
import { sigmoid } from '#lib/statistics/sigmoid.ts';
import { assertClose } from '../../support/helpers.ts';
import { generatePlantedLog } from './support.ts';

/** Returns adjusted ÷ untreated events in each band of severity, and the mitigation's estimates. */
async function measureRecovery(name, { mitigationInput, severity, untreated }) {
  const {
    targets = mitigationInput.log.recorded,
    weights,
    estimates,
  } = await mitigations.get(name).adjust(mitigationInput);
  const sums = [0, 1, 2].map(() => [0, 0]);
  severity.forEach((rowSeverity, row) => {
    const band = sums[(rowSeverity > -0.3) + (rowSeverity > 1)];
    band[0] += targets[row] * (weights?.[row] ?? 1);
    band[1] += untreated[row];
  });
  return { bands: sums.map(([adjusted, actual]) => adjusted / actual), estimates };
}

describe('corrected labels', () => {
  const getHoldoutFraction = () => 0.3;

  it('recover planted rates of averting and neglect', async () => {
    const { bands, estimates } = await measureRecovery(
      'corrected',
      generatePlantedLog({ getHoldoutFraction, getActionProbability: () => 0.5, neglect: 0.03 }),
    );
    assertClose(estimates['estimated-rate'], 0.5, 0.02);
    assertClose(estimates['estimated-neglect'], 0.03, 0.008);
    assertClose(bands.slice(1), [1, 1], 0.04);
    assertClose(bands[0], 1, 0.12);
  });

  it('follow an effect that varies with severity, and hidden confounding', async () => {
    const plantedLog = generatePlantedLog({
      getHoldoutFraction,
      getActionProbability: (rowSeverity, frailty) => sigmoid(-1 + rowSeverity + frailty),
      effectiveness: 0.8,
    });
    assertClose((await measureRecovery('corrected', plantedLog)).bands.slice(1), [1, 1], 0.05);
  });

  it('are not misled when the holdout and the risk both change between releases', async () => {
    const plantedLog = generatePlantedLog({
      getHoldoutFraction: (release) => [0.5, 0.1][release - 1],
      getRisk: (release) => release / 10,
      getActionProbability: () => 0.4,
    });
    const { estimates } = await measureRecovery('corrected', plantedLog);
    assertClose([estimates['estimated-rate'], estimates['estimated-neglect']], [0.4, 0], 0.025);
  });

  it('are rejected without a holdout', async () => {
    await assert.rejects(
      measureRecovery('corrected', generatePlantedLog({ size: 2000, getActionProbability: () => 0.5 })),
      InputError,
    );
  });
});

describe('adherence weighting', () => {
  it('recovers the events of each band when sicker patients are treated more, which dropping does not', async () => {
    const plantedLog = generatePlantedLog({
      getActionProbability: (rowSeverity) => sigmoid(-0.5 + rowSeverity),
    });
    assertClose((await measureRecovery('weighting', plantedLog)).bands, [1, 1, 1], 0.05);
    assert.ok((await measureRecovery('drop', plantedLog)).bands[2] < 0.3);
  });

  it('is biased when treatment depends on an unrecorded variable', async () => {
    const { bands } = await measureRecovery(
      'weighting',
      generatePlantedLog({ size: 20_000, getActionProbability: (_, frailty) => sigmoid(1.5 * frailty) }),
    );
    assert.ok(bands[1] < 0.85);
  });

  it('is rejected when every alert is acted on', async () => {
    await assert.rejects(
      measureRecovery('weighting', generatePlantedLog({ size: 2000, getActionProbability: () => 1 })),
      /Too few alerts were left alone/,
    );
  });
});

describe('mitigation support', () => {
  const getUnsupportedReason = (name, rates, conditions = {}) =>
    checkMitigationConditions(mitigations.get(name), rates, parseConditions(conditions));

  it('depends on the rates', () => {
    assert.equal(getUnsupportedReason('weighting', [0, 0.83]), undefined);
    assert.match(getUnsupportedReason('weighting', [0, 5 / 6]), /all are acted on/);
    assert.match(getUnsupportedReason('weighting', [0.5], { effectiveness: 0.5 }), /all are acted on/);
    assert.match(getUnsupportedReason('corrected', [1]), /at rate 1/);
    assert.match(getUnsupportedReason('corrected', [0.5], { balance: true }), /balance/);
    assert.equal(getUnsupportedReason('holdout', [1]), undefined);
  });

  it('depends on the learner', () => {
    const learner = { name: 'adaboost', capabilities: ['weights'] };
    assert.equal(checkLearnerSupport(mitigations.get('weighting'), learner), undefined);
    assert.match(
      checkLearnerSupport(mitigations.get('corrected'), learner),
      /labels outside 0 and 1, and adaboost does not/,
    );
  });
});
