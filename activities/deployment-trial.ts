import { countTrialArms, deploymentTrialTable, readTrialArms } from '../lib/audits/deployment/trial/arms.ts';
import type { TrialOptions } from '../lib/audits/deployment/trial/options.ts';
import { defineActivity } from '../lib/dag/activity.ts';
import { writeTable } from '../lib/storage/tables.ts';
import { openCohort } from './inputs.ts';

export const checkTrialActivity = defineActivity<TrialOptions>()({
  name: 'checkTrial',
  stage: 'prepare',
  version: 1,
  inputs: { cohort: 'one' },
  tables: [deploymentTrialTable],
  validatesInput: true,
  async run({ params, inputs, outputDirectory }) {
    const cohort = await openCohort(inputs.cohort);
    await writeTable(
      outputDirectory,
      deploymentTrialTable,
      countTrialArms(cohort, readTrialArms(cohort, params)),
    );
  },
});
