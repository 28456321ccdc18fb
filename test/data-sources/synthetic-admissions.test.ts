import assert from 'node:assert/strict';
import { InterventionSimulator } from '#lib/audits/deployment/intervention.ts';
import { createEmptyLog } from '#lib/audits/deployment/log.ts';
import { buildTimeline } from '#lib/audits/deployment/timeline.ts';
import { generateCohort, getAdmissionsCohort } from '../audits/deployment/support.ts';
import { assertClose } from '../support/helpers.ts';

const computeMean = (values) => values.reduce((sum, value) => sum + value, 0) / values.length;

function getStaticValues(cohort, name, input = false) {
  const featureIndex = cohort.layout.staticFeatures.findIndex((variable) => variable.name === name);
  assert.equal(cohort.layout.staticFeatures[featureIndex].input, input);
  return cohort.batch().records.map(({ staticFeatures }) => staticFeatures[featureIndex]);
}

describe('synthetic-admissions', () => {
  it('draws each outcome at its true risk, which models cannot read', async () => {
    const cohort = await getAdmissionsCohort();
    for (const [name, outcome] of Object.entries({ 'true-risk': 'hospital-death', 'true-aki-risk': 'aki' })) {
      const risks = getStaticValues(cohort, name);
      for (const band of [0, 1, 2]) {
        const isInBand = (_, row) => (risks[row] > 0.05) + (risks[row] > 0.25) === band;
        const [expected, count] = [computeMean(risks.filter(isInBand)), risks.filter(isInBand).length];
        assertClose(
          computeMean(cohort.outcomes[outcome].occurred.filter(isInBand)),
          expected,
          3 * Math.sqrt(expected / count),
        );
      }
    }
  });

  it('has admission dates, and no death precedes its AKI', async () => {
    const { admitted, timeOrder, outcomes } = await getAdmissionsCohort();
    assert.equal(timeOrder, 'dates');
    assert.deepEqual(
      [admitted[0], admitted.at(-1)].map((time) => new Date(time).getUTCFullYear()),
      [2015, 2024],
    );
    const hoursFromAkiToDeath = outcomes.aki.hour.map(
      (hour, row) => outcomes['hospital-death'].hour[row] - hour,
    );
    assert.ok(
      hoursFromAkiToDeath.some((interval) => interval > 0) &&
        !hoursFromAkiToDeath.some((interval) => interval < 0),
    );
  });

  it('applies drift, adherence_by_severity and effect_by_severity', async () => {
    const cohort = await generateCohort({
      size: 8000,
      drift: 2,
      adherence_by_severity: 1,
      effect_by_severity: -2,
    });
    const lactate = getStaticValues(cohort, 'lactate', true).filter(Boolean);
    assert.ok(computeMean(lactate.slice(-1500)) > 1.15 * computeMean(lactate.slice(0, 1500)));

    const { labels, size } = cohort;
    const prognosis = { untreated: labels, preventable: labels, neglectable: labels };
    const interventionParameters = { rate: 0.3, effectiveness: 0.6, neglect: 0, holdout: 0 };
    const log = createEmptyLog(labels);
    const model = { risks: new Float64Array(size), threshold: 0 };
    new InterventionSimulator(
      buildTimeline(cohort, [1], false),
      prognosis,
      interventionParameters,
    ).deployModel(log, model, 1, [0, size]);
    const severity = getStaticValues(cohort, 'adherence-shift');
    const getMeanSeverity = (predicate) => computeMean(severity.filter((_, row) => predicate(row)));
    assertClose([computeMean(log.acted), computeMean(log.recorded) / computeMean(labels)], [0.5, 0.7], 0.002);
    assert.ok(getMeanSeverity((row) => log.acted[row]) > getMeanSeverity((row) => !log.acted[row]) + 0.5);
    const getTreatedDeathSeverity = (recorded) =>
      getMeanSeverity((row) => log.acted[row] && labels[row] && log.recorded[row] === recorded);
    assert.ok(getTreatedDeathSeverity(1) > getTreatedDeathSeverity(0) + 0.5);
  });
});
