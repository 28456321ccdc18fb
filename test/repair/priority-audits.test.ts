import assert from 'node:assert/strict';
import { compareRepair } from '#lib/audits/repair/compare.ts';
import { wrapWithGuard } from '#lib/learners/guard.ts';
import { createGuard } from '#lib/repair/attributes.ts';
import { repairOption } from '#lib/repair/options.ts';
import { scoreCases } from '#lib/test-cases/score.ts';
import { loadZones } from '#lib/test-cases/zones.ts';
import { assertClose } from '../support/helpers.ts';
import { createRulePredictor, designCaseSet, loadIcuCohort } from '../test-cases/support.ts';

describe('transplants in the before-and-after comparison', () => {
  /** Gives every seed the episodes of `donorCount` donors, of which the repaired model catches every second one. */
  async function compareOnDonors(donorCount) {
    const data = await loadIcuCohort();
    const caseSet = await designCaseSet(data, {
      suites: ['transplant'],
      seeds: { count: 20 },
      transplant: { min_donors: 1 },
    });
    const family = caseSet.families.find(({ name }) => name === 'heart-rate');
    const createTargets = (value) => ({ 'heart-rate': { hours: [1], values: [value] } });
    const caseSpecs = Array.from({ length: donorCount }, (_, donorIndex) => ({
      ...family.caseSpecs[0],
      targets: createTargets(donorIndex % 2 ? 180 : 140),
      episode: { donor: `donor ${donorIndex}`, depth: 0, control: createTargets(75) },
    }));
    const cases = { ...caseSet, families: [{ ...family, caseSpecs, drawCount: donorCount }] };
    const after = createRulePredictor(data.cohort, 1, (readValues) =>
      Number(readValues('heart-rate').at(-1) > 160),
    );
    const { comparison } = await compareRepair({
      method: 'cases',
      before: [createRulePredictor(data.cohort, 1, () => 0)],
      after: [after],
      isUsedFamily: () => true,
      cohort: data.cohort,
      rowIndices: data.split.test.subarray(0, 40),
      attributes: [...loadZones().values()],
      cases,
      seed: 1,
    });
    return comparison.find(({ name, metric }) => name === 'transplant' && metric === 'critical-caught');
  }

  it('have the binomial interval of a fraction of the donors, if the seeds do not differ', async () => {
    const { difference, lower, upper } = await compareOnDonors(20);
    const margin = 1.96 * Math.sqrt(0.25 / 20);
    assert.equal(difference, 0.5);
    assertClose([lower, upper], [0.5 - margin, 0.5 + margin], 0.05);
  });

  it('have no row if the donors are a small count', async () => {
    assert.equal(await compareOnDonors(6), undefined);
  });
});

describe('the risk curves of a model with a priority', () => {
  it('have the mean priority, which the threshold applies to, beside the unchanged risk', async () => {
    const data = await loadIcuCohort();
    const model = createRulePredictor(data.cohort, 0.5, () => 0.125);
    const guard = createGuard(repairOption.parse('guard'), loadZones(), data.cohort.layout);
    const cases = await designCaseSet(data, { suites: ['single'], seeds: { count: 2 } });
    const { curves } = await scoreCases(cases, wrapWithGuard(model, guard));
    const heartRates = curves.filter(({ attribute }) => attribute === 'heart-rate');
    const [normal, critical] = [heartRates.find(({ x }) => x >= 70), heartRates.at(-1)];
    assertClose([normal.mean_risk, normal.mean_priority], [0.125, 0.125], 1e-9);
    assertClose([critical.mean_risk, critical.mean_priority], [0.125, 0.5], 1e-9);
  });
});
