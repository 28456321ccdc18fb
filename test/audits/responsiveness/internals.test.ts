import assert from 'node:assert/strict';
import { mean, rollup } from 'd3-array';
import { computeCaseDistances } from '#lib/audits/responsiveness/distances.ts';
import { runGradientAscent } from '#lib/audits/responsiveness/gradient/ascent.ts';
import { computeInputGradients } from '#lib/audits/responsiveness/gradient/input-gradient.ts';
import { createGradientCases, tabulateAscentPaths } from '#lib/audits/responsiveness/gradient/paths.ts';
import { computeNeuronMaps } from '#lib/audits/responsiveness/neurons.ts';
import { measureRampDelays } from '#lib/audits/responsiveness/ramp-delays.ts';
import { createTrainedPredictor } from '#lib/learners/trained-predictor.ts';
import { computeWassersteinDistance, createDistribution } from '#lib/statistics/wasserstein.ts';
import { createRecordAccessor, getZones } from '#lib/test-cases/case-set.ts';
import { generateCases } from '#lib/test-cases/generate.ts';
import { computeZoneSupport } from '#lib/test-cases/zone-support.ts';
import { findZone } from '#lib/test-cases/zones.ts';
import { assertClose, readFixture } from '../../support/helpers.ts';
import {
  computeRecordNews2,
  createRulePredictor,
  designCaseSet,
  loadIcuCohort,
  prepareFit,
} from '../../test-cases/support.ts';

const toDistribution = (values) =>
  createDistribution(
    rollup(
      values,
      ({ length }) => length,
      (value) => value,
    ),
  );

describe('cases compared with the training data', () => {
  it('have the Wasserstein distance that SciPy gives', () => {
    for (const { first, second, distance } of readFixture('responsiveness/wasserstein.json'))
      assertClose(computeWassersteinDistance(toDistribution(first), toDistribution(second)), distance);
  });

  it('pool every raw value of each variable', async () => {
    const data = await loadIcuCohort();
    const fullSet = await designCaseSet(data, { seeds: { count: 3 }, suites: ['single'] });
    const [caseSet, accessor] = [
      { ...fullSet, families: fullSet.families.slice(0, 1) },
      createRecordAccessor(fullSet),
    ];
    const training = data.cohort.batch(data.split.train.slice(0, 60));
    const rows = computeCaseDistances(caseSet, training);
    const cases = [...generateCases(caseSet)]
      .filter(({ specIndex }) => specIndex >= 0)
      .map(({ record }) => record);
    for (const name of ['heart-rate', 'temperature']) {
      const poolValues = (records) =>
        records.flatMap((record) => [...accessor.readSeries(record, name).values]);
      const [trainingValues, row] = [
        poolValues(training.records),
        rows.find(({ variable }) => variable === name),
      ];
      const trainingMean = mean(trainingValues);
      assertClose(
        row.raw,
        computeWassersteinDistance(toDistribution(trainingValues), toDistribution(poolValues(cases))),
        1e-3,
      );
      assertClose(
        row.standardised,
        row.raw / Math.sqrt(mean(trainingValues, (value) => (value - trainingMean) ** 2)),
        1e-3,
      );
    }
    assertClose(
      rows[0].raw,
      mean(rows.slice(1), ({ raw }) => raw),
    );
  });

  it('count the patients and deaths in each zone, and mark what the data does not support', async () => {
    const caseSet = await designCaseSet(await loadIcuCohort(), { seeds: { count: 1 }, suites: [] });
    // Heart rate, patients, deaths.
    const levels = [
      [30, 40, 2],
      [70, 100, 10],
      [150, 40, 20],
      [45, 5, 1],
    ];
    const patients = levels.flatMap(([rate, count, deaths]) =>
      Array.from({ length: count }, (_, index) => [rate, +(index < deaths)]),
    );
    const accessor = createRecordAccessor(caseSet);
    const createSeries = (rate) => ({
      hours: Float64Array.of(1, 2, 3),
      values: Float64Array.of(rate, 200, rate),
    });
    const records = patients.map(([rate]) =>
      accessor.applyChanges(caseSet.baseRecords[0].record, { 'heart-rate': createSeries(rate) }),
    );
    const cohort = {
      batch: () => ({ records }),
      patients: [...patients.keys()],
      labels: patients.map(([, died]) => died),
    };
    const describeSupport = () =>
      computeZoneSupport(cohort, cohort.patients, accessor, [getZones(caseSet).get('heart-rate')]).map(
        (row) => `${row.patients} ${row.events} ${row.support}`,
      );
    assert.deepEqual(describeSupport(), [
      '40 2 no-excess-risk',
      '5 1 null',
      '100 10 null',
      '0 0 null',
      '40 20 supported',
    ]);
    records.splice(150);
    cohort.patients.splice(150);
    assert.equal(describeSupport().at(-1), '10 10 too-few-patients');
  });
});

describe('ramps', () => {
  it('measure the delay from the first critical value to the first alert', async () => {
    const shapes = {
      gradual: { onset: 12, duration: 24 },
      sudden: { onset: 24 },
      late: { onset: 36, duration: 8 },
    };
    const data = await loadIcuCohort();
    const fullSet = await designCaseSet(data, { seeds: { count: 3 }, suites: ['ramp'], ramp: { shapes } });
    const caseSet = { ...fullSet, families: fullSet.families.slice(0, 1) };
    const measureDelays = async (summarize) => {
      const model = createRulePredictor(data.cohort, 3, (readValues) =>
        computeRecordNews2(readValues, ['heart-rate'], summarize),
      );
      const timings = await measureRampDelays(caseSet, model, { timed_seeds: 3, every: 1 });
      return timings.delays.filter(({ zone }) => zone === 'critical-high');
    };
    const immediateDelays = await measureDelays((values) => values.at(-1));
    // The gradual ramp goes from 72 to 183 between hours 12 and 36, so it first reads 131 or more at hour 25.5.
    assert.deepEqual(
      immediateDelays.map((row) => `${row.shape} ${row.critical_hour}`),
      ['gradual 25.5', 'sudden 24.5', 'late 40.5'],
    );
    assert.deepEqual(
      immediateDelays.map(({ median_hours }) => median_hours),
      [0, 0, 0],
    );
    const laggedDelays = await measureDelays((values) => values.at(-10));
    assert.deepEqual(
      laggedDelays.map((row) => `${row.median_hours} ${row.caught}`),
      ['9 1', '9 1', 'null 0'],
    );
  });
});

describe('network internals', () => {
  let caseSet;
  const networks = {};
  before(async () => {
    const data = await loadIcuCohort();
    caseSet = await designCaseSet(data, { seeds: { count: 2 }, suites: ['single'], single: { points: 2 } });
    for (const kind of ['lstm', 'mlp']) {
      const { learner, encoder, task } = prepareFit(data, kind);
      const model = await learner.fit(task, learner.options.parse({ epochs: 4 }));
      networks[kind] = createTrainedPredictor({ encoder, model }, { calibrator: null, threshold: 0.1 });
    }
  });

  // A table model's gradient is for a shift of every hour together.
  for (const [kind, hours] of Object.entries({ lstm: [47, 40], mlp: [undefined] })) {
    it(`the input gradients of ${kind} agree with finite differences on raw records`, async () => {
      const [accessor, { record }] = [createRecordAccessor(caseSet), generateCases(caseSet).next().value];
      const series = accessor.readSeries(record, 'heart-rate');
      const [{ byVariable }] = computeInputGradients(
        networks[kind],
        { layout: caseSet.layout, records: [record] },
        ['heart-rate'],
      );
      for (const hour of hours) {
        const shiftValues = (offset) =>
          series.values.map((value, index) => value + (index === (hour ?? index) ? offset : 0));
        const records = [0.25, -0.25].map((offset) =>
          accessor.applyChanges(record, { 'heart-rate': { ...series, values: shiftValues(offset) } }),
        );
        const { score } = await networks[kind].predict({ layout: caseSet.layout, records });
        const gradient = byVariable[0][hour ?? 0];
        assert.ok(Math.abs(gradient) > 5e-7);
        assertClose((score[0] - score[1]) / 0.5, gradient, 0.02 * Math.abs(gradient) + 5e-8);
      }
    });
  }

  it("gradient ascent scales an imported model's steps by the cohort's standard deviation", async () => {
    const imported = {
      ...networks.lstm,
      threshold: 2,
      internals: { ...networks.lstm.internals, imported: true },
    };
    const paths = await runGradientAscent(
      { ...caseSet, standardDeviations: { 'heart-rate': 2 } },
      [imported],
      'coarse',
    );
    const [before, after] = paths
      .find(({ ascent }) => ascent === 'heart-rate')
      .iterations.map(({ values }) => values[0]);
    assertClose(Math.sqrt(mean(after, (value, hour) => (value - before[hour]) ** 2)), 0.25 * 2, 1e-6);
    assert.ok(caseSet.standardDeviations['heart-rate'] > 8 && caseSet.standardDeviations['heart-rate'] < 30);
  });

  it('gradient ascent raises risk, stops at the threshold, and is labelled by zone', async () => {
    const paths = await runGradientAscent(caseSet, [networks.lstm], 'coarse');
    const jointPaths = paths.filter(({ ascent }) => ascent === 'several');
    assert.equal(jointPaths.length, 2, 'one path over all attributes for each base record');
    for (const { ascent, iterations } of paths)
      assert.ok(iterations.at(-1).risk > iterations[0].risk, ascent);
    const tables = tabulateAscentPaths(paths);
    assert.ok(tables.steps.some(({ crossed }) => crossed));
    for (const { crossed, risk } of tables.steps) assert.equal(crossed, risk >= 0.1);
    for (const { iterations } of paths) assert.ok(iterations.slice(0, -1).every(({ crossed }) => !crossed));
    const heartRate = getZones(caseSet).get('heart-rate');
    const heartRateCases = [...generateCases(createGradientCases(caseSet, paths))].filter(
      ({ specIndex, group }) => specIndex >= 0 && group.family.name === 'heart-rate',
    );
    assert.equal(heartRateCases.length, 10, 'five cases for each base record');
    for (const { record, specIndex, group } of heartRateCases) {
      assert.equal(
        group.family.caseSpecs[specIndex].zone,
        findZone(heartRate, mean(createRecordAccessor(caseSet).readSeries(record, 'heart-rate').values)).name,
      );
    }
  });

  it('ΔNZA takes the absolute difference of each unit before averaging', async () => {
    const { encoder } = networks.lstm.internals;
    const columnIndex = encoder.columns.findIndex(({ name }) => name === 'heart-rate');
    const { centre, scale } = encoder.columns[columnIndex];
    // Two units that change in opposite directions above 130, and so cancel in a plain mean.
    const activations = (features) => ({
      units: 2,
      values: Float32Array.from({ length: 2 * features.rowCount }, (_, index) =>
        features.row(index >> 1)[columnIndex] * scale + centre > 130.5 ? [1, -1][index % 2] : 0,
      ),
    });
    const { differences, zones } = await computeNeuronMaps(caseSet, {
      ...networks.lstm,
      internals: { encoder, model: { activations } },
    });
    const getDeltaNza = (otherZone) =>
      differences.find(
        (row) => row.attribute === 'heart-rate' && row.zone === 'normal' && row.other_zone === otherZone,
      ).delta_nza;
    assertClose([getDeltaNza('high'), getDeltaNza('critical-high')], [0, 1 / (1 + Math.exp(-1)) - 0.5]);
    assertClose(zones[0].nza, 0.5);
    assert.equal(
      new Set((await computeNeuronMaps(caseSet, networks.lstm)).activations.map(({ unit }) => unit)).size,
      16,
    );
  });
});
