import assert from 'node:assert/strict';
import { mean, range, sum } from 'd3-array';
import { buildTimeline } from '#lib/audits/deployment/timeline.ts';
import { computeDecisionCurve } from '#lib/audits/performance/decision-curve.ts';
import { scoreCriticalPatients } from '#lib/audits/responsiveness/critical-patients.ts';
import { TRAINING_EXCLUSION } from '#lib/cohort/censoring.ts';
import { selectCensoringWeights } from '#lib/cohort/cohort.ts';
import { loadCohort } from '#lib/cohort/load.ts';
import { readCohort } from '#lib/data-sources/read-cohort.ts';
import { createEvaluationSet } from '#lib/evaluation/evaluation-set.ts';
import { bootstrapPerformance, comparePerformance } from '#lib/evaluation/intervals.ts';
import { measurePerformance } from '#lib/evaluation/performance.ts';
import { chooseThreshold } from '#lib/evaluation/threshold.ts';
import { fitEncoder } from '#lib/features/encoders.ts';
import { importers } from '#lib/importers/index.ts';
import { validateImportedModel } from '#lib/importers/validation.ts';
import { learners } from '#lib/learners/index.ts';
import { addWeightSupport } from '#lib/learners/weight-support.ts';
import { fitCensoringModel } from '#lib/statistics/censoring-model.ts';
import { computeLogisticRisk, toClippedLogit } from '#lib/statistics/recalibration.ts';
import { parseStudy } from '#lib/study/load.ts';
import { loadZones } from '#lib/test-cases/zones.ts';
import { openTargets } from '../../activities/deployment-log.ts';
import { simulatePatients, THRESHOLD } from '../../bench/censored-cohorts.ts';
import { measureCoverage } from '../../bench/censoring-coverage.ts';
import { assertInputError, getStaticValues, readTestCohort } from '../io/support.ts';
import { assertClose, createTempDirectory, readFixture } from '../support/helpers.ts';

describe('the censoring model', () => {
  const reference = readFixture('censoring/survival.json');
  const { times, events, risks } = reference;
  const createFollowUp = (endTimes, stratumCount, covariates) => ({
    times: Float64Array.from(endTimes, (time) => Math.min(time, 60)),
    isCensored: Uint8Array.from(endTimes, (time, record) => Number(!events[record] && time < 60)),
    strata: Int32Array.from(endTimes, (_, record) => record % stratumCount),
    covariates: covariates.map((column) => Float64Array.from(column)),
  });
  const tiedFollowUp = createFollowUp(times.map(Math.ceil), 2, reference.covariates);

  it("gives scikit-survival's AUROC, Brier score and event rate without covariates", () => {
    const { weights } = fitCensoringModel(createFollowUp(times, 1, []));
    const labels = times.map((time, record) => Number(events[record] && time < 60));
    const { auroc, brier } = measurePerformance({ score: risks, risk: risks }, labels, 0.5, weights);
    const eventRate = sum(weights, (weight, record) => weight * labels[record]) / sum(weights);
    assertClose([auroc, brier, eventRate], [reference.auroc, reference.brier, reference.eventRate]);
  });

  it("gives lifelines' coefficients and weights with covariates, strata and tied times", () => {
    const { coefficients, weights } = fitCensoringModel(tiedFollowUp);
    assertClose(coefficients, reference.coefficients, 1e-5);
    // lifelines uses Breslow's baseline hazard, which is slightly lower than the product-limit estimate.
    const ratios = weights.map((weight, record) => (weight || 1) / (reference.weights[record] || 1));
    assertClose(
      ratios,
      ratios.map(() => 1),
      0.05,
    );
  });

  it('gives a resample almost the weights of a full fit to it', () => {
    const counts = times.map((_, record) => [0, 1, 2][record % 3]);
    const records = counts.flatMap((count, record) => new Array(count).fill(record));
    const selectRecords = (values) => values.constructor.from(records, (record) => values[record]);
    const { weights } = fitCensoringModel({
      times: selectRecords(tiedFollowUp.times),
      isCensored: selectRecords(tiedFollowUp.isCensored),
      strata: selectRecords(tiedFollowUp.strata),
      covariates: tiedFollowUp.covariates.map(selectRecords),
    });
    const reestimatedWeights = fitCensoringModel(tiedFollowUp).reestimateWeights(counts);
    const ratios = records.map(
      (record, index) => (reestimatedWeights[record] / counts[record] || 1) / (weights[index] || 1),
    );
    assertClose(
      ratios,
      ratios.map(() => 1),
      0.05,
    );
  });

  for (const kind of ['independent', 'dependent']) {
    it(`gives intervals that cover the truth under ${kind} censoring`, async () => {
      const { coverage } = await measureCoverage(kind, {
        cohortCount: 60,
        patientCount: 400,
        resamples: 100,
      });
      for (const [metric, fraction] of Object.entries(coverage))
        assert.ok(fraction > 0.85, `${metric}: ${fraction}`);
    });
  }
});

describe('a cohort with censored records', () => {
  const outcome = {
    column: 'status',
    event: 'event',
    competing: 'competing',
    time: 'months',
    time_unit: 'months',
    horizon: 60,
  };
  const readPatients = (patients, options = {}) =>
    readTestCohort(
      {
        format: 'table',
        path: 'a.csv',
        outcome,
        features: ['severity', 'frailty'],
        keep: ['risk'],
        ...options,
      },
      { 'a.csv': [Object.keys(patients[0]), ...patients.map(Object.values)].join('\n') },
    );
  const listRows = ({ labels }) => Int32Array.from(labels.keys());
  const computeEventRate = (cohort) => {
    const weights = selectCensoringWeights(cohort, listRows(cohort)) ?? listRows(cohort).fill(1);
    return sum(weights, (weight, row) => weight * cohort.labels[row]) / sum(weights);
  };
  const patients = simulatePatients(1, 12_000, 'dependent');
  const trueEventRate = mean(patients, ({ hasEvent }) => Number(hasEvent));
  let cohort;
  before(async () => {
    cohort = await readPatients(patients);
  });

  it('gives the true metrics, calibration, net benefit and differences, with unweighted counts', () => {
    const risk = Float64Array.from(getStaticValues(cohort.batch(), 'risk'));
    const predictions = { score: risk, risk, threshold: THRESHOLD };
    const evaluationSet = createEvaluationSet(cohort, listRows(cohort));
    const settings = { resamples: 20, confidence: 0.95, seed: [1] };
    const { estimates, calibration } = bootstrapPerformance(predictions, evaluationSet, settings);
    const comparisons = comparePerformance([predictions], [predictions], evaluationSet, settings);
    const allRisks = patients.map((patient) => patient.risk);
    const { auroc, precision } = measurePerformance(
      { score: allRisks, risk: allRisks },
      patients.map(({ hasEvent }) => Number(hasEvent)),
      THRESHOLD,
    );
    const uncensoredMetrics = { auroc, precision, 'predicted-to-observed': mean(allRisks) / trueEventRate };
    for (const [metric, expected] of Object.entries(uncensoredMetrics)) {
      const { value, records, events } = estimates.find((estimate) => estimate.metric === metric);
      assertClose(value, expected, 0.03, metric);
      assert.deepEqual([records, events], [cohort.size, sum(cohort.labels)]);
      assert.equal(comparisons.find((comparison) => comparison.metric === metric).model_value, value);
    }
    assert.ok(calibration.every(({ observed, mean_risk }) => Math.abs(observed - mean_risk) < 0.1));
    const curve = computeDecisionCurve(
      predictions,
      cohort.labels,
      selectCensoringWeights(cohort, listRows(cohort)),
    );
    assertClose(curve[49].alert_all, 2 * trueEventRate - 1, 0.03);
  });

  it('gives the true alert rate on critical patients', async () => {
    const criticalCohort = await readPatients(
      patients.slice(0, 3000).map((patient) => ({ ...patient, pulse: 170 })),
      { features: ['severity', 'frailty', 'pulse'], attributes: { 'heart-rate': 'pulse' } },
    );
    const rowIndices = listRows(criticalCohort);
    // This predictor alerts on the events, which are overrepresented among the uncensored records.
    const predictor = {
      threshold: 0.5,
      predict: async () => ({ risk: Float64Array.from(criticalCohort.labels) }),
    };
    const [{ value, lower, upper }] = await scoreCriticalPatients(
      { cohort: criticalCohort, rowIndices, attributes: [...loadZones().values()], seed: 1 },
      [predictor],
    );
    assertClose(value, computeEventRate(criticalCohort));
    assert.ok(lower < trueEventRate && trueEventRate < upper);
    assert.ok(value < mean(criticalCohort.labels) - 0.01);
  });

  it('trains on the true event rate, also with a learner that takes no weights', async () => {
    const logistic = learners.get('logistic');
    const unweightedLearner = {
      ...logistic,
      capabilities: [],
      fit: (task, options) => {
        assert.equal(task.train.sampleWeights, undefined);
        return logistic.fit(task, options);
      },
    };
    const features = fitEncoder(cohort.batch(), { shape: 'table', imputation: 'mean' }).encode(
      cohort.batch(),
    );
    for (const learner of [logistic, unweightedLearner]) {
      const train = {
        features,
        ...(await openTargets(cohort, undefined, learner))(listRows(cohort), 'train'),
      };
      const model = await addWeightSupport(learner).fit({ train, seed: [1] }, logistic.options.parse({}));
      const weightedRiskSum = sum(
        model.predictProba(features),
        (risk, row) => risk * train.sampleWeights[row],
      );
      assertClose(weightedRiskSum / cohort.size, trueEventRate, 0.015);
    }
  });

  it('keeps the weights of the records that remain when a re-audit excludes training records', async () => {
    const directory = createTempDirectory();
    const applyExclusions = (builder) =>
      builder.excludeRecords(
        TRAINING_EXCLUSION,
        'record % 5 > 0 AND record IN (SELECT record FROM outcomes WHERE occurred IS NOT NULL)',
      );
    await readCohort(cohort.options, directory, { seed: 1, applyExclusions });
    const auditCohort = await loadCohort(directory);
    const remainingRows = listRows(cohort).filter((row) => Number(cohort.ids[row]) % 5 === 1);
    assertClose(
      selectCensoringWeights(auditCohort, listRows(auditCohort)),
      selectCensoringWeights(cohort, remainingRows),
      1e-6,
    );
  });

  it('recalibrates an imported model to the weighted event rate', async () => {
    const rows = listRows(cohort);
    const split = { train: new Int32Array(), validation: rows, test: new Int32Array() };
    const importer = importers.get('formula');
    const options = importer.options.parse({
      equation: 'risk',
      scale: 'probability',
      threshold: 0.3,
      independent: true,
      recalibrate: true,
    });
    const scorer = await importer.open(options, { layout: cohort.layout });
    const { recalibration } = await validateImportedModel(scorer, options, cohort, split);
    const weights = selectCensoringWeights(cohort, rows);
    const riskSum = sum(
      getStaticValues(cohort.batch(), 'risk'),
      (risk, row) => weights[row] * computeLogisticRisk(recalibration, toClippedLogit(risk)),
    );
    assertClose(riskSum / sum(weights), computeEventRate(cohort), 1e-6);
  });

  it("models censoring on a channel's last value and on entry dates", async () => {
    const subset = patients.slice(0, 4000);
    const formatStart = (id) => new Date(Date.UTC(2000, 0, 1 + (id % 1500))).toISOString().slice(0, 10);
    const eventsCohort = await readTestCohort(
      {
        format: 'events',
        path: 'a.csv',
        id: 'id',
        time: 'start',
        window: 4,
        outcome,
        measurements: { path: 'b.csv', time: 'hour' },
        features: ['severity', 'frailty'],
      },
      {
        'a.csv': [
          'id,start,frailty,months,status',
          ...subset.map(({ frailty, months, status }, id) => [id, formatStart(id), frailty, months, status]),
        ].join('\n'),
        'b.csv': [
          'id,hour,severity',
          ...subset.flatMap(({ severity }, id) => [
            [id, 1, 0],
            [id, 2, severity],
          ]),
        ].join('\n'),
      },
    );
    const { followUp } = eventsCohort.censoring;
    assert.ok(new Set(followUp.strata).size > 10);
    assertClose(fitCensoringModel(followUp).coefficients.subarray(0, 2), [0.4, 0.3], 0.08);
    assertClose(
      computeEventRate(eventsCohort),
      mean(subset, ({ hasEvent }) => Number(hasEvent)),
      0.02,
    );
  });

  it('sets a threshold whose alert rate holds for all patients, censored or not', () => {
    const weights = selectCensoringWeights(cohort, listRows(cohort));
    const threshold = chooseThreshold(
      { alert_rate: 0.3 },
      getStaticValues(cohort.batch(), 'risk'),
      cohort.labels,
      weights,
    );
    assertClose(
      mean(patients, ({ risk }) => Number(risk >= threshold)),
      0.3,
      0.012,
    );
  });

  it('simulates deployment at the true event rate', () => {
    const { cohortRows } = buildTimeline(cohort, [1], false);
    assertClose(
      mean(cohortRows, (row) => cohort.labels[row]),
      trueEventRate,
      0.015,
    );
  });

  it('keeps the published exclusion under `protocol: paper`', async () => {
    const study = {
      name: 'a',
      protocol: 'paper',
      cohort: { format: 'seer', path: 'a.txt' },
      models: ['logistic'],
    };
    assert.equal(parseStudy(study, '.').variants[0].studies[0].cohort.censoring, 'exclude');
    assert.ok(
      computeEventRate(
        await readPatients(simulatePatients(1, 3000, 'independent'), { censoring: 'exclude' }),
      ) >
        trueEventRate + 0.04,
    );
  });

  describe('in a registry whose follow-up ends on one date', () => {
    const registry = simulatePatients(2, 12_000, 'independent').map((patient, index) => {
      const year = 2005 + (index % 10);
      const maxMonths = 12 * (2015 - year) + (Math.floor(index / 10) % 12) - 6;
      return { ...patient, year, ...(patient.months > maxMonths && { months: maxMonths, status: 'alive' }) };
    });

    it('excludes the years that cannot reach the horizon, and weights the last one that can', async () => {
      const registryCohort = await readPatients(registry, { time: 'year' });
      const { flow } = await registryCohort.readExclusions();
      assert.equal(flow['Started too late for 60 months of follow-up'], 7200);
      assertClose(
        computeEventRate(registryCohort),
        mean(registry, ({ hasEvent }) => Number(hasEvent)),
        0.015,
      );
    });
  });

  it('stops if a feature rules out follow-up to the horizon', () => {
    const truncated = patients.slice(0, 2000).map((patient, index) => {
      const site = index % 3 === 0 ? 'SECRET' : 'b';
      return {
        ...patient,
        site,
        ...(site !== 'b' && patient.months > 30 && { months: 30, status: 'alive' }),
      };
    });
    return assertInputError(
      readPatients(truncated, { features: ['severity', 'site'] }),
      /values of "site" are almost never followed/,
    );
  });

  it('stops if almost nobody is followed to the horizon', () =>
    assertInputError(
      readPatients(patients.slice(0, 500).filter(({ months }, index) => months < 60 || index < 20)),
      /Almost no record is followed.*shorter `horizon`/,
    ));

  it('counts a competing event as a non-event, and refuses to guess which status is one', async () => {
    const uncensored = range(100).map((index) => ({
      severity: index,
      frailty: 0,
      risk: 0,
      months: index < 50 ? 1 + index : 70,
      status: index < 20 ? 'event' : index < 50 ? 'competing' : 'alive',
    }));
    const competingCohort = await readPatients(uncensored);
    assert.deepEqual(
      [competingCohort.size, sum(competingCohort.labels), competingCohort.censoring],
      [100, 20, undefined],
    );
    await assertInputError(
      readPatients(uncensored, {
        outcome: { ...outcome, competing: undefined, no_event: 'others' },
      }),
      /several values mean no event.*`competing`/,
    );
  });
});
