import assert from 'node:assert/strict';
import * as fc from 'fast-check';
import { InterventionSimulator } from '#lib/audits/deployment/intervention.ts';
import { createEmptyLog } from '#lib/audits/deployment/log.ts';
import { simulateRetraining } from '#lib/audits/deployment/retraining.ts';
import { generateDeploymentRows } from '#lib/audits/deployment/scenarios.ts';
import { Replicate } from '#lib/audits/deployment/simulation.ts';
import { buildTimeline } from '#lib/audits/deployment/timeline.ts';
import { TrainingRound } from '#lib/audits/deployment/training-round.ts';
import { createRandomStream } from '#lib/statistics/random.ts';
import { createFileCheckpoint } from '#lib/storage/checkpoint.ts';
import { assertClose, createTempDirectory } from '../../support/helpers.ts';
import { createSimulation, filterFindings, getAdmissionsCohort, getFinding } from './support.ts';

const countMatches = (values, predicate) =>
  values.reduce((total, value, row) => total + (predicate(value, row) ? 1 : 0), 0);
const selectMetrics = (findings, filter) => filterFindings(findings, filter).map(({ metrics }) => metrics);

describe('the retraining scenario', () => {
  let cohort;
  let findings;
  before(async () => {
    cohort = await getAdmissionsCohort();
    const arms = ['none', 'feature', 'drop', 'weighting', 'holdout', 'corrected', 'never-retrained'];
    findings = await simulateRetraining(createSimulation(cohort, [0, 0.5], arms));
  });

  it('equals the baseline, with one fit per round, when no patient is treated or withheld', async () => {
    const untreatedSimulation = createSimulation(cohort, [0], ['none', 'feature', 'drop', 'weighting'], {
      neglect: 0.2,
    });
    const actualFindings = await simulateRetraining(untreatedSimulation);
    const baseline = selectMetrics(findings, { mitigation: 'none', rate: 0 });
    assert.equal(baseline.length, 3 * 4);
    for (const mitigation of untreatedSimulation.arms)
      assert.deepEqual(selectMetrics(actualFindings, { mitigation }), baseline);
    assert.equal(untreatedSimulation.trainer.tasks.length, 3);
  });

  it('starts every arm from the same model', () => {
    const firstRoundMetrics = selectMetrics(findings, {
      round: 1,
      period: 'prospective',
      truth: 'untreated',
    });
    assert.equal(firstRoundMetrics.length, 14);
    assert.equal(new Set(firstRoundMetrics.map(({ auroc, threshold }) => `${auroc} ${threshold}`)).size, 1);
  });

  it('shows the loss of specificity and calibration that naive retraining causes', () => {
    const [before, after] = [0, 0.5].map(
      (rate) => getFinding(findings, { mitigation: 'none', rate, round: 3 }).metrics,
    );
    assert.ok(after.specificity < before.specificity - 0.03);
    assert.ok(after['predicted-observed'] < before['predicted-observed'] - 0.15);
  });

  it('lowers the AUROC of an unchanged, effective model on recorded outcomes', () => {
    const frozenArm = { mitigation: 'never-retrained', round: 3 };
    const [unusedMetrics, deployedMetrics] = [0, 0.5].map(
      (rate) => getFinding(findings, { ...frozenArm, rate }).metrics,
    );
    assert.equal(deployedMetrics.auroc, unusedMetrics.auroc);
    assert.equal(
      deployedMetrics.threshold,
      getFinding(findings, { ...frozenArm, rate: 0.5, round: 1 }).metrics.threshold,
    );
    assert.ok(
      getFinding(findings, { ...frozenArm, rate: 0.5, truth: 'recorded' }).metrics.auroc <
        deployedMetrics.auroc - 0.02,
    );
  });

  it('counts the outcomes that a holdout did not avert', () => {
    const { metrics } = getFinding(findings, {
      mitigation: 'holdout',
      rate: 0.5,
      round: 3,
      period: 'current',
    });
    assertClose(metrics.withheld / metrics.scored, 0.1, 0.015);
    assert.equal(metrics['outcomes-not-averted'], 0.5 * (metrics['alerted-events'] - metrics.preventable));
    assert.ok(metrics['outcomes-not-averted'] > 0);
  });

  it('averts the expected fraction on average when that is under one patient per period', () => {
    const untreated = cohort.labels.map(() => 1);
    const potentialOutcomes = { untreated, preventable: untreated, neglectable: untreated };
    const parameters = { rate: 0.05, effectiveness: 1, neglect: 0, holdout: 0 };
    const simulator = new InterventionSimulator(
      buildTimeline(cohort, [1], false),
      potentialOutcomes,
      parameters,
    );
    const log = createEmptyLog(untreated);
    const boundaries = Array.from({ length: 2001 }, (_, period) => 4 * period);
    simulator.deployModel(log, { risks: new Float64Array(8000).fill(1), threshold: 0.5 }, 1, boundaries);
    assertClose(simulator.countOutcomes(log, 0, 8000)['outcomes-averted'], 400, 50);
  });

  it('does not compare an imported model on a period of which it scores only a part', async () => {
    const risks = new Float64Array(cohort.size).map((_, row) => (row < 4000 ? Number.NaN : (row % 10) / 10));
    const imported = { risks, threshold: 0.5 };
    const actualFindings = await simulateRetraining({
      ...createSimulation(cohort, [0], ['never-retrained']),
      imported,
    });
    assert.match(getFinding(actualFindings, { round: 1 }).reason, /may have been trained on many/);
    assert.equal(getFinding(actualFindings, { round: 3 }).reason, undefined);
  });

  it('inverts exactly the configured fractions of true alerts and true negatives', () => {
    const timeline = buildTimeline(cohort, [1], false);
    const untreated = cohort.labels;
    const potentialOutcomes = {
      untreated,
      preventable: untreated,
      neglectable: untreated.map((label) => 1 - label),
    };
    const fraction = fc.integer({ min: 1, max: 100 }).map((percent) => percent / 100);
    const property = fc.property(fraction, fraction, fraction, (rate, neglect, threshold) => {
      const risks = new Float64Array(cohort.size).map(createRandomStream(rate).uniform);
      const simulator = new InterventionSimulator(timeline, potentialOutcomes, {
        rate,
        neglect,
        effectiveness: 1 / 1.2,
        holdout: 0.1,
      });
      const log = createEmptyLog(untreated);
      simulator.deployModel(log, { risks, threshold }, 1, [1000, 8000]);
      const countShown = (alert, label) =>
        countMatches(
          risks,
          (risk, index) => log.shown[index] && risk >= threshold === alert && untreated[index] === label,
        );
      const averted = countMatches(untreated, (label, index) => label > log.recorded[index]);
      const caused = countMatches(untreated, (label, index) => label < log.recorded[index]);
      // Rounded to the nearest integer, or stochastically up or down when the expected count is under 5.
      const isRounded = (actual, expected) => Math.abs(actual - expected) < (expected < 5 ? 1 : 0.5 + 1e-9);
      assert.ok(isRounded(averted, rate * countShown(true, 1)));
      assert.ok(isRounded(caused, neglect * countShown(false, 0)));
      for (const label of [0, 1]) {
        const acted = countMatches(log.acted, (flag, index) => flag && untreated[index] === label);
        assert.ok(isRounded(acted, Math.min(1, 1.2 * rate) * countShown(true, label)));
      }
      assert.equal(simulator.countOutcomes(log, 0, 8000).inversions, averted + caused);
      assert.equal(
        countMatches(untreated, (label, index) => label > log.recorded[index] && !log.acted[index]),
        0,
      );
      assert.equal(
        countMatches(untreated, (label, index) => label !== log.recorded[index] && !log.shown[index]),
        0,
      );
    });
    fc.assert(property, { numRuns: 25 });
  });

  it('passes a mitigation only a copy of the log, without the held-out rows', async () => {
    const { config, untreated } = new Replicate(createSimulation(cohort, [], []), 'retraining', {});
    const trainingRound = new TrainingRound(config, 4000);
    let mitigationInput;
    const adjust = (input) => {
      mitigationInput = input;
      return {};
    };
    await trainingRound.trainModel(createEmptyLog(untreated), { adjust });
    assert.deepEqual(Object.keys(mitigationInput).sort(), ['features', 'log', 'patients', 'seed', 'times']);
    assert.deepEqual(Object.keys(mitigationInput.log).sort(), [
      'acted',
      'alert',
      'recorded',
      'release',
      'score',
      'shown',
    ]);
    const followedCount = countMatches(
      cohort.admitted,
      (time) => time <= cohort.admitted[4000] - 30 * 86_400_000,
    );
    const expectedCount = followedCount - trainingRound.current.length;
    assert.equal(mitigationInput.log.recorded.buffer.byteLength, expectedCount);
    assert.equal(mitigationInput.features.rowCount, expectedCount);
  });

  it('fits nothing on later rows, including the feature scaling', async () => {
    const batch = (rows = [...cohort.labels.keys()]) => {
      const { layout, records } = cohort.batch(rows);
      const scaleRecord = ({ series, staticFeatures }) => ({
        series,
        staticFeatures: staticFeatures.map((value, index) => (index > 1 ? 9 * value : value)),
      });
      return {
        layout,
        records: records.map((record, index) => (rows[index] > 6100 ? scaleRecord(record) : record)),
      };
    };
    const actualFindings = await simulateRetraining(createSimulation({ ...cohort, batch }, [0.5], ['none']));
    const filter = { mitigation: 'none', rate: 0.5, period: 'current' };
    assert.deepEqual(selectMetrics(actualFindings, filter), selectMetrics(findings, filter));
  });

  it('never evaluates a model on a patient in its training data', () => {
    const patients = cohort.patients.map((_, row) => row % 3000);
    const { config } = new Replicate(createSimulation({ ...cohort, patients }, [], []), 'retraining', {});
    const { current, prospective } = new TrainingRound({ ...config, followUpDays: 0 }, 2000);
    const heldOut = new Set(current);
    assert.ok(prospective.every((row) => patients[row] >= 2000 || heldOut.has(patients[row])));
    assert.ok(prospective.some((row) => patients[row] < 2000));
  });

  it('balances the classes, and sets the threshold by the rule on the rows that the paper uses', async () => {
    const paperSimulation = createSimulation(cohort, [0], ['none'], {
      balance: true,
      reuse_held_out: true,
      threshold: { specificity: 0.9 },
    });
    const actualFindings = await simulateRetraining(paperSimulation);
    for (const { train } of paperSimulation.trainer.tasks)
      assert.equal(2 * countMatches(train.targets, Boolean), train.targets.length);
    assertClose(getFinding(actualFindings, { round: 3, period: 'current' }).metrics.specificity, 0.9, 0.001);
  });

  it('shuffles admission times', () => {
    const { cohortRows, getIndexAtTimeFraction } = buildTimeline(cohort, [1], true);
    assertClose(
      countMatches(cohortRows.subarray(0, getIndexAtTimeFraction(0.5)), (row) => row < 4000) / 4000,
      0.5,
      0.03,
    );
  });

  it('stores the reason for a round with too few events, and continues', async () => {
    const labels = cohort.labels.map((label, row) => (row < 2100 ? 0 : label));
    const actualFindings = await simulateRetraining(
      createSimulation({ ...cohort, labels }, [0.5], ['none', 'never-retrained']),
    );
    const rows = [...generateDeploymentRows('retraining', 1, actualFindings)].filter(
      ({ metric }) => metric === 'specificity',
    );
    assert.equal(rows.length, 2 * 3 * 4);
    for (const { round, value, reason } of rows) {
      assert.equal(value === null, round === 1);
      assert.equal(reason, round === 1 ? 'Too few events among the training rows.' : null);
    }
  });

  it('resumes from a checkpoint with the same results, without repeating finished fits', async () => {
    const arms = ['corrected', 'never-retrained'];
    const checkpoint = createFileCheckpoint(createTempDirectory());
    const { now } = Date;
    let clock = now();
    Date.now = () => (clock += 60_000);
    const reportProgress = (fraction) => assert.ok(fraction < 0.6, 'killed');
    const killed = simulateRetraining(createSimulation(cohort, [0.5], arms), {
      checkpoint,
      reportProgress,
    });
    await assert.rejects(killed, /killed/).finally(() => Object.assign(Date, { now }));
    const secondAttempt = createSimulation(cohort, [0.5], arms);
    const resumed = await simulateRetraining(secondAttempt, { checkpoint });
    assert.equal(secondAttempt.trainer.tasks.length, 1);
    for (const mitigation of arms)
      assert.deepEqual(
        filterFindings(resumed, { mitigation }),
        filterFindings(findings, { mitigation, rate: 0.5 }),
      );
  });
});
