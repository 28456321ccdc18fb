import assert from 'node:assert/strict';
import * as fc from 'fast-check';
import { compareRepair } from '#lib/audits/repair/compare.ts';
import { auditResponsiveness } from '#lib/audits/responsiveness/audit.ts';
import { wrapWithGuard } from '#lib/learners/guard.ts';
import { learners } from '#lib/learners/index.ts';
import { createTrainedPredictor } from '#lib/learners/trained-predictor.ts';
import { createGuard } from '#lib/repair/attributes.ts';
import { createPairSamplers } from '#lib/repair/episode-pairs.ts';
import { fitRepaired, validateRepair } from '#lib/repair/fit.ts';
import { repairOption } from '#lib/repair/options.ts';
import { findAlertRateThreshold } from '#lib/statistics/alert-rate.ts';
import { computeAuroc } from '#lib/statistics/discrimination.ts';
import { createRandomStream } from '#lib/statistics/random.ts';
import { createRecordAccessor, getZones } from '#lib/test-cases/case-set.ts';
import { extractEpisodes } from '#lib/test-cases/episodes.ts';
import { createRecordBuilderFactory } from '#lib/test-cases/generate.ts';
import { isPresentlyCritical } from '#lib/test-cases/present-state.ts';
import { RecordAccessor } from '#lib/test-cases/record-accessor.ts';
import { loadZones } from '#lib/test-cases/zones.ts';
import { assertClose } from '../support/helpers.ts';
import {
  computeRecordNews2,
  createRulePredictor,
  designCaseSet,
  findMetric,
  loadCancerCohort,
  loadIcuCohort,
  prepareFit,
} from '../test-cases/support.ts';

const singleSuiteSection = { seeds: { count: 6 }, suites: ['single'] };

/** Trains a predictor, with or without `repair`, that alerts on `alertRate` of the validation patients. */
async function trainPredictor(data, kind, repair, learnerOptions = {}, alertRate = 0.15) {
  const { learner, encoder, task } = prepareFit(data, kind);
  const [options, training] = [learner.options.parse(learnerOptions), data.cohort.batch(data.split.train)];
  const model = await (repair
    ? fitRepaired(learner, task, options, { encoder, training }, { repair: repairOption.parse(repair) })
    : learner.fit(task, options));
  const threshold = findAlertRateThreshold([...model.predictProba(task.validation.features)], alertRate);
  return createTrainedPredictor({ encoder, model }, { calibrator: null, threshold });
}

describe('repair: cases', () => {
  it('transplants episodes of every duration into each critical zone, each with a normal control', async () => {
    const data = await loadIcuCohort();
    const caseSet = await designCaseSet(data, singleSuiteSection);
    const [accessor, attribute] = [createRecordAccessor(caseSet), getZones(caseSet).get('heart-rate')];
    const donors = data.cohort.batch(data.split.train).records;
    const samplers = createPairSamplers(donors, [attribute], {
      accessor,
      createRecordBuilder: createRecordBuilderFactory(caseSet),
      random: createRandomStream(1),
    });
    assert.equal(samplers.length, 2);
    for (const [samplerIndex, zoneName] of ['critical-low', 'critical-high'].entries()) {
      const pairs = Array.from({ length: 100 }, () => samplers[samplerIndex](caseSet.baseRecords[0].record));
      const [cases, controls] = [0, 1].map((side) =>
        extractEpisodes(
          pairs.map((pair) => pair[side]),
          accessor,
          [attribute],
        ).get('heart-rate'),
      );
      assert.equal(cases.critical.filter(({ zone }) => zone.name === zoneName).length, 100);
      assert.equal(controls.critical.length, 0);
      const durations = cases.critical.map(({ durationHours }) => durationHours);
      assert.ok(Math.min(...durations) < 2 && Math.max(...durations) > 24, `${durations}`);
    }
  });

  it('makes boosted trees alert in the critical zones, except for a vital sign in leave_out', async () => {
    const data = await loadIcuCohort();
    // This small cohort gives few cases, so they need a higher weight.
    const heavyRepair = { method: 'cases', weight: 3 };
    const measureCaught = async (repair) => {
      const { metrics } = await auditResponsiveness(
        // The repair also alerts on the 15% of real patients who are critical, so the alert rate must exceed that.
        await trainPredictor(data, 'gradient-boosting', repair, { trees: 60 }, 0.2),
        data,
        singleSuiteSection,
      );
      return ['all', 'glucose'].map(
        (attribute) => findMetric(metrics, 'critical-caught', 'single', attribute).value,
      );
    };
    const [before, after, partial] = [
      await measureCaught(),
      await measureCaught(heavyRepair),
      await measureCaught({ ...heavyRepair, leave_out: ['glucose'] }),
    ];
    assert.ok(before[0] < 0.5 && after[0] > 0.85, `${before} → ${after}`);
    assert.ok(after[1] > 0.85 && partial[1] < 0.3, `${after} and ${partial}`);
  });

  it('lets a linear model catch cases on both sides of normal', async () => {
    const data = await loadIcuCohort();
    const auditRepair = async (repair) =>
      auditResponsiveness(await trainPredictor(data, 'logistic', repair), data, singleSuiteSection);
    const [before, after] = [await auditRepair(), await auditRepair({ method: 'cases', weight: 3 })];
    assert.ok(
      after.criticalCaught > before.criticalCaught + 0.4,
      `${before.criticalCaught} → ${after.criticalCaught}`,
    );
    assert.equal(findMetric(after.metrics, 'wrong-way-steps', 'single', 'heart-rate').value, 0);
  });

  it('fine-tunes a network from its unrepaired fit, and preserves its ranking of patients who are not critical', async () => {
    const data = await loadIcuCohort();
    const options = { epochs: 30 };
    const [before, after] = [
      await trainPredictor(data, 'mlp', undefined, options),
      await trainPredictor(data, 'mlp', 'cases', options),
    ];
    const measureCaught = async (model) =>
      (await auditResponsiveness(model, data, singleSuiteSection)).criticalCaught;
    const [caughtBefore, caughtAfter] = [await measureCaught(before), await measureCaught(after)];
    assert.ok(caughtAfter > caughtBefore + 0.3, `${caughtBefore} → ${caughtAfter}`);
    const { layout, records } = data.cohort.batch(data.split.test);
    const [accessor, vitals] = [
      new RecordAccessor(layout),
      [...loadZones().values()].filter(({ group }) => group === 'vital'),
    ];
    const patients = {
      layout,
      records: records.filter((record) => !isPresentlyCritical(accessor, record, vitals)),
    };
    const alerts = (await before.predict(patients)).risk.map((risk) => Number(risk >= before.threshold));
    const agreement = computeAuroc((await after.predict(patients)).score, alerts);
    assert.ok(agreement > 0.9, `${agreement}`);
  });

  it('selects the lowest threshold that does not exceed an alert rate, ties included', () => {
    const risksArbitrary = fc.array(fc.integer({ min: 0, max: 9 }), { minLength: 1, maxLength: 40 });
    fc.assert(
      fc.property(risksArbitrary, fc.integer({ min: 0, max: 20 }), (sampleRisks, twentieths) => {
        const isWithinRate = (threshold) =>
          20 * sampleRisks.filter((risk) => risk >= threshold).length <= twentieths * sampleRisks.length;
        assert.equal(
          findAlertRateThreshold(sampleRisks, twentieths / 20),
          Math.min(...sampleRisks.filter(isWithinRate), Math.max(...sampleRisks)),
        );
      }),
    );
  });

  it('is rejected for a learner that lacks the required capability', () => {
    assert.throws(
      () => validateRepair({ method: 'monotone' }, learners.get('lstm'), 'mine'),
      /takes no constraints/,
    );
    assert.throws(() => validateRepair({ method: 'cases' }, undefined, 'vendor'), /does not train it/);
  });
});

describe('repair: monotone', () => {
  const measureWrongWaySteps = async (data, model, attributes) => {
    const { metrics } = await auditResponsiveness(model, data, singleSuiteSection);
    return attributes.map((attribute) => findMetric(metrics, 'wrong-way-steps', 'single', attribute).value);
  };

  for (const kind of ['gradient-boosting', 'logistic']) {
    it(`leaves ${kind} no wrong-way step on either side of normal`, async () => {
      const [data, vitals] = [
        await loadIcuCohort(),
        ['heart-rate', 'temperature', 'glucose', 'oxygen-saturation', 'ph'],
      ];
      const options = kind === 'logistic' ? {} : { trees: 30 };
      assert.ok(
        (await measureWrongWaySteps(data, await trainPredictor(data, kind, undefined, options), vitals)).some(
          (fraction) => fraction > 0,
        ),
      );
      assert.deepEqual(
        await measureWrongWaySteps(data, await trainPredictor(data, kind, 'monotone', options), vitals),
        [0, 0, 0, 0, 0],
      );
    });
  }

  it('holds through grade and the stages that follow from size and nodes', async () => {
    const data = await loadCancerCohort();
    assert.ok(
      (await measureWrongWaySteps(data, await trainPredictor(data, 'gradient-boosting'), ['all']))[0] > 0,
    );
    assert.deepEqual(
      await measureWrongWaySteps(data, await trainPredictor(data, 'gradient-boosting', 'monotone'), ['all']),
      [0],
    );
  });
});

describe('repair: guard', () => {
  it('alerts in every critical zone over a constant model, and does not change its score', async () => {
    const data = await loadIcuCohort();
    const constantModel = { ...createRulePredictor(data.cohort, 0.5, () => 0.1), inputs: ['age'] };
    const model = wrapWithGuard(
      constantModel,
      createGuard(repairOption.parse('guard'), loadZones(), data.cohort.layout),
    );
    const { metrics, cases } = await auditResponsiveness(model, data, {
      ...singleSuiteSection,
      seeds: { count: 2 },
    });
    assert.deepEqual(
      ['critical-alerted', 'risk-rises'].map((name) => findMetric(metrics, name).value),
      [1, 0],
    );

    const hours = Float64Array.of(45, 46, 47, 60);
    const emptyRecord = {
      ...cases.baseRecords[0].record,
      series: cases.layout.channels.map(() => ({ hours: [], values: Float64Array.of() })),
    };
    // One outlier, a sustained value, and a value that is sustained only after the window.
    const records = [
      [80, 80, 150, 80],
      [80, 150, 150, 80],
      [80, 80, 150, 150],
    ].map((values) =>
      createRecordAccessor(cases).applyChanges(emptyRecord, {
        'heart-rate': { hours, values: Float64Array.from(values) },
      }),
    );
    const batch = { layout: cases.layout, records };
    const { guard, risk, score, priority } = await model.predict(batch);
    assert.deepEqual(
      [guard, risk, score].map((values) => values.join()),
      ['0,1,0', '0.1,0.1,0.1', '0.1,0.1,0.1'],
    );
    assertClose([...priority], [0.1, 0.5, 0.1], 1e-9);
    assert.ok(priority[1] >= model.threshold);

    // A guard that release 0.1.0 stored has no `preservesRisk`.
    const { preservesRisk, ...storedGuard } = createGuard(
      repairOption.parse('guard'),
      loadZones(),
      cases.layout,
    );
    const storedPredictions = await wrapWithGuard(constantModel, storedGuard).predict(batch);
    assert.deepEqual([storedPredictions.risk.join(), storedPredictions.priority], ['0.1,0.5,0.1', undefined]);
  });
});

describe('the before-and-after comparison', () => {
  it('gives the gain on cases the binomial interval of a fraction of the base records', async () => {
    const data = await loadIcuCohort();
    const cases = await designCaseSet(data, { ...singleSuiteSection, seeds: { count: 20 } });
    const [before, after] = [
      () => 0,
      (readValues) => (readValues('age')[0] % 2 ? computeRecordNews2(readValues, ['heart-rate']) / 3 : 0),
    ].map((rule) => [createRulePredictor(data.cohort, 1, rule)]);
    const input = {
      method: 'cases',
      before,
      after,
      cohort: data.cohort,
      rowIndices: data.split.test,
      attributes: [...loadZones().values()],
      cases,
      seed: 1,
    };
    const { comparison } = await compareRepair({
      ...input,
      isUsedFamily: ({ name }) => name === 'heart-rate',
    });
    const { difference, lower, upper, records } = comparison.find(({ scope }) => scope === 'used');
    const margin = 1.96 * Math.sqrt((difference * (1 - difference)) / records);
    assert.ok(margin > 0.1);
    assertClose([lower, upper], [difference - margin, difference + margin], 1.5 / records);
  });

  it('credits a guard with vital signs that its model never reads, and omits an unreachable equal alert rate', async () => {
    const data = await loadIcuCohort();
    const constantModel = { ...createRulePredictor(data.cohort, 1, () => 0), inputs: ['heart-rate'] };
    const { comparison } = await compareRepair({
      method: 'guard',
      before: [constantModel],
      after: [
        wrapWithGuard(
          constantModel,
          createGuard(repairOption.parse('guard'), loadZones(), data.cohort.layout),
        ),
      ],
      isUsedFamily: ({ name }) => name === 'temperature',
      cohort: data.cohort,
      rowIndices: data.split.test,
      attributes: [...loadZones().values()],
      cases: await designCaseSet(data, singleSuiteSection),
      seed: 1,
    });
    const { before, after } = comparison.find(({ scope }) => scope === 'used');
    assert.deepEqual([before, after], [0, 1]);
    assert.ok(comparison.every(({ threshold }) => threshold === 'own'));
  });

  it('shows that a "repair" which only lowers the threshold gains nothing at an equal alert rate', async () => {
    const data = await loadIcuCohort();
    const rule = (readValues) =>
      (computeRecordNews2(readValues, ['heart-rate', 'systolic-pressure']) +
        (readValues('age')[0] ?? 0) / 1000) /
      10;
    const [before, after] = [
      [createRulePredictor(data.cohort, 0.4, rule)],
      [createRulePredictor(data.cohort, 0.3, rule)],
    ];
    const [cases, { cohort, split }] = [await designCaseSet(data, singleSuiteSection), data];
    const input = {
      method: 'cases',
      before,
      after,
      cohort,
      rowIndices: split.test,
      attributes: [...loadZones().values()],
      cases,
      seed: 1,
    };
    const { comparison } = await compareRepair({
      ...input,
      isUsedFamily: ({ name }) => name === 'heart-rate',
    });
    const findRow = (threshold, scope, metric) =>
      comparison.find(
        (candidate) =>
          candidate.threshold === threshold && candidate.scope === scope && candidate.metric === metric,
      );

    assert.equal(findRow('own', 'used', 'critical-caught').after, 1);
    assert.ok(findRow('own', 'used', 'critical-caught').difference > 0.5);
    const { risk } = await after[0].predict(cohort.batch(split.test));
    assertClose(
      findRow('own', 'patients', 'alert-rate').after,
      risk.filter((value) => value >= 0.3).length / risk.length,
    );
    assert.ok(findRow('own', 'patients', 'alert-rate').lower > 0);
    assert.equal(findRow('own', 'patients', 'auroc').difference, 0);
    assertClose(findRow('equal-alert-rate', 'patients', 'alert-rate').difference, 0);
    assert.ok(findRow('equal-alert-rate', 'used', 'critical-caught').difference <= 0);
  });
});
