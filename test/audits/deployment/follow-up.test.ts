import assert from 'node:assert/strict';
import { join } from 'node:path';
import { simulateConcurrent } from '#lib/audits/deployment/concurrent.ts';
import { getFollowUpDays } from '#lib/audits/deployment/follow-up.ts';
import { simulateFutureModel } from '#lib/audits/deployment/future-model.ts';
import { parseConditions } from '#lib/audits/deployment/options.ts';
import { simulateRetraining } from '#lib/audits/deployment/retraining.ts';
import { loadCohort } from '#lib/cohort/load.ts';
import { cohortOptions } from '#lib/data-sources/index.ts';
import { readCohort } from '#lib/data-sources/read-cohort.ts';
import { createTempDirectory } from '../../support/helpers.ts';
import { createSimulation, getAdmissionsCohort } from './support.ts';

const MS_PER_DAY = 86_400_000;

describe('follow-up in a deployment simulation', () => {
  for (const simulate of [simulateRetraining, simulateFutureModel, simulateConcurrent]) {
    it(`keeps outcomes that are not yet known out of the fits and thresholds of ${simulate.name}`, async () => {
      const cohort = { ...(await getAdmissionsCohort()), horizon: 365 * 24 };
      const [firstTime, lastTime] = [cohort.admitted[0], cohort.admitted.at(-1)];
      // The last fit is at 75% of the time span in `retraining` and `future-model`, and at 50% in `concurrent`.
      const fitTime = firstTime + (simulate === simulateConcurrent ? 0.5 : 0.75) * (lastTime - firstTime);
      async function recordFits(invertedDays, protocol) {
        const labels = cohort.labels.map((label, row) =>
          cohort.admitted[row] > fitTime - invertedDays * MS_PER_DAY ? 1 - label : label,
        );
        const simulation = {
          ...createSimulation({ ...cohort, labels }, [0], ['none']),
          conditions: parseConditions({ intervals: 4, future_model: { prospective_share: 0.25 } }, protocol),
        };
        const findings = await simulate(simulation);
        return {
          targets: simulation.trainer.tasks.map(({ train }) => train.targets.join('')),
          thresholds: findings.map(({ metrics }) => metrics.threshold),
        };
      }
      const expected = await recordFits(0);
      assert.deepEqual(await recordFits(360), expected);
      assert.notDeepEqual((await recordFits(400)).targets, expected.targets);
      assert.notDeepEqual((await recordFits(360, 'paper')).targets, (await recordFits(0, 'paper')).targets);
    });
  }

  it('is the horizon, or else the setting, and never shorter than the time to an event', async () => {
    const cohort = await getAdmissionsCohort();
    const getDays = (changes, options = {}, protocol = 'default') =>
      getFollowUpDays({ ...cohort, ...changes }, parseConditions(options, protocol));
    assert.equal(getDays({}), 30);
    assert.equal(getDays({}, { follow_up_days: 90 }), 90);
    assert.equal(getDays({ horizon: 240 }), 10);
    assert.equal(getDays({ horizon: 2400 }, { follow_up_days: 20 }), 100);
    const { occurred, hour } = cohort.outcomes[cohort.outcome];
    const outcomes = { [cohort.outcome]: { occurred, hour: hour.with(occurred.indexOf(1), 45 * 24) } };
    assert.equal(getDays({ outcomes }), 45);
    assert.equal(getDays({ timeOrder: 'years' }), 394);
    assert.equal(getDays({ timeOrder: 'record-order' }), 0);
    assert.equal(getDays({}, {}, 'paper'), 0);
    assert.equal(getDays({}, { follow_up_days: 90 }, 'paper'), 90);
  });

  it("reads the horizon of a table's outcome", async () => {
    const lines = Array.from({ length: 60 }, (_, row) => `${30 + row},${row % 2},${row % 2 ? 10 : 200}`);
    const directory = createTempDirectory({ 'extract.csv': ['age,died,days', ...lines].join('\n') });
    const options = cohortOptions.parse({
      format: 'table',
      path: join(directory, 'extract.csv'),
      outcome: { column: 'died', time: 'days', time_unit: 'days', horizon: 90 },
      features: ['age'],
    });
    await readCohort(options, join(directory, 'cohort'), { seed: 1 });
    assert.equal((await loadCohort(join(directory, 'cohort'))).horizon, 90 * 24);
  });
});
