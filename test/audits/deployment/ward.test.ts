import assert from 'node:assert/strict';
import { group, mean, median, range, sum } from 'd3-array';
import { createEmptyLog } from '#lib/audits/deployment/log.ts';
import { parseConditions } from '#lib/audits/deployment/options.ts';
import { Replicate } from '#lib/audits/deployment/simulation.ts';
import { resolveSweep } from '#lib/audits/deployment/study-options.ts';
import { validateWardOptions } from '#lib/audits/deployment/ward.ts';
import { createRandomStream } from '#lib/statistics/random.ts';
import { assertClose } from '../../support/helpers.ts';
import { createSimulation, getAdmissionsCohort } from './support.ts';

describe('a simulated ward', () => {
  let cohort;
  before(async () => {
    cohort = await getAdmissionsCohort();
  });
  const indices = range(8000);
  const risks = new Float64Array(8000).map(createRandomStream('ward').uniform);
  const untreated = Uint8Array.from(indices, (index) => +(index % 4 === 0));

  /** Everyone alerts. Without `ward`, every shown alert is acted on and half of the actions succeed. */
  function deployModel(ward, { changes = {}, arm = 'none', rate = 0.5 } = {}) {
    const simulation = createSimulation({ ...cohort, ...changes }, [], [], { effectiveness: 0.5, ward });
    const { simulator } = new Replicate(simulation, 'retraining', {}).createArm(arm, rate, {
      untreated,
      preventable: untreated,
      neglectable: untreated.map((label) => 1 - label),
    });
    const log = createEmptyLog(untreated);
    simulator.deployModel(log, { risks, threshold: 0 }, 1, [0, 4000, 8000]);
    return { log, counts: simulator.countOutcomes(log, 0, 8000) };
  }

  it('averts the same total, mostly in the patients whom `effect_by` favours', () => {
    const featureIndex = cohort.layout.staticFeatures.findIndex(({ name }) => name === 'age');
    const ages = cohort.batch().records.map(({ staticFeatures }) => staticFeatures[featureIndex]);
    const { log, counts } = deployModel({ effect_by: { age: 3 } });
    const medianAge = median(ages);
    const olderEvents = indices.filter((index) => untreated[index] && ages[index] > medianAge);
    assert.equal(counts['outcomes-averted'], 1000);
    // The mean of sigmoid(3z) over z > 0 is 0.835.
    assertClose(
      mean(olderEvents, (index) => 1 - log.recorded[index]),
      0.835,
      0.04,
    );
  });

  it('reads a category of a time series, within the hours that models read', () => {
    const categories = [{ label: 'no' }, { label: 'yes' }];
    const layout = {
      hours: 12,
      staticFeatures: [],
      channels: [{ name: 'ventilated', input: true, categories }],
    };
    const records = indices.map((index) => ({
      series: [
        { hours: Float64Array.of(1, 20), values: Float64Array.of(+(index % 8 === 0), +(index % 8 !== 0)) },
      ],
    }));
    const changes = { layout, batch: () => ({ layout, records }) };
    const { log } = deployModel({ effect_by: { 'ventilated=yes': 2 * Math.log(9) } }, { changes });
    assertClose(
      mean(range(0, 8000, 8), (index) => 1 - log.recorded[index]),
      0.9,
      0.03,
    );
  });

  it('harms the given fraction of false alerts that are acted on', () => {
    const { log, counts } = deployModel({ false_alert_harm: 0.1 }, { rate: 0.25 });
    assert.equal(counts['outcomes-caused'], 300);
    assert.ok(indices.every((index) => log.acted[index] || log.recorded[index] === untreated[index]));
  });

  it('lowers adherence with time and with the fraction of false alerts', () => {
    const { log } = deployModel({ adherence_half_life_days: 400, admissions_per_day: 10 });
    assertClose(
      [mean(log.acted.subarray(0, 4000)), mean(log.acted.subarray(4000))],
      [0.5 / Math.LN2, 0.25 / Math.LN2],
      0.025,
    );
    const { counts } = deployModel({ false_alert_fatigue: 0.8 }, { arm: 'holdout' });
    assertClose(counts['acted-on'] / counts['alerts-raised'], 1 - 0.8 * 0.75, 0.02);
    assertClose(counts['outcomes-averted'] / counts.preventable, 0.2, 0.025);
    assertClose(counts['outcomes-not-averted'] / (2000 - counts.preventable), 0.2, 0.025);
  });

  it("serves a day's highest risks or first alerts, up to its capacity", () => {
    const dayIndices = range(300, 330);
    const listActions = (served_by) => {
      const { log } = deployModel({ daily_capacity: 3, served_by, admissions_per_day: 30 });
      // The second period starts within a day.
      assert.equal(sum(log.acted), 3 * Math.ceil(8000 / 30));
      return new Set(dayIndices.filter((index) => log.acted[index]));
    };
    assert.deepEqual(listActions('arrival'), new Set([300, 301, 302]));
    assert.deepEqual(
      listActions('risk'),
      new Set(dayIndices.toSorted((a, b) => risks[b] - risks[a]).slice(0, 3)),
    );
    const dayCount = group(cohort.admitted, (time: number) => Math.floor(time / 86_400_000)).size;
    assert.equal(deployModel({ daily_capacity: 1 }).counts['acted-on'], dayCount);
  });

  it('rejects `effect_by` if every action succeeds', () => {
    const createOptions = (effectiveness) => ({ effectiveness, ward: { effect_by: { age: 1 } } });
    assert.throws(() => resolveSweep(createOptions(1), 'default'), /`ward.effect_by` cannot apply/);
    assert.doesNotThrow(() => resolveSweep(createOptions(0.6), 'default'));
  });

  it('rejects an unknown feature, and a capacity without days', () => {
    const validateWard = (ward) =>
      validateWardOptions({ ...cohort, timeOrder: 'years' }, parseConditions({ ward }).ward, 0);
    assert.throws(() => validateWard({ effect_by: { height: 1 } }), /no feature "height".*age/);
    assert.throws(() => validateWard({ daily_capacity: 2 }), /admissions_per_day/);
    assert.doesNotThrow(() => validateWard({ daily_capacity: 2, admissions_per_day: 20 }));
  });
});
