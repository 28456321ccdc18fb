import assert from 'node:assert/strict';
import { computeConcurrencyMetrics, simulateConcurrent } from '#lib/audits/deployment/concurrent.ts';
import { simulateFutureModel } from '#lib/audits/deployment/future-model.ts';
import { computeRoundedCount } from '#lib/audits/deployment/intervention.ts';
import { parseConditions } from '#lib/audits/deployment/options.ts';
import { getSkipReason } from '#lib/audits/deployment/preconditions.ts';
import { createRandomStream } from '#lib/statistics/random.ts';
import { assertClose } from '../../support/helpers.ts';
import { createSimulation, filterFindings, getAdmissionsCohort, getFinding } from './support.ts';

describe('the future-model scenario', () => {
  /** Returns the counts with `risks` as the upstream model and no prospective period. */
  async function simulateCounts(risks, conditions) {
    const cohort = await getAdmissionsCohort();
    const future_model = { prospective_share: 0, ...conditions.future_model };
    const simulationInput = createSimulation(cohort, [1], ['none'], {
      training_share: 0.25,
      ...conditions,
      future_model,
    });
    const findings = await simulateFutureModel({ ...simulationInput, imported: { risks, threshold: 0.5 } });
    assert.deepEqual(filterFindings(findings, { period: 'prospective' }), []);
    return getFinding(findings, { period: 'current' }).metrics;
  }

  it('averts exactly the deaths that follow an alerted injury within the link window', async () => {
    const { outcomes, labels, size } = await getAdmissionsCohort();
    for (const link_hours of [24, 72, 'any']) {
      const counts = await simulateCounts(new Float64Array(size).fill(1), { future_model: { link_hours } });
      const linked = labels.filter((_, row) => {
        const gapHours = outcomes['hospital-death'].hour[row] - outcomes.aki.hour[row];
        return row >= size - counts.scored && gapHours <= (link_hours === 'any' ? 120 : link_hours);
      });
      assertClose(counts.scored, 0.75 * size, 2);
      assert.equal(counts['outcomes-averted'], linked.length);
      assert.equal(counts['outcomes-caused'], 0);
    }
  });

  it('causes deaths among survivors of a missed injury, and averts none', async () => {
    const { outcomes, labels, size } = await getAdmissionsCohort();
    const counts = await simulateCounts(new Float64Array(size), { neglect: 0.1 });
    const missed = labels.filter(
      (died, row) => row >= size - counts.scored && outcomes.aki.occurred[row] && !died,
    );
    assertClose(counts['outcomes-caused'], 0.1 * missed.length, 0.5);
    assert.equal(counts['outcomes-averted'], 0);
  });

  it("rounds to the paper's 18 and 185 inversions of 370", () => {
    assert.deepEqual([computeRoundedCount(0.05, 370), computeRoundedCount(0.5, 370)], [18, 185]);
  });

  it('makes the new model underestimate risk, and leaves it unchanged at rate 0', async () => {
    const arms = ['none', 'feature', 'drop', 'weighting', 'never-retrained'];
    const findings = await simulateFutureModel(
      createSimulation(await getAdmissionsCohort(), [0, 0.75], arms),
    );
    const getMetrics = (mitigation, rate) => getFinding(findings, { mitigation, rate }).metrics;
    for (const name of arms.slice(1, 4)) assert.deepEqual(getMetrics(name, 0), getMetrics('none', 0));
    assert.ok(
      getMetrics('none', 0.75)['predicted-observed'] < getMetrics('none', 0)['predicted-observed'] - 0.05,
    );
    assert.equal(getMetrics('never-retrained', 0.75).auroc, getMetrics('never-retrained', 0).auroc);
  });
});

describe('the concurrent scenario', () => {
  const PATIENT_COUNT = 23_053;
  const allIndices = Int32Array.from({ length: PATIENT_COUNT }, (_, index) => index);
  function createRandomModel(alertRate, ...identity) {
    const drawUniform = () => new Float64Array(PATIENT_COUNT).map(random.uniform);
    const random = createRandomStream(alertRate, ...identity);
    return {
      risks: drawUniform(),
      threshold: 1 - alertRate,
      labels: new Uint8Array(drawUniform().map(Math.round)),
      actionDraws: drawUniform(),
    };
  }
  const computeMetrics = (model, otherModels, rate, overrides) =>
    computeConcurrencyMetrics(model, otherModels, allIndices, {
      rate,
      falseAlertsChangeState: true,
      rescore: false,
      ...overrides,
    });

  /** ∫₀ʳ [1 − Π (1 − b s)] ds, by the midpoint rule. */
  function computeClosedForm(alertRates, rate) {
    let area = 0;
    for (let s = rate / 2000; s < rate; s += rate / 1000)
      area += ((1 - alertRates.reduce((product, b) => product * (1 - b * s), 1)) * rate) / 1000;
    return area;
  }
  const assertProportion = (actual, expected, patientCount = PATIENT_COUNT) =>
    assertClose(actual, expected, 3.5 * Math.sqrt((expected * (1 - expected)) / patientCount));

  it('agrees with the closed form for any number of models, whether or not false alerts count', () => {
    for (const alertRates of [[0.6], [0.3, 0.8], [0.1, 0.5, 0.7, 0.9]]) {
      const [model, otherModels] = [
        createRandomModel(0.4),
        alertRates.map((rate) => createRandomModel(rate)),
      ];
      for (const rate of [0, 0.2, 0.75, 1]) {
        assertProportion(
          computeMetrics(model, otherModels, rate)['invalid-share'],
          computeClosedForm(alertRates, rate),
        );
        const trueOnly = computeMetrics(model, otherModels, rate, { falseAlertsChangeState: false });
        assertProportion(
          trueOnly['invalid-share'],
          computeClosedForm(
            alertRates.map((b) => b / 2),
            rate,
          ),
        );
      }
    }
  });

  it("reproduces the paper's counts with its alert rates and a coin-flip third model", () => {
    const publishedCounts = [
      [0.1, 118, 141],
      [0.75, 5841, 6962],
    ];
    const runs = Array.from({ length: 16 }, (_, run) =>
      [0.765, 0.535, 0.5].map((rate) => createRandomModel(rate, run)),
    );
    for (const [rate, ...published] of publishedCounts) {
      published.forEach((expected, index) => {
        const invalid = runs.map(
          (models) => computeMetrics(models[index], models.toSpliced(index, 1), rate)['invalid-share'],
        );
        assertProportion(
          invalid.reduce((sum, fraction) => sum + fraction) / 16,
          expected / PATIENT_COUNT,
          16 * PATIENT_COUNT,
        );
      });
    }
  });

  it('runs real and coin-flip models together, and rescoring leaves none invalid', async () => {
    const simulationInput = createSimulation(await getAdmissionsCohort(), [0, 0.75], [], {
      concurrent: { coin_flips: 1 },
    });
    const findings = await simulateConcurrent(simulationInput);
    const getMetrics = (outcome, mitigation, rate) =>
      getFinding(findings, { outcome, mitigation, rate }).metrics;
    const withoutRescore = getMetrics('hospital-death', 'none', 0.75);
    const alertRates = ['aki', 'coin-flip-1'].map((outcome) => getMetrics(outcome, 'none', 0)['alert-rate']);
    assertProportion(
      withoutRescore['invalid-share'],
      computeClosedForm(alertRates, 0.75),
      withoutRescore.predictions,
    );
    assert.ok(withoutRescore['effective-accuracy'] < 0.85 * withoutRescore.accuracy);
    const withRescore = getMetrics('hospital-death', 'rescore', 0.75);
    assert.deepEqual(
      [withRescore['invalid-predictions'], withRescore['effective-accuracy']],
      [0, withoutRescore.accuracy],
    );
    assert.ok(withRescore.rescores > withoutRescore['invalid-predictions']);
    assert.ok(
      filterFindings(findings, { rate: 0 }).every(({ metrics }) => metrics['invalid-predictions'] === 0),
    );
    assert.equal(simulationInput.trainer.tasks.length, 2);
  });
});

describe('getSkipReason', () => {
  it('names the cause and the remedy', async () => {
    const cohort = await getAdmissionsCohort();
    const { aki, ...deathOnly } = cohort.outcomes;
    const getReason = (scenario, changes, conditions = {}) =>
      getSkipReason(scenario, { ...cohort, ...changes }, parseConditions(conditions));
    assert.equal(getReason('future-model', {}), undefined);
    assert.equal(getReason('retraining', { outcomes: deathOnly }), undefined);
    assert.match(
      getReason('future-model', { outcomes: deathOnly }),
      /none called aki.*future_model\.upstream/,
    );
    assert.match(getReason('concurrent', { outcomes: deathOnly }), /none called aki.*concurrent\.outcomes/);
    assert.match(getReason('concurrent', {}, { concurrent: { outcomes: ['aki'] } }), /two live models/);
    assert.match(getReason('retraining', { admitted: new Float64Array(cohort.size) }), /same time/);
    const untimed = { outcomes: { ...deathOnly, aki: { ...aki, hour: aki.hour.map(() => Number.NaN) } } };
    assert.match(getReason('future-model', untimed), /link_hours: any/);
    assert.equal(getReason('future-model', untimed, { future_model: { link_hours: 'any' } }), undefined);
    const longWindow = { layout: { ...cohort.layout, hours: 100 } };
    assert.match(getReason('future-model', longWindow, { feature_hours: 100 }), /Lower `feature_hours`/);
  });
});
