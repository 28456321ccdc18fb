import assert from 'node:assert/strict';
import { mean, median } from 'd3-array';
import { auditResponsiveness } from '#lib/audits/responsiveness/audit.ts';
import { getRealDataPath } from '../support/helpers.ts';
import { createRulePredictor, findMetric, loadSplitCohort } from '../test-cases/support.ts';

describe('real episodes in PhysioNet 2012', function () {
  this.timeout(300_000);

  it('give the figures of transplants that are built by hand, for a rule that needs a long episode', async () => {
    const data = await loadSplitCohort({ format: 'physionet-2012', path: getRealDataPath('physionet-2012') });
    const { layout, records } = data.cohort.batch(data.split.test);
    const channelIndex = layout.channels.findIndex(({ name }) => name === 'respiratory-rate');
    const isProlonged = (values) => Number(median(values.slice(-12)) >= 25);
    const donorCourses = records
      .map(({ series }) => series[channelIndex].values)
      .filter((values) => median(values.slice(-3)) >= 24.5 || median(values.slice(-3)) < 8.5);
    const expectedFraction = mean(donorCourses, isProlonged);
    assert.ok(donorCourses.length > 30 && expectedFraction > 0.2 && expectedFraction < 0.9);

    const predictor = createRulePredictor(data.cohort, 1, (readValues) =>
      isProlonged(readValues('respiratory-rate')),
    );
    const { metrics, criticalPatients, support } = await auditResponsiveness(predictor, data, {
      suites: ['transplant'],
    });
    const { value, donors } = findMetric(metrics, 'critical-alerted', 'transplant', 'respiratory-rate');
    assert.equal(donors, donorCourses.length);
    assert.ok(Math.abs(value - expectedFraction) < 0.03, `${value} against ${expectedFraction}`);
    const patients = criticalPatients.find(
      ({ attribute, zone }) => attribute === 'respiratory-rate' && zone === 'all',
    );
    assert.equal(patients.value, expectedFraction);

    const isCounted = (attribute) => support.some((row) => row.attribute === attribute && row.counted);
    assert.deepEqual(['lactate', 'bilirubin', 'creatinine', 'magnesium'].map(isCounted), [
      true,
      true,
      false,
      false,
    ]);
  });
});
