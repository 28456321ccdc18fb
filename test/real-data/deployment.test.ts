import assert from 'node:assert/strict';
import { runStudyCommand } from '../support/cli.ts';
import { getRealDataPath } from '../support/helpers.ts';

/** Returns a lookup from a scenario and a metric to its last round's interval row, at rate 0.5 with no mitigation. */
async function simulateDeployment(cohort, deployment) {
  const deploymentOptions = { rates: [0.5], mitigations: ['none'], replicates: 1, ...deployment };
  const { query } = await runStudyCommand({ cohort, deployment: deploymentOptions });
  const rows = await query(`
    FROM deployment_intervals WHERE mitigation = 'none' AND rate = 0.5 AND period = 'prospective' AND truth = 'untreated'
    AND outcome <> 'aki' ORDER BY round DESC`);
  return (scenario, metric) => rows.find((row) => row.scenario === scenario && row.metric === metric);
}

describe('deployment on real data', function () {
  this.timeout(900_000);

  it('runs all three scenarios on PhysioNet 2012', async () => {
    const findInterval = await simulateDeployment(
      { format: 'physionet-2012', path: getRealDataPath('physionet-2012') },
      { scenarios: ['retraining', 'future-model', 'concurrent'], intervals: 5 },
    );
    assert.ok(findInterval('retraining', 'auroc').mean > 0.75);
    assert.ok(findInterval('retraining', 'predicted-observed').change < -0.2);
    assert.ok(findInterval('future-model', 'outcomes-averted').mean > 0);
    assert.ok(findInterval('future-model', 'predicted-observed').change < 0);
    assert.ok(findInterval('concurrent', 'invalid-share').mean > 0.05);
  });

  it('runs retraining on the diabetes readmissions, whose patients return', async () => {
    const cohort = {
      format: 'table',
      path: getRealDataPath('diabetes-130/diabetic_data.csv.gz'),
      patient: 'patient_nbr',
      outcome: { column: 'readmitted', event: '<30', no_event: 'others' },
      features: [
        'age',
        'time_in_hospital',
        'number_emergency',
        'number_inpatient',
        'number_diagnoses',
        'insulin',
      ],
    };
    const findInterval = await simulateDeployment(cohort, { intervals: 5 });
    assert.ok(findInterval('retraining', 'auroc').mean > 0.55);
    assert.ok(findInterval('retraining', 'predicted-observed').change < -0.2);
    assert.equal(findInterval('concurrent', 'invalid-share'), undefined);
  });
});
